"""Expected values: that of a sum is the sum of its terms', and two passes give each term its belief."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.sql.syntax import Expr, Name, column
from sqlve.compiler.steps import expectations
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.run import Run
from sqlve.errors import TooLarge
from sqlve.model import Model, Rows, Stored
from sqlve.model.evidence import Evidence, Observation
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.expressions.summands import FEW_VARIABLES, parse_expression
from sqlve.planning.steps import Op, Relation
from sqlve.questions.ask import ask
from sqlve.questions.joint_beliefs import joint_beliefs, pose_joints
from sqlve.questions.question import Solved, TableQuestion, need_weights
from sqlve.results.table import Table
from sqlve.runtime.gather_beliefs import united
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Order, Problem, Task
from sqlve.sources.binding import Binding
from sqlve.sources.helper_variables import WithHelpers
from sqlve.sources.terms import Terms

FEW_CELLS, MOST_STATES = 256, 4096
TERMS_AT_ONCE = 64
UNDEFINED = "the expression is NULL or not finite for some possible states; use ELSE or COALESCE"


class Expect(TableQuestion):
    reading: Reading | None = Reading.EXPECTATION

    def __init__(self, model: Model, expression: str, by: Iterable[str] = ()) -> None:
        super().__init__(model)
        need_weights(model)
        self.expression, self.variables = parse_expression(model, expression), model.names(by)
        self.task = Task(Op.SUM, Weights(), keep=self.variables, passes=3)

    def pose(self, binding: Binding, evidence: Sequence[Observation], order: Order) -> list[Problem]:
        reader = Terms(binding)
        terms = reader.split(self.expression)
        if wide := [term for term in terms if _is_wide(term, binding)]:
            with suppress(TooLarge):  # then their joint is the only way
                binding = helped = WithHelpers(binding, wide)
                reader, order = Terms(helped), helped.order(order, self.variables)
                terms = [term for term in terms if term not in wide] + list(map(_alone, helped.helpers))
        self._terms = list(map(reader.leaf, terms))
        needed = (*self.variables, *(name for term in terms for name in term.variables))
        task = replace(self.task, needed=needed)
        return [pose_joints(binding, task, evidence, order, (term.scope for term in self._terms))]

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        beliefs = joint_beliefs(run, root, (term.scope for term in self._terms))
        means = united(run, self._means(run, beliefs, root), "means")
        run.refuse(expectations.undefined(means), UNDEFINED)
        return expectations.total(run, means, root, self.columns(run))

    def _means(self, run: Run, beliefs: Sequence[Relation], root: Relation) -> Iterator[tuple[Expr, str]]:
        """A statement for each term, but for those that can be read from the pool with no join."""
        pooled: list[tuple[int, Expr]] = []
        for term, belief in zip(self._terms, beliefs):
            if isinstance(run, LiveRun) and belief in run.number:
                amount, joins = expectations.amount_of(run, term, belief)
                if not joins:
                    pooled.append((run.number[belief], amount))
                    continue
            yield expectations.mean(run, term, belief, root), f"The mean of {term.origin}"
        for start in range(0, len(pooled), TERMS_AT_ONCE):
            assert isinstance(run, LiveRun)
            amounts = dict(pooled[start : start + TERMS_AT_ONCE])
            yield expectations.pooled_means(run.pool, amounts, root), "The means of the terms"

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> Any:
        return super().result(run, problems, binding) if self.variables else run.value(self.answer(problems))


def _is_wide(term: Predicate, binding: Binding) -> bool:
    """Whether a chain of small steps is likely to cost less than the joint of a term's variables."""
    sizes = [binding.domains[binding.index[name]].size for name in term.variables]
    if len(sizes) <= FEW_VARIABLES or prod(sizes) <= FEW_CELLS or max(sizes) > MOST_STATES:
        return False
    tables = (factor for factor in binding.model.factors if isinstance(factor.source, Rows | Stored))
    return not any(set(factor.scope).issuperset(term.variables) and factor.lists_states for factor in tables)


def _alone(name: str) -> Predicate:
    return Predicate(column(Name(name)))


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
