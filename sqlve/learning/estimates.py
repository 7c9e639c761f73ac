"""From counts to conditional tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import fsum, prod

import numpy as np
from numpy.typing import NDArray

from sqlve.compiler.queries.counts import normalized
from sqlve.engines import Scratch
from sqlve.model import Rows
from sqlve.model.rows import Codes, Values

SLICE_ROWS = 100_000  # a statement needs some 200 bytes for each, beside the engine's own memory


@dataclass(frozen=True)
class Estimate:
    """A family's table, whose last column is the child. Only the keys that were counted are listed."""

    rows: Rows
    log_prior: float
    """The log-likelihood of the prior's pseudo-counts on the listed keys."""


def log_likelihood(counts: Values | None, table: Rows) -> float:
    """Of a count for each row of the table. A share that has underflowed has next to no count."""
    assert counts is not None and table.values is not None
    return float(counts @ np.log(table.values, out=np.zeros(len(table)), where=table.values > 0))


def pooled(counts: Sequence[Rows]) -> Rows:
    """The sum of several sets of counts on the same states. A lone one is `merged` already."""
    if len(counts) == 1:
        return counts[0]
    codes, values = zip(*((rows.codes, rows.values) for rows in counts))
    return merged(Rows(counts[0].labels, np.concatenate(codes), np.concatenate(values)))


def dense(counts: Sequence[Rows], shape: tuple[int, ...]) -> Values:
    """The same with a count for every key, in order."""
    total = np.zeros(prod(shape))
    for rows in counts:
        total[np.ravel_multi_index(tuple(rows.codes.T), shape)] += rows.values
    return total


def merged(counts: Rows) -> Rows:
    """Each key once and in order, with the sum of its counts."""
    rows = counts.take(np.lexsort(counts.codes.T[::-1]))
    is_new = _changes(rows.codes)
    if is_new.all():
        return rows
    assert rows.values is not None
    return Rows(rows.labels, rows.codes[is_new], np.add.reduceat(rows.values, np.flatnonzero(is_new)))


def _changes(keys: Codes) -> NDArray[np.bool_]:
    """Whether each key differs from the one before it."""
    changes = np.ones(len(keys), bool)
    changes[1:] = (keys[1:] != keys[:-1]).any(axis=1)
    return changes


def estimate(scratch: Scratch, counts: Sequence[Rows], prior: float) -> list[Estimate]:
    """Normalize `merged` counts: the small families in one statement, and a large one in slices."""
    small = [rows for rows in counts if len(rows) <= SLICE_ROWS]
    found = dict(zip(small, _together(scratch, small, prior)))
    return [found.get(rows) or _in_slices(scratch, rows, prior) for rows in counts]


def _in_slices(scratch: Scratch, counts: Rows, prior: float) -> Estimate:
    values, defaults = np.empty(len(counts)), np.empty(len(counts)) if prior else None
    priors = []
    for part in _slices(counts):
        (found,) = _together(scratch, [counts.take(np.arange(part.start, part.stop))], prior)
        values[part] = found.rows.values
        if defaults is not None:
            defaults[part] = found.rows.defaults
        priors.append(found.log_prior)
    return Estimate(replace(counts, values=values, defaults=defaults), fsum(priors))


def _slices(counts: Rows) -> Iterator[slice]:
    """A slice ends only where the parents change."""
    ends = np.append(np.flatnonzero(_changes(counts.codes[:, :-1])), len(counts))
    start = 0
    while start < len(counts):
        end = int(ends[np.searchsorted(ends, min(start + SLICE_ROWS, len(counts)))])
        yield slice(start, end)
        start = end


def _together(scratch: Scratch, counts: Sequence[Rows], prior: float) -> list[Estimate]:
    parts, givens = [], 0
    for rows in counts:
        is_new = _changes(rows.codes[:, :-1])
        parts.append((givens + is_new.cumsum(), np.full(len(rows), rows.shape[-1]), rows.values))
        givens += int(is_new.sum())
    if not givens:
        return [Estimate(replace(rows, defaults=np.zeros(0) if prior else None), 0.0) for rows in counts]
    data = dict(zip(("given", "states", "n"), map(np.concatenate, zip(*parts))))
    data["cell"] = np.arange(len(data["n"]))
    with scratch.exposing(data) as listed:
        table = scratch.engine.arrow(normalized(listed, prior), "normalizing")
    ends = np.cumsum([len(rows) for rows in counts])[:-1]
    by_family = (np.split(cells.to_numpy(), ends) for cells in table.columns)
    estimates = []
    for rows, p, d, pseudo in zip(counts, *by_family):
        shares = replace(rows, values=p, defaults=d if prior else None)
        estimates.append(Estimate(shares, float(pseudo.sum())))
    return estimates
