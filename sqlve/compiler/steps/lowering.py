"""One step as one SELECT, in any layout."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import log

from sqlglot import exp

from sqlve.compiler.algebra.numbers import Numbers, Value
from sqlve.compiler.sql.syntax import (
    Expr,
    add,
    call,
    column,
    equal,
    fill,
    join,
    literal,
    masked,
    over,
    select,
    union_all,
)
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.views import (
    UNIT,
    View,
    converted,
    flat,
    keys_of,
    laned,
    lifted,
    matching,
    support,
    values_of,
)
from sqlve.planning.steps import Op, Pick, Scope, Step

Cell = Callable[[int], Expr]

MANY_KEYS = 20_000


@dataclass
class Filter(View):
    """An input with no rows of its own.

    `attach` takes an alias and the joined rows' cell for each variable. It gives the joins and the
    conditions to add, and the value to combine with, in the form of `numbers`.
    """

    attach: Callable[[str, Cell], tuple[list[exp.Join], list[Expr], Expr]] | None = None


def lower_step(
    step: Step, needs: Sequence[View], forms: Sequence[Numbers], numbers: Numbers, layout: Layout
) -> View:
    """A step of any kind, from the views of all that it needs."""
    inputs = list(needs[: len(step.inputs)])
    if isinstance(step, Pick):
        given = None if step.given is None else narrowed(needs[-1], step.on, layout)
        return pick(step.op, inputs, given, numbers, layout)
    if step.within is not None:
        given = narrowed(needs[-1], needs[-1].scope & step.scope, layout)
        inputs = [view if isinstance(view, Filter) else matching(view, given, layout) for view in inputs]
    if step.op is Op.RESTRICT:
        inputs[1] = support(inputs[1], layout)
    return lower(step.op, inputs, step.scope, forms, numbers, layout)


def lower(
    op: Op,
    inputs: Sequence[View],
    scope: Scope,
    forms: Sequence[Numbers],
    numbers: Numbers,
    layout: Layout,
    use_lanes: bool = True,
) -> View:
    """Join the inputs, taken in `forms`, and marginalize to `scope`. The result has the form `numbers`."""
    use_lanes = use_lanes and numbers.has_lanes(op)
    tables = [
        _adapted(view, form, layout, use_lanes)
        for view, form in zip(inputs, forms)
        if not isinstance(view, Filter)
    ]
    aliases = [_alias(index) for index in range(len(inputs))]
    sources = [(alias, view.keyed) for alias, view in zip(aliases, tables)]
    keyed = frozenset[int]().union(*(held for _, held in sources))

    joins, where, seen = [], [], sources[0][1]
    for index, view in enumerate(tables[1:], 1):
        shared = view.keyed & seen
        earlier, own = layout.keys(shared, sources[:index]), layout.keys(shared, [sources[index]])
        if view.lanes or tables[0].lanes:
            own = _unbounded(own, shared, layout)
        elif (
            len(shared) == 1 and shared <= layout.fields.keys() and min(view.rows, tables[0].rows) > MANY_KEYS
        ):
            # From bare columns DuckDB derives filters that cut nothing, and then it gives up perfect hashing.
            earlier, own = ({name: add([key, literal(1)]) for name, key in k.items()} for k in (earlier, own))
        joins.append(join(view.query, aliases[index], [equal(earlier[name], own[name]) for name in own]))
        seen |= view.keyed

    def cell(variable: int) -> Expr:
        if variable in layout.network.observed:
            return layout.constant(variable, layout.network.observed[variable])
        return layout.cell(variable, next(alias for alias, held in sources if variable in held))

    filtered: list[Value] = []
    for alias, view, form in zip(aliases, inputs, forms):
        if isinstance(view, Filter) and view.attach:
            more_joins, conditions, value = view.attach(alias, cell)
            joins += more_joins
            where += conditions
            if view.numbers != UNIT:
                filtered.append(lifted(value, view.numbers, form))

    all_lanes = sorted({variable for view in tables for variable in view.lanes})
    kept_lanes = tuple(variable for variable in all_lanes if variable in scope)
    valued = {alias: view for alias, view in zip(aliases, tables) if view.numbers != UNIT}
    if all_lanes:
        values = _lane_values(op, valued, filtered, all_lanes, kept_lanes, numbers, layout)
    else:
        factors = [layout.value_of(view.numbers, alias) for alias, view in valued.items()]
        values = layout.outputs(numbers.times([*factors, *filtered] or [numbers.one()]))

    keys = layout.keys(scope & keyed, sources)
    if kept_lanes and not keyed <= scope:
        keys = _unbounded(keys, scope & keyed, layout)
    query = select(keys | values, tables[0].query, aliases[0], joins, where)
    if not keyed <= scope or numbers.spans_rows:
        query = numbers.total(op if op is not Op.RESTRICT else Op.SUM, query, keys, values)

    sparse = any(view.sparse for view in inputs)
    if all_lanes and (sparse or not kept_lanes):  # a row of zeros would spread through every later join
        query = select({}, query, where=[numbers.nonzero([column(name) for name in values])])
    cluster = keyed.union(all_lanes)
    summed = log(terms_summed(cluster - scope, layout)) if op is Op.SUM else 0
    low, high = sum(view.low for view in inputs), sum(view.high for view in inputs) + summed
    return View(
        query, scope, numbers, layout.network.cells(scope & keyed), kept_lanes, low, high, sparse=sparse
    )


def _lane_values(
    op: Op,
    tables: Mapping[str, View],
    filtered: Sequence[Value],
    all_lanes: Sequence[int],
    kept_lanes: Sequence[int],
    numbers: Numbers,
    layout: Layout,
) -> dict[str, Expr]:
    """For each lane of the result, the total of the products that fall in it. `tables` go by alias."""
    read = []
    for alias, view in tables.items():
        names = layout.value_names(view.lanes)
        read.append(
            [column(names[position], alias) for position in _positions(view.lanes, all_lanes, layout)]
        )
    terms: dict[str, list[Expr]] = {name: [] for name in layout.value_names(kept_lanes)}
    targets, constants = list(terms.values()), [value["v"] for value in filtered]
    for kept, *factors in zip(_positions(kept_lanes, all_lanes, layout), *read):
        targets[kept].append(numbers.multiply([*factors, *constants]))
    return {name: numbers.plus(op, found) for name, found in terms.items()}


def _unbounded(keys: dict[str, Expr], scope: Scope, layout: Layout) -> dict[str, Expr]:
    """A bare key has a known range, for which DuckDB would set aside room in every lane."""
    masks = {f"k{word}": mask for word, mask in layout.masks(scope).items()}
    return keys | {
        name: masked(keys[name], masks[name]) for name in masks if isinstance(keys[name], exp.Column)
    }


def terms_summed(gone: Scope, layout: Layout) -> float:
    """A bound on the terms of one sum. However wide a step is, it cannot join more rows than this."""
    return min(layout.network.cells(gone), 1e15)


def _adapted(view: View, form: Numbers, layout: Layout, use_lanes: bool) -> View:
    needs_pivot = use_lanes and not view.lanes and not layout.lanes.isdisjoint(view.scope)
    if view.numbers == UNIT and not needs_pivot:
        return view
    if not use_lanes:
        return converted(flat(view, layout), form, layout)
    return laned(converted(view, form, layout), layout)


def _alias(index: int) -> str:
    return "abcdefghij"[index] if index < 10 else f"t{index}"


def _positions(lanes: Sequence[int], all_lanes: Sequence[int], layout: Layout) -> list[int]:
    """The value column of a relation with `lanes`, for each combination of all the step's lanes."""
    offsets, stride = [], 1
    for variable in reversed(all_lanes):
        size = int(layout.network.sizes[variable])
        offsets.append([state * stride * (variable in lanes) for state in range(size)])
        stride *= size if variable in lanes else 1
    return [sum(parts) for parts in product(*reversed(offsets))]


def added_up(op: Op, parts: Sequence[View], layout: Layout) -> View:
    """The total, under `op`, of relations that have one scope, one form and no lanes."""
    first = parts[0]
    keys, value = keys_of(first, layout), values_of(first, layout)
    rows = select({}, union_all([select(keys | value, part.query) for part in parts]))
    return View(first.numbers.total(op, rows, keys, value), first.scope, first.numbers, first.rows)


def extensions(op: Op, inputs: Sequence[View], given: View | None, numbers: Numbers, layout: Layout) -> View:
    """The rows of a step's join, nothing marginalized, that agree with some row of `given`."""
    cluster = frozenset[int]().union(*(view.scope for view in inputs))
    if given is not None:
        # Matching first means that only the few rows that are left have their lanes turned into rows.
        inputs = [view if isinstance(view, Filter) else matching(view, given, layout) for view in inputs]
    joined = lower(op, inputs, cluster, [numbers] * len(inputs), numbers, layout, use_lanes=False)
    unmatched = given is not None and any(not given.scope.isdisjoint(view.lanes) for view in inputs)
    return matching(joined, given, layout) if given is not None and unmatched else joined


def pick(op: Op, inputs: Sequence[View], given: View | None, numbers: Numbers, layout: Layout) -> View:
    """The best of the `extensions`. Ties go to the earliest states."""
    rows = extensions(op, inputs, given, numbers, layout)
    keys, value = keys_of(rows, layout), column(layout.value, "t")
    outputs = keys | values_of(rows, layout)
    ranked = select({**outputs, "top": over(call(op.name, value))}, rows.query)
    best = numbers.ties(value, column("top", "t"))
    free = rows.scope if given is None else rows.scope - given.scope
    query = select(outputs, ranked, where=[best], order=state_order(free, layout, "t"), limit=1)
    return replace(rows, query=query, rows=1)


def state_order(scope: Iterable[int], layout: Layout, alias: str) -> list[Expr]:
    """Sort keys that follow the order of each variable's states."""
    order = []
    for variable in sorted(scope):
        cell, domain = layout.cell(variable, alias), layout.network.domains[variable]
        if variable in layout.labelled and not domain.columns:
            states = [literal(layout.network.label(variable, code)) for code in range(domain.size)]
            cell = fill("LIST_POSITION([:states], :cell)", states=states, cell=cell)
        order.append(cell)
    return order


def narrowed(view: View, scope: Scope, layout: Layout) -> View:
    """The keys of a relation on part of its scope. A key may come more than once."""
    view = support(view, layout)
    keys = layout.keys(scope, [("t", view.scope)])
    return replace(view, query=select(keys, view.query), scope=scope)
