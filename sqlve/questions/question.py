"""Each verb as a task and a last SELECT, which a live run and a script share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlve.compiler.sql.syntax import Expr, distinct_names
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.run import Run
from sqlve.errors import InputError
from sqlve.model import Model
from sqlve.model.evidence import Observation
from sqlve.model.model import check_model
from sqlve.results.table import Table
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Order, Problem, Task, pose
from sqlve.runtime.runs import Solved
from sqlve.sources.binding import Binding

__all__ = ["Question", "Solved", "TableQuestion", "column_names", "need_costs", "need_weights", "table_of"]


class Question(ABC):
    task: Task
    required = -1
    """The position of the problem that must have an assignment."""

    def __init__(self, model: Model) -> None:
        check_model(model)
        self.model = model
        self.given = range(len(model.factors))  # the model's own factors, as opposed to an event's

    def pose(self, binding: Binding, evidence: Sequence[Observation], order: Order) -> list[Problem]:
        return [pose(binding, self.task, evidence, order)]

    @abstractmethod
    def answer(self, problems: Sequence[Solved]) -> Expr:
        """Compute what the answer needs, and give the SELECT that reads it."""

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> Any:
        """The answer as the verb returns it."""
        return run.value(self.answer(problems))


def need_weights(model: Model, instead: str = "minimize, best or count") -> None:
    check_model(model)
    if model.has_costs:
        raise InputError(f"the model has costs, not weights; use {instead}")


def need_costs(model: Model) -> None:
    if any(factor.has_weights for factor in model.factors):
        raise InputError("the model has weights, not costs; use mpe for its best assignment")


class TableQuestion(Question):
    """A question whose answer has a column for each of `variables`, and perhaps one for a `reading`."""

    variables: tuple[str, ...]
    reading: Reading | None
    is_count = False
    """Whether the reading is an exact count, though it has another name."""

    def columns(self, run: Run) -> dict[int, str]:
        return {
            self.model.index[name]: found
            for name, found in column_names(self.variables, self.reading).items()
        }

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> Table:
        return table_of(run, self.answer(problems), self.variables, self.reading, self.is_count)


def column_names(variables: Iterable[str], reading: Reading | None) -> Mapping[str, str]:
    return distinct_names(variables, [] if reading is None else [reading.column])


def table_of(
    run: LiveRun, query: Expr, variables: Iterable[str], reading: Reading | None, is_count: bool = False
) -> Table:
    names = dict(column_names(variables, reading))
    if reading is not None:
        names.setdefault(reading.column, reading.column)
    counts = reading.column if reading is not None and (is_count or reading is Reading.COUNT) else ""
    return Table(run.scratch, run.store(query, "answer", "Writing the answer"), names, counts=counts)
