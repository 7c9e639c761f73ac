"""Arithmetic on vectors that lie within a row, a column for each state."""

from collections.abc import Sequence
from itertools import count
from math import inf, log
from typing import TypeAlias

from sqlglot import exp

from sqlve.compiler.algebra.numbers import Logs, Numbers
from sqlve.compiler.sql.syntax import FENCED, Columns, Expr, aliased, cast, column, fill, literal, select
from sqlve.planning.steps import Op

Vector: TypeAlias = Sequence[Expr]
Cells: TypeAlias = Sequence[Sequence[Expr | None]]
"""A matrix, with None where it is zero for every row."""


def constant(numbers: Numbers, weight: float) -> Expr:
    if not numbers.zero_is_null:
        return literal(float(weight))
    return literal(log(weight)) if weight else cast(numbers.zero(), numbers.type)


def plain(numbers: Numbers, cell: Expr) -> Expr:
    """A value of at most one as a probability."""
    return numbers.share(cell, numbers.neutral()) if isinstance(numbers, Logs) else cell


def logarithm(numbers: Numbers, cell: Expr) -> Expr:
    """NULL for zero."""
    return cell if numbers.zero_is_null else numbers.log(fill("NULLIF(:v, 0)", v=cell))


def transposed(matrix: Cells) -> Cells:
    return list(zip(*matrix))


class RowAlgebra:
    """A value that is read twice becomes a column of a subquery, as recursion allows no CTE of its own."""

    def __init__(self, numbers: Numbers, rows: Expr) -> None:
        self.numbers, self._rows = numbers, rows
        self._names = (f"g{number}" for number in count())

    def select(self, outputs: Columns) -> exp.Select:
        return select(outputs, self._rows)

    def let(self, cells: Vector) -> list[Expr]:
        computed = {next(self._names): cell for cell in cells}
        self._rows = select({}, self._rows)
        self._rows.set("expressions", [*self._rows.expressions, *aliased(computed)])
        self._rows.set(FENCED, True)
        return [column(name, "t") for name in computed]

    def times(self, one: Vector, other: Vector) -> list[Expr]:
        return self.let([self.numbers.multiply(pair) for pair in zip(one, other)])

    def moved(self, op: Op, vector: Vector, matrix: Cells) -> list[Expr]:
        """The vector times the matrix."""
        groups = [
            [self.numbers.multiply([v, cell]) for v, cell in zip(vector, cells) if cell is not None]
            for cells in transposed(matrix)
        ]
        return self._totals(op, [terms or [constant(self.numbers, 0)] for terms in groups])

    def _totals(self, op: Op, groups: Sequence[Vector]) -> list[Expr]:
        numbers = self.numbers
        if not isinstance(numbers, Logs):
            return self.let([numbers.plus(op, terms) for terms in groups])
        tops = self.let([numbers.greatest(terms) for terms in groups])
        if op is Op.MAX:
            return self.let([fill("NULLIF(:top, :none)", top=top, none=-inf) for top in tops])
        return self.let(list(map(numbers.sum_below, tops, groups)))

    def scale(self, op: Op, vector: Vector) -> Expr:
        """One over the vector's total, or NULL if that is zero."""
        (total,) = self._totals(op, [vector])
        return self.let([fill("-:v" if self.numbers.zero_is_null else "1e0 / NULLIF(:v, 0)", v=total)])[0]

    def scaled(self, vector: Vector, scale: Expr) -> list[Expr]:
        return [self.numbers.multiply([cell, scale]) for cell in vector]

    def normalized(self, op: Op, vector: Vector) -> list[Expr]:
        return self.scaled(vector, self.scale(op, vector))

    def argmax(self, vector: Vector) -> Expr:
        """The earliest state among ties, and 0 if all are zero."""
        (top,) = self._totals(Op.MAX, [vector])
        cases = [exp.If(this=self.numbers.ties(v, top), true=literal(at)) for at, v in enumerate(vector)]
        return self.let([exp.Case(ifs=cases, default=literal(0))])[0]


def unit(numbers: Numbers, state: Expr, size: int) -> list[Expr]:
    """One for that state, and zero for the others."""
    one, zero = constant(numbers, 1), constant(numbers, 0)
    template = "CASE WHEN :state = :at THEN :one ELSE :zero END"
    return [fill(template, state=state, at=at, one=one, zero=zero) for at in range(size)]
