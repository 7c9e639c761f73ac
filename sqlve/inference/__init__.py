"""The verbs: bind a model to an engine, plan, run, and read the answer."""
