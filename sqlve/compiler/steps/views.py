"""A relation as SQL, and the changes of form that a reader of it may need."""

from dataclasses import dataclass, replace
from math import exp as e_to
from math import inf

from sqlglot import exp

from sqlve.compiler.algebra.digits import Digits
from sqlve.compiler.algebra.numbers import Additive, Logs, Numbers, Scaled, Unit, Value
from sqlve.compiler.algebra.prospects import Prospects
from sqlve.compiler.sql.syntax import (
    Expr,
    add,
    all_of,
    bit_or,
    call,
    cast,
    column,
    columns,
    equal,
    fill,
    join,
    literal,
    multiply,
    ordinals,
    select,
)
from sqlve.compiler.steps.layout import Layout
from sqlve.planning.steps import Scope

UNIT = Unit()


@dataclass
class View:
    """A table or a query on `scope`: a value column for each state of the `lanes`, keys for the rest."""

    query: Expr
    scope: Scope
    numbers: Numbers
    rows: float
    lanes: tuple[int, ...] = ()
    low: float = -inf
    high: float = inf
    """`low` and `high` bound the logarithms of the values that are not zero."""
    measured: bool = False
    sparse: bool = True

    @property
    def keyed(self) -> Scope:
        return self.scope.difference(self.lanes)


def keys_of(view: View, layout: Layout, alias: str = "t") -> dict[str, Expr]:
    return layout.keys(view.keyed, [(alias, view.keyed)])


def values_of(view: View, layout: Layout, alias: str = "t") -> dict[str, Expr]:
    if view.lanes:
        return columns(layout.value_names(view.lanes), alias)
    return {} if view.numbers == UNIT else layout.outputs(layout.value_of(view.numbers, alias))


def convert_cell(value: Expr, old: Numbers, new: Numbers) -> Expr:
    """A value of one column, as the column `v` of another form."""
    if old == new:
        return value
    if old == UNIT:
        return new.neutral()
    if isinstance(new, Logs):
        return old.log(value)
    if isinstance(new, Scaled) and isinstance(old, Scaled):
        return multiply([value, literal(e_to(old.scale - new.scale))])
    if isinstance(new, Scaled):
        return fill("COALESCE(EXP(:v), 0)", v=add([value, literal(-new.scale)]))
    return cast(value, new.type)


def lifted(cell: Expr, old: Numbers, new: Numbers) -> Value:
    """A value of one column, in all the columns of another form."""
    if isinstance(new, Prospects) and isinstance(old, Additive):
        return new.gain(cell)
    return new.lift(convert_cell(cell, old, new))


def converted(view: View, numbers: Numbers, layout: Layout) -> View:
    """The same relation with its values in another form."""
    if view.numbers == numbers:
        return view
    if len(numbers.columns) > 1:
        view = flat(view, layout)
    keys, names = keys_of(view, layout), layout.value_names(view.lanes)
    if isinstance(view.numbers, Digits):
        whole = {names[0]: view.numbers.whole(column(names[0]), numbers.type)}
        query = select(keys | whole, view.query, group=list(keys.values()))
        query.set("having", exp.Having(this=fill("COUNT(*) > 0")))
    elif isinstance(numbers, Digits) and view.numbers != UNIT:
        query = numbers.carry(select({**keys, **numbers.lift(column("v"))}, view.query), list(keys))
    elif not view.lanes:
        value = lifted(column(layout.value, "t"), view.numbers, numbers)
        query = select(keys | layout.outputs(value), view.query)
    else:
        cells = columns(names, "t")
        if isinstance(numbers, Logs):
            cells = {name: call("NULLIF", cell, literal(0)) for name, cell in cells.items()}
        cells = {name: convert_cell(cell, view.numbers, numbers) for name, cell in cells.items()}
        query = select(keys | cells, view.query)
    return replace(view, query=query, numbers=numbers)


def flat(view: View, layout: Layout) -> View:
    """A row for each nonzero value."""
    if not view.lanes:
        return view
    keys = keys_of(view, layout)
    for word, bits in layout.lane_bits(view.lanes).items():
        spread = fill("UNNEST([:bits])", bits=[cast(literal(bits[0]), "BIGINT"), *map(literal, bits[1:])])
        keys[f"k{word}"] = bit_or([keys[f"k{word}"], spread]) if f"k{word}" in keys else spread
    value = fill("UNNEST([:lanes])", lanes=list(values_of(view, layout).values()))
    rows = select({**keys, layout.value: value}, view.query)
    query = select({}, rows, where=[view.numbers.nonzero([column(layout.value)])])
    return replace(view, query=query, lanes=(), rows=view.rows * layout.network.cells(view.lanes))


def laned(view: View, layout: Layout) -> View:
    """A value column for each combination of the layout's lanes."""
    lanes = tuple(sorted(view.scope & layout.lanes))
    if view.lanes == lanes:
        return view
    keys = layout.keys(view.scope.difference(lanes), [("t", view.scope)])
    held, bits = layout.keys(frozenset(lanes), [("t", view.scope)]), layout.lane_bits(lanes)
    cells = {}
    for index, name in enumerate(layout.value_names(lanes)):
        match = all_of([equal(held[f"k{word}"], literal(bits[word][index])) for word in bits])
        cell = fill("MAX(CASE WHEN :match THEN :v END)", match=match, v=column(layout.value, "t"))
        zero = view.numbers.zero()
        cells[name] = cell if isinstance(zero, exp.Null) else exp.Coalesce(this=cell, expressions=[zero])
    query = select(keys | cells, view.query, group=ordinals(keys))
    rows = min(view.rows, layout.network.cells(view.scope.difference(lanes)))
    return replace(view, query=query, lanes=lanes, rows=rows)


def support(view: View, layout: Layout) -> View:
    """One wherever the relation is not zero."""
    view = flat(view, layout)
    keys = keys_of(view, layout) or {"present": literal(1)}
    query = select(keys, view.query, where=view.numbers.first_rows("t"))
    return replace(view, query=query, numbers=UNIT, low=0, high=0, measured=True, sparse=True)


def matching(view: View, given: View, layout: Layout) -> View:
    """The rows whose keys agree with some row of `given`."""
    shared = view.keyed & given.scope
    if not shared:
        return view
    ours, theirs = layout.keys(shared, [("t", view.keyed)]), layout.keys(shared, [("g", given.scope)])
    on = [equal(ours[name], theirs[name]) for name in ours]
    query = select({}, view.query, joins=[join(given.query, "g", on, "SEMI")])
    return replace(
        view,
        query=query,
        sparse=True,
        rows=min(view.rows, given.rows * view.rows / layout.network.cells(shared)),
    )


def value_range(view: View, layout: Layout) -> exp.Select:
    """The query for `low` and `high`."""
    numbers, cells = view.numbers, list(columns(layout.value_names(view.lanes), "t").values())
    if numbers.spans_rows:
        return select({"low": literal(0.0), "high": call("MAX", numbers.log(cells[0]))}, view.query)
    low = call("LEAST", *(call("MIN", call("NULLIF", cell, numbers.zero())) for cell in cells))
    high = call("GREATEST", *(call("MAX", cell) for cell in cells))
    return select({"low": numbers.log(low), "high": numbers.log(high)}, view.query)
