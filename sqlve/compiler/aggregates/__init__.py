"""A SELECT over a join, rewritten as variable elimination."""
