"""Empty DuckDB tables that stand in for a warehouse's, so that SQL can be exported with none at hand."""

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from sqlve.compiler.sql.dialects import DUCKDB, Dialect
from sqlve.compiler.sql.syntax import Expr, Name, identifier, table
from sqlve.errors import InputError

_OPAQUE = "BLOB"  # for a type that DuckDB lacks, such as a geography


def stand_ins(text: str, dialect: Dialect) -> list[Expr]:
    """DuckDB's statements for the `CREATE TABLE`s of a text. Keys and other statements are left out."""
    try:
        statements = sqlglot.parse(text, dialect=dialect.name)
    except SqlglotError as error:
        raise InputError(f"it is not {dialect.title}'s SQL: {str(error).splitlines()[0]}") from None
    made: dict[str, None] = {}
    for found in statements:
        if isinstance(found, exp.Create) and found.kind == "TABLE" and isinstance(found.this, exp.Schema):
            path = [Name(_name(part, dialect)) for part in found.this.this.parts]
            defined = [column for column in found.this.expressions if isinstance(column, exp.ColumnDef)]
            columns = ", ".join(_column(column, dialect) for column in defined)
            if len(path) == 3:
                made[f"ATTACH IF NOT EXISTS ':memory:' AS {table(path[0]).sql('duckdb')}"] = None
            if len(path) > 1:
                made[f"CREATE SCHEMA IF NOT EXISTS {table(*path[:-1]).sql('duckdb')}"] = None
            made[f"CREATE OR REPLACE TABLE {table(*path).sql('duckdb')} ({columns})"] = None
            if len(path) > 1:  # a query may leave out the schema
                rows = table(*path).sql("duckdb")
                made[f"CREATE VIEW IF NOT EXISTS {table(path[-1]).sql('duckdb')} AS FROM {rows}"] = None
    if not made:
        raise InputError("it has no CREATE TABLE statement that lists its columns")
    return [exp.Var(this=statement) for statement in made]


def _name(name: Expr, dialect: Dialect) -> str:
    """Where case matters, a name without quotes is in lower case, as sqlve spells it everywhere."""
    is_folded = dialect.folds_to_upper or dialect.name == "postgres"
    return name.name.lower() if is_folded and not name.args.get("quoted") else name.name


def _column(column: exp.ColumnDef, dialect: Dialect) -> str:
    name, kind = identifier(_name(column.this, dialect), quoted=True).sql("duckdb"), column.kind
    if kind is None:
        raise InputError(f"the column {column.name} has no type")
    is_collated = column.find(exp.CollateColumnConstraint) or kind.sql().lower() == "citext"
    if is_collated or kind.is_type(*exp.DataType.TEXT_TYPES):
        return f"{name} VARCHAR" + " COLLATE NOCASE" * bool(is_collated)
    return f"{name} {_type(kind, dialect)}"


def _type(kind: exp.DataType, dialect: Dialect) -> str:
    if kind.is_type("serial", "smallserial", "bigserial"):
        return {"SERIAL": "INTEGER", "SMALLSERIAL": "SMALLINT"}.get(kind.this.name, "BIGINT")
    if kind.is_type("decimal", "bigdecimal") and dialect is not DUCKDB:
        given = [int(part.name) for part in kind.expressions] or [38, 9 if dialect.name != "spark" else 0]
        return f"DECIMAL({', '.join(str(min(digits, 38)) for digits in given)})"
    if kind.is_type("int") and dialect.name in ("bigquery", "snowflake"):
        return "BIGINT"
    if dialect is DUCKDB:
        return kind.sql("duckdb")
    is_shared = kind.is_type(
        *exp.DataType.NUMERIC_TYPES, *exp.DataType.TEMPORAL_TYPES, "boolean", "uuid", "interval"
    )
    return exp.DataType(this=kind.this).sql("duckdb") if is_shared else _OPAQUE
