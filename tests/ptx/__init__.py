"""Checks of the PTX target that need no GPU."""
