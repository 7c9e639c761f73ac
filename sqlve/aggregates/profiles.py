"""Measure a join's tables on samples, at a small part of what the engine would spend on the join."""

from collections.abc import Collection, Iterable, Sequence
from math import sqrt

from sqlglot import exp

from sqlve.aggregates.asking import STEP, Asker
from sqlve.aggregates.estimates import Size, Spread
from sqlve.compiler.aggregates import samples
from sqlve.compiler.aggregates.factors import JoinFactor, JoinModel
from sqlve.compiler.aggregates.joins import reading
from sqlve.compiler.aggregates.samples import Sample
from sqlve.compiler.aggregates.statement import Unsuited
from sqlve.engines.plans import Estimate
from sqlve.planning.steps import Scope

# The rows that take a few milliseconds: to group, and to scan.
_AFFORDABLE = {"duckdb": (25_000, 1_000_000), "postgres": (3_000, 50_000)}
_UNKNOWN_ROWS = 1e6


def bundles(model: JoinModel, kept: Scope) -> list[Scope]:
    """The variables, gathered by the tables that have them."""
    found: dict[object, set[int]] = {}
    for variable in range(len(model.names)):
        holders = frozenset(factor for factor in model.factors.values() if variable in factor.scope)
        found.setdefault((holders, variable in kept and len(holders) == 1), set()).add(variable)
    return [frozenset(scope) for scope in found.values()]


def assumed(model: JoinModel, scopes: Sequence[Scope]) -> dict[JoinFactor, Size]:
    """With no rows to look at, the tables are alike, and every key repeats."""
    key, value = (Spread(distinct, distinct, 1 / distinct) for distinct in (sqrt(_UNKNOWN_ROWS) * 10, 10))
    return {
        factor: Size(
            _UNKNOWN_ROWS, {s: key if s & model.keys else value for s in scopes if s <= factor.scope}
        )
        for factor in model.factors.values()
    }


class Profiler:
    """`found` has what is known so far. Until a table is measured, all its rows count as having one key."""

    def __init__(self, model: JoinModel, scopes: Sequence[Scope], asker: Asker) -> None:
        self._model, self._scopes, self._asker = model, scopes, asker
        self._measured: set[tuple[JoinFactor, Scope]] = set()
        self._found: dict[str, Sequence[float]] = {}
        self._whole = asker.engine.estimate(asker.statement.as_written(), STEP)
        if self._whole and self._whole.has_stream:
            raise Unsuited("it reads a stream, which a sample would use up")
        self._estimates = {factor: self._estimate(factor) for factor in model.factors.values()}
        self._narrowing: list[JoinFactor] = []
        self.found = {
            factor: Size(self._rows(factor), dict.fromkeys(self._own(factor), Spread(1, 1, 1)))
            for factor in model.factors.values()
        }

    def _estimate(self, factor: JoinFactor) -> Estimate | None:
        return self._asker.estimate(reading([exp.Star()], [factor.table]))

    def _rows(self, factor: JoinFactor) -> float:
        estimate = self._estimates[factor]
        return max(1.0, estimate.rows) if estimate else _UNKNOWN_ROWS

    def _own(self, factor: JoinFactor) -> list[Scope]:
        return [scope for scope in self._scopes if scope <= factor.scope]

    @property
    def sizes(self) -> dict[JoinFactor, Size]:
        """What was found, allowing that a key which a filter removes has its rows in the other tables."""
        return {
            factor: size.out_of(self._rows(factor)) if factor.filters and not self._narrowing else size
            for factor, size in self.found.items()
        }

    def narrow(self) -> bool:
        """From now on, sample only the keys that the filters of small tables keep, if there are any."""
        if self._whole is not None:
            most = _AFFORDABLE[self._model.dialect.name][1]
            self._narrowing = [f for f, e in self._estimates.items() if f.filters and e and e.scanned <= most]
            self._measured.clear()
        return bool(self._narrowing)

    def joined_by_engine(self) -> list[list[JoinFactor]]:
        """The tables whose rows meet ungrouped in the engine's own plan. Self-joins count in full."""
        scans = {factor: found for factor, found in self._estimates.items() if found and found.is_scan}
        if not (self._whole and self._whole.sides) or len(scans) < len(self._estimates):
            return [list(self._estimates)]
        sides = [side for side in self._whole.sides if len(side) > 1]
        parts = [[f for f, found in scans.items() if found.tables.intersection(side)] for side in sides]
        return [part or list(scans) for part in parts]

    def rounds(self) -> Iterable[tuple[list[JoinFactor], list[Scope]]]:
        """What to measure while the join may still multiply rows. Mostly, the largest table has no say."""
        factors = sorted(self._model.factors.values(), key=self._rows)
        shared = [s for s in self._scopes if sum(s <= factor.scope for factor in factors) > 1]
        if self._whole is not None:  # or else a statement costs more than a table
            yield factors[:-1], shared
            if self._whole.scanned > _AFFORDABLE[self._model.dialect.name][1]:
                yield factors, shared
        yield factors, list(self._scopes)

    def measure(self, factors: Sequence[JoinFactor], scopes: Collection[Scope]) -> None:
        wanted = []
        for factor in factors:
            own = [scope for scope in self._own(factor) if scope in scopes] or [frozenset()]
            new = [scope for scope in own if (factor, scope) not in self._measured]
            self._measured.update((factor, scope) for scope in new)
            sample = self._sample(factor) if new else None
            cells, filters = samples.own_cells(self._model, factor)
            filters += samples.kept_by(self._model, factor, cells, self._narrowing)
            for scope in new:
                keys = [cells[variable] for variable in sorted(scope) if variable in cells]
                if sample is None:
                    rows = self.found[factor].rows
                    self._note(factor, scope, rows, Spread(rows, rows, 1 / rows))
                else:
                    query = samples.repeats(self._model, factor.table, keys, filters, sample)
                    wanted.append((factor, scope, sample, query))
        if queries := list(dict.fromkeys(query for *_, query in wanted if query not in self._found)):
            for index, *row in self._asker.rows(samples.together(queries)):
                self._found[queries[index]] = [float(cell or 0) for cell in row]
        for factor, scope, sample, query in wanted:
            self._note(factor, scope, *self._spread(factor, sample, self._found[query]))

    def _note(self, factor: JoinFactor, scope: Scope, rows: float, spread: Spread) -> None:
        self.found[factor] = Size(rows, {**self.found[factor].spreads, **({scope: spread} if scope else {})})

    def _sample(self, factor: JoinFactor) -> Sample | None:
        """None for a view or subquery that is too costly to run once more. Its keys are taken as unique."""
        estimate, dialect = self._estimates[factor], self._model.dialect
        if estimate is None or self._whole is None:
            return Sample()
        grouped, scanned = _AFFORDABLE[dialect.name]
        share = min(1.0, grouped / max(1, estimate.rows))
        positions = reading([samples.position(factor.table, dialect)], [factor.table])
        if estimate.is_scan and share < 1 and self._asker.is_valid(positions):
            blocks = min(1.0, scanned / estimate.rows)
            return Sample(blocks, share / blocks, is_stored=True)
        is_cheap = estimate.scanned <= scanned or (
            estimate.is_scan and estimate.scanned <= 5 * self._whole.scanned
        )
        return Sample(rows=share) if is_cheap or self._whole.peak > 10 * self._whole.scanned else None

    def _spread(self, factor: JoinFactor, sample: Sample, found: Sequence[float]) -> tuple[float, Spread]:
        """Two rows of one block are sampled together far more often than two others."""
        seen, sampled, units, lone, squares, near, top, sure = found
        share = sample.blocks * sample.rows
        rows = max(1.0, sampled / share)
        distinct = (
            min(rows, max(1.0, seen / (1 - (1 - share) * lone / units))) if units else 1.0
        )  # Haas and Stokes
        pairs = rows + (near - sampled) / (share * sample.rows) + (squares - near) / share**2
        commonest = top if share == 1 else max(sure / share, pairs / rows)
        return rows, Spread(distinct, max(1.0, rows * rows / pairs), min(1.0, max(1.0, commonest) / rows))
