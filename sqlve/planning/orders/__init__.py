"""Elimination orders, and the search for a cheap tree of joins."""
