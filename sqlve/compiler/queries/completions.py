"""The E step for rows with few gaps, as queries on every way to fill the gaps in.

A pattern is a distinct row of codes, with its weight `w`. Variables and families go by number, and the
cells of all the tables are numbered in one sequence. A set of variables is a mask, in words of `WORD_BITS`.
"""

from collections.abc import Sequence
from math import log

from sqlglot import exp

from sqlve.compiler.sql.syntax import (
    Expr,
    add,
    call,
    column,
    columns,
    equal,
    fill,
    join,
    literal,
    masked,
    ordinals,
    over,
    select,
)

MOST_WAYS = 2**30
WORD_BITS = 62
IGNORED = -1  # in place of a code


def _gap_words(codes: Sequence[Expr]) -> dict[str, Expr]:
    template = "CASE WHEN :code = 0 THEN CAST(:bit AS BIGINT) ELSE 0 END"
    bits = [fill(template, code=code, bit=1 << at % WORD_BITS) for at, code in enumerate(codes)]
    return {f"gaps{at // WORD_BITS}": add(bits[at : at + WORD_BITS]) for at in range(0, len(bits), WORD_BITS)}


def gap_masks(patterns: Expr, codes: Sequence[Expr], limit: int) -> Expr:
    """The distinct sets of gaps."""
    words = _gap_words(codes)
    return select(columns(words, "t"), select(words, patterns), distinct=True, limit=limit)


def cases(patterns: Expr, codes: Sequence[Expr], parts: Expr) -> Expr:
    """Patterns again, with the codes `c0`, `c1`, ...: each distinct part of a pattern, with its weight.

    For each set of `gaps`, `parts` has the variables that are `used` in each part. The others are ignored.
    """
    words, cells = _gap_words(codes), {f"c{at}": code for at, code in enumerate(codes)}
    rows = select({**words, **cells, "w": column("w", "t")}, patterns)
    for at, name in enumerate(cells):
        used = masked(column(f"used{at // WORD_BITS}", "p"), 1 << at % WORD_BITS)
        template = "CASE WHEN :used = 0 THEN :ignored ELSE :code END"
        cells[name] = fill(template, used=used, ignored=IGNORED, code=column(name, "t"))
    by_gaps = join(parts, "p", [equal(column(word, "p"), column(word, "t")) for word in words])
    merged = select({**cells, "w": fill("SUM(t.w)")}, rows, joins=[by_gaps], group=ordinals(cells))
    number = over(call("ROW_NUMBER"), order=list(columns(cells, "t").values()))
    return select({"pattern": number, **columns([*cells, "w"], "t")}, merged)


def _rounded(logarithm: Expr) -> Expr:
    """Windows have no product, but one this small is exact by way of logarithms."""
    return fill("CAST(FLOOR(EXP(LEAST(:x, :most)) + 0.5e0) AS BIGINT)", x=logarithm, most=log(MOST_WAYS))


def _picked(index: Expr, options: Sequence[Expr], start: int = 0) -> Expr:
    """The option at an index, by a tree of tests so that a row meets few."""
    if len(options) == 1:
        return options[0]
    half = len(options) // 2
    low, high = _picked(index, options[:half], start), _picked(index, options[half:], start + half)
    return fill("CASE WHEN :i < :end THEN :low ELSE :high END", i=index, end=start + half, low=low, high=high)


def _ways(codes: Sequence[Expr], sizes: Sequence[int]) -> Expr:
    """How many completions a pattern has."""
    template = "CASE WHEN :code = 0 THEN :size ELSE 0 END"
    return _rounded(add([fill(template, code=code, size=log(size)) for code, size in zip(codes, sizes)]))


def extent(patterns: Expr, codes: Sequence[Expr], sizes: Sequence[int], uses: Sequence[int]) -> Expr:
    """For each number of `ways`, how often the gaps of such patterns are in a family."""
    met = [fill("CASE WHEN :code = 0 THEN :n ELSE 0 END", code=code, n=n) for code, n in zip(codes, uses)]
    each = select({"ways": _ways(codes, sizes), "met": add(met)}, patterns)
    totals = {"ways": column("ways", "t"), "met": fill("SUM(t.met)")}
    return select(totals, each, group=[literal(1)])


def gaps(patterns: Expr, codes: Sequence[Expr], sizes: Sequence[int]) -> Expr:
    """Each gap of each pattern. Its state is a digit of the number of a completion, at this `place`."""
    which = column("range", "v")
    cells = {"pattern": column("pattern", "t"), "v": which, "size": _picked(which, [*map(literal, sizes)])}
    variables = join(exp.Table(this=call("RANGE", literal(len(codes)))), "v", [])
    listed = select(cells, patterns, joins=[variables], where=[equal(_picked(which, codes), literal(0))])
    logs, pattern = fill("SUM(LN(CAST(t.size AS DOUBLE)))"), [column("pattern", "t")]
    place = fill(":upto // t.size", upto=_rounded(over(logs, pattern, [column("v", "t")])))
    return select({**columns(cells, "t"), "place": place, "ways": _rounded(over(logs, pattern))}, listed)


def first_cell(start: int, codes: Sequence[Expr], strides: Sequence[int]) -> Expr:
    """A pattern's cell in a family, if every gap has its first state. It has none if the child is ignored."""
    template = "GREATEST(:code - 1, 0) * :stride"
    cell = add([literal(start), *(fill(template, code=c, stride=s) for c, s in zip(codes, strides))])
    return fill("CASE WHEN :child <> :ignored THEN :cell END", child=codes[-1], ignored=IGNORED, cell=cell)


def entries(patterns: Expr, listed_gaps: Expr, members: Expr, ways: Expr, firsts: Sequence[Expr]) -> Expr:
    """The `cell` of each completion in each family where its pattern has a gap.

    `members` has the `stride` of each variable `v` in each `family`, and `ways` lists each `way` of so many.
    """
    keys = {"pattern": column("pattern", "t"), "way": column("way", "n"), "family": column("family", "m")}
    moved = select(
        {**keys, "shift": fill("SUM(((n.way // t.place) % t.size) * m.stride)")},
        listed_gaps,
        joins=[join(members, "m", [fill("m.v = t.v")]), join(ways, "n", [fill("n.ways = t.ways")])],
        group=ordinals(keys),
    )
    cell = fill("CAST(:first + e.shift AS BIGINT)", first=_picked(column("family", "e"), firsts))
    cells = {**columns(["pattern", "w"], "t"), "way": column("way", "e"), "cell": cell}
    found = select(cells, patterns, joins=[join(moved, "e", [fill("e.pattern = t.pattern")])])
    return select({}, found, where=[fill("t.cell IS NOT NULL")])


def expected(listed: Expr, tables: Expr) -> Expr:
    """For each `cell`, its expected count, and a part of the log-likelihood. `tables` have `cell` and `p`."""
    keys, pattern = columns(["pattern", "way"], "t"), [column("pattern", "t")]
    logs = {"cell": column("cell", "t"), "log_p": fill("CASE WHEN t.p > 0 THEN LN(t.p) ELSE -1e200 END")}
    totals = {"w": fill("MAX(t.w)"), "n": fill("COUNT(*)"), "log_p": fill("SUM(p.log_p)")}
    by_cell = join(select(logs, tables), "p", [fill("p.cell = t.cell")])
    ways = select(keys | totals, listed, joins=[by_cell], group=ordinals(keys))
    carried = columns([*keys, *totals], "t")
    topped = select(carried | {"top": over(fill("MAX(t.log_p)"), pattern)}, ways)
    log_z = fill("t.top + LN(:sum)", sum=over(fill("SUM(EXP(t.log_p - t.top))"), pattern))
    summed = select(carried | {"log_z": log_z}, topped)
    shares = select(
        keys | {"share": fill("t.w * EXP(t.log_p - t.log_z)"), "part": fill("t.log_z / t.n")},
        summed,
        where=[fill("t.log_p - t.log_z > -500")],  # PostgreSQL fails on underflow
    )
    outputs = {"cell": column("cell", "t"), "n": fill("SUM(s.share)"), "part": fill("SUM(s.share * s.part)")}
    by_way = join(shares, "s", [fill("s.pattern = t.pattern"), fill("s.way = t.way")])
    return select(outputs, listed, joins=[by_way], group=[literal(1)])
