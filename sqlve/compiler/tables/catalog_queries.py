"""Ask a database's catalog what a name stands for, and tell whether a view can be read twice."""

import re
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.sql.syntax import Expr, fill

_DEFINITIONS = {
    "duckdb": """SELECT sql FROM duckdb_views() WHERE LOWER(view_name) = LOWER(:name)
        UNION ALL SELECT NULL FROM duckdb_tables() WHERE LOWER(table_name) = LOWER(:name)""",
    "postgres": """SELECT CASE relkind WHEN 'v' THEN PG_GET_VIEWDEF(oid) WHEN 'f' THEN '' END
        FROM pg_catalog.pg_class WHERE relname = :name AND relkind IN ('r', 'p', 'm', 'v', 'f')""",
}
_HEADING = re.compile(r'CREATE (?:TEMP )?VIEW (?:"[^"]*"|[^"])+? AS (?=SELECT)')
# No call of a function, which may be volatile, and no sample, limit or grouping.
_PLAIN = (
    *(exp.Select, exp.From, exp.Where, exp.Join, exp.Table, exp.TableAlias, exp.Alias, exp.Star),
    *(exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Boolean, exp.Paren),
    *(exp.Cast, exp.DataType, exp.DataTypeParam, exp.Case, exp.If, exp.Coalesce, exp.Nullif),
    *(exp.Predicate, exp.Connector, exp.Not, exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod),
    exp.ReadParquet,
)


@dataclass
class Inputs:
    """The names of the relations that a view reads, and the globs of its Parquet files."""

    relations: set[str]
    globs: set[str]


def has_snapshots(dialect: Dialect) -> bool:
    return dialect.name in _DEFINITIONS


def definitions(name: str, dialect: Dialect) -> Expr:
    """A row for each relation of a name, in any schema: NULL for a table, and else its definition."""
    return fill(_DEFINITIONS[dialect.name], name=name)


def plainly_read(definition: str, dialect: Dialect) -> Inputs | None:
    """What a view reads, if its rows depend on nothing else. Otherwise None.

    >>> from sqlve.compiler.sql.dialects import DUCKDB
    >>> plainly_read("CREATE VIEW v AS SELECT a + 1 FROM t WHERE b > 0", DUCKDB)
    Inputs(relations={'t'}, globs=set())
    >>> plainly_read("CREATE VIEW v AS SELECT a FROM t WHERE random() > 0.5", DUCKDB)
    """
    heading = _HEADING.match(definition)
    query = definition[heading.end() if heading else 0 :].strip()
    if not query.startswith("SELECT"):
        return None
    try:
        tree = sqlglot.parse_one(query, dialect=dialect.name)
    except (SqlglotError, RecursionError):
        return None
    if not all(isinstance(node, _PLAIN) for node in tree.walk()):
        return None
    paths = [call.expressions[0] for call in tree.find_all(exp.ReadParquet)]
    if not all(path.is_string for path in paths):
        return None
    names = {found.name for found in tree.find_all(exp.Table) if not isinstance(found.this, exp.ReadParquet)}
    files = {name for name in names if dialect.name == "duckdb" and name.endswith(".parquet")}
    return Inputs(names - files, files | {path.name for path in paths})
