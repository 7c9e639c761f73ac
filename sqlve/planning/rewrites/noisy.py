"""A noisy-MAX as a chain of small tables, which takes in one cause at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sqlve.errors import TooLarge
from sqlve.model import Factor, Kind, Rows
from sqlve.model.kinds.noisy import Chances, combined
from sqlve.model.rows import Codes, every_key
from sqlve.planning.network import Network
from sqlve.planning.steps import Leaf, Stage

MOST_CELLS = 1 << 25
MOST_SETS = 1 << 16


@dataclass(frozen=True)
class Causes:
    """`effects` has a distribution for each code of each parent. The child's `codes` go by level."""

    factor: Factor
    effects: dict[int, Chances]
    leak: Chances
    child: int
    codes: Codes

    def running_maximum(self, network: Network) -> list[Leaf]:
        """Conditional tables for the greatest effect so far. Summing those out leaves the factor."""
        levels = np.arange(len(self.leak), dtype=np.int32)
        so_far = [network.add_chance("effect", range(len(levels))) for _ in self.effects] + [self.child]
        leaves = [self._stage((so_far[0],), self.leak)]
        for before, parent, after in zip(so_far, self.effects, so_far[1:]):
            effects = self.effects[parent]
            chances = np.where(levels[:, None, None] < levels, effects, 0.0)
            chances[levels, :, levels] = effects.cumsum(axis=1).T
            leaves.append(self._stage((before, parent, after), chances))
        return leaves

    def _stage(self, variables: tuple[int, ...], chances: Chances) -> Leaf:
        child = variables[-1]
        return Leaf(
            Stage(self.factor, child), variables, self._rows(chances, child), Kind.WEIGHTS, child=child
        )

    def _rows(self, chances: Chances, child: int) -> Rows:
        rows = Rows((), every_key(chances.shape), chances.ravel()).take(chances.ravel() > 0)
        if child == self.child:
            rows.codes[:, -1] = self.codes[rows.codes[:, -1]]
        return rows

    def possible_levels(self, network: Network) -> list[Leaf]:
        """Constraints that track the levels within reach. The parents determine those, so counts stay."""
        sets = [_levels(self.leak)]
        before = network.add_auxiliary(f"levels {len(network.auxiliary) + 1}", range(1), ())
        leaves = []
        for parent in self.effects:
            reached: dict[frozenset[int], int] = {}
            own = list(map(_levels, self.effects[parent]))
            keys = [
                (number, code, reached.setdefault(_greater(known, levels), len(reached)))
                for number, known in enumerate(sets)
                for code, levels in enumerate(own)
            ]
            sets = list(reached)
            if len(sets) > MOST_SETS:
                raise self._too_large("has too many patterns of zeros to count its rows")
            name = f"levels {len(network.auxiliary) + 1}"
            after = network.add_auxiliary(name, range(len(sets)), (before, parent))
            leaves.append(self._allowed((before, parent, after), keys))
            before = after
        ends = [(number, self.codes[level]) for number, known in enumerate(sets) for level in sorted(known)]
        return [*leaves, self._allowed((before, self.child), ends)]

    def _allowed(self, variables: tuple[int, ...], keys: Sequence[tuple[int, ...]]) -> Leaf:
        return Leaf(self.factor, variables, Rows((), np.array(keys, np.int32)))

    def table(self, network: Network) -> Leaf:
        """The whole conditional table, for a semiring that cannot add up the chain."""
        variables = (*self.effects, self.child)
        if network.cells(variables) * len(variables) > MOST_CELLS:
            raise self._too_large("has too many rows to be listed for a semiring of your own")
        rows = self._rows(combined(self.leak, list(self.effects.values())), self.child)
        return Leaf(self.factor, variables, rows, Kind.WEIGHTS, child=self.child)

    def _too_large(self, reason: str) -> TooLarge:
        return TooLarge(f"{self.factor} {reason}", self.factor.scope, for_room=False)


def _levels(chances: Chances) -> frozenset[int]:
    return frozenset(np.flatnonzero(chances).tolist())


def _greater(one: frozenset[int], other: frozenset[int]) -> frozenset[int]:
    """The levels that the greater of two can have."""
    least = max(min(one), min(other))
    return frozenset(level for level in one | other if level >= least)
