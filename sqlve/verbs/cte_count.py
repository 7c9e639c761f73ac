"""CTE-count: the number of solutions, in all and for each state."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Counts
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps import readouts
from sqlve.compiler.steps.answers import Reading
from sqlve.model import Model
from sqlve.model.evidence import Evidence
from sqlve.model.model import check_model
from sqlve.planning.steps import Op
from sqlve.questions.ask import ask
from sqlve.questions.beliefs import Beliefs
from sqlve.questions.question import Question, Solved
from sqlve.results.by_state import ByState
from sqlve.results.table import exact
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Order, Task
from sqlve.sources.binding import Binding


class Count(Question):
    def __init__(self, model: Model, over: Iterable[str] | None = None) -> None:
        super().__init__(model)
        outer = model.over if over is None else model.names(over)
        self.task = Task(Op.SUM, Counts(), weighted=False).projected(outer)

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        run.compute([root])
        return readouts.count(run, root)

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> int:
        ((_, root),) = problems
        run.compute([root])
        return exact(run.value(readouts.count_or_null(run, root)) or 0)


class StateCounts(Beliefs):
    def __init__(self, model: Model, variables: Iterable[str] | None = None) -> None:
        check_model(model)
        task = Task(Op.SUM, Counts(), weighted=False).projected(model.over)
        super().__init__(model, task, Reading.COUNT, variables)


def count(
    model: Model,
    over: Iterable[str] | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> int:
    """The exact number of solutions, or of the assignments to `over` that extend to one.

    >>> count(unlike), count(unlike, over=["a"])
    (6, 3)
    """
    return cast(int, ask(Count(model, over), evidence, engine, order))


def counts(
    model: Model,
    variables: Iterable[str] | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> ByState:
    """How many solutions extend each state of each variable. A dead option has 0.

    >>> counts(unlike, evidence={"a": 1})["b"]
    {1: 0, 2: 1, 3: 1}
    """
    return cast(ByState, ask(StateCounts(model, variables), evidence, engine, order))
