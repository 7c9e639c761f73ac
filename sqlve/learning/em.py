"""Expectation maximization, for the tables of families that have gaps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import fsum

import numpy as np

from sqlve.circuits.batch import Batch
from sqlve.circuits.patterns import weighted
from sqlve.compiler.queries.counts import weight_or_one, weight_unless, with_a_gap
from sqlve.engines import Scratch
from sqlve.learning import counting
from sqlve.learning.completions import Completions
from sqlve.learning.counting import Counts
from sqlve.learning.estimates import Estimate, dense, estimate, log_likelihood
from sqlve.learning.expectation import Expectation
from sqlve.learning.families import Family
from sqlve.learning.observed import Observed
from sqlve.model import Factor, Kind, Model, Rows
from sqlve.model.rows import Values
from sqlve.sources.binding import Binding


@dataclass(frozen=True)
class Unknown:
    """A table that EM is to find. Its values are dense."""

    families: Sequence[Family]
    start: Rows
    """Counts for the first estimate."""
    experience: Values


class EStep:
    """What has no gap is counted once. Only the other rows are read again, each distinct one once."""

    def __init__(self, observed: Observed, counts: Counts, unknowns: Sequence[Unknown]) -> None:
        self._owners = [at for at, unknown in enumerate(unknowns) for _ in unknown.families]
        tables = {family: unknown.start for unknown in unknowns for family in unknown.families}
        factors = [Factor.from_rows(Kind.WEIGHTS, family, rows) for family, rows in tables.items()]
        model = Model(factors, {name: counts.states[name] for family in tables for name in family})
        records, seen = observed.records, [name for name in model.variables if name in observed.columns]
        records.settle()
        read = {model.index[name]: observed.raw(name) for name in seen}
        batch = Batch(Binding(model, records.scratch), read, counts.rows)
        has_hidden = len(seen) < len(model.variables)
        gaps = [] if has_hidden else [observed.is_gap(name) for name in seen if name in counts.gappy]
        weight = weight_or_one(observed.weight)
        coded = batch.coded(with_a_gap(records.rows, gaps, weight), {"w": weight}, batch.binding.catalog)
        patterns = records.scratch.create(weighted(batch, coded), "merging equal rows")

        self._expect: Callable[[Sequence[Rows]], tuple[float, list[Values]]]
        known: Mapping[Family, Rows] = counts.families
        self._expect = completions = Completions(batch, patterns)
        if not completions.are_few:  # elimination counts a row in all its families, with a gap or not
            self._expect, known = Expectation(batch, patterns), {}
            if not has_hidden:
                complete = replace(observed, weight=weight_unless(gaps, weight))
                known = counting.count(complete, list(tables)).among(counts.states).families
        self._known = [
            dense([known[family] for family in unknown.families if family in known], unknown.start.shape)
            for unknown in unknowns
        ]

    def __call__(self, tables: Sequence[Rows]) -> tuple[float, list[Values]]:
        """The log-likelihood of the rows under these tables, and the expected count of each cell."""
        likelihood, expected = self._expect([tables[owner] for owner in self._owners])
        counts = [known.copy() for known in self._known]
        for owner, found in zip(self._owners, expected):
            counts[owner] += found.ravel()
        return fsum([likelihood, *map(log_likelihood, self._known, tables)]), counts


@dataclass(frozen=True)
class Optimum:
    tables: list[Rows]
    log_likelihood: float
    history: list[float]
    converged: bool


def maximize(
    scratch: Scratch, expect: EStep, unknowns: Sequence[Unknown], prior: float, iterations: int, gain: float
) -> Optimum:
    """Stops at an iteration that gains no more than `gain`."""
    estimates, history = estimate(scratch, [unknown.start for unknown in unknowns], prior), list[float]()
    while True:
        if (progress := scratch.engine.progress) is not None:
            progress(len(history) / (iterations + 1), f"iteration {len(history) + 1} of EM")
        tables = [found.rows for found in estimates]
        likelihood, counts = expect(tables)
        history.append(fsum([likelihood, *map(_log_prior, unknowns, estimates)]))
        converged = len(history) > 1 and history[-1] - history[-2] <= gain
        if converged or len(history) > iterations:
            return Optimum(tables, likelihood, history, converged)
        totals = [replace(u.start, values=np.add(n, u.experience)) for u, n in zip(unknowns, counts)]
        estimates = estimate(scratch, totals, prior)


def _log_prior(unknown: Unknown, found: Estimate) -> float:
    return found.log_prior + log_likelihood(unknown.experience, found.rows)
