"""BE-cpe: the probability of a condition, whose clauses join the buckets."""

from collections.abc import Sequence
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps import readouts
from sqlve.errors import InputError
from sqlve.model import Factor, Kind, Model
from sqlve.model.arguments import as_flag
from sqlve.model.evidence import Evidence, Observation, observations
from sqlve.planning.decomposition import Decomposition
from sqlve.planning.steps import Op
from sqlve.questions.ask import ask
from sqlve.questions.question import Question, Solved, need_weights
from sqlve.runtime.problem import Order, Problem, Task, pose
from sqlve.runtime.structured import require_choices
from sqlve.sources.binding import Binding

_NO_CONSTRAINTS = (Kind.COSTS, Kind.DECISION, Kind.UTILITIES, Kind.DEFINE)


class Probability(Question):
    """The ratio of two partition functions. Each has its own plan, since the event's unit clauses slice."""

    def __init__(self, model: Model, event: Any, log: bool = False) -> None:
        super().__init__(model)
        need_weights(model)
        self.task, self.log = Task(Op.SUM, Weights(), needed=()), as_flag(log, "log")
        self.network = model
        self.observed: list[Observation] = []
        if hasattr(event, "items"):
            self.observed = observations(model, event)
            return
        if isinstance(event, Model):
            event = event.factors
        parts = event if isinstance(event, list | tuple) else [event]
        constraints = [Factor.where(part) if isinstance(part, str) else part for part in parts]
        for factor in constraints:
            if not isinstance(factor, Factor) or factor.has_weights or factor.kind in _NO_CONSTRAINTS:
                raise InputError(
                    f"an event is evidence, a SQL predicate or a list of constraints, not {factor!r}"
                )
            model.names(factor.scope)
        self.model = Model([*model.factors, *constraints], model.closed_domains)

    def pose(self, binding: Binding, evidence: Sequence[Observation], order: Order) -> list[Problem]:
        if isinstance(order, Decomposition):  # it is a decomposition of the model without the event
            order.check_covers(self.network)
            order = order.elimination_order(())
        asked = {observation.variable for observation in self.observed}
        require_choices((factor for factor in self.model.factors if factor.child in asked), evidence)
        both = pose(binding, self.task, [*evidence, *self.observed], order)
        return [both, pose(binding, self.task, evidence, order, self.given)]

    def answer(self, problems: Sequence[Solved]) -> Expr:
        totals = []
        for run, root in problems:
            run.compute([root])
            totals.append(readouts.log_total(run, root))
        run.require(root)  # the evidence alone, which is last, must be possible
        both, given = totals
        is_hard = not any(observation.likelihoods for observation in self.observed)
        return readouts.probability(both, given, at_most_one=is_hard, log=self.log)


def probability(
    model: Model,
    event: Any,
    log: bool = False,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> float:
    """The probability of an event: evidence, a SQL predicate, or a list of constraints.

    >>> round(probability(rain, "rain = wet"), 9)
    0.9
    """
    return cast(float, ask(Probability(model, event, log), evidence, engine, order))
