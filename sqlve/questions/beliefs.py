"""The questions that read a belief for each state of some variables."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.run import Run
from sqlve.errors import InputError, listing
from sqlve.model import Model
from sqlve.planning.passes import Downward
from sqlve.planning.steps import Relation
from sqlve.questions.question import Question, Solved
from sqlve.results.by_state import ByState
from sqlve.runtime.gather_beliefs import gather, gather_from_pool
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Task
from sqlve.sources.binding import Binding


class Beliefs(Question):
    """Both passes of a task, read out for each state of some variables, by default all the outer."""

    def __init__(
        self, model: Model, task: Task, reading: Reading, variables: Iterable[str] | None = None
    ) -> None:
        super().__init__(model)
        outer = tuple(model.variables) if task.outer is None else task.outer
        self.variables = outer if variables is None else model.names(variables)
        if inner := sorted(set(self.variables).difference(outer)):
            raise InputError(f"the model ranges over {listing(outer)}, and not over {listing(inner)}")
        self.task, self.reading = replace(task, passes=3), reading
        self.heading = reading.column

    def beliefs(self, run: Run, root: Relation, asked: Sequence[int]) -> dict[int, Relation]:
        """Compute the root, and the belief on each of the variables that is not observed."""
        unobserved = (variable for variable in asked if variable not in run.network.observed)
        found = Downward(root, run.network, self.task.op).marginals(unobserved)
        run.compute([root, *found.values()])
        if self.reading is not Reading.COUNT:
            run.require(root)
        return found

    def _computed(self, run: Run, root: Relation) -> dict[int, Relation]:
        """The belief of an observed variable is the total."""
        asked = self.model.positions(self.variables)
        found = self.beliefs(run, root, asked)
        return {variable: found.get(variable, root) for variable in asked}

    def _in_order(self, run: Run, gathered: Expr) -> Expr:
        answers.check_range(run, gathered, self.reading)
        states = sum(run.network.domains[variable].size for variable in self.model.positions(self.variables))
        return answers.in_state_order(
            gathered, self.reading, self.heading, sort=states <= answers.SORTED_ROWS
        )

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        return self._in_order(run, gather(run, self._computed(run, root), root, self.reading))

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> ByState:
        ((_, root),) = problems
        gathered = gather_from_pool(run, self._computed(run, root), root, self.reading)
        query = self._in_order(run, gathered)
        model, value = self.model, self.heading
        names = {name: name for name in ("variable", "state", value)}
        table = ByState(run.scratch, gathered, names, query, value if self.reading is Reading.COUNT else "")
        known = {
            name: None if name in model.open else model.variables[name].states for name in self.variables
        }
        return table.index_by({name: states or binding.types[name] for name, states in known.items()})
