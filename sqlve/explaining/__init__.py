"""`explain`: a question's plan, as a person reads it and as SQL."""
