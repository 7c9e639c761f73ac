"""The k best assignments: a walk that keeps those with the best completions."""

from typing import Any, cast

from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.walk.extend_assignments import Rank
from sqlve.compiler.walk.listings import Listing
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

    def finish(self, listing: Listing, root: Relation) -> Expr:
        assert self.reading is not None
        return listing.best_first(root, self.reading, self.model.upper_bound)


def best(
    model: Model, k: int, evidence: Evidence | None = None, *, engine: Any = None, order: Order = "auto"
) -> Table:
    """The `k` best assignments, best first, with their `log_value` or `cost`.

    >>> best(prices, 2).to_rows()
    [{'size': 'S', 'colour': 'red', 'cost': 3}, {'size': 'S', 'colour': 'blue', 'cost': 4}]
    """
    return cast(Table, ask(Best(model, k), evidence, engine, order))
