"""What a prepared circuit gives, as the very tables that steps would have given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sqlve.circuits.prepared_circuit import Posteriors
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.catalog import LISTED_LABELS
from sqlve.engines import Engine
from sqlve.model import Model, State
from sqlve.model.labels import state_text
from sqlve.questions.question import column_names
from sqlve.results.by_state import ByState
from sqlve.results.fetched import FetchedByState, FetchedTable
from sqlve.results.table import Table

_PROBABILITY = Reading.PROBABILITY.column


def by_state(found: Posteriors, model: Model, names: Sequence[str], engine: Engine) -> ByState:
    """The posterior of each of some variables."""
    states = {name: model.variables[name].states or () for name in names}
    probabilities = []
    for name, labels in states.items():
        probabilities += found.of_states(model.index[name], len(labels))
    data = {
        "variable": [name for name, labels in states.items() for _ in labels],
        "state": [state_text(label) for labels in states.values() for label in labels],
        _PROBABILITY: probabilities,
    }
    return FetchedByState(engine, data, {name: name for name in data}).index_by(states)


def has_plain_labels(model: Model, names: Sequence[str]) -> bool:
    """Whether `joint` knows the types that the engine would give these variables' columns."""
    return bool(names) and all(_are_plain(model.variables[name].states or ()) for name in names)


def _are_plain(states: Sequence[State]) -> bool:
    types = set(map(type, states))
    if types == {int}:
        return len(states) <= LISTED_LABELS and max(map(abs, states)) < 2**31
    return types in ({str}, {bool})


def joint(found: Posteriors, model: Model, names: Sequence[str], engine: Engine) -> Table:
    """The joint posterior of some variables, in the order of their states."""
    asked = model.positions(names)
    variables = tuple(sorted(asked))
    places = [variables.index(variable) for variable in asked]
    rows = sorted(([key[at] for at in places], share) for key, share in found.of(variables).items())
    columns = dict(column_names(names, Reading.PROBABILITY))
    data: dict[str, Any] = {}
    for at, name in enumerate(names):
        states = model.variables[name].states or ()
        labels = [states[codes[at]] for codes, _ in rows]
        data[columns[name]] = np.array(labels, np.int32) if type(states[0]) is int else labels
    data[_PROBABILITY] = [share for _, share in rows]
    columns.setdefault(_PROBABILITY, _PROBABILITY)
    return FetchedTable(engine, data, columns)
