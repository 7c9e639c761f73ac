"""The types of a user's expressions, from an engine's names for them."""

from functools import cache

from sqlglot import exp
from sqlglot.errors import SqlglotError

from sqlve.compiler.aggregates.expressions import nodes
from sqlve.compiler.sql.dialects import DUCKDB, Dialect
from sqlve.compiler.sql.syntax import Expr

_UNKNOWN = exp.DataType.build("unknown")


@cache
def type_named(name: str, dialect: Dialect) -> exp.DataType:
    """A type that sqlglot does not know equals only itself."""
    try:
        if "collate" not in name.lower():
            return exp.DataType.build(name, dialect=dialect.name)
    except SqlglotError:
        pass
    return exp.DataType(this=exp.DataType.Type.UNKNOWN, kind=exp.Identifier(this=name))


def stand_in_type(expression: Expr, kind: exp.DataType, warehouse: Dialect) -> exp.DataType:
    """DuckDB's quotients and most of its functions give doubles, where a warehouse's may be exact."""
    if warehouse is DUCKDB or not kind.is_type("double"):
        return kind
    floats = ("float", "double")
    is_sure = isinstance(expression, exp.Null) or any(
        isinstance(node, exp.Column | exp.Cast) and node.is_type(*floats) for node in nodes(expression)
    )
    return kind if is_sure else _UNKNOWN
