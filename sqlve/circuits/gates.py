"""A tree of steps spelled out cell by cell, as the arithmetic that one row of evidence needs.

Nothing is computed here. Zeros and ones drop out, equal terms are shared, and bounds on each gate's
value decide where plain doubles could leave their range, so that logarithms must take over.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import log

RANGE = 700.0  # doubles keep full precision within exp(-708) and exp(709)


class Operation(Enum):
    CONSTANT = auto()
    HELD = auto()  # a constant that is a column of a table of one row
    INDICATOR = auto()  # one unless the row has another state for the variable
    MULTIPLY = auto()
    ADD = auto()
    DIVIDE = auto()
    LOG = auto()
    MAX = auto()
    LOG_SUM = auto()  # its first input is the greatest of the others
    LOG_DIVIDE = auto()  # the plain quotient of two logarithms
    BEATS = auto()
    CHOOSE = auto()


@dataclass(eq=False, slots=True)
class Gate:
    """`low` and `high` bound the logarithm of a value that is not zero. Where a cell is zero for every
    row, it has no gate but None.
    """

    operation: Operation
    inputs: tuple["Gate", ...]
    number: int
    low: float = 0.0
    high: float = 0.0
    positive: bool = False
    logs: bool = False
    constant: float = 0.0
    state: tuple[int, int] = (0, 0)
    """An indicator's variable and code, or a held constant's table and column."""
    look_up: tuple[int, ...] | None = None
    """If given, the gate depends on these observed variables alone, and is listed for all their codes."""


class Circuit:
    def __init__(self) -> None:
        self._gates: dict[object, Gate] = {}
        self.tables: list[object] = []
        self.one = self.constant(1.0)

    def __len__(self) -> int:
        return len(self._gates)

    def constant(self, value: float) -> Gate:
        if (gate := self._gates.get(value)) is None:
            size = log(value) if value else 0.0
            gate = Gate(Operation.CONSTANT, (), len(self._gates), size, size, value > 0, constant=value)
            self._gates[value] = gate
        return gate

    def indicator(self, variable: int, code: int) -> Gate:
        gate = Gate(Operation.INDICATOR, (), len(self._gates), state=(variable, code))
        return self._gates.setdefault(gate.state, gate)

    def held(self, table: object, floors: Sequence[float]) -> list[Gate]:
        """A constant for each column of a table, from its logarithm rounded down."""
        gates = []
        for at, low in enumerate(floors):
            place = len(self.tables), at
            gates.append(Gate(Operation.HELD, (), len(self._gates), low, low + 1, True, state=place))
            self._gates[Operation.HELD, place] = gates[-1]
        self.tables.append(table)
        return gates

    def gate(
        self,
        operation: Operation,
        inputs: tuple[Gate, ...],
        low: float = 0.0,
        high: float = 0.0,
        positive: bool = False,
        logs: bool = False,
    ) -> Gate:
        key = (operation, inputs)
        if (gate := self._gates.get(key)) is None:
            self._gates[key] = gate = Gate(operation, inputs, len(self._gates), low, high, positive, logs)
        return gate

    def log(self, gate: Gate) -> Gate:
        return gate if gate.logs else self.gate(Operation.LOG, (gate,), logs=True)

    def times(self, a: Gate, b: Gate) -> Gate:
        if a is self.one or b is self.one:
            return b if a is self.one else a
        if a.number > b.number:
            a, b = b, a
        low, high = a.low + b.low, a.high + b.high
        if a.logs or b.logs or low < -RANGE or high > RANGE:
            return self.gate(Operation.ADD, (self.log(a), self.log(b)), logs=True)
        return self.gate(Operation.MULTIPLY, (a, b), low, high, a.positive and b.positive)

    def plus(self, terms: Sequence[Gate]) -> Gate | None:
        if len(terms) < 2:
            return terms[0] if terms else None
        high = max([term.high for term in terms]) + log(len(terms))
        if high > RANGE or any(term.logs for term in terms):
            logs = tuple(map(self.log, terms))
            return self.gate(Operation.LOG_SUM, (self.gate(Operation.MAX, logs), *logs), logs=True)
        certain = [term.low for term in terms if term.positive]
        low = max(certain) if certain else min([term.low for term in terms])
        return self.gate(Operation.ADD, tuple(terms), low, high, bool(certain))

    def share(self, part: Gate | None, total: Gate | None) -> Gate:
        """A plain quotient of at most one. It means nothing in a row whose total is zero."""
        if part is None or total is None:
            return self.constant(0.0)
        if part.logs or total.logs or part.low - total.high < -RANGE:
            return self.gate(Operation.LOG_DIVIDE, (self.log(part), self.log(total)))
        return self.gate(Operation.DIVIDE, (part, total))

    def greater(self, a: Gate, b: Gate) -> tuple[Gate, Gate]:
        """Whether `b` beats `a` by more than a tie, and the value of the winner."""
        if a.logs or b.logs:
            a, b = self.log(a), self.log(b)
        beats = self.gate(Operation.BEATS, (b, a))
        bounds = min(a.low, b.low), max(a.high, b.high), a.positive or b.positive, a.logs
        return beats, self.gate(Operation.CHOOSE, (beats, b, a), *bounds)


def reached(outputs: Sequence[Gate], stop_at_look_ups: bool) -> list[Gate]:
    """The gates that the outputs need, each before its inputs."""
    seen, stack = set(outputs), list(outputs)
    while stack:
        gate = stack.pop()
        if gate.look_up is None or not stop_at_look_ups:
            for needed in gate.inputs:
                if needed not in seen:
                    seen.add(needed)
                    stack.append(needed)
    return sorted(seen, key=lambda gate: -gate.number)
