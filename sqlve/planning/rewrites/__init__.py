"""Changes to a network or a tree that keep its answer."""
