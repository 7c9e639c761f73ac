"""BE-opt: the least or the greatest sum of costs."""

from typing import Any, cast

from sqlve.compiler.steps.answers import Reading
from sqlve.model import Model
from sqlve.model.evidence import Evidence
from sqlve.planning.steps import Op
from sqlve.questions.ask import ask
from sqlve.questions.decode import Decoding, Optimum
from sqlve.questions.question import need_costs
from sqlve.runtime.problem import Order, Task


class Minimize(Decoding):
    reading, op = Reading.COST, Op.MIN

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        need_costs(model)
        self.variables = tuple(model.variables)
        self.task = Task(self.op, None, honours_bound=self.op is Op.MIN, passes=1.5)


class Maximize(Minimize):
    op = Op.MAX


def minimize(
    model: Model, evidence: Evidence | None = None, *, engine: Any = None, order: Order = "auto"
) -> Optimum:
    """The permitted assignment of least total cost.

    >>> minimize(prices)
    Optimum(assignment={'size': 'S', 'colour': 'red'}, cost=3)
    """
    return cast(Optimum, ask(Minimize(model), evidence, engine, order))


def maximize(
    model: Model, evidence: Evidence | None = None, *, engine: Any = None, order: Order = "auto"
) -> Optimum:
    """The permitted assignment of greatest total, reading the costs as gains.

    >>> maximize(prices).cost
    7
    """
    return cast(Optimum, ask(Maximize(model), evidence, engine, order))
