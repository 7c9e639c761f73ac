"""elim-meu: the maximum expected utility of an influence diagram, with sums and maxima in turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from sqlve.compiler.algebra.prospects import Prospects
from sqlve.compiler.algebra.semirings import Arithmetic
from sqlve.compiler.sql.syntax import Expr, distinct_names, select
from sqlve.compiler.steps import policies
from sqlve.compiler.steps.policies import Options
from sqlve.compiler.steps.run import Run
from sqlve.errors import InputError
from sqlve.model import Kind, Model
from sqlve.model.evidence import Evidence, Observation
from sqlve.planning.influence import requisites
from sqlve.planning.orders.heuristics import Restarts
from sqlve.planning.orders.search import Elimination
from sqlve.planning.steps import Op, Relation, postorder, steps_of
from sqlve.questions.ask import ask
from sqlve.questions.question import Question, Solved, column_names, need_weights, table_of
from sqlve.results.table import Table
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Order, Problem, Task, guarded, is_auto, ordered, simplified
from sqlve.sources.binding import Binding

TRIALS = 4


@dataclass(frozen=True)
class Strategy:
    """A table for each decision, with the variables that matter to it and the best choice."""

    expected_utility: float
    policy: Mapping[str, Table]


@dataclass
class _InTurn(Elimination):
    """Each variable has a `turn`, and the first turn is 0."""

    turn: Mapping[int, int] = field(default_factory=dict)

    @property
    def phases(self) -> dict[int, int]:
        return {variable: self.turn.get(variable, 0) for variable in self.ops}

    def follow(self, given: Sequence[int]) -> list[int]:
        """A user's order holds within each turn."""
        return sorted(super().follow(given), key=self.phases.__getitem__)


class Decide(Question):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        need_weights(model, "minimize, or give the costs to Factor.utilities with their sign changed")
        if all(factor.kind is not Kind.UTILITIES for factor in model.factors):
            raise InputError("the model has no utilities to decide by; add some with Factor.utilities")
        self.decisions = tuple(f.scope[-1] for f in model.factors if f.kind is Kind.DECISION)
        arithmetic = Arithmetic(Prospects(), Prospects())
        self.task = Task(Op.SUM, arithmetic, passes=1.5, leaves_choices=True, has_utilities=True)

    def pose(self, binding: Binding, evidence: Sequence[Observation], order: Order) -> list[Problem]:
        model, needs = self.model, requisites(self.model, evidence)
        self._needs = {model.index[name]: sorted(model.positions(needs[name])) for name in needs}
        task = replace(self.task, needed=tuple(set(self.decisions).union(*needs.values())))
        found, arithmetic = simplified(binding, task, evidence)
        ops = {variable: Op.MAX if variable in self._needs else Op.SUM for variable in found.ops}
        # With every variable inner none is sliced on, since slices would be added up after the maxima.
        elimination = _InTurn(found.network, ops, frozenset(ops), Op.SUM, found.tuning, turn=self._turns())
        order = Restarts("min_fill", TRIALS) if is_auto(order) else order
        self._order, root = ordered(model, guarded(binding, elimination, arithmetic, order), task, order)
        return [Problem(binding, evidence, elimination, arithmetic, self._order, root)]

    def _turns(self) -> dict[int, int]:
        """First what is never seen. Then, from the last decision back, it and what is first needed for it."""
        turns: dict[int, int] = {}
        for stage, (decision, needs) in enumerate(reversed(self._needs.items())):
            turns |= dict.fromkeys(needs, 2 * stage + 2) | {decision: 2 * stage + 1}
        return turns

    def _computed(self, run: Run, root: Relation) -> list[Options]:
        network, place = run.network, {variable: at for at, variable in enumerate(self._order)}
        found = {}
        for step in steps_of(postorder([root])):
            gone = step.cluster - step.scope
            for decision in gone if step.op is Op.MAX else ():
                context = [v for v in self._needs[decision] if v in step.cluster]
                maximized = frozenset(other for other in gone if place[other] <= place[decision])
                found[decision] = Options(decision, context, network.step(Op.MAX, step.inputs), maximized)
        run.compute([root, *(options.prospects for options in found.values() if options.prospects)])
        run.require(root)
        return [found.get(decision, Options(decision)) for decision in self.model.positions(self.decisions)]

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        found, names = self._computed(run, root), run.network.names
        shown = sorted({variable for options in found for variable in options.context})
        headings = distinct_names((names[variable] for variable in shown), policies.HEADINGS)
        return policies.strategy(run, root, found, dict(zip(shown, headings.values())))

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> Strategy:
        ((_, root),) = problems
        tables = {}
        for options in self._computed(run, root):
            variables = [*options.context, options.decision]
            names = [binding.names[variable] for variable in variables]
            headings = dict(zip(variables, column_names(names, None).values()))
            tables[names[-1]] = table_of(run, policies.policy(run, options, headings), names, None)
        return Strategy(run.value(select({"v": policies.expected_utility(run, root)})), tables)


def decide(
    model: Model, evidence: Evidence | None = None, *, engine: Any = None, order: Order = "auto"
) -> Strategy:
    """The policy for each decision that together give the greatest expected utility.

    >>> from sqlve import Factor
    >>> umbrella = Factor.decision("umbrella", ["leave", "take"], knowing=["wet"])
    >>> payoffs = {"rain": ["yes", "no"], "umbrella": ["leave", "take"], "utility": [-10, -2]}
    >>> decide(rain.add(umbrella, Factor.utilities(payoffs, ["rain", "umbrella"]))).policy["umbrella"]
    wet  umbrella
    yes  take
    no   leave
    """
    return cast(Strategy, ask(Decide(model), evidence, engine, order))
