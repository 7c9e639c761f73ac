"""From steps to SQL: semirings as expressions, layouts, and the statements that run a plan."""
