"""BE-bel: bucket elimination for beliefs, a sum of products."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps import answers, readouts
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.run import Run
from sqlve.engines import engine_for
from sqlve.model import Model
from sqlve.model.evidence import Evidence, observations
from sqlve.planning.steps import Op, Relation
from sqlve.questions import circuit_answers, repeats
from sqlve.questions.ask import ask
from sqlve.questions.question import Question, Solved, TableQuestion, need_weights, table_of
from sqlve.results.table import Table
from sqlve.runtime.live_run import Empty, LiveRun
from sqlve.runtime.problem import Order, Task
from sqlve.sources.binding import Binding


class Query(TableQuestion):
    reading: Reading | None = Reading.PROBABILITY

    def __init__(self, model: Model, variables: Iterable[str], *, given: Iterable[str] = ()) -> None:
        super().__init__(model)
        need_weights(model)
        asked, self.conditions = model.names(variables), model.names(given)
        self.variables = (*(name for name in self.conditions if name not in asked), *asked)
        self.task = Task(Op.SUM, Weights(), keep=self.variables, needed=self.variables)

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        run.compute([root])
        run.require(root)
        return self._joint(run, root)

    def _joint(self, run: Run, root: Relation) -> Expr:
        given = self.model.positions(self.conditions)
        return answers.joint(run, root, self.columns(run), self.reading, given=given)

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> Table:
        """The answer's size tells whether any assignment is left, which saves a statement."""
        ((_, root),) = problems
        run.compute([root])
        if not len(table := table_of(run, self._joint(run, root), self.variables, self.reading)):
            raise Empty
        return table


class LogPartition(Question):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        need_weights(model)
        self.task = Task(Op.SUM, Weights(), needed=()).projected(model.over)

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        run.compute([root])
        return readouts.log_partition(run, root)


def query(
    model: Model,
    variables: Iterable[str],
    evidence: Evidence | None = None,
    *,
    given: Iterable[str] = (),
    engine: Any = None,
    order: Order = "auto",
) -> Table:
    """The joint posterior of some variables. Rows of probability zero are left out.

    With `given` it is a conditional table, which sums to one for each combination of those variables.

    >>> query(rain, ["rain"], evidence={"wet": "yes"})
    rain  probability
    yes      0.692308
    no       0.307692
    """
    question = Query(model, variables, given=given)
    names = question.variables
    is_plain = not question.conditions and circuit_answers.has_plain_labels(model, names)
    if is_plain and (found := repeats.posteriors(model, names, observations(model, evidence), engine, order)):
        return circuit_answers.joint(found, model, names, engine_for(engine))
    return cast(Table, ask(question, evidence, engine, order))


def log_partition(
    model: Model, evidence: Evidence | None = None, *, engine: Any = None, order: Order = "auto"
) -> float:
    """The natural logarithm of the total weight that agrees with the evidence; `-inf` for none.

    >>> round(log_partition(rain, evidence={"wet": "yes"}), 6)
    -1.347074
    """
    question, observed = LogPartition(model), observations(model, evidence)
    # With no evidence, steps give exactly 0 for a Bayesian network, and a circuit would round.
    if observed and model.over is None and (found := repeats.posteriors(model, (), observed, engine, order)):
        return found.log_total
    return cast(float, ask(question, evidence, engine, order))
