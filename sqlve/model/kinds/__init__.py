"""The factors that have no table, and are given by a few arguments."""
