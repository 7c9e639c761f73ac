"""Expected values: that of a sum is the sum of its terms', and two passes give each term its belief."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps import expectations
from sqlve.compiler.steps.answers import Reading
from sqlve.model import Model
from sqlve.model.evidence import Evidence, Observation
from sqlve.model.summands import parse_expression
from sqlve.planning.steps import Op
from sqlve.questions.ask import ask
from sqlve.questions.joint_beliefs import joint_beliefs, pose_joints
from sqlve.questions.question import Solved, TableQuestion, need_weights
from sqlve.results.table import Table
from sqlve.runtime.gather_beliefs import united
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Order, Problem, Task
from sqlve.sources.binding import Binding
from sqlve.sources.terms import Terms

UNDEFINED = "the expression is NULL or not finite for some possible states; use ELSE or COALESCE"


class Expect(TableQuestion):
    reading: Reading | None = Reading.EXPECTATION

    def __init__(self, model: Model, expression: str, by: Iterable[str] = ()) -> None:
        super().__init__(model)
        need_weights(model)
        self.expression, self.variables = parse_expression(model, expression), model.names(by)
        needed = (*self.variables, *self.expression.variables)
        self.task = Task(Op.SUM, Weights(), keep=self.variables, needed=needed, passes=3)

    def pose(self, binding: Binding, evidence: Sequence[Observation], order: Order) -> list[Problem]:
        terms = Terms(binding)
        self._terms = [terms.leaf(term) for term in terms.split(self.expression)]
        return [pose_joints(binding, self.task, evidence, order, (term.scope for term in self._terms))]

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        beliefs = joint_beliefs(run, root, (term.scope for term in self._terms))
        parts = (
            (expectations.mean(run, term, belief, root), f"The mean of {term.origin}")
            for term, belief in zip(self._terms, beliefs)
        )
        means = united(run, parts, "means")
        run.refuse(expectations.undefined(means), UNDEFINED)
        return expectations.total(run, means, root, self.columns(run))

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> Any:
        return super().result(run, problems, binding) if self.variables else run.value(self.answer(problems))


def expect(
    model: Model,
    expression: str,
    by: Iterable[str] = (),
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> float | Table:
    """The expected value of a SQL expression on variables: a float, or with `by` a table of them.

    >>> expect(rain, "CASE WHEN wet = 'yes' THEN -10 ELSE 2 END", by=["rain"])
    rain  expectation
    yes          -8.8
    no            0.8
    """
    return cast(float | Table, ask(Expect(model, expression, by), evidence, engine, order))
