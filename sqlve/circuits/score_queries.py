"""The statements that total the scored rows and show them."""

from collections.abc import Callable, Iterable, Mapping
from math import inf

from sqlglot import exp

from sqlve.circuits.projections import Stack
from sqlve.compiler.sql.syntax import Columns, Expr, aliased, column, columns, fill, literal, select
from sqlve.engines import Engine

Renaming = Callable[[Mapping[str, Expr]], Columns]


def statuses(scored: Expr) -> Expr:
    return select({"status": column("status"), "n": fill("COUNT(*)")}, scored, group=[literal(1)])


def shown(scored: Expr, names: Iterable[str], rename: Renaming, has_position: bool) -> Expr:
    order = [column("position", "t")] if has_position else []
    return select(rename(columns(names, "t")), scored, order=order)


def renamed(query: exp.Select, rename: Renaming) -> exp.Select:
    cells = {cell.alias_or_name: cell.unalias() for cell in query.selects}
    query.set("expressions", aliased(rename(cells)))
    return query


def all_columns(stack: Stack, rows: Expr) -> Expr:
    return stack.statement(select({}, rows))


def constant(engine: Engine, value: Expr) -> Expr:
    """A subquery's value, so that many statements need not work it out."""
    return literal(engine.run(select({"z": value}), "summing")[0][0])


def expected_totals(stack: Stack, rows: Expr, names: Iterable[str]) -> Expr:
    """The sum of each column, weighted by `w`. An impossible row makes that of `log_z` minus infinity."""
    totals = {name: fill("SUM(t.w * :cell)", cell=column(name, "t")) for name in names}
    totals["log_z"] = fill("SUM(t.w * COALESCE(t.log_z, :never))", never=-inf)
    return stack.statement(select(totals, rows))


def underestimated(coded: Expr) -> Expr:
    """All the rows, behind a test that PostgreSQL expects one in 200 to pass.

    Compiling a circuit takes it longer than scoring a million rows, and a view cannot switch that off.
    """
    return select({}, coded, where=[fill("t.known * 0 = 0")])
