"""Estimate the tables of a Bayesian network from rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import fsum, prod
from typing import Any

import numpy as np

from sqlve.circuits.batch import Batch
from sqlve.compiler.queries.counts import is_informative, weight_or_one, with_some_weight
from sqlve.compiler.queries.rows import row_count
from sqlve.compiler.sql.syntax import Expr
from sqlve.errors import InputError, TooLarge, listing, unknown
from sqlve.learning import counting
from sqlve.learning.counting import GAP, Family, Tally
from sqlve.learning.estimates import Estimate, estimate, merged
from sqlve.learning.expectation import Expectation
from sqlve.model import Factor, Kind, Model, Rows, State
from sqlve.model.arguments import as_text, as_tuple, as_whole_number
from sqlve.model.factor import finite_number
from sqlve.model.labels import plain
from sqlve.model.rows import every_key
from sqlve.model.variable import declared_states
from sqlve.runtime.calls import Attempt, attempt
from sqlve.sources.binding import Binding
from sqlve.sources.records import Records, mapped, rereadable

MOST_DENSE_CELLS = 2**22


@dataclass(frozen=True)
class Fit:
    """How a model was fitted."""

    rows: int
    """The rows that have a label for some variable, and a weight that is not zero."""
    log_likelihood: float
    history: tuple[float, ...] = ()
    """What EM maximizes, at first and after each iteration: the log-likelihood, plus any log prior."""
    converged: bool = True

    def __str__(self) -> str:
        method = f"{len(self.history) - 1} iterations of EM" if self.history else "counting"
        unfinished = "" if self.converged else ", which has not converged"
        return (
            f"Fitted to {self.rows:,} rows by {method}{unfinished}; log-likelihood {self.log_likelihood:.9g}"
        )


class FittedModel(Model):
    """A model, with a `report` on its fitting."""

    report: Fit

    @classmethod
    def reporting(
        cls, report: Fit, factors: Iterable[Factor], domains: Mapping[str, Iterable[State]]
    ) -> "FittedModel":
        """A model of the factors that carries the report."""
        model = cls(factors, domains)
        vars(model).update(report=report)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return FittedModel, super().__reduce__()[1], {"report": self.report}

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}. {self.report}>"


def fit(
    parents: Mapping[str, Iterable[str]] | Model,
    source: Any,
    prior: float = 0,
    domains: Mapping[str, Iterable[State]] | None = None,
    *,
    weight: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    max_iterations: int = 200,
    tolerance: float = 1e-8,
    seed: int = 0,
    engine: Any = None,
) -> FittedModel:
    """A Bayesian network estimated from rows. `parents` maps each variable to its parents, or is a network.

    `prior` is a count added to every cell, and `weight` a column that says how much each row counts. A
    child is uniform under parents that no row has. With NULLs, or a variable that has states in `domains`
    but no column, EM runs until an iteration gains less than `tolerance` in log-likelihood per row.

    >>> model = fit({"rain": [], "wet": ["rain"]}, {"rain": [1, 1, 0, 0], "wet": [1, 1, 1, 0]})
    >>> print(model.report)
    Fitted to 4 rows by counting; log-likelihood -4.15888308
    """
    families, declared = _structure(parents, domains)
    prior, tolerance = _amount(prior, "prior"), _amount(tolerance, "tolerance")
    iterations, seed = as_whole_number(max_iterations, "max_iterations"), as_whole_number(seed, "seed")
    if isinstance(weight, Collection):  # a frame's column may have a number for its label
        as_text(weight, "weight, the name of a column,")
    source = rereadable(source)

    def work(call: Attempt) -> tuple[_Fitting, dict[str, Rows], Fit]:
        records = Records(source, call.scratch, [*families, *mapped(columns), weight])
        labels = records.match(families, columns)
        for name in families:
            if name not in labels and name not in declared:
                missing = unknown("column", name, records.names, str(records))
                raise InputError(
                    f"{missing} (a variable that is never observed needs its states in domains=)"
                )
        if not labels:
            raise InputError(f"{records} has a column for none of {listing(families)}")
        weighing = [] if weight is None else [records.find(weight)]
        call.open(records, [*labels.values(), *weighing])
        call.let_go()
        fitting = _Fitting(
            records, labels, records.number(*weighing) if weighing else None, families, declared
        )
        return fitting, *fitting.run(prior, iterations, tolerance, seed)

    fitting, tables, report = attempt(engine, work)
    # Each key is known to be listed once, and checking that again would double a large table's memory.
    default = "d" if prior else 0.0
    factors = [
        Factor(Kind.WEIGHTS, tables[name], family, child=name, default=default, unseen="uniform")
        for name, family in families.items()
    ]
    return FittedModel.reporting(report, factors, fitting.states)


def _amount(value: object, name: str) -> float:
    if (number := float(finite_number(value, name))) < 0:
        raise InputError(f"{name} must be 0 or more, not {value!r}")
    return number


def _structure(
    parents: Mapping[str, Iterable[str]] | Model, domains: Mapping[str, Iterable[State]] | None
) -> tuple[dict[str, Family], dict[str, tuple[State, ...]]]:
    """Each variable's family, with itself last, and the declared states. A parent alone is a root."""
    domains = {} if domains is None else _by_name(domains, "domains")
    if isinstance(parents, Model):
        network = parents
        if any(factor.child is None for factor in network.factors):
            raise InputError("only a Bayesian network has parents to fit; every factor must have a child")
        parents = {factor.child or "": factor.parents for factor in network.factors}
        domains = {**network.closed_domains, **domains}
    if not isinstance(parents, Mapping) or not parents:
        raise InputError(f"parents maps each variable to its parents, as in {{'b': ['a']}}, not {parents!r}")
    families: dict[str, Family] = {}
    for name, listed in _by_name(parents, "parents").items():
        own = [_name(parent) for parent in as_tuple(listed, f"the parents of {name}")]
        families[name] = (*(sorted(own) if isinstance(listed, set | frozenset) else own), name)
    families |= {name: (name,) for family in families.values() for name in family if name not in families}
    # A model refuses a cycle or a repeated parent, and had better do so before any row is read.
    Model(Factor.weights("rows", _once(family), value=1, child=family[-1]) for family in families.values())
    for name in domains:
        if name not in families:
            raise unknown("variable", name, families, "parents")
    return families, {name: declared_states(name, states) for name, states in domains.items()}


def _name(label: object) -> str:
    """A frame's columns may have integers for labels."""
    return str(label) if type(plain(label)) is int else as_text(label, "the names of variables")


def _by_name(mapping: Any, what: str) -> dict[str, Any]:
    if not hasattr(mapping, "items"):
        raise InputError(f"{what} must be a mapping from variables, not {mapping!r}")
    return {_name(label): value for label, value in mapping.items()}


def _once(family: Family) -> Family:
    if len(set(family)) < len(family):
        raise InputError(f"the parents of {family[-1]} name it or another twice: {listing(family[:-1])}")
    return family


class _Fitting:
    def __init__(
        self,
        records: Records,
        labels: Mapping[str, str],
        weight: Expr | None,
        families: Mapping[str, Family],
        declared: Mapping[str, tuple[State, ...]],
    ) -> None:
        self.records, self.scratch = records, records.scratch
        self.labels, self.weight, self.families = labels, weight, families
        seen = {name: tuple(v for v in family if v in labels) for name, family in families.items()}
        found, tallies = counting.count(records, labels, weight, [*filter(None, seen.values())], declared)
        self.states = {name: found.get(name) or declared.get(name, ()) for name in families}
        observed = [name for name, family in families.items() if seen[name] == family]
        self.counts = {name: self._counts(name, tallies[families[name]]) for name in observed}
        some = next(iter(tallies.values()))
        self.rows, self.mass = some.rows, fsum(some.weights)
        for name, states in self.states.items():
            if not states:
                raise InputError(f"no row of {records} has a label for {name}; give its states in domains=")

    def _counts(self, name: str, tally: Tally) -> tuple[Rows, bool]:
        """The counts of the rows that have the whole family, and whether all rows do."""
        family = self.families[name]
        codes = np.column_stack([tally.codes[variable] for variable in family])
        whole, counted = (codes != GAP).all(axis=1), tally.weights > 0
        rows = Rows(tuple(self.states[variable] for variable in family), codes, tally.weights)
        if not (used := whole & counted).all():
            rows = rows.take(used)
        return merged(rows), bool(whole[counted].all())

    def run(self, prior: float, iterations: int, tolerance: float, seed: int) -> tuple[dict[str, Rows], Fit]:
        """A family without gaps is counted once. It is a constant factor of each row, so EM leaves it out."""
        counts, self.counts = self.counts, {}  # which frees them before the model is built
        whole = {name: rows for name, (rows, is_whole) in counts.items() if is_whole or not self.rows}
        found = dict(zip(whole, estimate(self.scratch, list(whole.values()), prior)))
        report = Fit(self.rows, fsum(table.log_likelihood for table in found.values()))
        tables = {name: table.rows for name, table in found.items()}
        if gappy := [name for name in self.families if name not in whole]:
            if not self.rows:
                raise InputError(f"{self.records} has no rows to fit {listing(gappy)} to")
            random = np.random.default_rng(seed)
            start = [self._start(name, counts[name][0] if name in counts else None, random) for name in gappy]
            learned, report = self._em(gappy, start, report, prior, iterations, tolerance)
            tables |= learned
        return tables, report

    def _start(self, name: str, counts: Rows | None, random: np.random.Generator) -> Rows:
        """Counts that rule nothing out, as EM never leaves a zero. Chance tells hidden states apart."""
        family = self.families[name]
        labels = tuple(self.states[variable] for variable in family)
        shape = tuple(map(len, labels))
        if prod(shape) > MOST_DENSE_CELLS:
            raise TooLarge(
                f"the family of {name} has gaps, so EM needs all its {prod(shape):.1e} cells; give it fewer "
                f"parents, or leave out the rows with a NULL in {listing(family)}",
                family,
            )
        if counts is None:
            return Rows(labels, every_key(shape), 1 + 4 * random.random(prod(shape)))
        assert counts.values is not None
        pseudo = np.full(prod(shape), self.mass / self.rows)
        pseudo[np.ravel_multi_index(tuple(counts.codes.T), shape)] += counts.values
        return Rows(labels, every_key(shape), pseudo)

    def _expectation(self, names: Sequence[str], tables: Sequence[Estimate]) -> tuple[Expectation, int]:
        """The E step for some families, and the rows that have a label."""
        records, families = self.records, [self.families[name] for name in names]
        factors = [
            Factor.from_rows(Kind.WEIGHTS, f, replace(t.rows, defaults=None))
            for f, t in zip(families, tables)
        ]
        model = Model(factors, {name: self.states[name] for family in families for name in family})
        records.settle()
        read = {name: records.labels(found) for name, found in self.labels.items()}
        observed = {model.index[name]: labels for name, labels in read.items() if name in model.index}
        batch = Batch(Binding(model, self.scratch), observed, self.rows)
        weight = weight_or_one(self.weight)
        used = is_informative([labels.missing for labels in read.values()], weight)
        ((rows,),) = records.engine.run(row_count(records.rows, used), "counting")
        coded = batch.coded(records.rows, {"w": weight}, batch.binding.catalog)
        return Expectation(batch, with_some_weight(coded)), rows

    def _em(
        self, names: list[str], start: list[Rows], fixed: Fit, prior: float, iterations: int, tolerance: float
    ) -> tuple[dict[str, Rows], Fit]:
        tables, history = estimate(self.scratch, start, prior), list[float]()
        expect, rows = self._expectation(names, tables)
        while True:
            if (progress := self.scratch.engine.progress) is not None:
                progress(len(history) / (iterations + 1), f"iteration {len(history) + 1} of EM")
            likelihood, counts = expect([table.rows for table in tables])
            likelihood += fixed.log_likelihood
            history.append(likelihood + fsum(table.log_prior for table in tables))
            converged = len(history) > 1 and history[-1] - history[-2] <= tolerance * self.mass
            if converged or len(history) > iterations:
                break
            expected = [replace(table.rows, values=found.ravel()) for table, found in zip(tables, counts)]
            tables = estimate(self.scratch, expected, prior)
        learned = {name: table.rows for name, table in zip(names, tables)}
        return learned, Fit(rows, likelihood, tuple(history), converged)
