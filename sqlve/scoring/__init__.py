"""`score`: a posterior for each row of a table."""
