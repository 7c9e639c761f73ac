"""How many rows joins and groupings give, where some keys are far more common than others."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

from sqlve.planning.steps import Scope

CONDITION_SHARE = 1 / 3  # of the joined rows, that a condition across tables keeps


@dataclass(frozen=True)
class Spread:
    """How rows are spread over the values of some variables."""

    distinct: float
    even: float
    """How many equally common values would make two rows agree as often."""
    top: float
    """The share of the commonest value."""


@dataclass(frozen=True)
class Size:
    """Variables that are always found together have one spread, since they are rarely independent."""

    rows: float
    spreads: Mapping[Scope, Spread]

    def joined(self, other: "Size") -> "Size":
        """Either the keys match as even ones would, or the commonest of each side are the same."""
        rows, spreads = self.rows * other.rows, {**self.spreads, **other.spreads}
        for scope in self.spreads.keys() & other.spreads.keys():
            one, two = self.spreads[scope], other.spreads[scope]
            share = max(1 / max(one.even, two.even), one.top * two.top)
            rows *= share
            spreads[scope] = Spread(
                min(one.distinct, two.distinct), min(one.even, two.even), one.top * two.top / share
            )
        return Size(min(rows, 1e150), spreads)

    def out_of(self, rows: float) -> "Size":
        """As a random part of a table with more rows, which has lost some of its values."""

        def thinned(spread: Spread) -> Spread:
            left = 1 - (1 - min(1.0, self.rows / rows)) ** max(1.0, self.rows / spread.even)
            return Spread(spread.distinct, spread.even / left, spread.top * left)

        return Size(self.rows, {scope: thinned(spread) for scope, spread in self.spreads.items()})

    def filtered(self, conditions: int) -> "Size":
        return Size(self.rows * CONDITION_SHARE**conditions, self.spreads)

    def grouped(self, scope: Scope) -> "Size":
        kept = {found: spread for found, spread in self.spreads.items() if found & scope}
        cells = prod(spread.distinct for spread in kept.values())
        rows = max(1.0, min(self.rows, cells))
        merged = max(1.0, self.rows / rows)

        def flattened(spread: Spread) -> Spread:
            distinct = min(spread.distinct, rows)
            top = max(1 / distinct, min(spread.top * merged, cells / spread.distinct / rows, 1.0))
            return Spread(distinct, max(spread.even, 1 / top, min(distinct, spread.even * merged)), top)

        return Size(rows, {found: flattened(spread) for found, spread in kept.items()})


def join_rows(inner: Sequence[Size], outer: Iterable[Size], conditions: Sequence[Scope]) -> list[float]:
    """The rows after each join of a good plan for the statement as written. `outer` are LEFT JOINs."""

    def tested(size: Size) -> int:
        held = frozenset[int]().union(*size.spreads)
        return sum(scope <= held for scope in conditions)

    def joined(size: Size, other: Size) -> Size:
        found = size.joined(other)
        return found.filtered(tested(found) - tested(size))

    def greedy(first: int) -> tuple[list[float], Size]:
        size, left, rows = inner[first], [*inner[:first], *inner[first + 1 :]], []
        while left:
            near = [other for other in left if other.spreads.keys() & size.spreads.keys()] or left
            size, chosen = min(
                ((joined(size, other), other) for other in near), key=lambda pair: pair[0].rows
            )
            left.remove(chosen)
            rows.append(size.rows)
        return rows, size

    starts = sorted(range(len(inner)), key=lambda index: inner[index].rows)[: 1 + 60 // len(inner)]
    rows, size = min(map(greedy, starts), key=lambda found: sum(found[0]))
    for other in outer:
        matched = joined(size, other)
        size = Size(max(size.rows, matched.rows), matched.spreads)
        rows.append(size.rows)
    return rows
