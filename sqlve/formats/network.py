"""What the formats of Bayesian networks share: labelled variables, each with one dense table."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sqlve.errors import InputError, unknown
from sqlve.formats.faults import Malformed, OnLine, Several
from sqlve.formats.limits import CellBudget
from sqlve.formats.numerals import weights
from sqlve.formats.words import Words
from sqlve.model import Factor, Model
from sqlve.model.variable import declared_states


class Network:
    """Collects a file's variables and conditional tables, and remembers their lines for errors."""

    def __init__(self) -> None:
        self.states: dict[str, tuple[str, ...]] = {}
        self._declared: dict[str, int] = {}
        self._tables: dict[str, tuple[Factor, int]] = {}
        self._budget = CellBudget()

    def declare(self, name: str, states: Sequence[str], line: int) -> None:
        if name in self.states:
            raise Malformed(line, f"{name} is already declared on line {self._declared[name]}")
        with OnLine(line):
            self.states[name], self._declared[name] = declared_states(name, states), line

    def reserve(self, child: str, parents: Sequence[str], line: int) -> tuple[int, int]:
        """Check a table's variables and size. Returns its parent combinations and its child's states."""
        with OnLine(line):
            scope = [*parents, child]
            for name in scope:
                if name not in self.states:
                    raise unknown("variable", name, self.states, "the file")
            if len(set(scope)) < len(scope):
                raise InputError(f"the table of {child} names a variable twice")
            if child in self._tables:
                raise InputError(f"{child} already has a table on line {self._tables[child][1]}")
            rows = self._budget.rows((len(self.states[name]) for name in scope), f"the table of {child}")
        return rows // len(self.states[child]), len(self.states[child])

    def define(self, child: str, parents: Sequence[str], table: NDArray[np.float64], line: int) -> None:
        """`table` has a row for each combination of the parents, the last parent varying fastest."""
        states = {name: self.states[name] for name in [*parents, child]}
        with OnLine(line):
            self._tables[child] = Factor.from_array(states, table.ravel(), child), line

    def model(self) -> Model:
        if not self.states:
            raise Malformed(1, "the file declares no variables")
        for name, line in self._declared.items():
            if name not in self._tables:
                raise Malformed(line, f"{name} has no table; the file may be cut off")
        try:
            return Model([factor for factor, _ in self._tables.values()], self.states)
        except InputError:
            # The model does not say which factor is at fault, so try each alone. A cycle has no one line.
            problems = []
            for factor, line in self._tables.values():
                try:
                    Model([factor])
                except InputError as error:
                    problems.append(str(Malformed(line, str(error))))
            if problems:
                raise Several(problems) from None
            raise


def probabilities(
    text: str, line: int, shape: tuple[int, int], child: str, child_slowest: bool = False
) -> NDArray[np.float64]:
    """The numbers in a text that starts on `line`, as a row for each combination of the parents."""
    words = Words(text)
    values = weights(words.all, lambda position: line + words.line_of(position) - 1)
    if len(values) != shape[0] * shape[1]:
        raise Malformed(line, f"expected {shape[0] * shape[1]} numbers for {child}, not {len(values)}")
    return values.reshape(shape, order="F" if child_slowest else "C")
