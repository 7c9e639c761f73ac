"""Estimate a chain from a table of events: by counting, or by Baum-Welch."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import fsum, inf, prod
from typing import Any

import numpy as np

from sqlve.compiler.chains import events
from sqlve.compiler.chains.passes import Counts
from sqlve.compiler.chains.tables import ChainTables, Doubles
from sqlve.errors import Impossible, InputError, TooLarge
from sqlve.learning import counting
from sqlve.learning.estimates import dense, estimate, log_likelihood, merged, pooled
from sqlve.learning.fitting import MOST_DENSE_CELLS, amount
from sqlve.learning.observed import Observed
from sqlve.learning.report import Fit, FittedModel
from sqlve.model import Factor, Kind, Model, Rows, State
from sqlve.model.arguments import as_whole_number
from sqlve.model.chain import Chain
from sqlve.model.rows import every_key
from sqlve.model.variable import declared_states
from sqlve.runtime.calls import Attempt, attempt
from sqlve.sequences.event_log import EventLog, column_list
from sqlve.sequences.schedule import LiveWorkspace, Schedule, drop_all_but, passes
from sqlve.sequences.score_chain import tables_of
from sqlve.sources.records import rereadable

_SCOPES = ("x0",), ("x0", "x1"), ("x0", "y0")


class FittedChain(Chain, FittedModel):
    """A chain of one step, with a `report` on its fitting."""


def fit_chain(
    source: Any,
    id: str,
    order: str | Iterable[str],
    symbol: str,
    states: int | Iterable[State] | None = None,
    start: Model | None = None,
    prior: float = 0,
    max_iterations: int = 200,
    seed: int | None = None,
    *,
    tolerance: float = 1e-8,
    engine: Any = None,
) -> FittedChain:
    """A chain estimated from events, each with its sequence's `id`, its place in `order` and a `symbol`.

    With hidden `states` (a number, or their names) or a chain to `start` from, Baum-Welch runs until an
    iteration gains less than `tolerance` in log-likelihood per event. Otherwise the symbols are the states.
    `prior` is a count added to every cell. A NULL symbol is unobserved.

    >>> days = {"town": [1, 1, 1, 2, 2], "day": [1, 2, 3, 1, 2], "sky": ["dry", "dry", "wet", "wet", "dry"]}
    >>> print(fit_chain(days, "town", "day", "sky").report)
    Fitted to 5 rows by counting; log-likelihood -2.77258872
    """
    prior, tolerance = amount(prior, "prior"), amount(tolerance, "tolerance")
    iterations = as_whole_number(max_iterations, "max_iterations")
    seed = 0 if seed is None else as_whole_number(seed, "seed")
    hidden, given = _hidden_states(states), None if start is None else tables_of(start, engine)
    if hidden and given and len(hidden) != len(given.states):
        raise InputError(f"start has {len(given.states)} states, not {len(hidden)}; leave out states")
    source, order = rereadable(source), column_list(order)

    def work(call: Attempt) -> FittedChain:
        fitting = _Fitting(EventLog(call, source, id, order, symbol), given, prior)
        if given is None and not hidden and not fitting.has_gaps:
            return fitting.counted()
        first = given or (fitting.drawn(hidden, seed) if hidden else fitting.smoothed())
        return fitting.baum_welch(first, iterations, tolerance)

    return attempt(engine, work)


def _hidden_states(states: int | Iterable[State] | None) -> tuple[State, ...]:
    if states is None:
        return ()
    if isinstance(states, Iterable) and not isinstance(states, str):
        return declared_states("the chain", states)
    if not (number := as_whole_number(states, "states")):
        raise InputError("states must be 1 or more")
    _check_size((number, number))
    return tuple(range(number))


def _check_size(shape: tuple[int, ...]) -> None:
    if prod(shape) > MOST_DENSE_CELLS:
        raise TooLarge(
            f"Baum-Welch needs all {prod(shape):.1e} cells of a table of {' by '.join(map(str, shape))}; "
            "use fewer states or symbols, or leave out the events with a NULL symbol"
        )


def _dense(labels: tuple[tuple[State, ...], ...], cells: Doubles) -> Rows:
    return Rows(labels, every_key(cells.shape), cells.ravel())


def _padded(counts: Rows, extra: float) -> Rows:
    """Every cell, with some more than its count."""
    _check_size(counts.shape)
    return _dense(counts.labels, extra + dense([counts], counts.shape).reshape(counts.shape))


def _chain(tables: Sequence[Rows], report: Fit | None = None) -> FittedChain:
    initial, transitions, *emitted = (
        Factor(Kind.WEIGHTS, rows, scope, child=scope[-1], unseen="uniform", default=_default(rows))
        for rows, scope in zip(tables, _SCOPES)
    )
    emissions = emitted[0] if emitted else None
    domains = dict.fromkeys(("x0", "x1"), tables[0].labels[0])
    domains |= dict.fromkeys(("y0", "y1"), tables[2].labels[1]) if emitted else {}
    factors = [initial, transitions, *emitted, *(table.on("x1", "y1") for table in emitted)]
    fitted = FittedChain.of(Model(factors, domains), initial, transitions, emissions)
    vars(fitted).update(report=report)
    return fitted


def _default(rows: Rows) -> str | float:
    return 0.0 if rows.defaults is None else "d"


class _Fitting:
    def __init__(self, log: EventLog, start: ChainTables | None, prior: float) -> None:
        self.scratch, self.prior, name = log.scratch, prior, log.symbol
        declared = {} if start is None else {name: start.symbols}
        found = counting.count(Observed(log.records, {name: name}, None, declared), [(name,)])
        self.symbols, self.has_gaps = found.states[name], bool(found.gappy)
        self.frequencies = dense([found.families[name,]], (len(self.symbols),))
        self.rows = int(self.frequencies.sum())
        if not self.rows:
            raise InputError(f"no row of {log.records} has a symbol in {name!r}")
        self.whole = log.read(self.symbols)

    def _fetched(self, counts: Counts, labels: tuple[tuple[State, ...], ...]) -> Rows:
        if not counts.keys:
            return Rows(labels, np.zeros((0, len(labels)), np.int32), np.zeros(0))
        found = [cells.to_numpy() for cells in self.scratch.engine.arrow(counts.query, "counting").columns]
        totals, others = np.column_stack(found[: len(counts.keys)]), found[len(counts.keys) :]
        own = np.tile(np.array(counts.keys, np.int32), (len(totals), 1))
        codes = np.column_stack([own, *(np.repeat(key, len(counts.keys)) for key in others)])
        rows = Rows(labels, codes.astype(np.int32), totals.astype(float).ravel())
        return merged(rows.take(totals.ravel() > 0))

    def _estimated(self, counts: Sequence[Rows], prior: float) -> tuple[list[Rows], float]:
        """The tables, and the log-likelihood of the counts. Only a very large table gets defaults."""
        counts = [_padded(c, 0.0) if prior and prod(c.shape) <= MOST_DENSE_CELLS else c for c in counts]
        tables = [found.rows for found in estimate(self.scratch, counts, prior)]
        tables = [replace(rows, defaults=None) if len(rows) == prod(rows.shape) else rows for rows in tables]
        return tables, fsum(log_likelihood(own.values, rows) for own, rows in zip(counts, tables))

    def _seen(self) -> list[Rows]:
        """The counts of first symbols, and of one symbol after another."""
        first = self._fetched(Counts(events.first_symbols(self.whole)), (self.symbols,))
        pairs = self._fetched(Counts(events.symbol_pairs(self.whole)), (self.symbols, self.symbols))
        return [first, pairs]

    def counted(self) -> FittedChain:
        tables, likelihood = self._estimated(self._seen(), self.prior)
        return _chain(tables, Fit(self.rows, likelihood))

    def _start(self, counts: Sequence[Rows]) -> ChainTables:
        return ChainTables.of(_chain(self._estimated(counts, 0)[0]))

    def smoothed(self) -> ChainTables:
        """A start that rules nothing out, as Baum-Welch never leaves a zero."""
        return self._start([_padded(counts, 1.0) for counts in self._seen()])

    def drawn(self, states: tuple[State, ...], seed: int) -> ChainTables:
        """States that tend to last, and that chance tells apart."""
        random, size = np.random.default_rng(seed), len(states)
        _check_size((size, max(size, len(self.symbols))))
        moves = 1 + random.random((size, size)) + size * np.eye(size)
        emitted = self.frequencies * (0.1 + random.exponential(size=(size, len(self.symbols))))
        labels = (states,), (states, states), (states, self.symbols)
        return self._start(list(map(_dense, labels, (np.ones(size), moves, emitted))))

    def _expected(self, tables: ChainTables, schedule: Schedule, is_last: bool) -> tuple[float, list[Rows]]:
        """The E step: the log-likelihood, and unless it is the last, the expected counts for each table."""
        before, labels = set(self.scratch.sizes), _labels(tables)
        run, likelihoods, parts = passes(tables, LiveWorkspace(self.scratch)), [], []
        for chunk in schedule.chunks():
            totals, counts = (run.totals(chunk), []) if is_last else run.expected(chunk)
            ((likelihood, lost),) = self.scratch.engine.run(events.likelihood(chunk, totals), "summing")
            if lost is not None:
                raise Impossible(
                    f"the sequence {lost} is impossible under the chain that the fit starts from"
                )
            likelihoods.append(likelihood)
            parts.append(list(map(self._fetched, counts, labels)))
        drop_all_but(self.scratch, before)
        return fsum(likelihoods), list(map(pooled, zip(*parts)))

    def _log_prior(self, tables: ChainTables) -> float:
        if not self.prior:
            return 0.0
        fitted = [tables.initial, tables.transitions, tables.emissions][: 2 + tables.hidden]
        cells = np.concatenate([table.dense().ravel() for table in fitted])
        return self.prior * float(np.log(cells).sum()) if cells.all() else -inf

    def baum_welch(self, tables: ChainTables, iterations: int, tolerance: float) -> FittedChain:
        schedule, history, rows = Schedule.of(self.scratch, self.whole, tables), list[float](), None
        while True:
            if (progress := self.scratch.engine.progress) is not None:
                progress(len(history) / (iterations + 1), f"iteration {len(history) + 1} of Baum-Welch")
            likelihood, counts = self._expected(tables, schedule, len(history) == iterations)
            history.append(likelihood + self._log_prior(tables))
            converged = len(history) > 1 and history[-1] - history[-2] <= tolerance * self.rows
            if converged or len(history) > iterations:
                return _chain(rows or _listed(tables), Fit(self.rows, likelihood, tuple(history), converged))
            rows = self._estimated(counts, self.prior)[0]
            tables = ChainTables.of(_chain(rows))


def _labels(tables: ChainTables) -> list[tuple[tuple[State, ...], ...]]:
    states = tables.states
    return [(states,), (states, states), (states, tables.symbols)][: 2 + tables.hidden]


def _listed(tables: ChainTables) -> list[Rows]:
    matrices = (table.listed() for table in (tables.initial, tables.transitions, tables.emissions))
    return [Rows(own, m.codes[:, -len(own) :], m.values) for own, m in zip(_labels(tables), matrices)]
