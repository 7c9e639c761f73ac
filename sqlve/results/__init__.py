"""Answers that stay in the engine until they are read."""
