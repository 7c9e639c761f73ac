"""Statements on the DuckDB file of a saved model."""

from collections.abc import Iterable

from sqlglot import exp

from sqlve.compiler.sql.syntax import Expr, Name, column, fill, literal, select
from sqlve.compiler.tables.factor_tables import Source, scan
from sqlve.model import Stored


def copy_of(source: Source, raw: Expr) -> Expr:
    """A factor's keys, and its `value` and `default` if it has them."""
    numbers = {"value": source.value, Name("default"): source.default}
    outputs = dict(zip(source.names, source.keys))
    outputs |= {name: cell for name, cell in numbers.items() if cell is not None}
    return select(outputs, raw)


def in_order(table: Stored, keys: Iterable[str]) -> Expr:
    return select({}, scan(table), order=[column(Name(key)) for key in keys])


def path_of_database() -> Expr:
    return fill("SELECT path FROM duckdb_databases() WHERE database_name = CURRENT_DATABASE()")


def attach(path: str) -> Expr:
    return exp.Var(this=f"ATTACH {literal(path).sql('duckdb')} AS saved (READ_ONLY)")


def attached_tables() -> Expr:
    """The schema and the name of each table in the file of `attach`."""
    return fill(
        "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = 'saved'"
    )
