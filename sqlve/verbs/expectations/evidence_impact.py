"""The impact of each observation on a target: BE-bel with all the evidence, and with each part left out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps import explanations
from sqlve.model import Model
from sqlve.model.arguments import as_text
from sqlve.model.evidence import Evidence, Observation, observations
from sqlve.planning.decomposition import Decomposition
from sqlve.planning.orders.heuristics import Restarts
from sqlve.planning.steps import Op
from sqlve.questions.ask import ask
from sqlve.questions.question import Question, Solved, need_weights, table_of
from sqlve.results.table import Table
from sqlve.runtime.gather_beliefs import united
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Order, Problem, Task, pose
from sqlve.sources.binding import Binding


class Impact(Question):
    """Each posterior has its own plan, so the observations that stay still slice the model."""

    required = 0

    def __init__(self, model: Model, target: str, evidence: Evidence | None = None) -> None:
        super().__init__(model)
        need_weights(model)
        kept = model.names([as_text(target, "the target")])
        self.target, self._own = model.index[kept[0]], observations(model, evidence)
        self._query = self.task = Task(Op.SUM, Weights(), keep=kept, needed=kept)

    def pose(self, binding: Binding, evidence: Sequence[Observation], order: Order) -> list[Problem]:
        self._evidence = evidence = [*self._own, *evidence]
        self.task = replace(self._query, passes=1 + len(evidence))
        if not isinstance(order, str | Restarts | Decomposition):
            order = self.model.names(order)
        problems = [pose(binding, self._query, evidence, order)]
        if isinstance(order, tuple):  # an order may leave out what all the evidence settles
            order = tuple(dict.fromkeys([*order, *self.model.variables]))
        for left_out in evidence:
            rest = [observation for observation in evidence if observation is not left_out]
            problems.append(pose(binding, self._query, rest, order))
        return problems

    def _posteriors(self, problems: Sequence[Solved]) -> Iterator[tuple[Expr, str]]:
        names = ["", *(observation.variable for observation in self._evidence)]
        for position, ((run, root), name) in enumerate(zip(problems, names)):
            run.compute([root])
            if not position:
                run.require(root)
            comment = f"The posterior without {name}" if position else "The posterior with all the evidence"
            yield explanations.posterior(run, self.target, root, position, name), comment
            if position and isinstance(run, LiveRun):
                run.close()

    def answer(self, problems: Sequence[Solved]) -> Expr:
        run, _ = problems[0]
        return explanations.compared(united(run, self._posteriors(problems), "posteriors"))

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> Table:
        return table_of(run, self.answer(problems), explanations.IMPACT, None)


def impact(
    model: Model, target: str, evidence: Evidence | None, *, engine: Any = None, order: Order = "auto"
) -> Table:
    """The posterior of each state of a target, with and without each observation. Greatest change first.

    >>> impact(rain, "rain", {"wet": "yes"})
    variable  state  probability  probability_without
    wet       yes       0.692308                  0.2
    wet       no        0.307692                  0.8
    """
    return cast(Table, ask(Impact(model, target), evidence, engine, order))
