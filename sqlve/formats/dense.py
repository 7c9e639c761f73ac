"""A model as the dense tables that files and other libraries hold."""

from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray

from sqlve.errors import InputError
from sqlve.formats.limits import CellBudget
from sqlve.model import Factor, Kind, Model, Rows, State
from sqlve.model.labels import state_text


@dataclass(frozen=True)
class Dense:
    """A weight for every assignment of `scope`, the last variable varying fastest. A child comes last."""

    scope: tuple[str, ...]
    values: NDArray[np.float64]


def dense_states(model: Model, target: str) -> dict[str, tuple[State, ...]]:
    """The states of each variable, once it is clear that tables of weights can express the model."""
    if not isinstance(model, Model):
        raise InputError(f"expected a Model, not a {type(model).__name__}")
    if model.has_costs:
        raise InputError(f"{target} holds weights, not costs; turn each cost into a weight with exp(-cost)")
    if model.over is not None:
        raise InputError(f"{target} cannot hold a projection; build the model without over=")
    for factor in model.factors:
        if factor.kind is Kind.WHERE:
            raise InputError(f"{target} cannot hold the predicate {factor}; list its rows in Factor.allowed")
        if not isinstance(factor.source, Rows):
            raise InputError(f"{factor} lives in an engine; for {target}, build it from a data frame")
    if not model.variables:
        raise InputError(f"{target} cannot hold a model without variables")
    return {name: variable.states or () for name, variable in model.variables.items()}


def why_not_bayesian(model: Model) -> str | None:
    """What keeps the model from having exactly one conditional table for each variable."""
    children = set()
    for factor in model.factors:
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
    for factor in model.factors:
        budget.rows((len(model.variables[name].states or ()) for name in factor.scope), factor)
    tables = []
    for factor, rows in zip(model.factors, model.aligned):
        assert rows is not None and isinstance(factor.source, Rows)
        given = factor.source
        if not normalized and given.labels == rows.labels and len(given) == prod(rows.shape):
            rows = given
        tables.append(_expand(factor, rows))
    return tables


def _expand(factor: Factor, rows: Rows) -> Dense:
    scope = factor.scope if factor.child is None else (*factor.parents, factor.child)
    places, shape = np.zeros(len(rows), np.int64), rows.shape
    for column in map(factor.scope.index, scope):
        places = places * shape[column] + rows.codes[:, column]
    if factor.kind is not Kind.WEIGHTS:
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


def labelled_network(model: Model, target: str) -> tuple[dict[str, list[str]], list[Dense]]:
    """A Bayesian network's states as text and its conditional tables, for the formats with labels."""
    states = dense_states(model, target)
    if reason := why_not_bayesian(model):
        raise InputError(f"{target} holds only Bayesian networks, and {reason}; write a .uai file instead")
    texts = {name: list(map(state_text, labels)) for name, labels in states.items()}
    return texts, dense_tables(model, normalized=False)


def number_rows(table: Dense, states: Mapping[str, Sized], separator: str = " ") -> Iterator[str]:
    """A line of text for each combination of all variables but the last, in digits that round-trip."""
    size = len(states[table.scope[-1]]) if table.scope else 1
    return (separator.join(map(repr, row.tolist())) for row in table.values.reshape(-1, size))
