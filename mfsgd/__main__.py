"""`python -m mfsgd` is the `mfsgd` command."""

import sys

from mfsgd.cli import main

if __name__ == "__main__":
    sys.exit(main())
