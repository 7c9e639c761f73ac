"""What files of Bayesian networks and influence diagrams share: labelled nodes, each with one factor."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sqlve.errors import InputError, unknown
from sqlve.formats.faults import Malformed, OnLine, Several
from sqlve.formats.limits import CellBudget
from sqlve.formats.numerals import signed, weights
from sqlve.formats.words import Words
from sqlve.model import Factor, Kind, Model, Rows
from sqlve.model.rows import every_key
from sqlve.model.variable import declared_states, no_such_state


class Network:
    """Collects a file's nodes, and remembers their lines for errors. A utility node is no variable."""

    def __init__(self) -> None:
        self.states: dict[str, tuple[str, ...]] = {}
        self._declared: dict[str, int] = {}
        self._tables: dict[str, tuple[Factor, int]] = {}
        self._budget = CellBudget()

    def declare(self, name: str, states: Sequence[str], line: int) -> None:
        self._take_name(name, line)
        with OnLine(line):
            self.states[name] = declared_states(name, states)

    def declare_utility(self, name: str, line: int) -> None:
        self._take_name(name, line)

    def _take_name(self, name: str, line: int) -> None:
        if name in self._declared:
            raise Malformed(line, f"{name} is already declared on line {self._declared[name]}")
        self._declared[name] = line

    def is_utility(self, name: str) -> bool:
        return name in self._declared and name not in self.states

    def check_family(self, child: str, parents: Sequence[str], line: int) -> None:
        with OnLine(line):
            scope = [*parents, child]
            for name in scope:
                if name not in self._declared:
                    raise unknown("variable", name, self.states, "the file")
            for name in filter(self.is_utility, parents):
                raise InputError(f"the utility node {name} cannot be a parent of {child}")
            if len(set(scope)) < len(scope):
                raise InputError(f"the table of {child} names a variable twice")
            if child in self._tables:
                raise InputError(f"{child} already has a table on line {self._tables[child][1]}")

    def reserve(self, child: str, parents: Sequence[str], line: int) -> tuple[int, int]:
        """Check a table's variables and size. Returns its parent combinations and the numbers for each."""
        self.check_family(child, parents, line)
        size = 1 if self.is_utility(child) else len(self.states[child])
        with OnLine(line):
            rows = self._budget.rows([*(len(self.states[p]) for p in parents), size], f"the table of {child}")
        return rows // size, size

    def keep(self, name: str, factor: Factor, line: int) -> None:
        self._tables[name] = factor, line

    def define(self, child: str, parents: Sequence[str], table: NDArray[np.float64], line: int) -> None:
        """`table` has a row for each combination of the parents, the last parent varying fastest."""
        states = {name: self.states[name] for name in [*parents, child]}
        with OnLine(line):
            self.keep(child, Factor.from_array(states, table.ravel(), child), line)

    def decide(self, name: str, parents: Sequence[str], line: int) -> None:
        self.check_family(name, parents, line)
        self.keep(name, Factor.decision(name, self.states[name], knowing=parents), line)

    def reward(self, name: str, parents: Sequence[str], gains: Sequence[float], line: int) -> None:
        """`gains` has a utility for each combination of the parents, the last varying fastest."""
        with OnLine(line):
            self.keep(
                name, dense_utilities({parent: self.states[parent] for parent in parents}, gains, name), line
            )

    def decide_the_rest(self, decisions: Iterable[str]) -> None:
        """A decision that knows nothing needs no block of its own."""
        for name in decisions:
            if name not in self._tables:
                self.decide(name, (), self._declared[name])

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
                    Model([factor], {name: self.states[name] for name in factor.scope})
                except InputError as error:
                    problems.append(str(Malformed(line, str(error))))
            if problems:
                raise Several(problems) from None
            raise


def dense_utilities(states: Mapping[str, tuple[str, ...]], gains: ArrayLike, name: str) -> Factor:
    labels = tuple(states.values())
    rows = Rows(labels, every_key(tuple(map(len, labels))), np.array(gains, float))
    return Factor.from_rows(Kind.UTILITIES, list(states), rows, name=name)


def probabilities(
    text: str, line: int, shape: tuple[int, int], child: str, child_slowest: bool = False
) -> NDArray[np.float64]:
    """The numbers in a text that starts on `line`, as a row for each combination of the parents."""
    words = Words(text)
    values = weights(words.all, lambda position: line + words.line_of(position) - 1)
    if len(values) != shape[0] * shape[1]:
        raise Malformed(line, f"expected {shape[0] * shape[1]} numbers for {child}, not {len(values)}")
    return values.reshape(shape, order="F" if child_slowest else "C")


def utilities(text: str, line: int, count: int, node: str) -> list[float]:
    """The numbers, of either sign, in a text that starts on `line`."""
    values = []
    for number, row in enumerate(text.split("\n"), line):
        with OnLine(number):
            values += [signed(word) for word in row.split()]
    if len(values) != count:
        raise Malformed(line, f"expected {count} numbers for {node}, not {len(values)}")
    return values


def deterministic(
    results: Sequence[str], line: int, rows: int, child: str, states: Sequence[str]
) -> NDArray[np.float64]:
    """The table of a child that has one state for each combination of its parents."""
    codes = {state: code for code, state in enumerate(states)}
    if len(results) != rows:
        raise Malformed(line, f"expected {rows} resulting states for {child}, not {len(results)}")
    if strangers := set(results).difference(codes):
        raise Malformed(line, str(no_such_state(child, min(strangers), states)))
    table = np.zeros((rows, len(states)))
    table[np.arange(rows), [codes[result] for result in results]] = 1
    return table
