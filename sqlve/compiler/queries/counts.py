"""Queries that count the rows of families, and turn counts into probabilities."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod

from sqlglot import exp

from sqlve.compiler.sql.syntax import (
    Columns,
    Expr,
    add,
    any_of,
    call,
    cast,
    column,
    columns,
    fill,
    literal,
    multiply,
    ordinals,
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

    The outputs are the probability, that of an unlisted state, and the first's logarithm times the prior.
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
        "pseudo": fill(":prior * :log_p", prior=literal(prior), log_p=log_p),
    }
    normal = select(columns(["cell"], "t") | shares, totals)
    return select(outputs, normal, order=[column("cell", "t")])


def weight_or_one(weight: Expr | None) -> Expr:
    return weight or literal(1.0)


def has_weight(weight: Expr) -> Expr:
    return fill(":weight > 0", weight=weight)


def with_a_gap(rows: Expr, gaps: Sequence[Expr], weight: Expr) -> Expr:
    """The rows of some weight that have one of the gaps, if any are given."""
    return select({}, rows, where=[has_weight(weight), *([any_of(gaps)] if gaps else [])])


def weight_unless(gaps: Sequence[Expr], weight: Expr) -> Expr:
    return fill("CASE WHEN :gap THEN 0e0 ELSE :weight END", gap=any_of(gaps), weight=weight)


def distinct_rows(coded: Expr, sizes: Mapping[str, int]) -> Expr:
    """Each row of codes once, with the sum of its weights `w`. Codes are grouped many to a word."""
    words: list[dict[str, int]] = []
    for name, size in sizes.items():
        if not words or prod(words[-1].values()) * (size + 1) >= 2**62:
            words.append({})
        words[-1][name] = size + 1
    keys, codes = {}, {}
    for at, word in enumerate(words):
        wide = [cast(column(name, "t"), "BIGINT") for name in word]
        keys[f"k{at}"] = packed_key(wide, [0] * len(word), list(word.values()), 0)
        for (name, size), place in zip(word.items(), _places(list(word.values()))):
            digit = fill("(:word // :place) % :size", word=column(f"k{at}", "t"), place=place, size=size)
            codes[name] = cast(digit, "INT")
    merged = select({**keys, "w": fill("SUM(t.w)")}, coded, group=ordinals(keys))
    return select({**codes, "w": column("w", "t")}, merged)


def _places(shape: Sequence[int]) -> list[int]:
    return [prod(shape[at + 1 :]) for at in range(len(shape))]


def packed_key(codes: Sequence[Expr], least: Sequence[int], shape: Sequence[int], start: int) -> Expr:
    """One number for some codes, the last varying fastest. It is `start` where each has its `least` value."""
    places = _places(shape)
    offset = start - sum(low * place for low, place in zip(least, places))
    return add([*(multiply([code, literal(place)]) for code, place in zip(codes, places)), literal(offset)])


def keyed_counts(rows: Expr, keys: Sequence[Expr]) -> Expr:
    """The sum of `w` for each value of each key, in one scan. No two keys may have a value in common."""
    cells = {f"k{at}": key for at, key in enumerate(keys)}
    named = list(columns(cells, "t").values())
    outputs = {"k": call("COALESCE", *named, literal(0)), "w": fill("SUM(t.w)")}
    grouped = select(outputs, select({**cells, "w": column("w", "t")}, rows))
    sets = [exp.Tuple(expressions=[key]) for key in named]
    grouped.set("group", exp.Group(grouping_sets=[exp.GroupingSets(expressions=sets)]))
    return grouped
