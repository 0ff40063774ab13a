"""N → ∞: the mean-field limit, and the law of the fluctuations about it."""
