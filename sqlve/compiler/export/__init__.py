"""A plan as a script, one SELECT or dbt models."""
