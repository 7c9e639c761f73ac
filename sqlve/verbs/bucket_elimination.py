"""Bucket elimination under any semiring."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Counts, Semiring, Weights
from sqlve.compiler.sql.syntax import Expr, column, fill, literal, select
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.errors import InputError, listing
from sqlve.model import Model
from sqlve.model.evidence import Evidence
from sqlve.planning.steps import Op
from sqlve.questions.ask import ask
from sqlve.questions.question import Solved, TableQuestion, need_costs, need_weights
from sqlve.results.table import Table
from sqlve.runtime.problem import Order, Task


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


def eliminate(
    model: Model,
    keep: Iterable[str],
    semiring: Semiring | str,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> Table:
    """Eliminate all but some variables under any semiring.

    The built-in ones are `sum_product`, `max_product`, `min_sum`, `max_sum`, `count` and `boolean`.

    >>> eliminate(prices, ["size"], "min_sum").to_rows()
    [{'size': 'S', 'value': 3}, {'size': 'L', 'value': 6}]
    """
    return cast(Table, ask(Eliminate(model, keep, semiring), evidence, engine, order))
