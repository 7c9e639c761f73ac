"""Clauses and literal weights as factors on the boolean variables "1", "2", ..."""

from collections.abc import Sequence

import numpy as np

from sqlve.formats.numerals import exact_integers
from sqlve.model import Factor, Kind, Rows
from sqlve.model.rows import every_key

BOOLEAN = (False, True)
_SHOWN = 12


def undeclared(literal: int, variables: int) -> str:
    return f"there is no variable {abs(literal)}; the header declares {variables}"


class Clauses:
    """Collects factors. Those with the same signs and values share their rows."""

    def __init__(self) -> None:
        self.factors: list[Factor] = []
        self.count = 0
        self.names: dict[str, str] = {}
        """By number, for the variables that have a name."""
        self._falsifying: dict[tuple[tuple[bool, ...], int | None], Rows] = {}
        self._weights: dict[tuple[float, float], Rows] = {}

    def add(self, literals: Sequence[int], cost: int | None = None) -> None:
        """A hard clause, or a soft one that costs `cost` when false. Either is its one falsifying row."""
        self.count += 1
        distinct = dict.fromkeys(literals)
        scope = [str(abs(literal)) for literal in distinct]
        if len(set(scope)) < len(scope):
            return  # It has a literal and its negation, so nothing falsifies it.
        if self.names:
            scope = [self.names.get(number, number) for number in scope]
        signs = tuple([literal < 0 for literal in distinct])
        rows = self._falsifying.get((signs, cost))
        if rows is None:
            values = None if cost is None else exact_integers([cost])
            rows = Rows((BOOLEAN,) * len(scope), np.array([signs], np.int32), values)
            self._falsifying[signs, cost] = rows
        shown = " ".join(map(str, literals[:_SHOWN])) + (" ..." if len(literals) > _SHOWN else "")
        name = f"clause {self.count} ({shown or 'empty'})"
        if cost is None:
            self.factors.append(Factor.from_rows(Kind.FORBIDDEN, scope, rows, name=name))
        else:
            self.factors.append(Factor.from_rows(Kind.COSTS, scope, rows, default=0, name=name))

    def weigh(self, variable: int, false: float, true: float) -> None:
        if (false, true) not in self._weights:
            self._weights[false, true] = Rows((BOOLEAN,), every_key((2,)), np.array([false, true]))
        rows, name = self._weights[false, true], f"the weights of variable {variable}"
        self.factors.append(Factor.from_rows(Kind.WEIGHTS, [str(variable)], rows, name=name))
