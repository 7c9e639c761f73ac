"""The questions that decode one best assignment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps import readouts
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.run import Run
from sqlve.model import Model, State
from sqlve.model.numbering import either_way
from sqlve.model.rows import Number
from sqlve.planning.passes import decode
from sqlve.planning.steps import Pick, Relation
from sqlve.questions.question import Question, Solved
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Task
from sqlve.sources.binding import Binding


@dataclass(frozen=True)
class MostProbable:
    """An assignment, and the natural logarithm of its weight together with the evidence."""

    assignment: Mapping[str, State]
    log_value: float


@dataclass(frozen=True)
class Optimum:
    """An assignment and its total cost, which is exact unless some cost is a double."""

    assignment: Mapping[str, State]
    cost: Number


class Decoding(Question):
    """The best assignment of `variables`."""

    variables: tuple[str, ...]
    reading: Reading

    def _picks(self, run: Run, root: Relation) -> tuple[list[int], list[Pick]]:
        picks = decode(root, self.task.op)
        run.compute([root, *picks])
        require_assignment(run, root, self.model, self.task)
        return self.model.positions(self.variables), picks

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        asked, picks = self._picks(run, root)
        return readouts.assignment(run, root, asked, picks, self.reading)

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> MostProbable | Optimum:
        ((_, root),) = problems
        (asked, picks), layout = self._picks(run, root), run.layout
        codes = dict(run.network.observed)
        labels: dict[int, State] = {}
        pooled = {run.number[pick]: pick for pick in picks if pick in run.number}
        keys = run.engine.run(run.pool.keys_from(min(pooled)), "reading the answer") if pooled else []
        for number, *words in keys:
            for variable in pooled[number].scope if number in pooled else ():
                word, shift, mask = layout.fields[variable]
                codes[variable] = (words[word] & mask) >> shift
        for pick in (pick for pick in picks if pick not in run.number):
            (row,) = run.engine.run(readouts.picked_cells(run, pick), "reading the answer")
            for variable, cell in zip(pick.scope, row):
                (labels if variable in layout.labelled else codes)[variable] = cell
        labels |= binding.labels({variable: codes[variable] for variable in asked if variable not in labels})
        assignment = either_way({binding.names[variable]: labels[variable] for variable in asked})
        value = run.value(run.rows(root).query)
        return Optimum(assignment, value) if self.reading is Reading.COST else MostProbable(assignment, value)


def require_assignment(run: Run, root: Relation, model: Model, task: Task) -> None:
    """Fail unless there is an assignment, and it is under the model's bound."""
    if task.honours_bound and model.upper_bound is not None:
        run.require_rows(readouts.below(run, root, model.upper_bound))
    else:
        run.require(root)
