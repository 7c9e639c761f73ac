"""Queries that describe the columns of rows that are to be learned from."""

from collections.abc import Sequence

from sqlve.compiler.queries.counts import pack_groups, weight_or_one
from sqlve.compiler.sql.syntax import Expr, call, cast, column, columns, fill, literal, over, select
from sqlve.compiler.tables import binning
from sqlve.compiler.tables.labels import LabelColumn


def quantile_ranges(rows: Expr, labels: LabelColumn, weight: Expr | None, count: int) -> Expr:
    """The least and greatest number in each of `count` parts, in order. A value goes where its middle is."""
    numbers = select({"x": binning.number(labels), "w": weight_or_one(weight)}, rows)
    x, mass = column("x", "t"), fill("SUM(t.w)")
    usable = [fill("ISFINITE(CAST(t.x AS DOUBLE))"), fill("ISFINITE(t.w)"), fill("t.w > 0")]
    each = select({"x": x, "w": mass}, numbers, where=usable, group=[x])
    running = select({"x": x, "w": column("w", "t"), "upto": over(mass, order=[x])}, each)
    share = fill("(t.upto - t.w / 2) / :total", total=over(fill("MAX(t.upto)")))
    shares = select({"x": x, "share": share}, running)
    parts = select({"x": x, "part": fill("FLOOR(t.share * :count)", count=count)}, shares)
    ends = {"low": call("MIN", x), "high": call("MAX", x)}
    if labels.type == "FLOAT":
        ends = {end: LabelColumn(cast(cell, "FLOAT"), "FLOAT", "float").label for end, cell in ends.items()}
    return select(ends, parts, group=[column("part", "t")], order=[literal(1)])


def profiles(rows: Expr, keys: Sequence[Expr], labels: Sequence[LabelColumn]) -> Expr:
    """One row, with six numbers for each key. `labels` read the keys as the columns `c0`, `c1`, ...

    They are the rows with a label, the labels, those that are numbers, those that are neither numbers nor
    words for a gap, the fractions, and the span of the numbers.
    """
    names = [f"c{at}" for at in range(len(keys))]
    cells: dict[str, Expr] = {}
    totals: list[Expr] = []
    for name, found in zip(names, labels):
        cells[f"{name}_gap"] = fill("CASE WHEN :gap THEN 1 ELSE 0 END", gap=found.missing)
        cells[f"{name}_x"] = cast(binning.number(found), "DOUBLE")
        cells[f"{name}_word"] = binning.word(found)
        parts = columns([f"{name}_gap", f"{name}_x", f"{name}_word"], "t")
        totals += [fill(total, **dict(zip(("gap", "x", "word"), parts.values()))) for total in _PROFILE]
    groups = pack_groups(rows, dict(zip(names, keys)), None, [[name] for name in names], cells)
    return select({f"n{at}": total for at, total in enumerate(totals)}, groups)


_PROFILE = (
    "SUM(t.n * (1 - :gap))",
    "SUM(1 - :gap)",
    "COUNT(:x)",
    "COUNT(CASE WHEN :x IS NULL THEN :word END)",
    "COUNT(CASE WHEN :x <> FLOOR(:x) THEN 1 END)",
    "MAX(:x) / 2 - MIN(:x) / 2",
)
