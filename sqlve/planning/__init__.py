"""From a model and a question to a DAG of steps. Nothing here knows SQL."""
