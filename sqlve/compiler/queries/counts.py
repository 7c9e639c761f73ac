"""Queries that count the rows of families, and turn counts into probabilities."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from sqlve.compiler.sql.syntax import (
    Columns,
    Expr,
    all_of,
    any_of,
    call,
    column,
    columns,
    fill,
    literal,
    over,
    select,
)


def distinct_counts(keys: Iterable[Expr], rows: Expr, limit: int) -> Expr:
    """How many values each key has in the first rows."""
    cells = {f"c{index}": key for index, key in enumerate(keys)}
    sizes = {name: fill("COUNT(DISTINCT :c)", c=column(name, "t")) for name in cells}
    return select(sizes, select(cells, rows, limit=limit))


def pack_groups(
    rows: Expr, keys: Columns, weight: Expr | None, packs: Sequence[Sequence[str]], labels: Columns
) -> Expr:
    """The groups of several packs of keys, in one scan. `labels` are outputs that read a group's keys.

    `pack` says whose each group is, and `n` counts its rows. With a weight, `w` is its sum, and `bad`
    counts the rows in which it is unfit.
    """
    # A grouping set has NULL for the columns of the others, so each gets a mark that tells its rows.
    marks = {f"mark{at}": literal(at) for at in range(len(packs))}
    cells = {**keys, **marks}
    totals = {"n": fill("COUNT(*)")}
    if weight is not None:
        cells["w"] = weight
        bad = any_of([fill("t.w IS NULL"), fill("t.w < 0"), fill("NOT ISFINITE(t.w)")])
        totals = {"w": fill("SUM(t.w)"), "n": fill("COUNT(NULLIF(t.w, 0))")}
        totals["bad"] = fill("COUNT(CASE WHEN :bad THEN 1 END)", bad=bad)
    sets = [
        exp.Tuple(expressions=[column(name, "t") for name in (mark, *pack)])
        for mark, pack in zip(marks, packs)
    ]
    grouped = select(columns([*keys, *marks], "t") | totals, select(cells, rows))
    grouped.set("group", exp.Group(grouping_sets=[exp.GroupingSets(expressions=sets)]))
    pack = call("COALESCE", *columns(marks, "t").values(), literal(0))
    return select({"pack": pack, **columns(totals, "t"), **labels}, grouped)


def numbered(groups: Expr, query: Expr) -> Expr:
    """The groups that a query has made, and the `place` of each, from 1 and pack by pack."""
    assert isinstance(query, exp.Select)
    place = over(call("ROW_NUMBER"), order=[column("pack", "t")])
    return select(columns(query.named_selects, "t") | {"place": place}, groups)


def between_places(groups: Expr, start: int, end: int) -> Expr:
    return select({}, groups, where=[fill("t.place > :start AND t.place <= :end", start=start, end=end)])


def normalized(counts: Expr, prior: float) -> Expr:
    """From a count `n` for each `cell`, whose parents are `given` and whose child has so many `states`.

    The outputs are the probability, that of an unlisted state, and the logarithm of the first times the
    count and times the prior.
    """
    mass = over(fill("SUM(t.n)"), [column("given", "t")])
    total = fill("NULLIF(:mass + :prior * t.states, 0)", mass=mass, prior=prior)
    totals = select(columns(["cell", "states", "n"], "t") | {"total": total}, counts)
    shares = {
        "p": fill("COALESCE((t.n + :prior) / t.total, 1e0 / t.states)", prior=prior),
        "d": fill("COALESCE(:prior / t.total, 0)", prior=prior),
    }
    log_p = fill("CASE WHEN t.p > 0 THEN LN(t.p) ELSE 0 END")
    outputs = {
        **columns(shares, "t"),
        "data": fill("t.n * :log_p", log_p=log_p),
        "pseudo": fill(":prior * :log_p", prior=literal(prior), log_p=log_p),
    }
    normal = select(columns(["cell", "n"], "t") | shares, totals)
    return select(outputs, normal, order=[column("cell", "t")])


def weight_or_one(weight: Expr | None) -> Expr:
    return weight or literal(1.0)


def is_informative(gaps: Sequence[Expr], weight: Expr) -> list[Expr]:
    """The conditions that a row has some label, and some weight."""
    return [fill("NOT :gaps", gaps=all_of(gaps)), fill(":weight > 0", weight=weight)]


def with_some_weight(rows: Expr) -> Expr:
    return select({}, rows, where=[fill("t.w > 0")])
