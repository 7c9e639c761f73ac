"""BE-map: sums first, and then maxima."""

from collections.abc import Iterable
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


class MarginalMap(Decoding):
    reading = Reading.LOG_VALUE

    def __init__(self, model: Model, variables: Iterable[str]) -> None:
        super().__init__(model)
        need_weights(model)
        self.variables = model.names(variables)
        self.task = Task(Op.MAX, Weights(), outer=self.variables, needed=self.variables)


def marginal_map(
    model: Model,
    variables: Iterable[str],
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> MostProbable:
    """The most probable assignment of some variables, with the others summed out.

    >>> marginal_map(rain, ["wet"]).assignment
    {'wet': 'no'}
    """
    return cast(MostProbable, ask(MarginalMap(model, variables), evidence, engine, order))
