"""Each verb as a task and a last SELECT, which a live run and a script share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any

from sqlve.compiler.algebra.semirings import Counts, Semiring, Weights
from sqlve.compiler.sql.syntax import Expr, column, distinct_names, fill, literal, select
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.run import Run
from sqlve.errors import InputError, listing
from sqlve.model import Factor, Kind, Model
from sqlve.model.arguments import as_flag
from sqlve.model.evidence import Observation, observations
from sqlve.model.model import check_model
from sqlve.planning.decomposition import Decomposition
from sqlve.planning.passes import Downward
from sqlve.planning.steps import Op, Relation
from sqlve.results.table import ByState, Table, exact
from sqlve.runtime.gather_beliefs import gather
from sqlve.runtime.live_run import Empty, LiveRun
from sqlve.runtime.problem import Order, Problem, Task, pose
from sqlve.sources.binding import Binding

Solved = tuple[Run, Relation]  # a run, and the root of the tree that it is to compute


class Question(ABC):
    task: Task

    def __init__(self, model: Model) -> None:
        check_model(model)
        self.model = model
        self.given = range(len(model.factors))  # the model's own factors, as opposed to an event's

    def pose(self, binding: Binding, evidence: Sequence[Observation], order: Order) -> list[Problem]:
        return [pose(binding, self.task, evidence, order)]

    @abstractmethod
    def answer(self, problems: Sequence[Solved]) -> Expr:
        """Compute what the answer needs, and give the SELECT that reads it."""

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> Any:
        """The answer as the verb returns it."""
        return run.value(self.answer(problems))


def need_weights(model: Model, instead: str = "minimize, best or count") -> None:
    check_model(model)
    if model.has_costs:
        raise InputError(f"the model has costs, not weights; use {instead}")


def need_costs(model: Model) -> None:
    if any(factor.kind is Kind.WEIGHTS for factor in model.factors):
        raise InputError("the model has weights, not costs; use mpe for its best assignment")


class TableQuestion(Question):
    """A question whose answer has a column for each of `variables`, and perhaps one for a `reading`."""

    variables: tuple[str, ...]
    reading: Reading | None
    is_count = False
    """Whether the reading is an exact count, though it has another name."""

    def columns(self, run: Run) -> dict[int, str]:
        return {
            self.model.index[name]: found
            for name, found in column_names(self.variables, self.reading).items()
        }

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> Table:
        return table_of(run, self.answer(problems), self.variables, self.reading, self.is_count)


def column_names(variables: Iterable[str], reading: Reading | None) -> Mapping[str, str]:
    return distinct_names(variables, [] if reading is None else [reading.value])


def table_of(
    run: LiveRun, query: Expr, variables: Iterable[str], reading: Reading | None, is_count: bool = False
) -> Table:
    names = dict(column_names(variables, reading))
    if reading is not None:
        names.setdefault(reading.value, reading.value)
    counts = reading.value if reading is not None and (is_count or reading is Reading.COUNT) else ""
    return Table(run.scratch, run.store(query, "answer", "Writing the answer"), names, counts=counts)


class Query(TableQuestion):
    reading: Reading | None = Reading.PROBABILITY

    def __init__(self, model: Model, variables: Iterable[str]) -> None:
        super().__init__(model)
        need_weights(model)
        self.variables = model.names(variables)
        self.task = Task(Op.SUM, Weights(), keep=self.variables, needed=self.variables)

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        run.compute([root])
        if not isinstance(run, LiveRun):
            run.require(root)
        return answers.joint(run, root, self.columns(run), self.reading)

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> Table:
        """The answer's size tells whether any assignment is left, which saves a statement."""
        if not len(table := super().result(run, problems, binding)):
            raise Empty
        return table


class Eliminate(TableQuestion):
    BUILT_IN = ("sum_product", "max_product", "min_sum", "max_sum", "count", "boolean")
    reading: Reading | None = Reading.VALUE

    def __init__(self, model: Model, keep: Iterable[str], semiring: Semiring | str) -> None:
        super().__init__(model)
        if not isinstance(semiring, Semiring | str):
            raise InputError(f"semiring must be a name or a Semiring, not {semiring!r}")
        self.variables, self.semiring, self.is_count = model.names(keep), semiring, semiring == "count"
        if isinstance(semiring, Semiring):
            self.task = Task(Op.SUM, semiring.arithmetic(), self.variables)
        elif semiring in ("sum_product", "max_product"):
            need_weights(model, "the semiring min_sum or max_sum")
            self.task = Task(Op.SUM if semiring == "sum_product" else Op.MAX, Weights(), self.variables)
        elif semiring in ("min_sum", "max_sum"):
            need_costs(model)
            self.task = Task(Op.MIN if semiring == "min_sum" else Op.MAX, None, self.variables)
        elif semiring == "count":
            self.task = Task(Op.SUM, Counts(), self.variables, weighted=False).projected(model.over)
        elif semiring == "boolean":
            self.task = Task(Op.MAX, Weights(), self.variables, weighted=False)
        else:
            raise InputError(f"there is no semiring {semiring!r}; use {listing(self.BUILT_IN)} or a Semiring")

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        run.compute([root])
        run.require(root)
        value: Expr = column("v", "t")
        if self.semiring == "boolean":
            value = literal(True)
        elif self.semiring in ("sum_product", "max_product"):
            beyond = "a value is beyond the range of a double; use query, or calibrate with the task max"
            run.refuse(
                select({}, run.rows(root).query, where=[fill("ABS(:v) > 708", v=column(run.layout.value))]),
                beyond,
            )
            value = fill("EXP(:v)", v=value)
        reading = Reading.COUNT if self.is_count else Reading.VALUE
        return answers.joint(run, root, self.columns(run), reading, {"value": value})


class LogPartition(Question):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        need_weights(model)
        self.task = Task(Op.SUM, Weights(), needed=()).projected(model.over)

    def answer(self, problems: Sequence[Solved]) -> Expr:
        return select({"log_partition": _log_total(problems[0])})


def _log_total(solved: Solved) -> Expr:
    run, root = solved
    run.compute([root])
    return answers.scalar(run.rows(root), run.layout, literal(-inf))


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
            if not isinstance(factor, Factor) or factor.kind in (Kind.WEIGHTS, Kind.COSTS):
                raise InputError(
                    f"an event is evidence, a SQL predicate or a list of constraints, not {factor!r}"
                )
            model.names(factor.scope)
        self.model = Model([*model.factors, *constraints], model.closed_domains)

    def pose(self, binding: Binding, evidence: Sequence[Observation], order: Order) -> list[Problem]:
        if isinstance(order, Decomposition):  # it is a decomposition of the model without the event
            order.check_covers(self.network)
            order = order.elimination_order(())
        both = pose(binding, self.task, [*evidence, *self.observed], order)
        return [both, pose(binding, self.task, evidence, order, self.given)]

    def answer(self, problems: Sequence[Solved]) -> Expr:
        (both, given), (run, root) = map(_log_total, problems), problems[1]
        run.require(root)
        ratio = fill(":both - :given", both=both, given=given)
        if not any(observation.likelihoods for observation in self.observed):
            ratio = fill("LEAST(:ratio, 0)", ratio=ratio)  # rounding could put a sure event above one
        return select({"probability": ratio if self.log else fill("EXP(:ratio)", ratio=ratio)})


class Count(Question):
    def __init__(self, model: Model, over: Iterable[str] | None = None) -> None:
        super().__init__(model)
        outer = model.over if over is None else model.names(over)
        self.task = Task(Op.SUM, Counts(), weighted=False).projected(outer)

    def _total(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        run.compute([root])
        return answers.joint(run, root, {}, Reading.COUNT)

    def answer(self, problems: Sequence[Solved]) -> Expr:
        return fill("SELECT COALESCE((:total), 0) AS count", total=self._total(problems))

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> int:
        return exact(run.value(fill("SELECT (:total) AS count", total=self._total(problems))) or 0)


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

    def beliefs(self, run: Run, root: Relation, asked: Sequence[int]) -> dict[int, Relation]:
        """Compute the root, and the belief on each of the variables that is not observed."""
        unobserved = (variable for variable in asked if variable not in run.network.observed)
        found = Downward(root, run.network, self.task.op).marginals(unobserved)
        run.compute([root, *found.values()])
        if self.reading is Reading.PROBABILITY:
            run.require(root)
        return found

    def _gathered(self, problems: Sequence[Solved]) -> tuple[Expr, Expr]:
        ((run, root),) = problems
        asked = self.model.positions(self.variables)
        found = self.beliefs(run, root, asked)
        gathered = gather(
            run, {variable: found.get(variable, root) for variable in asked}, root, self.reading
        )
        sort = sum(run.network.domains[variable].size for variable in asked) <= answers.SORTED_ROWS
        return gathered, answers.in_state_order(gathered, self.reading, sort)

    def answer(self, problems: Sequence[Solved]) -> Expr:
        return self._gathered(problems)[1]

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> ByState:
        gathered, query = self._gathered(problems)
        model, value = self.model, self.reading.value
        names = {name: name for name in ("variable", "state", value)}
        table = ByState(run.scratch, gathered, names, query, value if self.reading is Reading.COUNT else "")
        known = {
            name: None if name in model.open else model.variables[name].states for name in self.variables
        }
        return table.index_by({name: states or binding.types[name] for name, states in known.items()})


class Marginals(Beliefs):
    def __init__(self, model: Model, variables: Iterable[str] | None = None) -> None:
        super().__init__(model, Task(Op.SUM, Weights()), Reading.PROBABILITY, variables)
        need_weights(model, "counts, or calibrate with the task cost")
        self.task = replace(self.task, needed=None if variables is None else self.variables)


class StateCounts(Beliefs):
    def __init__(self, model: Model, variables: Iterable[str] | None = None) -> None:
        check_model(model)
        task = Task(Op.SUM, Counts(), weighted=False).projected(model.over)
        super().__init__(model, task, Reading.COUNT, variables)
