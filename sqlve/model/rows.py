"""A factor's table in memory."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sqlve.model.labels import State

Codes: TypeAlias = NDArray[np.int32]
Values: TypeAlias = NDArray[Any]
Number: TypeAlias = int | float | Decimal


@dataclass(frozen=True, eq=False)
class Rows:
    """Row `i` has the state `labels[j][codes[i, j]]` in column `j`, and the value `values[i]`.

    Weights are doubles. Costs are doubles, 64-bit integers, or objects when they are decimals or
    larger integers. Constraints have no values. In a conditional table, `defaults[i]` is the weight
    of the absent rows that share their parents with row `i`.
    """

    labels: tuple[tuple[State, ...], ...]
    codes: Codes
    values: Values | None = None
    defaults: Values | None = None

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.labels))

    @cached_property
    def weight_range(self) -> list[float]:
        """The least and greatest positive value, and the same for the defaults."""
        listed = [found for found in (self.values, self.defaults) if found is not None and found.any()]
        return [end for found in listed for end in (found[found > 0].min(), found.max())]

    def key(self, row: int) -> tuple[State, ...]:
        return tuple(labels[code] for labels, code in zip(self.labels, self.codes[row].tolist()))

    def take(self, which: NDArray[Any]) -> "Rows":
        """The rows picked by a mask or by positions."""
        return replace(
            self,
            codes=self.codes[which],
            values=None if self.values is None else self.values[which],
            defaults=None if self.defaults is None else self.defaults[which],
        )


def filled(size: int, value: Number) -> Values:
    """One number many times, in the type that holds it exactly."""
    if isinstance(value, float):
        return np.full(size, value)
    return np.full(size, value, np.int64 if isinstance(value, int) and abs(value) < 2**63 else object)


def every_key(shape: tuple[int, ...]) -> Codes:
    """All keys of a dense table, the last column varying fastest."""
    return _shared_keys(shape) if prod(shape) <= 4096 else _keys(shape)


def _keys(shape: tuple[int, ...]) -> Codes:
    keys = np.empty((prod(shape), len(shape)), np.int32)
    rest = np.arange(len(keys))
    for column in reversed(range(len(shape))):
        rest, keys[:, column] = np.divmod(rest, shape[column])
    keys.flags.writeable = False
    return keys


_shared_keys = lru_cache(maxsize=1024)(_keys)


def group(codes: Codes, shape: tuple[int, ...]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Number the distinct keys in key order. Returns each key's first row and each row's number."""
    numbers, bound = np.zeros(len(codes), np.int64), 1
    for column, size in zip(codes.T, shape):
        if bound * size >= 2**62:
            numbers, bound = np.unique(numbers, return_inverse=True)[1], len(codes)
        numbers, bound = numbers * size + column, bound * size
    if bound <= 4 * len(codes):  # nearly dense, so no sort is needed
        firsts = np.full(bound, -1)
        firsts[numbers[::-1]] = np.arange(len(codes))[::-1]
        present = firsts >= 0
        return firsts[present], (present.cumsum() - 1)[numbers]
    _, first, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    return first, inverse
