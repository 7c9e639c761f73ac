"""Semirings, and the forms in which SQL holds their values."""
