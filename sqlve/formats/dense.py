"""A model as the dense tables that files and other libraries hold."""

from collections.abc import Container, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from itertools import chain, count
from math import prod

import numpy as np
from numpy.typing import NDArray

from sqlve.errors import InputError
from sqlve.formats.limits import CellBudget
from sqlve.model import Factor, Kind, Model, Rows, State, Stored
from sqlve.model.kinds.noisy import NoisyMax
from sqlve.model.labels import state_text

_TABLES = (Kind.WEIGHTS, Kind.ALLOWED, Kind.FORBIDDEN, Kind.NOISY_OR, Kind.NOISY_MAX)


@dataclass(frozen=True)
class Dense:
    """A weight for every assignment of `scope`, the last variable varying fastest. A child comes last.

    In an influence diagram, a decision has no values, and a utility node comes last with one state.
    """

    scope: tuple[str, ...]
    values: NDArray[np.float64]
    kind: Kind = Kind.WEIGHTS


def dense_states(model: Model, target: str, diagrams: bool = False) -> dict[str, tuple[State, ...]]:
    """The states of each variable, once it is clear that tables of weights can express the model.

    `diagrams` says whether the target holds decisions and utilities too.
    """
    if not isinstance(model, Model):
        raise InputError(f"expected a Model, not a {type(model).__name__}")
    if model.has_costs:
        raise InputError(f"{target} holds weights, not costs; turn each cost into a weight with exp(-cost)")
    if model.over is not None:
        raise InputError(f"{target} cannot hold a projection; build the model without over=")
    for factor in model.factors:
        if factor.kind is Kind.WHERE:
            raise InputError(f"{target} cannot hold the predicate {factor}; list its rows in Factor.allowed")
        if factor.kind in (Kind.DECISION, Kind.UTILITIES):
            if not diagrams:
                raise InputError(
                    f"{target} cannot hold {factor}; XMLBIF and NET hold decisions and utilities"
                )
        elif factor.kind not in _TABLES:
            raise InputError(f"{target} cannot hold the rule {factor}; write a .duckdb file")
        if isinstance(factor.source, Stored):
            raise InputError(f"{factor} lives in an engine; for {target}, build it from a data frame")
    if not model.variables:
        raise InputError(f"{target} cannot hold a model without variables")
    return {name: variable.states or () for name, variable in model.variables.items()}


def why_not_bayesian(model: Model) -> str | None:
    """What keeps the model from having exactly one conditional table for each variable."""
    children = set()
    for factor in model.factors:
        if factor.kind is Kind.UTILITIES:
            continue
        if factor.child is None:
            return f"{factor} is not a conditional table"
        if factor.child in children:
            return f"{factor.child} has two conditional tables"
        children.add(factor.child)
    return next(
        (f"{name} has no conditional table" for name in model.variables if name not in children), None
    )


def dense_tables(model: Model, normalized: bool = True) -> list[Dense]:
    """A table for each factor of a model that passed `dense_states`.

    Without `normalized`, a complete conditional table keeps the numbers it was given. A reader that
    normalizes them then arrives at the very same doubles.
    """
    budget = CellBudget("keep it as a sparse table, in Parquet or a database")
    states = {name: variable.states or () for name, variable in model.variables.items()}
    for factor in model.factors:
        if factor.kind is not Kind.DECISION:
            budget.rows((len(states[name]) for name in factor.scope), factor)
    tables = []
    for factor, rows in zip(model.factors, model.aligned):
        given = factor.source
        if factor.kind is Kind.DECISION:
            tables.append(Dense(factor.scope, np.empty(0), factor.kind))
        elif isinstance(given, NoisyMax):
            whole = given.table(tuple(states[name] for name in factor.scope))
            tables.append(Dense(factor.scope, np.asarray(whole.values)))
        else:
            assert rows is not None and isinstance(given, Rows)
            is_complete = given.labels == rows.labels and len(given) == prod(rows.shape)
            tables.append(_expand(factor, given if is_complete and not normalized else rows))
    return tables


def _expand(factor: Factor, rows: Rows) -> Dense:
    scope = factor.scope if factor.child is None else (*factor.parents, factor.child)
    places, shape = np.zeros(len(rows), np.int64), rows.shape
    for column in map(factor.scope.index, scope):
        places = places * shape[column] + rows.codes[:, column]
    if factor.kind in (Kind.ALLOWED, Kind.FORBIDDEN):
        values = np.full(prod(shape), float(factor.kind is Kind.FORBIDDEN))
        values[places] = factor.kind is Kind.ALLOWED
        return Dense(scope, values)
    if factor.child is None:
        values = np.full(prod(shape), factor.default, float)
    else:
        size = shape[factor.scope.index(factor.child)]
        # The model has checked that parents without rows are meant to be uniform.
        values = np.full(prod(shape), 1 / size)
        seen, first = np.unique(places // size, return_index=True)
        values.reshape(-1, size)[seen] = 0 if rows.defaults is None else rows.defaults[first, None]
    values[places] = rows.values
    return Dense(scope, values)


def labelled_network(
    model: Model, target: str, diagrams: bool = False, normalized: bool = False
) -> tuple[dict[str, list[str]], list[Dense]]:
    """Each node's states as text, and the nodes' tables, for the formats with labels."""
    states = dense_states(model, target, diagrams)
    if reason := why_not_bayesian(model):
        raise InputError(f"{target} holds only Bayesian networks, and {reason}; write a .uai or .duckdb file")
    texts = {name: list(map(state_text, labels)) for name, labels in states.items()}
    tables = dense_tables(model, normalized)
    for position, factor in enumerate(model.factors):
        if factor.kind is Kind.UTILITIES:
            node = _free_name(factor.name or "gain", texts)
            texts[node] = ["0"]
            tables[position] = replace(tables[position], scope=(*factor.scope, node), kind=factor.kind)
    return texts, tables


def _free_name(wanted: str, taken: Container[str]) -> str:
    names = chain([wanted], (f"{wanted}_{number}" for number in count(2)))
    return next(name for name in names if name not in taken)


def number_rows(table: Dense, states: Mapping[str, Sized], separator: str = " ") -> Iterator[str]:
    """A line of text for each combination of all variables but the last, in digits that round-trip."""
    size = len(states[table.scope[-1]]) if table.scope else 1
    return (separator.join(map(repr, row.tolist())) for row in table.values.reshape(-1, size))
