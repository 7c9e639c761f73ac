"""The mutual information of each variable with a target, from two passes that carry the target."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps import explanations
from sqlve.compiler.steps.run import Run
from sqlve.model import Model
from sqlve.model.arguments import as_text
from sqlve.model.evidence import Evidence, Observation
from sqlve.planning.steps import Op, Relation
from sqlve.questions.ask import ask
from sqlve.questions.joint_beliefs import joint_beliefs, pose_joints
from sqlve.questions.question import Question, Solved, need_weights, table_of
from sqlve.results.table import Table
from sqlve.runtime.gather_beliefs import united
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Order, Problem, Task
from sqlve.sources.binding import Binding


class Information(Question):
    def __init__(self, model: Model, target: str, variables: Iterable[str] | None = None) -> None:
        super().__init__(model)
        need_weights(model)
        kept = model.names([as_text(target, "the target")])
        self.target = model.index[kept[0]]
        self.variables = None if variables is None else model.names(variables)
        needed = None if self.variables is None else (*kept, *self.variables)
        self.task = Task(Op.SUM, Weights(), keep=kept, needed=needed, passes=3)

    def pose(self, binding: Binding, evidence: Sequence[Observation], order: Order) -> list[Problem]:
        known = {seen.variable for seen in evidence if seen.is_one_state}
        known.update(self.task.keep)
        others = (name for name in self.model.variables if name not in known)
        self._asked = self.model.positions(others if self.variables is None else self.variables)
        return [pose_joints(binding, self.task, evidence, order)]

    def _beliefs(self, run: Run, root: Relation) -> dict[int, Relation]:
        """By position among the variables that are asked about."""
        return dict(enumerate(joint_beliefs(run, root, (frozenset([v]) for v in self._asked))))

    def _parts(self, run: Run, beliefs: dict[int, Relation]) -> Iterator[tuple[Expr, str]]:
        for position, belief in beliefs.items():
            variable = self._asked[position]
            bits = explanations.bits(run, position, variable, self.target, belief)
            yield bits, f"The information in {run.network.names[variable]}"
        if not self._asked:
            yield explanations.no_bits(), "No variables were asked for"

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        return explanations.greatest_first(united(run, self._parts(run, self._beliefs(run, root)), "bits"))

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> Table:
        """One statement reads all the beliefs in the pool."""
        ((_, root),) = problems
        beliefs = self._beliefs(run, root)
        pooled = {
            position: run.number[belief]
            for position, belief in beliefs.items()
            if belief in run.number and root.scope and self._asked[position] != self.target
        }
        parts = list(self._parts(run, {at: belief for at, belief in beliefs.items() if at not in pooled}))
        with ExitStack() as stack:
            if pooled:
                names = [binding.names[self._asked[position]] for position in pooled]
                asked = {"position": list(pooled), "variable": names, "f": list(pooled.values())}
                table = stack.enter_context(run.scratch.exposing(asked))
                bits = explanations.pooled_bits(run.pool, table, self.target)
                parts.insert(0, (bits, "Writing the answer"))
            gathered = united(run, iter(parts), "bits")
        return table_of(run, explanations.greatest_first(gathered), explanations.INFORMATION, None)


def information(
    model: Model,
    target: str,
    variables: Iterable[str] | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> Table:
    """How many bits each variable, by default each unobserved one, tells about a target. Greatest first.

    >>> information(rain, "rain")
    variable      bits
    wet       0.357751
    """
    return cast(Table, ask(Information(model, target, variables), evidence, engine, order))
