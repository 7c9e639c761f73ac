"""BE-mpe: the most probable explanation, a maximum of products."""

from typing import Any, cast

from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.steps.answers import Reading
from sqlve.model import Model
from sqlve.model.evidence import Evidence
from sqlve.planning.steps import Op
from sqlve.questions.ask import ask
from sqlve.questions.decode import Decoding, MostProbable
from sqlve.questions.question import need_weights
from sqlve.runtime.problem import Order, Task


class Mpe(Decoding):
    reading = Reading.LOG_VALUE

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        need_weights(model)
        self.variables, self.task = tuple(model.variables), Task(Op.MAX, Weights(), passes=1.5)


def mpe(
    model: Model, evidence: Evidence | None = None, *, engine: Any = None, order: Order = "auto"
) -> MostProbable:
    """The most probable assignment of all the variables.

    >>> mpe(rain, evidence={"wet": "yes"}).assignment
    {'rain': 'yes', 'wet': 'yes'}
    """
    return cast(MostProbable, ask(Mpe(model), evidence, engine, order))
