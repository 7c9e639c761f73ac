"""Steps spelled out cell by cell, for small tables and many rows: steps to gates, and gates to SQL."""
