"""Bucket elimination under any semiring."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Semiring
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.model import Model
from sqlve.model.evidence import Evidence
from sqlve.questions.ask import ask
from sqlve.questions.named_semirings import meaning_of
from sqlve.questions.question import Solved, TableQuestion
from sqlve.results.table import Table
from sqlve.runtime.problem import Order


class Eliminate(TableQuestion):
    reading: Reading | None = Reading.VALUE

    def __init__(self, model: Model, keep: Iterable[str], semiring: Semiring | str) -> None:
        super().__init__(model)
        self.variables = model.names(keep)
        meaning = meaning_of(semiring, model, keep=self.variables, chosen=self.variables)
        self.task, self._read_as = meaning.task, meaning.reading or Reading.TRUTH
        self.is_count = meaning.reading is Reading.COUNT

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        run.compute([root])
        run.require(root)
        return answers.joint(run, root, self.columns(run), self._read_as, "value")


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

    The built-in ones are `sum_product`, `max_product`, `min_sum`, `max_sum`, `count` and `boolean`,
    and the tasks of `calibrate`.

    >>> eliminate(prices, ["size"], "min_sum").to_rows()
    [{'size': 'S', 'value': 3}, {'size': 'L', 'value': 6}]
    """
    return cast(Table, ask(Eliminate(model, keep, semiring), evidence, engine, order))
