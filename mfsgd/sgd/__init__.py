"""SGD at a finite width N."""
