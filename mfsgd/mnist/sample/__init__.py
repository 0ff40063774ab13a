"""The digits that ship with the package, and the script that chose them."""
