"""The last SELECT of each verb that reads a number or one assignment."""

from collections.abc import Mapping, Sequence
from math import inf

from sqlve.compiler.sql.syntax import Expr, cast, column, columns, fill, label_text, literal, select
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.run import Run
from sqlve.model.labels import state_text
from sqlve.model.rows import Number
from sqlve.planning.steps import Pick, Relation


def log_total(run: Run, root: Relation, otherwise: float = -inf) -> Expr:
    return answers.scalar(run.rows(root), run.layout, literal(otherwise))


def log_partition(run: Run, root: Relation) -> Expr:
    return select({"log_partition": log_total(run, root)})


def probability(log_both: Expr, log_given: Expr, at_most_one: bool, log: bool) -> Expr:
    ratio = fill(":both - :given", both=log_both, given=log_given)
    if at_most_one:  # rounding could put a sure event above one
        ratio = fill("LEAST(:ratio, 0)", ratio=ratio)
    return select({"probability": ratio if log else fill("EXP(:ratio)", ratio=ratio)})


def count(run: Run, root: Relation) -> Expr:
    total = answers.joint(run, root, {}, Reading.COUNT)
    return fill("SELECT COALESCE((:total), 0) AS count", total=total)


def count_or_null(run: Run, root: Relation) -> Expr:
    """For a count that may be text, which a zero could not stand in for."""
    return fill("SELECT (:total) AS count", total=answers.joint(run, root, {}, Reading.COUNT))


def below(run: Run, root: Relation, bound: Number) -> Expr:
    is_below = fill(":v < :bound", v=column(run.layout.value), bound=literal(bound))
    return select({}, run.rows(root).query, where=[is_below])


def picked_cells(run: Run, pick: Pick) -> Expr:
    """A column for each variable of the pick's scope."""
    cells = {f"x{variable}": run.layout.cell(variable, "t") for variable in pick.scope}
    return select(cells, run.view(pick).query)


def assignment(
    run: Run, root: Relation, asked: Sequence[int], picks: Sequence[Pick], reading: Reading
) -> Expr:
    """A row for each variable, with its state and the value of the whole assignment."""
    network = run.network
    chosen = {variable: pick for pick in picks for variable in pick.cluster - pick.on}
    empty = _empty({"position": "INT", "variable": "VARCHAR", "state": "VARCHAR"})
    states = run.store(empty, "assignment", "The state of each variable")
    for position, variable in enumerate(asked):
        if variable in chosen:
            state, source = label_text(run.layout.cell(variable, "t")), run.view(chosen[variable]).query
        else:
            state, source = literal(state_text(network.label(variable, network.observed[variable]))), None
        row = {"position": literal(position), "variable": literal(network.names[variable]), "state": state}
        run.append(states, select(row, source), "")
    value = answers.scalar(run.rows(root), run.layout, literal(None))
    return select(
        {**columns(["variable", "state"]), reading.value: value}, states, order=[column("position")]
    )


def no_states(kind: str) -> Expr:
    """The columns of `answers.by_state`, with no rows."""
    return _empty({"position": "INT", "code": "INT", "variable": "VARCHAR", "state": "VARCHAR", "v": kind})


def as_first_domain(states: Expr) -> Expr:
    return select({"domain": literal(0), **columns(["code", "label"])}, states)


def _empty(types: Mapping[str, str]) -> Expr:
    return select({name: cast(literal(None), kind) for name, kind in types.items()}, limit=0)
