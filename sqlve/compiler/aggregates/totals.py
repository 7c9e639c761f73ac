"""The semiring of aggregates: a count of rows, and beside it a column for each sum and each extreme."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from sqlglot import exp

from sqlve.compiler.algebra.numbers import Numbers, Value, grouped
from sqlve.compiler.sql.syntax import Columns, Expr, add, call, cast, multiply
from sqlve.planning.steps import Op

COUNT = "n"


@dataclass(frozen=True)
class Measure:
    """The sum, least or greatest, over joined rows, of a combination of one term from each of some tables.

    It is NULL where no row has all its terms. A sum multiplies them. An extreme adds them, or multiplies
    them if it has an `opposite`: a negative term turns the least product into the greatest.
    """

    name: str
    op: Op
    opposite: str = ""


@dataclass(frozen=True)
class Totals(Numbers):
    """A relation has only the measures that its tables have terms in. `type` is that of its count."""

    measures: tuple[Measure, ...] = ()
    is_counted: bool = True
    """If no aggregate tells one row from two, the count stays one, and cannot overflow."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (*(measure.name for measure in self.measures), "v")

    def times(self, values: Sequence[Value]) -> Value:
        combined = {measure.name: _combined(measure, values) for measure in self.measures}
        counts = [value["v"] for value in values]
        return {**combined, "v": multiply(counts) if self.is_counted else counts[0]}

    def total(self, op: Op, rows: exp.Select, keys: Columns, cells: Columns, few: bool = False) -> exp.Select:
        totals = {m.name: call(m.op.name, cells[m.name]) for m in self.measures}
        count = call("SUM" if self.is_counted else "MAX", cells[COUNT])
        return grouped(
            rows, keys, {**totals, COUNT: cast(count, self.type) if self.type == "BIGINT" else count}
        )


def _combined(measure: Measure, values: Sequence[Value]) -> Expr:
    if measure.op is Op.SUM:
        return multiply([value.get(measure.name, value["v"]) for value in values])
    having = [value for value in values if measure.name in value]
    if not measure.opposite or len(having) == 1:
        return add([value[measure.name] for value in having])
    ranges = [(value[measure.name], value[measure.opposite]) for value in having]
    corners = [multiply(corner) for corner in product(*ranges)]
    return call("GREATEST" if measure.op is Op.MAX else "LEAST", *corners)
