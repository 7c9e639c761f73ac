"""What each name of a semiring means, for every verb that takes one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from sqlve.compiler.algebra.semirings import Counts, Semiring, Weights
from sqlve.compiler.steps.answers import Reading
from sqlve.errors import InputError, listing
from sqlve.model import Model
from sqlve.model.model import check_model
from sqlve.planning.steps import Op
from sqlve.questions.question import need_costs, need_weights
from sqlve.runtime.problem import Task


@dataclass(frozen=True)
class Meaning:
    """`reading` is None where the rows are the whole answer. `need` refuses a model that does not suit."""

    task: Task
    reading: Reading | None
    need: Callable[[Model], None] = check_model


_need_weights = partial(need_weights, instead="the semiring min_sum or max_sum")
_SUM, _MAX = Task(Op.SUM, Weights()), Task(Op.MAX, Weights())
_ANY = replace(_MAX, weighted=False)

SEMIRINGS = {
    "sum_product": Meaning(_SUM, Reading.WEIGHT, _need_weights),
    "probability": Meaning(_SUM, Reading.PROBABILITY, _need_weights),
    "max_product": Meaning(_MAX, Reading.WEIGHT, _need_weights),
    "max": Meaning(_MAX, Reading.LOG_VALUE, _need_weights),
    "map": Meaning(_MAX, Reading.LOG_VALUE, _need_weights),
    "min_sum": Meaning(Task(Op.MIN, None), Reading.VALUE, need_costs),
    "cost": Meaning(Task(Op.MIN, None), Reading.COST, need_costs),
    "max_sum": Meaning(Task(Op.MAX, None), Reading.VALUE, need_costs),
    "count": Meaning(Task(Op.SUM, Counts(), weighted=False), Reading.COUNT),
    "boolean": Meaning(_ANY, Reading.TRUTH),
    "consistency": Meaning(_ANY, None),
}


def meaning_of(
    semiring: Semiring | str, model: Model, keep: tuple[str, ...] = (), chosen: tuple[str, ...] | None = None
) -> Meaning:
    """A semiring on a model, for a task that leaves `keep`. `map` sums out all but the `chosen` variables."""
    check_model(model)
    if isinstance(semiring, Semiring):
        return Meaning(Task(Op.SUM, semiring.arithmetic(), keep), Reading.VALUE)
    if not isinstance(semiring, str) or semiring not in SEMIRINGS:
        raise InputError(
            f"there is no semiring {semiring!r}; use a Semiring, or {listing(SEMIRINGS, len(SEMIRINGS))}"
        )
    meaning = SEMIRINGS[semiring]
    meaning.need(model)
    task = replace(meaning.task, keep=keep)
    if semiring == "map":
        if chosen is None:
            raise InputError("map needs variables=, the variables to maximize")
        task = replace(task, outer=chosen)
    elif semiring == "count":
        task = task.projected(model.over)
    return replace(meaning, task=task)
