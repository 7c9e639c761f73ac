"""Run a plan: dispatch, budgets, slices and replanning."""
