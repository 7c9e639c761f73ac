"""Open, match and check a user's tables, for factors and for rows."""
