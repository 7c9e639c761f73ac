"""`learn`: which variables depend on which."""
