"""Chains of parts that carry something along: an exact sum, or the set of the states that are taken."""

from collections.abc import Callable, Sequence
from math import comb
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sqlve.planning.rules.parts import MOST_CELLS, MOST_CELLS_IN_ALL, Part, Unfit

Integers: TypeAlias = NDArray[np.int64]
Term: TypeAlias = tuple[Part, Sequence[int]]  # a part, and a number for each of its values

_BITS = 62
_CLASH = -1


def running_total(terms: Sequence[Term], start: int, window: tuple[int, int] | None = None) -> Part:
    """The sum, as an array of integers. One that ends outside the `window` is only on its right side."""
    reach = abs(start) + sum(max(map(abs, numbers)) for _, numbers in terms)
    if reach + max(map(abs, window or (0,))) >= 1 << _BITS:
        raise Unfit
    low, high = window or (-reach, reach)
    least, most = ([0, *np.cumsum([end(numbers) for _, numbers in terms[:0:-1]])][::-1] for end in (min, max))

    def add(at: int, totals: Integers, numbers: Integers) -> Any:
        return np.clip(totals + numbers, low - most[at] - 1, high - least[at] + 1)

    return _chain(terms, start, add)


def all_different(variables: Sequence[Part]) -> Part:
    """Whether no two variables have equal states. A state that no later one has is forgotten."""
    states = dict.fromkeys(state for variable in variables for state in variable.values)
    subsets = comb(len(states), min(len(variables) - 1, len(states) // 2))
    if len(states) > _BITS or subsets * len(states) > MOST_CELLS:
        raise Unfit
    bit = {state: 1 << position for position, state in enumerate(states)}
    terms = [(variable, [bit[state] for state in variable.values]) for variable in variables]
    later = np.bitwise_or.accumulate([0, *(sum(bits) for _, bits in terms[:0:-1])])[::-1]

    def take(at: int, taken: Integers, bits: Integers) -> Integers:
        return np.where(taken & bits, _CLASH, (taken | bits) & later[at])

    last = _chain(terms, 0, take)
    return Part(last.values != _CLASH, last.inputs, last.table)


def _chain(terms: Sequence[Term], start: int, step: Callable[[int, Integers, Integers], Any]) -> Part:
    carried, cells = Part(np.array([start], np.int64), table=np.zeros((), np.int32)), 0
    for at, (part, numbers) in enumerate(terms):
        cells += (size := len(carried.values) * len(numbers))
        if size > MOST_CELLS or cells > MOST_CELLS_IN_ALL:
            raise Unfit
        results = step(at, carried.values[:, None], np.array(numbers, np.int64))
        values, positions = np.unique(results, return_inverse=True)
        table = positions.reshape(results.shape).astype(np.int32)
        if at:
            carried = Part(values, (carried, part), table)
        elif part.table is None:
            carried = Part(values, (part,), table[0])
        else:
            carried = Part(values, part.inputs, table[0][part.table])
    return carried
