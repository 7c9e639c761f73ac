"""Bring a table in memory in line with its variables' states."""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice, product
from math import prod

import numpy as np

from sqlve.model.factor import Factor, Kind
from sqlve.model.faults import EXAMPLES, ROW_SUM_SLACK, Fault
from sqlve.model.labels import State, positions
from sqlve.model.rows import Rows, Values, group


def align(
    factor: Factor, rows: Rows, states: tuple[tuple[State, ...], ...], declared: Collection[str]
) -> Rows:
    """The rows coded by position in `states`, normalized if conditional, without needless zeros."""
    if rows.labels != states:
        rows = _recode(factor, rows, states, declared)
    if factor.child is not None:
        rows = _normalize(factor, rows, factor.scope.index(factor.child))
    if factor.kind is Kind.WEIGHTS and not factor.has_default:
        assert rows.values is not None
        if not rows.values.all():
            rows = rows.take(rows.values > 0)
    return rows


def _recode(
    factor: Factor, rows: Rows, states: tuple[tuple[State, ...], ...], declared: Collection[str]
) -> Rows:
    codes = np.empty_like(rows.codes)
    for column, variable in enumerate(factor.scope):
        mapped = np.array(positions(states[column], rows.labels[column]), np.int32)
        codes[:, column] = mapped[rows.codes[:, column]]
        if variable in declared and len(outside := np.flatnonzero(codes[:, column] < 0)):
            raise Fault.OUTSIDE.error(factor, factor.scope, map(rows.key, outside[:EXAMPLES]))
    # A row on a state that no table permits can never apply.
    return replace(rows, labels=states, codes=codes).take(np.flatnonzero((codes >= 0).all(axis=1)))


def _normalize(factor: Factor, rows: Rows, child: int) -> Rows:
    assert rows.values is not None
    shape = rows.shape
    size, parent_shape = shape[child], shape[:child] + shape[child + 1 :]
    parent_keys = rows.codes[:, [column for column in range(len(shape)) if column != child]]
    first, number = group(parent_keys, parent_shape)

    def parents(row: int) -> tuple[State, ...]:
        key = rows.key(row)
        return key[:child] + key[child + 1 :]

    sums: Values = np.bincount(number, rows.values)
    defaults = rows.defaults
    if defaults is not None:
        valid = (defaults == defaults[first][number]) & (defaults >= 0) & np.isfinite(defaults)
        if not valid.all():
            raise Fault.DEFAULTS.error(factor, factor.parents, map(parents, np.flatnonzero(~valid)[:1]))
    elif factor.default:
        defaults = np.full(len(rows), factor.default)
    if defaults is not None:
        sums = sums + defaults[first] * (size - np.bincount(number))
    if len(off := np.flatnonzero(np.abs(sums - 1) > ROW_SUM_SLACK)):
        examples = ((*parents(first[bad]), round(float(sums[bad]), 9)) for bad in off[:EXAMPLES])
        raise Fault.ROW_SUM.error(factor, [*factor.parents, "sum"], examples)
    if len(first) < prod(parent_shape) and not fills_unseen(factor, size):
        seen = set(map(parents, first))
        combinations = product(*rows.labels[:child], *rows.labels[child + 1 :])
        missing = (key for key in combinations if key not in seen)
        raise Fault.UNSEEN.error(factor, factor.parents, islice(missing, EXAMPLES))
    total = sums[number]
    return replace(rows, values=rows.values / total, defaults=None if defaults is None else defaults / total)


def fills_unseen(factor: Factor, size: int) -> bool:
    """Whether a child of `size` states is uniform under the parents that its table does not list."""
    by_default = isinstance(factor.default, float) and abs(factor.default * size - 1) <= ROW_SUM_SLACK
    return factor.unseen == "uniform" or by_default
