"""Walk down a solved tree with many partial assignments at once: enumerating, ranking and sampling.

Each step extends every assignment by rows of its join. The upward pass has left only rows that lead
to a solution, so nothing is ever taken back.
"""

from collections.abc import Sequence
from dataclasses import replace

from sqlve.compiler.sql.syntax import Expr, call, column, columns, equal, fill, join, over, select
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.lowering import extensions
from sqlve.compiler.steps.run import Run
from sqlve.compiler.steps.views import UNIT, View, keys_of
from sqlve.compiler.walk.extend_assignments import FEW_ROWS, Enumerate
from sqlve.compiler.walk.recursive_walk import Strides
from sqlve.errors import listing
from sqlve.planning.costs import Tuning
from sqlve.planning.steps import Scope, Step
from sqlve.planning.trees import MAX_JOIN


def walk(
    run: Run,
    steps: Sequence[Step],
    policy: Enumerate,
    tuning: Tuning,
    start: View | None = None,
    strides: Strides | None = None,
) -> tuple[View, Layout]:
    """The finished assignments, and their layout. Unlike a plan's, it has room for all variables at once."""
    groups = [[step] for step in steps] if strides is None else strides.groups
    whole = run.layout
    if whole.fields:
        assigned = (v for group in groups for step in group for v in sorted(step.cluster))
        whole = Layout.apart(run.network, [*(start.scope if start else ()), *assigned], tuning.word_bits)
    last_use = {v: index for index, group in enumerate(groups) for step in group for v in step.scope}
    walker = _Walker(run, policy, whole, start)
    for index, group in enumerate(groups):
        live = frozenset(v for v in walker.so_far.scope if last_use.get(v, -1) >= index)
        if strides is not None and len(group) > 1:
            walker.stride(strides, group, live)
            continue
        if len(walker.keys(walker.so_far.scope - live)) > tuning.walk_columns:
            walker.set_aside(live)
        walker.step(group[0])
    return walker.finish(), whole


class _Walker:
    """Carrying every variable through every step would cost the square of their number.

    So the assignments are set aside now and then, each with an `id`, and go on with the variables
    that later steps read. Their column `earlier` names the row that has the rest.
    """

    def __init__(self, run: Run, policy: Enumerate, whole: Layout, start: View | None) -> None:
        self.run, self.policy, self.whole = run, policy, whole
        first = policy.start(run) if start is None else _repacked(start, run.layout, whole, {}).query
        self.table: Expr | None = run.store(first, "walk", "Start with nothing chosen")
        self.so_far = View(self.table, frozenset() if start is None else start.scope, UNIT, 1)
        self.aside: list[View] = []

    def keys(self, scope: Scope, alias: str = "t") -> dict[str, Expr]:
        return self.whole.keys(scope, [(alias, self.so_far.scope)])

    def _link(self, alias: str) -> dict[str, Expr]:
        return columns(["earlier"] if self.aside else [], alias)

    def _advance(self, query: Expr, scope: Scope, comment: str, spent: Sequence[Expr] = ()) -> None:
        table = self.run.store(query, "walk", comment)
        self.run.discard([*spent] if self.table is None else [self.table, *spent])
        self.table, self.so_far = table, View(table, scope, UNIT, 1)

    def step(self, step: Step) -> None:
        run, policy, whole, so_far = self.run, self.policy, self.whole, self.so_far
        rows = _extensions(run, step, so_far, whole)
        alternatives = list(whole.keys(step.scope, [("t", step.cluster)]).values())
        annotated: Expr = policy.annotate(
            rows.query, keys_of(rows, whole), column(run.layout.value, "t"), alternatives, step.op
        )
        spent = []
        if (indexed := policy.indexed(annotated, step)) is not None:
            # Stored, since an engine that overestimates it would hash the assignments instead.
            spent.append(annotated := run.store(indexed, "pieces", "Index the alternatives"))
        sources = [("a", so_far.scope), ("b", step.cluster)]
        ours, theirs = (whole.keys(step.scope, [source]) for source in sources)
        scope = so_far.scope | step.cluster
        on = [equal(ours[name], theirs[name]) for name in ours]
        query = policy.extend(self._link("a") | whole.keys(scope, sources), so_far.query, annotated, on, step)
        self._advance(query, scope, f"Assign {listing(run.network.named(step.cluster - step.scope))}", spent)

    def stride(self, strides: Strides, steps: Sequence[Step], live: Scope) -> None:
        self.set_aside(live)
        query, scope = strides.query(steps, self.so_far, self.whole)
        self._advance(query, scope, f"Assign {len(scope) - len(live):,} variables")

    def set_aside(self, live: Scope) -> None:
        scope, carried = self.so_far.scope, columns(self.policy.carried, "t")
        outputs = self._link("t") | self.keys(scope) | carried
        number = over(call("ROW_NUMBER"), order=list(outputs.values())) if outputs else fill("1")
        self._advance(select(outputs | {"id": number}, self.so_far.query), scope, "Number the assignments")
        self.aside.append(self.so_far)
        rest = select({"earlier": column("id", "t")} | self.keys(live) | carried, self.so_far.query)
        self.table, self.so_far = None, View(rest, live, UNIT, 1)

    def finish(self) -> View:
        while self.aside:
            parts = [self.aside.pop() for _ in range(min(len(self.aside), MAX_JOIN - 1))]
            sources = [(f"t{index}", view.scope) for index, view in enumerate([self.so_far, *parts])]
            joins = [
                join(part.query, alias, [equal(column("id", alias), column("earlier", later))])
                for part, (alias, _), (later, _) in zip(parts, sources[1:], sources)
            ]
            scope = self.so_far.scope.union(*(part.scope for part in parts))
            outputs = self._link(sources[-1][0]) | self.whole.keys(scope, sources)
            query = select(outputs | columns(self.policy.carried, "t0"), self.so_far.query, "t0", joins)
            self._advance(query, scope, "Fetch the earlier choices", [part.query for part in parts])
        return self.so_far


def _extensions(run: Run, step: Step, so_far: View, whole: Layout) -> View:
    layout, value = run.layout, columns([run.layout.value], "t")
    if whole is not layout and step.work <= FEW_ROWS and not any(found.is_filter for found in step.inputs):
        # The step may be a merged one, whose variables share bits in the plan's own layout.
        inputs = [_repacked(run.rows(relation), layout, whole, value) for relation in step.inputs]
        return extensions(step.op, inputs, None, run.numbers, whole)
    given = None
    if step.scope and step.work > FEW_ROWS:
        given = _repacked(replace(so_far, scope=step.scope), whole, layout, {})
    rows = extensions(step.op, [run.view(relation) for relation in step.inputs], given, run.numbers, layout)
    return _repacked(rows, layout, whole, value)


def _repacked(view: View, old: Layout, new: Layout, values: dict[str, Expr]) -> View:
    keys = new.pack({variable: old.cell(variable, "t") for variable in view.scope})
    return replace(view, query=select(keys | values, view.query))
