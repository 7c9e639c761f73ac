"""CTE-cons: a pass that leaves only consistent rows, and a walk that never backtracks."""

from math import exp, log
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.walk.extend_assignments import Enumerate
from sqlve.model import Model
from sqlve.model.arguments import as_whole_number
from sqlve.model.evidence import Evidence
from sqlve.planning.steps import Op, Relation
from sqlve.questions.ask import ask
from sqlve.questions.walk import Walking, listed_variables
from sqlve.results.table import Table
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Order, Task


class Solutions(Walking):
    def __init__(self, model: Model, limit: int | None = None) -> None:
        super().__init__(model)
        self.variables = listed_variables(model)
        # The sum tells how many rows to expect.
        self.task = Task(Op.SUM, Weights(), weighted=False).projected(model.over)
        self.policy = Enumerate(None if limit is None else as_whole_number(limit, "limit"))

    def expected_rows(self, run: LiveRun, root: Relation) -> float:
        log_count = run.value(run.rows(root).query)
        return min(super().expected_rows(run, root), exp(min(log_count, log(1e300))))


def solutions(
    model: Model,
    limit: int | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> Table:
    """All solutions, or `limit` of them, found without backtracking.

    >>> solutions(unlike, evidence={"a": 1, "b": 3}).to_rows()
    [{'a': 1, 'b': 3, 'c': 2}]
    """
    return cast(Table, ask(Solutions(model, limit), evidence, engine, order))
