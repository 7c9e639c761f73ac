"""A user's SQL on variables."""
