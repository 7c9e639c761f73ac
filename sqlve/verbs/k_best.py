"""The k best assignments: a walk that keeps those with the best completions."""

from typing import Any, cast

from sqlglot import exp

from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.sql.syntax import Expr, column, fill, literal
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.run import Run
from sqlve.compiler.walk.extend_assignments import Rank
from sqlve.model import Model
from sqlve.model.arguments import as_whole_number
from sqlve.model.evidence import Evidence
from sqlve.planning.steps import Op, Relation
from sqlve.questions.ask import ask
from sqlve.questions.walk import Walking
from sqlve.results.table import Table
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Order, Task


class Best(Walking):
    def __init__(self, model: Model, k: int) -> None:
        super().__init__(model)
        self.variables, self.policy = tuple(model.variables), Rank(as_whole_number(k, "k"))
        self.reading = Reading.COST if model.has_costs else Reading.LOG_VALUE
        self.task = Task(Op.MIN, None, honours_bound=True) if model.has_costs else Task(Op.MAX, Weights())

    def checked_rows(self, run: LiveRun, root: Relation) -> float:
        """There may be far fewer assignments than were asked for, so no number is refused."""
        return self.expected_rows(run, root)

    def finish(self, query: exp.Select, run: Run, root: Relation, by_state: list[Expr]) -> Expr:
        assert self.reading is not None
        best = answers.scalar(run.rows(root), run.layout, literal(None))
        value = fill(":best + t.regret" if self.model.has_costs else ":best - t.regret", best=best)
        query.append("expressions", exp.alias_(value, self.reading.value))
        query.set("order", exp.Order(expressions=[run.numbers.rank(column("regret", "t")), *by_state]))
        if self.model.upper_bound is not None:
            query.set(
                "where", exp.Where(this=fill(":v < :bound", v=value, bound=literal(self.model.upper_bound)))
            )
        return query


def best(
    model: Model, k: int, evidence: Evidence | None = None, *, engine: Any = None, order: Order = "auto"
) -> Table:
    """The `k` best assignments, best first, with their `log_value` or `cost`.

    >>> best(prices, 2).to_rows()
    [{'size': 'S', 'colour': 'red', 'cost': 3}, {'size': 'S', 'colour': 'blue', 'cost': 4}]
    """
    return cast(Table, ask(Best(model, k), evidence, engine, order))
