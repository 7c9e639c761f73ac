"""A tree of steps spelled out cell by cell, as the arithmetic that one row of evidence needs.

Nothing is computed here. Zeros and ones drop out, equal terms are shared, and from bounds on each
gate's value the semiring chooses its form.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import log

from sqlve.compiler.algebra.numbers import Logs, Numbers
from sqlve.compiler.algebra.semirings import Arithmetic
from sqlve.model.rows import Number


class Operation(Enum):
    CONSTANT = auto()
    STORED = auto()  # a constant that is a column of a table of one row
    INDICATOR = auto()  # one unless the row has another state for the variable
    TIMES = auto()
    PLUS = auto()
    CONVERT = auto()
    GREATEST = auto()
    SUM_BELOW = auto()  # its first input is the greatest of the others
    SHARE = auto()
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
    numbers: Numbers
    low: float = 0.0
    high: float = 0.0
    positive: bool = False
    """Whether it is zero in no row."""
    constant: object = None
    state: tuple[int, int] = (0, 0)
    """An indicator's variable and code, or a stored constant's table and column."""
    look_up: tuple[int, ...] | None = None
    """If given, the gate depends on these observed variables alone, and is listed for all their codes."""


class Circuit:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self.arithmetic, self.plain, self.safe = arithmetic, arithmetic.plain, arithmetic.safe
        self._gates: dict[object, Gate] = {}
        self.tables: list[object] = []
        self.one = self._constant(self.plain.identity, 0.0, True)
        self.zero = self._constant(None if self.plain.zero_is_null else 0.0, 0.0, False)

    def __len__(self) -> int:
        return len(self._gates)

    def constant(self, value: Number) -> Gate:
        return self._gates.get(value) or self._constant(value, log(abs(float(value))) if value else 0.0, True)

    def _constant(self, value: object, size: float, positive: bool) -> Gate:
        gate = Gate(Operation.CONSTANT, (), len(self._gates), self.plain, size, size, positive, value)
        self._gates[value] = gate
        return gate

    def indicator(self, variable: int, code: int) -> Gate:
        gate = Gate(Operation.INDICATOR, (), len(self._gates), self.plain, state=(variable, code))
        return self._gates.setdefault(gate.state, gate)

    def stored(self, table: object, floors: Sequence[float]) -> list[Gate]:
        """A constant for each column of a table, from its logarithm rounded down."""
        gates = []
        for at, low in enumerate(floors):
            place = len(self.tables), at
            gate = Gate(Operation.STORED, (), len(self._gates), self.plain, low, low + 1, True, state=place)
            self._gates[Operation.STORED, place] = gate
            gates.append(gate)
        self.tables.append(table)
        return gates

    def gate(
        self,
        operation: Operation,
        inputs: tuple[Gate, ...],
        numbers: Numbers,
        low: float = 0.0,
        high: float = 0.0,
        positive: bool = False,
    ) -> Gate:
        key = (operation, inputs)
        if (gate := self._gates.get(key)) is None:
            self._gates[key] = gate = Gate(operation, inputs, len(self._gates), numbers, low, high, positive)
        return gate

    def made_safe(self, gate: Gate) -> Gate:
        """The same value in the form that holds any."""
        if gate.numbers is self.safe:
            return gate
        return self.gate(Operation.CONVERT, (gate,), self.safe, positive=gate.positive)

    def _in_one_form(self, gates: Sequence[Gate], low: float, high: float) -> tuple[Gate, ...]:
        """The inputs of a gate whose value has these bounds."""
        fits = self.arithmetic.within(low, high) is self.plain
        if fits and all(gate.numbers is self.plain for gate in gates):
            return tuple(gates)
        return tuple(map(self.made_safe, gates))

    def times(self, a: Gate, b: Gate) -> Gate:
        if a is self.one or b is self.one:
            return b if a is self.one else a
        low, high = a.low + b.low, a.high + b.high
        a, b = self._in_one_form((a, b) if a.number <= b.number else (b, a), low, high)
        return self.gate(Operation.TIMES, (a, b), a.numbers, low, high, a.positive and b.positive)

    def plus(self, terms: Sequence[Gate]) -> Gate:
        if len(terms) < 2:
            return terms[0] if terms else self.zero
        certain = [term.low for term in terms if term.positive]
        low = max(certain) if certain else min([term.low for term in terms])
        high = max([term.high for term in terms]) + log(len(terms))
        terms = self._in_one_form(terms, 0.0, high)  # a sum is no smaller than its terms
        numbers, operation = terms[0].numbers, Operation.PLUS
        if isinstance(numbers, Logs):
            operation, terms = Operation.SUM_BELOW, (self.gate(Operation.GREATEST, terms, numbers), *terms)
        elif numbers.repeats_cells and len(terms) > 2:
            half = len(terms) // 2
            terms = self.plus(terms[:half]), self.plus(terms[half:])
        return self.gate(operation, terms, numbers, low, high, bool(certain))

    def share(self, part: Gate, total: Gate) -> Gate:
        """A plain quotient of at most one. It means nothing in a row whose total is zero."""
        if self.zero in (part, total):
            return self.zero
        return self.gate(
            Operation.SHARE, self._in_one_form((part, total), part.low - total.high, 0.0), self.plain
        )

    def greater(self, a: Gate, b: Gate) -> tuple[Gate, Gate]:
        """Whether `b` beats `a` by more than a tie, and the value of the winner."""
        a, b = self._in_one_form((a, b), 0.0, 0.0)
        beats = self.gate(Operation.BEATS, (b, a), a.numbers)
        bounds = min(a.low, b.low), max(a.high, b.high), a.positive or b.positive
        return beats, self.gate(Operation.CHOOSE, (beats, b, a), a.numbers, *bounds)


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
