"""The small queries that surround a plan: on any rows, and on states, answers, saved models and counts."""
