"""Models and evidence kept as tables: DuckDB files, `model.toml`, and evidence files."""
