"""CTE-bel: every marginal, from a pass up the tree and a pass down."""

from collections.abc import Iterable
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Semiring, Weights
from sqlve.compiler.steps.answers import Reading
from sqlve.engines import engine_for
from sqlve.model import Model
from sqlve.model.evidence import Evidence, observations
from sqlve.model.model import check_model
from sqlve.planning.steps import Op
from sqlve.questions import circuit_answers, repeats
from sqlve.questions.ask import ask
from sqlve.questions.beliefs import Beliefs
from sqlve.questions.named_semirings import meaning_of
from sqlve.questions.question import need_weights
from sqlve.results.by_state import ByState
from sqlve.runtime.problem import Order, Task


class Marginals(Beliefs):
    def __init__(
        self, model: Model, variables: Iterable[str] | None = None, *, semiring: Semiring | str | None = None
    ) -> None:
        check_model(model)
        names = None if variables is None else model.names(variables)
        if semiring is None:
            need_weights(model, "counts, or the semiring cost")
            super().__init__(model, Task(Op.SUM, Weights(), needed=names), Reading.PROBABILITY, names)
        else:
            meaning = meaning_of(semiring, model, chosen=names)
            super().__init__(model, meaning.task, meaning.reading or Reading.TRUTH, names)
            self.heading = "value"


def marginals(
    model: Model,
    variables: Iterable[str] | None = None,
    evidence: Evidence | None = None,
    *,
    semiring: Semiring | str | None = None,
    engine: Any = None,
    order: Order = "auto",
) -> ByState:
    """The posterior of each variable, by default of all, in two passes.

    With a `semiring`, each state has the `value` that `eliminate` gives it.

    >>> round(marginals(rain)["wet"]["yes"], 9)
    0.26
    """
    question = Marginals(model, variables, semiring=semiring)
    names, observed = question.variables, observations(model, evidence)
    if names and semiring is None and (found := repeats.posteriors(model, (), observed, engine, order)):
        return circuit_answers.by_state(found, model, names, engine_for(engine))
    return cast(ByState, ask(question, evidence, engine, order))
