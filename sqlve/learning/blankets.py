"""Which variables bear on the gaps of a row. A set of variables is a mask of bits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter


def _members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class Blankets:
    """`families` have their child last."""

    def __init__(self, families: Sequence[Sequence[int]]) -> None:
        parents = {family[-1]: family[:-1] for family in families}
        self._below: dict[int, int] = defaultdict(int)
        for child in reversed(list(TopologicalSorter(parents).static_order())):
            for parent in parents.get(child, ()):
                self._below[parent] |= self._below[child] | 1 << child
        self._families: dict[int, list[int]] = defaultdict(list)
        for family in families:
            for variable in family:
                self._families[variable].append(sum(1 << member for member in family))

    def parts(self, gaps: int) -> Iterator[int]:
        """Each set of gaps that families link, together with its Markov blanket.

        A gap with only gaps below it is barren: its table sums to one, whatever the others are.

        >>> chain = Blankets([[0], [0, 1], [1, 2], [2, 3], [3, 4]])
        >>> [f"{part:05b}" for part in chain.parts(0b10101)]
        ['00011', '01110']
        """
        barren = sum(1 << gap for gap in _members(gaps) if not self._below[gap] & ~gaps)
        waiting = gaps & ~barren
        while waiting:
            part, new = 0, waiting & -waiting
            while new:
                waiting &= ~new
                for gap in _members(new):
                    for family in self._families[gap]:
                        part |= 0 if family & barren else family
                new = part & waiting
            yield part
