"""Equal rows of codes share a number, their pattern, so that costly work is done once for them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

from sqlve.circuits.batch import Batch
from sqlve.circuits.projections import code_column
from sqlve.compiler.sql.syntax import (
    Expr,
    add,
    call,
    cast,
    column,
    columns,
    equal,
    fill,
    join,
    literal,
    over,
    select,
)


@dataclass(frozen=True)
class Patterns:
    """A table of the distinct rows, numbered from 0, and the share of gaps in each of its columns."""

    table: Expr
    count: int
    gaps: Mapping[int, float]


def numbered(batch: Batch, coded: Expr, carried: Sequence[str]) -> Expr:
    """A row's number comes from its codes, so it is the same each time that an engine works it out."""
    codes = columns(map(code_column, batch.observed), "t")
    pattern = fill(":rank - 1", rank=over(call("DENSE_RANK"), (), list(codes.values())))
    return select({**columns(carried, "t"), **codes, "pattern": pattern if codes else literal(0)}, coded)


def packed(batch: Batch, coded: Expr, carried: Sequence[str]) -> tuple[Expr, dict[str, Expr]] | None:
    """If a row's codes fit in one integer: the rows with it for their pattern, and a pattern's codes."""
    sizes = [batch.binding.domains[variable].size + 1 for variable in batch.observed]
    if not sizes or prod(sizes) >= 2**62:
        return None
    digits, codes = [], {}
    for at, name in enumerate(map(code_column, batch.observed)):
        place = cast(literal(prod(sizes[:at])), "BIGINT")
        digits.append(fill("ABS(:code) * :place", code=column(name, "t"), place=place))
        codes[name] = cast(fill("(t.pattern // :place) % :size", place=place, size=sizes[at]), "INT")
    return select({**columns(carried, "t"), "pattern": add(digits)}, coded), codes


def distinct(batch: Batch, rows: Expr) -> Expr:
    return select(columns(["pattern", *map(code_column, batch.observed)], "t"), rows, distinct=True)


def unpacked(numbers: Expr, codes: Mapping[str, Expr]) -> Expr:
    return select({**columns(["pattern"], "t"), **codes}, numbers)


def distinct_numbers(rows: Expr) -> Expr:
    return select(columns(["pattern"], "t"), rows, distinct=True)


def weighted(batch: Batch, coded: Expr) -> Expr:
    """Each pattern once, with the total `w` of its rows."""
    codes = columns(map(code_column, batch.observed), "t")
    merged = select({**codes, "w": fill("SUM(t.w)")}, coded, group=list(codes.values()))
    return numbered(batch, merged, ["w"])


def chunk(table: Expr, names: Sequence[str], start: int, size: int) -> Expr:
    """Some of the patterns, which `r` numbers from 0."""
    within = fill("t.pattern >= :start AND t.pattern < :end", start=start, end=start + size)
    cells = {"r": fill("t.pattern - :start", start=start), **columns(["pattern", *names], "t")}
    return select(cells, table, where=[within])


def one_chunk(table: Expr) -> Expr:
    rows = select({"r": column("pattern", "t")}, table)
    rows.append("expressions", column("*", "t"))
    return rows


def column_names(batch: Batch, table: Expr) -> list[str]:
    return list(batch.binding.engine.describe(select({}, table), "reading rows"))


def is_gap(batch: Batch, variable: int) -> Expr:
    template = ":c IS NULL" if batch.binding.domains[variable].columns else ":c = 0"
    return fill(template, c=column(code_column(variable), "t"))


def profiled(batch: Batch, table: Expr) -> Patterns:
    share = "AVG(CASE WHEN :gap THEN 1e0 ELSE 0 END)"
    shares = {f"gaps{variable}": fill(share, gap=is_gap(batch, variable)) for variable in batch.observed}
    query = select({"n": fill("COUNT(*)"), **shares}, table)
    ((count, *gaps),) = batch.binding.engine.run(query, "counting gaps")
    return Patterns(table, count, {variable: found or 0.0 for variable, found in zip(batch.observed, gaps)})


def matched(rows: Expr, carried: Sequence[str], answers: Sequence[tuple[Expr, Sequence[str]]]) -> Expr:
    """Each row with some columns from the tables of answers, which may lack an impossible pattern."""
    cells, joins = columns(carried, "t"), []
    for alias, (table, names) in zip("ab", answers):
        cells |= columns(names, alias)
        joins.append(join(table, alias, [equal(column("pattern", alias), column("pattern", "t"))], "LEFT"))
    return select(cells, rows, joins=joins)
