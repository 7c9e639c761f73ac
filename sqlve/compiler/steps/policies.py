"""The last SELECTs of `decide`: each decision's best choices, and the expected utility."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlve.compiler.sql.syntax import (
    Expr,
    call,
    cast,
    column,
    columns,
    fill,
    label_text,
    literal,
    over,
    select,
)
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.lowering import state_order
from sqlve.compiler.steps.run import Run
from sqlve.model.labels import state_text
from sqlve.planning.steps import Relation, Scope

HEADINGS = ("decision", "choice", "expected_utility")


@dataclass(frozen=True)
class Options:
    """What a decision chooses among. `prospects` is None if it has only one state left."""

    decision: int
    context: Sequence[int] = ()
    prospects: Relation | None = None
    maximized: Scope = frozenset()
    """The decision, and the later ones that `prospects` still has."""


def expected_utility(run: Run, root: Relation) -> Expr:
    return answers.scalar(run.rows(root), run.layout, literal(None))


def policy(run: Run, options: Options, names: Mapping[int, str], sort: bool = True) -> exp.Select:
    """The best choice in each context that can arise. Ties go to the earliest state."""
    if options.prospects is None:
        chosen = run.network.label(options.decision, run.network.observed[options.decision])
        return select({names[options.decision]: literal(chosen)})
    layout, view = run.layout, run.rows(options.prospects)
    context = view.scope.intersection(options.context)
    scope, value = context | {options.decision}, column(layout.value, "t")
    top = over(call("MAX", value), layout.keys(view.scope - options.maximized, [("t", view.scope)]).values())
    keys = layout.keys(scope, [("t", view.scope)])
    rated = select({**keys, layout.value: value, "top": top}, view.query)

    # What else the prospects depend on is the same for each choice, so any of its states will do.
    contexts = layout.keys(context, [("t", scope)]).values()
    place = over(call("ROW_NUMBER"), contexts, state_order([options.decision], layout, "t"))
    is_best = run.numbers.ties(value, column("top", "t"))
    ranked = select({**columns(keys, "t"), "place": place}, rated, where=[is_best])
    outputs, joins = answers.labelled(run, replace(view, scope=scope), layout, names)
    order = answers.row_order(run, options.prospects, options.context) if sort else []
    return select(outputs, ranked, joins=joins, where=[fill("t.place = 1")], order=order)


def strategy(run: Run, root: Relation, found: Sequence[Options], names: Mapping[int, str]) -> Expr:
    """All policies in one table, as text. A variable is NULL in the rows of a decision that ignores it."""
    decision, choice, utility = HEADINGS
    texts = [decision, *names.values(), choice]
    blank = {"position": literal(0), **{name: cast(exp.Null(), "VARCHAR") for name in texts}}
    rows = run.store(select(blank, limit=0 if found else None), "policies", "The best choices")
    for position, options in enumerate(found):
        shown = {**{variable: names[variable] for variable in options.context}, options.decision: choice}
        cells = {"position": literal(position), decision: literal(run.network.names[options.decision])}
        if options.prospects is None:
            chosen = run.network.label(options.decision, run.network.observed[options.decision])
            run.append(rows, select(blank | cells | {choice: literal(state_text(chosen))}), "")
            continue
        cells |= {name: label_text(column(name, "t")) for name in shown.values()}
        comment = f"The best choice of {run.network.names[options.decision]}"
        run.append(rows, select(blank | cells, policy(run, options, shown, sort=False)), comment)
    outputs = {**columns(texts, "t"), utility: expected_utility(run, root)}
    return select(outputs, rows, order=list(columns(["position", *names.values()], "t").values()))
