"""Long rules as small tables over auxiliary variables."""
