"""Building SQL trees, and writing them in each dialect."""
