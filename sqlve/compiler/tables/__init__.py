"""SQL that reads and checks a user's tables and files."""
