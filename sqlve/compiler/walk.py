"""Walk down a solved tree with many partial assignments at once: enumerating, ranking and sampling.

Each step extends every assignment by rows of its join. The upward pass has left only rows that lead
to a solution, so nothing is ever taken back.
"""

from dataclasses import dataclass, replace
from random import Random

from sqlglot import exp

from sqlve.compiler.layout import Layout
from sqlve.compiler.lowering import extensions
from sqlve.compiler.run import Run
from sqlve.compiler.syntax import (
    Expr,
    call,
    cast,
    column,
    columns,
    descending,
    equal,
    fill,
    join,
    literal,
    over,
    select,
)
from sqlve.compiler.views import UNIT, View, keys_of
from sqlve.errors import listing
from sqlve.planning.steps import Op, Relation, Step, postorder, steps_of

FEW_ROWS = 20_000  # a step that joins more is first cut to the keys that the assignments reach


@dataclass
class Enumerate:
    """Keep every extension, or the first `limit`."""

    limit: int | None

    def start(self, run: Run) -> exp.Select:
        return select({"present": literal(1)})

    def annotate(
        self, rows: Expr, keys: dict[str, Expr], value: Expr, given: list[Expr], op: Op
    ) -> exp.Select:
        """The extensions, with what `extend` needs. Those with the same `given` keys are alternatives."""
        return select(keys, rows)

    def extend(
        self, keys: dict[str, Expr], so_far: Expr, rows: Expr, on: list[Expr], step: Step
    ) -> exp.Select:
        order = [] if self.limit is None else [literal(index + 1) for index in range(len(keys))]
        return select(keys, so_far, "a", [join(rows, "b", on)], order=order, limit=self.limit)


@dataclass
class Rank(Enumerate):
    """Keep the `limit` best. An assignment's regret is how far its best completion is from the optimum."""

    def start(self, run: Run) -> exp.Select:
        return select({"regret": run.numbers.one()})

    def annotate(
        self, rows: Expr, keys: dict[str, Expr], value: Expr, given: list[Expr], op: Op
    ) -> exp.Select:
        return select(
            {**keys, "regret": fill("ABS(:v - :top)", v=value, top=over(call(op.name, value), given))}, rows
        )

    def extend(
        self, keys: dict[str, Expr], so_far: Expr, rows: Expr, on: list[Expr], step: Step
    ) -> exp.Select:
        regret = fill("a.regret + b.regret")
        order = [call("ROUND", regret, literal(12)), *(literal(index + 1) for index in range(len(keys)))]
        return select(
            {**keys, "regret": regret}, so_far, "a", [join(rows, "b", on)], order=order, limit=self.limit
        )


@dataclass
class Choose(Enumerate):
    """Extend each assignment by its best row alone."""

    def annotate(
        self, rows: Expr, keys: dict[str, Expr], value: Expr, given: list[Expr], op: Op
    ) -> exp.Select:
        order = [descending(call("ROUND", value, literal(12))), *keys.values()]
        ranked = select({**keys, "term": over(call("ROW_NUMBER"), given, order)}, rows)
        return select(columns(keys, "t"), ranked, where=[fill("t.term = 1")])


@dataclass
class Draw(Enumerate):
    """Extend each of `limit` draws by one row, with its probability."""

    random: Random

    def start(self, run: Run) -> exp.Select:
        return select({"draw": column("range")}, exp.Table(this=call("RANGE", literal(self.limit))))

    def annotate(
        self, rows: Expr, keys: dict[str, Expr], value: Expr, given: list[Expr], op: Op
    ) -> exp.Select:
        """The alternatives cut the unit interval into pieces from `low` to `high`."""
        same, order = columns(keys, "t"), list(columns(keys, "t").values())
        mass = fill("EXP(:v - :top)", v=value, top=over(call("MAX", value), given))
        weighed = select({**keys, "mass": mass}, rows)
        total, upto = over(fill("SUM(t.mass)"), given), over(fill("SUM(t.mass)"), given, order)
        starts = select(
            {**same, "low": fill("GREATEST((:upto - t.mass) / :total, 0)", upto=upto, total=total)}, weighed
        )
        high = over(fill("LEAD(t.low, 1, 2e0)"), given, [column("low", "t"), *order])
        return select({**same, "low": column("low", "t"), "high": high}, starts)

    def extend(
        self, keys: dict[str, Expr], so_far: Expr, rows: Expr, on: list[Expr], step: Step
    ) -> exp.Select:
        # A hash of the draw's number gives the same sample however threads share the rows.
        bits = fill("HASH(a.draw + :salt) >> 11", salt=self.random.getrandbits(62))
        uniform = fill(":bits * :unit", bits=cast(bits, "DOUBLE"), unit=2.0**-53)
        draws = fill("SELECT a.*, :uniform AS reach FROM :so_far AS a", uniform=uniform, so_far=so_far)
        on = [*on, fill("a.reach >= b.low")]
        if step.work <= 64 * step.rows:
            matched = join(rows, "b", [*on, fill("a.reach < b.high")])
        else:  # with many alternatives, sorting beats trying each
            matched = join(select({}, rows, where=[fill("t.low < t.high")]), "b", on)
            matched.set("method", "ASOF")
        return select({**keys, "draw": column("draw", "a")}, draws, "a", [matched])


def walked(root: Relation) -> list[Step]:
    """The steps that eliminate something, each before those below it."""
    return [step for step in reversed(steps_of(postorder([root]))) if step.cluster != step.scope]


def walk(
    run: Run, root: Relation, policy: Enumerate, word_bits: int, start: View | None = None
) -> tuple[View, Layout]:
    """The finished assignments, and their layout. Unlike a plan's, it has room for all variables at once."""
    layout, steps = run.layout, walked(root)
    everything = root.scope.union(*(step.cluster for step in steps))
    whole = Layout.packed(run.network, [everything], word_bits) if layout.fields else layout
    first = policy.start(run) if start is None else _repacked(start, layout, whole, {}).query
    so_far = View(run.store(first, "walk", "Start with nothing chosen"), root.scope, UNIT, 1)
    for step in steps:
        given = None
        if step.scope and step.work > FEW_ROWS:
            given = _repacked(replace(so_far, scope=step.scope), whole, layout, {})
        rows = extensions(
            step.op, [run.view(relation) for relation in step.inputs], given, run.numbers, layout
        )
        rows = _repacked(rows, layout, whole, columns([layout.value], "t"))
        alternatives = list(whole.keys(step.scope, [("t", step.cluster)]).values())
        annotated = policy.annotate(
            rows.query, keys_of(rows, whole), column(layout.value, "t"), alternatives, step.op
        )
        sources = [("a", so_far.scope), ("b", step.cluster)]
        ours, theirs = (whole.keys(step.scope, [source]) for source in sources)
        scope = so_far.scope | step.cluster
        on = [equal(ours[name], theirs[name]) for name in ours]
        query = policy.extend(whole.keys(scope, sources), so_far.query, annotated, on, step)
        extended = run.store(query, "walk", f"Assign {listing(run.network.named(step.cluster - step.scope))}")
        run.discard([so_far.query])
        so_far = View(extended, scope, UNIT, 1)
    return so_far, whole


def _repacked(view: View, old: Layout, new: Layout, values: dict[str, Expr]) -> View:
    keys = new.pack({variable: old.cell(variable, "t") for variable in view.scope})
    return replace(view, query=select(keys | values, view.query))
