"""Estimate the tables of a Bayesian network from rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import fsum, prod
from typing import Any

import numpy as np

from sqlve.compiler.queries.counts import has_weight, weight_or_one
from sqlve.compiler.queries.rows import row_count
from sqlve.errors import InputError, TooLarge, listing, unknown
from sqlve.learning import counting, em
from sqlve.learning.counting import Counts
from sqlve.learning.estimates import dense, estimate, log_likelihood, pooled
from sqlve.learning.experience import pseudo_counts
from sqlve.learning.families import States, Structure, by_name, structure_of
from sqlve.learning.observed import Observed
from sqlve.learning.quantiles import bin_states, checked_bins
from sqlve.learning.report import Fit, FittedModel
from sqlve.model import Factor, Kind, Model, Rows, State
from sqlve.model.arguments import as_text, as_whole_number
from sqlve.model.bins import is_number
from sqlve.model.factor import finite_number
from sqlve.model.labels import parse_state
from sqlve.model.rows import every_key
from sqlve.model.variable import declared_states
from sqlve.runtime.calls import Attempt, attempt
from sqlve.sources.records import Records, mapped, rereadable
from sqlve.storage.copies import in_memory

MOST_DENSE_CELLS = 2**22
MANY_NUMBERS = 20


@dataclass(frozen=True)
class Settings:
    prior: float
    iterations: int = 200
    tolerance: float = 1e-8
    seed: int = 0
    experience: Mapping[str, Rows] = field(default_factory=dict)
    """The counts that each child's table starts with."""


def fit(
    parents: Mapping[str, Iterable[str]] | Model,
    source: Any,
    prior: float = 0,
    domains: Mapping[str, Iterable[State]] | None = None,
    *,
    bins: Mapping[str, int | Iterable[float]] | None = None,
    experience: float = 0,
    weight: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    max_iterations: int = 200,
    tolerance: float = 1e-8,
    seed: int = 0,
    engine: Any = None,
) -> FittedModel:
    """A Bayesian network estimated from rows. `parents` maps each variable to its parents, or is a network.

    `bins` cuts a numeric column at some edges, or into so many quantiles. `prior` is a count added to every
    cell. With `experience`, the network's own tables count as so many rows for each combination of parents.
    `weight` is a column that says how much each row counts. A child is uniform under parents that no row
    has. With NULLs, or a variable that has states in `domains` but no column, EM runs until an iteration
    gains less than `tolerance` in log-likelihood per row.

    >>> model = fit({"rain": [], "wet": ["rain"]}, {"rain": [1, 1, 0, 0], "wet": [1, 1, 1, 0]})
    >>> print(model.report)
    Fitted to 4 rows by counting; log-likelihood -4.15888308
    """
    structure = structure_of(parents)
    names = structure.families
    own = {name: declared_states(name, found) for name, found in by_name(domains, "domains", names).items()}
    cuts = checked_bins(by_name(bins, "bins", names))
    if both := [name for name in cuts if name in own]:
        raise InputError(f"{listing(both)} cannot have both bins and a domain")
    settings = Settings(
        amount(prior, "prior"),
        as_whole_number(max_iterations, "max_iterations"),
        amount(tolerance, "tolerance"),
        as_whole_number(seed, "seed"),
    )
    if experience := amount(experience, "experience"):
        if not isinstance(parents, Model):
            raise InputError("experience is the worth of a network's own tables, so give fit a network")
        parents = in_memory(parents, engine)
        settings = replace(settings, experience=pseudo_counts(parents, structure, experience))
    declared = (parents.closed_domains if isinstance(parents, Model) else {}) | own
    if isinstance(weight, Collection):  # a frame's column may have a number for its label
        as_text(weight, "weight, the name of a column,")
    source = rereadable(source)

    def work(call: Attempt) -> Fitted:
        records = Records(source, call.scratch, [*names, *mapped(columns), weight])
        labels, known = records.match(names, columns), structure.with_shared_states(declared)
        for name in names:
            if name not in labels and (name not in known or name in cuts):
                missing = unknown("column", name, records.names, str(records))
                raise InputError(
                    f"{missing} (a variable that is never observed needs its states in domains=)"
                )
        if not labels:
            raise InputError(f"{records} has a column for none of {listing(names)}")
        weighing = [] if weight is None else [records.find(weight)]
        call.open(records, [*labels.values(), *weighing])
        call.let_go()
        observed = Observed(records, labels, records.number(*weighing) if weighing else None, {})
        states = structure.with_shared_states(declared | bin_states(observed, cuts))
        return Fitted(replace(observed, declared=states), structure, settings)

    return attempt(engine, work).model()


def amount(value: object, name: str) -> float:
    if (number := float(finite_number(value, name))) < 0:
        raise InputError(f"{name} must be 0 or more, not {value!r}")
    return number


class Fitted:
    """The tables of a structure, each under the children that it serves."""

    def __init__(self, observed: Observed, structure: Structure, settings: Settings) -> None:
        self._structure, self._settings, self._scratch = structure, settings, observed.records.scratch
        self._tables: dict[tuple[str, ...], Rows] = {}
        self._states: States = {}
        try:
            self._estimate(observed, self._count(observed))
        except TooLarge as error:
            raise _suggesting_bins(error, observed, self._states) from None

    def model(self, left_out: Mapping[str, str] | None = None) -> FittedModel:
        # Each key is known to be listed once, and checking that again would double a large table's memory.
        default = "d" if self._settings.prior else 0.0
        tables = {name: rows for names, rows in self._tables.items() for name in names}
        factors = [
            Factor(Kind.WEIGHTS, tables[name], family, child=name, default=default, unseen="uniform")
            for name, family in self._structure.families.items()
        ]
        return FittedModel.reporting(replace(self._report, left_out=left_out or {}), factors, self._states)

    def _count(self, observed: Observed) -> Counts:
        families = self._structure.families
        counts = counting.count(observed, list(families.values()))
        states = self._structure.with_shared_states(observed.declared | counts.states)
        for name in families:
            if name not in states:
                raise InputError(
                    f"no row of {observed.records} has a label for {name}; give its states in domains="
                )
        self._states = {name: states[name] for name in families}
        return counts.among(self._states)

    def _estimate(self, observed: Observed, counts: Counts) -> None:
        """A table without gaps is counted once. It is a constant factor of each row, so EM leaves it out."""
        whole, gappy = list[tuple[str, ...]](), list[tuple[str, ...]]()
        for names in self._structure.tables:
            families = [self._structure.families[name] for name in names]
            is_whole = all(f in counts.families and counts.gappy.isdisjoint(f) for f in families)
            (whole if is_whole else gappy).append(names)
        likelihood = self._by_counting(whole, counts)
        self._report = Fit(counts.rows, likelihood)
        if not gappy:
            return
        if not counts.rows:
            raise InputError(f"{observed.records} has no rows to fit {listing(n[0] for n in gappy)} to")
        settings, random = self._settings, np.random.default_rng(self._settings.seed)
        unknowns = [self._unknown(names, counts, random) for names in gappy]
        expect, gain = em.EStep(observed, counts, unknowns), settings.tolerance * counts.mass
        found = em.maximize(self._scratch, expect, unknowns, settings.prior, settings.iterations, gain)
        self._tables |= zip(gappy, found.tables)
        history = tuple(likelihood + value for value in found.history)
        rows = _informative_rows(observed, counts)
        self._report = Fit(rows, likelihood + found.log_likelihood, history, found.converged)

    def _experience(self, names: Sequence[str]) -> list[Rows]:
        if (rows := self._settings.experience.get(names[0])) is None:
            return []
        return [counting.recoded(rows, self._structure.families[names[0]], self._states)]

    def _by_counting(self, tables: Sequence[tuple[str, ...]], counts: Counts) -> float:
        """The log-likelihood. The counts are used up, which frees them before the model is built."""
        seen, totals = [], []
        for names in tables:
            own = [counts.families.pop(self._structure.families[name]) for name in names]
            experience = self._experience(names)
            totals.append(pooled([*own, *experience]))
            seen.append(pooled([*own, *(replace(rows, values=np.zeros(len(rows))) for rows in experience)]))
        found = [table.rows for table in estimate(self._scratch, totals, self._settings.prior)]
        self._tables |= zip(tables, found)
        return fsum(log_likelihood(own.values, rows) for own, rows in zip(seen, found))

    def _unknown(self, names: Sequence[str], counts: Counts, random: np.random.Generator) -> em.Unknown:
        """It starts by ruling nothing out, as EM never leaves a zero. Chance tells hidden states apart."""
        families = [self._structure.families[name] for name in names]
        labels = tuple(self._states[variable] for variable in families[0])
        shape = tuple(map(len, labels))
        if prod(shape) > MOST_DENSE_CELLS:
            raise TooLarge(
                f"the family of {names[0]} has gaps, so EM needs all its {prod(shape):.1e} cells; give it "
                f"fewer parents, or leave out the rows with a NULL in {listing(families[0])}",
                families[0],
            )
        experience = dense(self._experience(names), shape)
        if seen := [counts.families[family] for family in families if family in counts.families]:
            start = dense(seen, shape) + experience + counts.mass / counts.rows
        elif experience.any():  # which tells the hidden states apart, and says which is which
            start = experience + 1e-3 * experience.mean()
        else:
            start = 1 + 4 * random.random(prod(shape))
        return em.Unknown(families, Rows(labels, every_key(shape), start), experience)


def _informative_rows(observed: Observed, counts: Counts) -> int:
    if not counts.gappy.issuperset(observed.columns):
        return counts.rows
    blank = [*map(observed.is_gap, observed.columns), has_weight(weight_or_one(observed.weight))]
    ((blanks,),) = observed.records.engine.run(row_count(observed.records.rows, blank), "counting blank rows")
    return counts.rows - int(blanks)


def _suggesting_bins(error: TooLarge, observed: Observed, states: States) -> TooLarge:
    """There are no `states` if it was the counting that failed."""

    def has_many_numbers(name: str) -> bool:
        if name not in states:
            return name not in observed.declared and observed.raw(name).holds.type_class == "number"
        numbers = (parse_state(str(state), "number") for state in states[name])
        return len(states[name]) > MANY_NUMBERS and 2 * sum(map(is_number, numbers)) > len(states[name])

    blamed = [name for name in error.variables if name in observed.columns] or observed.columns
    if not (numeric := list(filter(has_many_numbers, blamed))):
        return error
    example = dict.fromkeys(numeric[:3], 8)
    return TooLarge(
        f"{error}. Each number in {listing(numeric)} is a state of its own; cut them with bins={example}, "
        f"or --bins {numeric[0]}=8",
        error.variables or numeric,
    )
