"""CTE-bel: every marginal, from a pass up the tree and a pass down."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.steps.answers import Reading
from sqlve.model import Model
from sqlve.model.evidence import Evidence
from sqlve.planning.steps import Op
from sqlve.questions.ask import ask
from sqlve.questions.beliefs import Beliefs
from sqlve.questions.question import need_weights
from sqlve.results.by_state import ByState
from sqlve.runtime.problem import Order, Task


class Marginals(Beliefs):
    def __init__(self, model: Model, variables: Iterable[str] | None = None) -> None:
        super().__init__(model, Task(Op.SUM, Weights()), Reading.PROBABILITY, variables)
        need_weights(model, "counts, or calibrate with the task cost")
        self.task = replace(self.task, needed=None if variables is None else self.variables)


def marginals(
    model: Model,
    variables: Iterable[str] | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> ByState:
    """The posterior of each variable, by default of all, in two passes.

    >>> round(marginals(rain)["wet"]["yes"], 9)
    0.26
    """
    return cast(ByState, ask(Marginals(model, variables), evidence, engine, order))
