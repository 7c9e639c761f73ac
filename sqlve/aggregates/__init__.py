"""Aggregates over joins, asked in SQL."""
