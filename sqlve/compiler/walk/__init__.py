"""Walks down a solved tree, with many assignments at once."""
