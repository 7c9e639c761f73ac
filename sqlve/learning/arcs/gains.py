"""What an arc adds to the BIC score, from counts that the engine makes."""

from collections.abc import Iterable, Iterator, Sequence
from math import log, prod
from typing import NamedTuple

import numpy as np

from sqlve.circuits.batch import Batch
from sqlve.circuits.projections import code_column
from sqlve.compiler.queries.counts import distinct_rows, keyed_counts, packed_key, weight_or_one
from sqlve.compiler.queries.rows import own_cell
from sqlve.learning.counting import Counts
from sqlve.learning.observed import Observed
from sqlve.model import Model
from sqlve.model.rows import Values
from sqlve.sources.binding import Binding

MOST_CELLS = 100_000  # of one family
PACKED_CELLS = 50_000
PACKS_IN_A_SCAN = 24


class Link(NamedTuple):
    """Two variables, given some others. Which of the two is the child makes no difference to the score."""

    pair: frozenset[int]
    given: frozenset[int]

    @staticmethod
    def of(one: int, other: int, given: Iterable[int]) -> "Link":
        return Link(frozenset((one, other)), frozenset(given))

    @property
    def family(self) -> frozenset[int]:
        return self.pair | self.given


class Gains:
    """An arc is judged with and without it on the same rows: those that have no gap in its family.

    Variables go by their position in `counts.states`.
    """

    def __init__(self, observed: Observed, counts: Counts) -> None:
        self._scratch, self._mass = observed.records.scratch, counts.mass
        self.sizes = [len(states) for states in counts.states.values()]
        self._gaps = [int(name in counts.gappy) for name in counts.states]
        self._radices = [size + gap for size, gap in zip(self.sizes, self._gaps)]
        read = dict(enumerate(map(observed.raw, counts.states)))
        batch = Batch(Binding(Model([], counts.states), self._scratch), read, counts.rows)
        weight = {"w": weight_or_one(observed.weight)}
        coded = batch.coded(observed.records.rows, weight, batch.binding.catalog)
        sizes = {code_column(variable): size for variable, size in enumerate(self.sizes)}
        self._rows = self._scratch.create(distinct_rows(coded, sizes), "merging equal rows")
        self._found: dict[Link, tuple[float, float]] = {}

    def __getitem__(self, link: Link) -> float:
        """The gain in BIC of a link that has been measured."""
        information, rows = self._found[link]
        return information - self._penalty(link, rows)

    def information(self, link: Link) -> float:
        """The conditional mutual information of a link that has been measured, times its rows."""
        return self._found[link][0]

    def could_pay(self, link: Link) -> bool:
        """Whether a link is worth measuring."""
        most = self._mass * log(min(self.sizes[variable] for variable in link.pair))
        return self.fits(link) and self._penalty(link, self._mass) < most

    def fits(self, link: Link) -> bool:
        return prod(self.sizes[variable] for variable in link.family) <= MOST_CELLS

    def _penalty(self, link: Link, rows: float) -> float:
        parameters = prod(self.sizes[v] - 1 for v in link.pair) * prod(self.sizes[v] for v in link.given)
        return parameters * log(max(rows, 2)) / 2

    def measure(self, links: Iterable[Link]) -> None:
        """Neighbours in the list share a GROUP BY, and many of those share a scan."""
        packs: list[tuple[set[int], list[Link]]] = []
        for link in dict.fromkeys(link for link in links if link not in self._found):
            if not packs or prod(self._radices[v] for v in packs[-1][0] | link.family) > PACKED_CELLS:
                packs.append((set(), []))
            packs[-1][0].update(link.family)
            packs[-1][1].append(link)
        for start in range(0, len(packs), PACKS_IN_A_SCAN):
            some = [(sorted(pack), members) for pack, members in packs[start : start + PACKS_IN_A_SCAN]]
            for (pack, members), (codes, weights) in zip(some, self._scan([pack for pack, _ in some])):
                for link in members:
                    self._found[link] = _information(self._table(link, dict(zip(pack, codes)), weights))

    def _scan(self, packs: Sequence[Sequence[int]]) -> Iterator[tuple[Sequence[Values], Values]]:
        """For each pack, the codes of its groups and their weights."""
        shapes = [[self._radices[variable] for variable in pack] for pack in packs]
        starts = np.cumsum([0, *map(prod, shapes)]).tolist()
        keys = []
        for pack, shape, start in zip(packs, shapes, starts):
            codes = [own_cell(code_column(variable)) for variable in pack]
            keys.append(packed_key(codes, [1 - self._gaps[variable] for variable in pack], shape, start))
        if (progress := self._scratch.engine.progress) is not None:
            progress(0, f"searching for arcs, with {len(self._found):,} weighed")
        found = self._scratch.engine.arrow(keyed_counts(self._rows, keys), "counting families")
        numbers, weights = (column.to_numpy() for column in found.columns)
        for shape, start, end in zip(shapes, starts, starts[1:]):
            own = (numbers >= start) & (numbers < end)
            yield np.unravel_index(numbers[own] - start, shape), weights[own]

    def _table(self, link: Link, codes: dict[int, Values], weights: Values) -> Values:
        """The counts of the rows without a gap, by what is given and by each of the pair."""
        family = [*sorted(link.given), *sorted(link.pair)]
        shape = [self._radices[variable] for variable in family]
        cells = np.ravel_multi_index([codes[variable] for variable in family], shape)
        counts = np.bincount(cells, weights, prod(shape)).reshape(shape)
        whole = counts[tuple(slice(self._gaps[variable], None) for variable in family)]
        return whole.reshape(-1, *whole.shape[-2:])


def _information(counts: Values) -> tuple[float, float]:
    def term(*axes: int) -> float:
        sums = counts.sum(axis=axes)
        return float((sums[sums > 0] * np.log(sums[sums > 0])).sum())

    return term() - term(1) - term(2) + term(1, 2), float(counts.sum())
