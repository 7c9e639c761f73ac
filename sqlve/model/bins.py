"""Bins: the states of a variable that stands for a number.

Their labels spell their edges exactly, so a variable has its bins wherever it has its states.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from math import isfinite

from sqlglot import exp

from sqlve.errors import InputError, listing
from sqlve.model.arguments import as_tuple
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.labels import State, exact, parse_state, plain

Edge = int | float


@dataclass(frozen=True)
class Bins:
    """A bin holds its lower edge.

    >>> Bins.at([0, 1.5], "delay").states
    ('(-inf, 0)', '[0, 1.5)', '[1.5, inf)')
    """

    edges: tuple[Edge, ...]

    @staticmethod
    def at(edges: object, name: str) -> "Bins":
        """Check the edges that a user gave. The outer bins are open anyway, so infinity adds nothing."""
        listed = list(map(plain, as_tuple(edges, f"the edges of the bins of {name}")))
        if not all(is_number(edge) and edge == edge for edge in listed):
            raise InputError(f"the edges of the bins of {name} must be numbers, not {edges!r}")
        numbers = list(map(_edge, listed))
        if any(low >= high for low, high in pairwise(numbers)):
            raise InputError(f"the edges of the bins of {name} must ascend, unlike {listing(listed)}")
        return Bins(tuple(filter(isfinite, numbers)))

    @staticmethod
    def of(states: Sequence[State] | None) -> "Bins | None":
        """The bins that have exactly these states, if any do."""
        if not states or not isinstance(states[0], str) or not states[0].startswith("(-inf, "):
            return None
        edges = [parse_state(state[1:].partition(",")[0], "number") for state in states[1:]]
        if not all(is_number(edge) and isfinite(_edge(edge)) for edge in edges):
            return None
        bins = Bins(tuple(sorted(map(_edge, edges))))
        return bins if bins.states == tuple(states) else None

    @property
    def states(self) -> tuple[str, ...]:
        starts = ["(-inf", *(f"[{edge!r}" for edge in self.edges)]
        return tuple(f"{start}, {end})" for start, end in zip(starts, [*self.edges, "inf"]))

    def state_of(self, value: State) -> State:
        """The bin of a number, or of text that spells one. Anything else stays as it is."""
        number = parse_state(value, "number") if isinstance(value, str) else value
        if not is_number(number) or number != number:
            return value
        return self.states[bisect_right(self.edges, exact(number), key=exact)]


def check_use_of_bins(predicate: Predicate, states: Mapping[str, Sequence[State]]) -> None:
    """SQL sees a bin's label as text, whose order is not that of the numbers."""
    for name in predicate.variables:
        if Bins.of(states.get(name)) is None:
            continue
        for test in predicate.condition.find_all(exp.Predicate):
            sides = [side.unnest() for side in test.iter_expressions()]
            if not any(isinstance(side, exp.Column) and side.name == name for side in sides):
                continue
            is_ordering = isinstance(test, exp.LT | exp.LTE | exp.GT | exp.GTE | exp.Between)
            texts = {side.name for side in sides if side.is_string or side.is_number}
            if is_ordering or (isinstance(test, exp.EQ | exp.NEQ | exp.In) and texts - {*states[name]}):
                raise InputError(
                    f"{name} is cut into bins, so {test.sql('duckdb')} has no meaning; "
                    f"list the bins that you mean, from {listing(map(repr, states[name]))}"
                )


def is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _edge(number: Edge | Decimal) -> Edge:
    """One spelling for each value: 15, never 15.0."""
    value = Decimal(number)
    return int(value) if abs(value) < 2**63 and value == int(value) else float(value)
