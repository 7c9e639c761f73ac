"""Read the SQL of a long rule, and take it apart."""
