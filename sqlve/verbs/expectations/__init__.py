"""Expected values, and what explains a posterior."""
