"""The last SELECTs: from keys and stored values to labels and the numbers that were asked for."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

from sqlglot import exp

from sqlve.compiler.algebra.digits import Digits
from sqlve.compiler.algebra.numbers import Numbers
from sqlve.compiler.sql.syntax import (
    Expr,
    call,
    cast,
    column,
    columns,
    equal,
    fill,
    join,
    label_text,
    literal,
    over,
    select,
)
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.lowering import state_order
from sqlve.compiler.steps.run import Run
from sqlve.compiler.steps.views import View
from sqlve.planning.steps import Relation

SORTED_ROWS = 1_000_000  # a larger answer is not worth sorting


class Reading(Enum):
    """What a value column means to the user."""

    PROBABILITY = "probability"
    LOG_VALUE = "log_value"
    EXPECTATION = "expectation"
    COST = "cost"
    COUNT = "count"
    VALUE = "value"
    WEIGHT = "weight"  # kept as a logarithm until it is shown
    TRUTH = "truth"

    @property
    def column(self) -> str:
        return "value" if self in (Reading.WEIGHT, Reading.TRUTH) else self.value


def _shown(value: Expr, reading: Reading) -> Expr:
    if reading is Reading.TRUTH:
        return fill("CASE WHEN :v IS NOT NULL THEN TRUE END", v=value)
    return fill("EXP(:v)", v=value) if reading is Reading.WEIGHT else value


def check_range(run: Run, rows: Expr, reading: Reading | None, value: str = "v") -> None:
    """Refuse to show a weight that would come out as zero or infinity."""
    if reading is Reading.WEIGHT:
        beyond = select({}, rows, where=[fill("ABS(:v) > 708", v=column(value))])
        run.refuse(beyond, "a value is beyond the range of a double; use the semiring probability or max")


def read_out(
    rows: exp.Select, reading: Reading, numbers: Numbers, kind: str, within: Sequence[str] = ()
) -> exp.Select:
    """Turn the column `v`, where NULL is zero, into the reading. Probabilities sum to one `within` groups."""
    keys = columns([name for name in rows.named_selects if name not in numbers.columns])
    value: Expr = column("v")
    if reading is Reading.PROBABILITY:
        group = list(columns(within).values())
        weight = fill("EXP(v - :top)", top=over(call("MAX", value), group))
        rows = select({**keys, "v": weight}, rows)
        value = fill("COALESCE(v / :total, 0)", total=over(call("SUM", value), group))
    elif reading is Reading.COUNT:
        whole = numbers.whole(value, kind) if isinstance(numbers, Digits) else value
        value = exp.Coalesce(this=whole, expressions=[cast(literal(0), kind)])
        return select({**keys, "v": value}, rows, group=list(keys.values()) if numbers.spans_rows else [])
    return select({**keys, "v": value}, rows)


def labelled(
    run: Run, view: View, layout: Layout, names: Mapping[int, str], alias: str = "t"
) -> tuple[dict[str, Expr], list[exp.Join]]:
    """A column of labels for each variable, and the joins that they need."""
    outputs, joins = {}, []
    for variable, name in names.items():
        if variable in view.scope:
            outputs[name], needed = run.catalog.label(
                variable, layout.cell(variable, alias), f"s{variable}", run.network
            )
            joins += needed
        else:
            outputs[name] = literal(run.network.label(variable, run.network.observed[variable]))
    return outputs, joins


def joint(
    run: Run,
    relation: Relation,
    names: Mapping[int, str],
    reading: Reading | None,
    heading: str | None = None,
    given: Sequence[int] = (),
) -> exp.Select:
    """A column for each of the named variables, and one for the reading, under `heading` if there is one.

    Probabilities sum to one for each combination of the `given` variables.
    """
    layout, view = run.layout, run.rows(relation)
    check_range(run, view.query, reading, layout.value)
    keys = layout.keys(view.scope, [("t", view.scope)])
    groups = {layout.labelled.get(v, f"given{v}"): layout.cell(v, "t") for v in given if v in view.scope}
    rows = select({**keys, **groups, **layout.value_of(run.numbers, "t")}, view.query)
    kind = run.integer_type(view) if reading is Reading.COUNT else ""
    outputs, joins = labelled(run, view, layout, names)
    if reading is not None:
        outputs[heading or reading.column] = _shown(column("v", "t"), reading)
    read = read_out(rows, reading or Reading.VALUE, run.numbers, kind, list(groups))
    return select(outputs, read, joins=joins, order=row_order(run, relation, names))


def row_order(run: Run, relation: Relation, variables: Iterable[int]) -> list[Expr]:
    """By the states of each variable in turn, unless the rows are too many."""
    if run.size(relation) > SORTED_ROWS:
        return []
    return [key for v in variables if v in relation.scope for key in state_order([v], run.layout, "t")]


def by_state(
    run: Run, variable: int, position: int, belief: Relation, reading: Reading, kind: str
) -> exp.Select:
    """A row for each state of a variable. The belief of an observed variable is the model's total."""
    network, layout, view = run.network, run.layout, run.rows(belief)
    domain = network.domains[variable]
    state = column("code" if run.catalog.coded(domain) else "label", "s")
    cell = layout.cell(variable, "t") if view.scope else layout.constant(variable, network.observed[variable])
    has_codes = run.catalog.coded(domain) or not domain.columns
    outputs = {
        "position": literal(position),
        "code": column("code", "s") if has_codes else literal(0),
        "variable": literal(network.names[variable]),
        "state": label_text(column("label", "s")),
        **layout.value_of(run.numbers, "t"),
    }
    rows = select(
        outputs, run.catalog.states(domain), "s", [join(view.query, "t", [equal(state, cell)], "LEFT")]
    )
    return read_out(rows, reading, run.numbers, kind)


def in_state_order(gathered: Expr, reading: Reading, heading: str, sort: bool) -> exp.Select:
    """The user's view of the rows that `by_state` made."""
    order = list(columns(["position", "code", "state"]).values()) if sort else []
    return select(
        {**columns(["variable", "state"]), heading: _shown(column("v"), reading)}, gathered, order=order
    )


def scalar(view: View, layout: Layout, otherwise: Expr) -> Expr:
    """The value of a relation with no variables."""
    return exp.Coalesce(
        this=exp.Subquery(this=select({"v": column(layout.value)}, view.query)), expressions=[otherwise]
    )
