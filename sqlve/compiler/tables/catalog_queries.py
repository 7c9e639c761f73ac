"""Ask a database's catalog what a name stands for, and tell whether a view can be read twice."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.sql.syntax import Expr, fill, values

_DEFINITIONS = {
    "duckdb": """SELECT n.asked, r.definition FROM :names AS n JOIN (
            SELECT view_name AS found, sql AS definition FROM duckdb_views()
            UNION ALL SELECT table_name, NULL FROM duckdb_tables()
        ) AS r ON LOWER(r.found) = LOWER(n.asked)""",
    "postgres": """SELECT n.asked, CASE relkind WHEN 'v' THEN PG_GET_VIEWDEF(oid) WHEN 'f' THEN '' END
        FROM :names AS n JOIN pg_catalog.pg_class ON relname = CAST(n.asked AS NAME)
        WHERE relkind IN ('r', 'p', 'm', 'v', 'f')""",
}
_KEYS = {
    # Another system's table may declare a key that nothing enforces.
    "duckdb": """SELECT constraint_index, UNNEST(constraint_column_names) FROM duckdb_constraints()
        WHERE LOWER(table_name) = LOWER(:name) AND constraint_type IN ('PRIMARY KEY', 'UNIQUE')
        AND database_name IN (SELECT database_name FROM duckdb_databases() WHERE type = 'duckdb')""",
    # An index does not reach the tables that inherit from its own.
    "postgres": """SELECT CAST(i.indexrelid AS BIGINT), CAST(a.attname AS VARCHAR)
        FROM pg_catalog.pg_index AS i
        JOIN pg_catalog.pg_class AS c ON c.oid = i.indrelid
        JOIN pg_catalog.pg_attribute AS k ON k.attrelid = i.indexrelid AND k.attnum <= i.indnkeyatts
        JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid AND a.attnum = i.indkey[k.attnum - 1]
        WHERE c.relname = :name AND (c.relkind = 'p' OR NOT c.relhassubclass)
        AND i.indisunique AND i.indisvalid AND i.indimmediate AND i.indpred IS NULL AND i.indexprs IS NULL""",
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


def definitions(names: Iterable[str], dialect: Dialect) -> Expr:
    """A row for each relation of these names, in any schema: the name, and its definition unless a table."""
    return fill(_DEFINITIONS[dialect.name], names=values(["asked"], ([name] for name in names)))


def unique_keys(name: str, dialect: Dialect) -> Expr:
    """A row for each column of each key that the engine enforces on a table: the key's number, the column."""
    return fill(_KEYS[dialect.name], name=name)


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
