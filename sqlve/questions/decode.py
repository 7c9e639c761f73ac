"""The questions that decode one best assignment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlve.compiler.sql.syntax import Expr, cast, column, columns, fill, literal, select
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.run import Run
from sqlve.model import Model, State
from sqlve.model.labels import state_text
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
        (asked, picks), network = self._picks(run, root), run.network
        chosen = {variable: pick for pick in picks for variable in pick.cluster - pick.on}
        empty = {name: cast(literal(None), kind) for name, kind in _ASSIGNMENT.items()}
        assignment = run.store(select(empty, limit=0), "assignment", "The state of each variable")
        for position, variable in enumerate(asked):
            row = {"position": literal(position), "variable": literal(network.names[variable])}
            if variable in chosen:
                row["state"] = cast(run.layout.cell(variable, "t"), "VARCHAR")
            else:
                row["state"] = literal(state_text(network.label(variable, network.observed[variable])))
            run.append(
                assignment, select(row, run.view(chosen[variable]).query if variable in chosen else None), ""
            )
        value = answers.scalar(run.rows(root), run.layout, literal(None))
        return select(
            {**columns(["variable", "state"]), self.reading.value: value},
            assignment,
            order=[column("position")],
        )

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> MostProbable | Optimum:
        ((_, root),) = problems
        (asked, picks), layout = self._picks(run, root), run.layout
        codes = dict(run.network.observed)
        labels: dict[int, State] = {}
        pooled = {run.number[pick]: pick for pick in picks if pick in run.number}
        for number, *words in (
            run.engine.run(run.pool.keys_from(min(pooled)), "reading the answer") if pooled else ()
        ):
            for variable in pooled[number].scope if number in pooled else ():
                word, shift, mask = layout.fields[variable]
                codes[variable] = (words[word] & mask) >> shift
        for pick in (pick for pick in picks if pick not in run.number):
            cells = {f"x{variable}": layout.cell(variable, "t") for variable in pick.scope}
            (row,) = run.engine.run(select(cells, run.view(pick).query), "reading the answer")
            for variable, cell in zip(pick.scope, row):
                (labels if variable in layout.labelled else codes)[variable] = cell
        labels |= binding.labels({variable: codes[variable] for variable in asked if variable not in labels})
        assignment = {binding.names[variable]: labels[variable] for variable in asked}
        value = run.value(run.rows(root).query)
        return Optimum(assignment, value) if self.reading is Reading.COST else MostProbable(assignment, value)


_ASSIGNMENT = {"position": "INT", "variable": "VARCHAR", "state": "VARCHAR"}


def require_assignment(run: Run, root: Relation, model: Model, task: Task) -> None:
    """Fail unless there is an assignment, and it is under the model's bound."""
    rows = run.rows(root).query
    if task.honours_bound and model.upper_bound is not None:
        rows = select(
            {},
            rows,
            where=[fill(":v < :bound", v=column(run.layout.value), bound=literal(model.upper_bound))],
        )
    run.require_rows(rows)
