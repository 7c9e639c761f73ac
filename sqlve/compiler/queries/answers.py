"""Queries that read an answer, or make it fit for a file."""

import pyarrow as pa

from sqlve.compiler.queries.rows import cell
from sqlve.compiler.sql.syntax import Expr, Name, cast, column, columns, equal, literal, select
from sqlve.compiler.tables import csv_files


def of_variable(answer: Expr, variable: str, state: str | None) -> Expr:
    """The rows of a variable, or the row of one of its states."""
    where = [equal(column("variable"), literal(variable))]
    if state is not None:
        where.append(equal(column("state"), literal(state)))
    return select({}, answer, where=where)


def inert_in_spreadsheets(query: Expr, schema: pa.Schema) -> Expr:
    """No name or text can be taken for a formula."""
    outputs: dict[str, Expr] = {}
    for field in schema:
        found = cell(field.name)
        if _is_text(field.type):
            found = csv_files.inert(cast(found, "VARCHAR"))
        outputs[Name(csv_files.inert_name(field.name))] = found
    return select(outputs, query) if outputs else query


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_dictionary(kind))


def exactly_in_parquet(query: Expr, schema: pa.Schema) -> Expr:
    """DuckDB would write its 128-bit integers as doubles."""
    outputs = columns(map(Name, schema.names), "t")
    wide = [field.name for field in schema if field.type == pa.decimal128(38, 0)]
    outputs.update({name: cast(outputs[name], "DECIMAL(38, 0)") for name in wide})
    return select(outputs, query) if wide else query
