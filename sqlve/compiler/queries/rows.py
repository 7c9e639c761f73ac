"""Queries that suit any rows. The rows are read under the alias `t`."""

from collections.abc import Iterable, Mapping, Sequence

from sqlve.compiler.sql.syntax import (
    Columns,
    Expr,
    Name,
    cast,
    column,
    columns,
    fill,
    literal,
    select,
    values,
)
from sqlve.model import State


def all_rows(rows: Expr, limit: int | None = None, where: Sequence[Expr] = ()) -> Expr:
    return select({}, rows, where=where, limit=limit)


def row_count(rows: Expr, where: Sequence[Expr] = ()) -> Expr:
    return select({"n": fill("COUNT(*)")}, rows, where=where)


def chosen(outputs: Columns, rows: Expr) -> Expr:
    return select(outputs, rows)


def kept(cells: Columns, rows: Expr) -> Expr:
    """Some cells under the user's names for them. With none, there is still a row for each row."""
    outputs: Columns = {Name(name): found for name, found in cells.items()}
    return select(outputs or {"present": literal(1)}, rows)


def summed(rows: Expr, keys: Iterable[str]) -> Expr:
    """Each key once, with the sum of its values `v`."""
    grouped = columns(keys)
    return select({**grouped, "v": fill("SUM(v)")}, rows, group=list(grouped.values()))


def cell(name: str) -> Expr:
    """A column that a user named."""
    return column(Name(name), "t")


def own_cell(name: str) -> Expr:
    """A column that sqlve or the engine named."""
    return column(name, "t")


def as_double(number: Expr) -> Expr:
    return cast(number, "DOUBLE")


def null_of(kind: str) -> Expr:
    return cast(literal(None), kind)


def category(labels: Iterable[State], index: Expr) -> Expr:
    """The label at an index, counted from 0."""
    listed = list(map(literal, labels))
    return fill("LIST_EXTRACT([:listed], CAST(:index AS INT) + 1)", listed=listed, index=index)


def inlined(data: Mapping[str, Sequence[State]], types: Mapping[str, str]) -> Expr:
    """Columns from memory, written out in the statement."""
    return values(list(data), zip(*data.values()), types)
