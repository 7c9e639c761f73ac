"""What is known about some variables: a state, a set of states, or a likelihood for each state."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

from sqlve.errors import InputError, listing
from sqlve.model.bins import Bins
from sqlve.model.labels import State, plain, type_class
from sqlve.model.model import Model

Evidence: TypeAlias = Mapping[str, Any]


class Spelled(str):
    """A state as someone typed it, to be read as the variable's own type."""


@dataclass(frozen=True)
class Observation:
    variable: str
    states: tuple[State, ...]
    likelihoods: tuple[float, ...] | None = None

    @property
    def is_one_state(self) -> bool:
        return len(self.states) == 1 and self.likelihoods is None

    def __str__(self) -> str:
        if self.likelihoods is not None:
            return f"the likelihood of {self.variable}"
        if len(self.states) == 1:
            return f"{self.variable} = {self.states[0]}"
        return f"{self.variable} in {{{listing(self.states)}}}"


def observations(model: Model, evidence: Evidence | None) -> list[Observation]:
    """Check the form of the evidence. Whether its states exist is known once tables are bound."""
    if evidence is None:
        return []
    if not hasattr(evidence, "items"):
        raise InputError(
            f"evidence maps each variable to its state, as in {{'smoke': 'yes'}}, not {evidence!r}"
        )
    known = dict(evidence.items())
    return [
        _binned(_observation(name, value), model) for name, value in zip(model.names(known), known.values())
    ]


def _binned(observation: Observation, model: Model) -> Observation:
    """A number stands for its bin."""
    if (bins := Bins.of(model.variables[observation.variable].states)) is None:
        return observation
    states = tuple(dict.fromkeys(map(bins.state_of, observation.states)))
    if observation.likelihoods is not None and len(states) < len(observation.states):
        raise InputError(f"{observation} gives one of its bins twice: {listing(observation.states)}")
    return replace(observation, states=states)


def _observation(name: str, value: Any) -> Observation:
    value, likelihoods = plain(value), None
    if hasattr(value, "items"):
        weights = dict(value.items())
        for state, weight in weights.items():
            if not isinstance(weight, Real | Decimal) or not 0 <= float(weight) < math.inf:
                raise InputError(
                    f"the likelihood of {name} = {state} must be finite and 0 or more, not {weight!r}"
                )
        states, likelihoods = list(weights), tuple(map(float, weights.values()))
    elif isinstance(value, set | frozenset):
        states = sorted(value, key=str)
    else:
        states = list(value) if isinstance(value, Collection) and not isinstance(value, str) else [value]
    for state in map(plain, states):
        if state is None or state != state:
            raise InputError(f"the evidence on {name} is {state}; leave out a variable that is not observed")
        type_class(state)
    return Observation(name, tuple(map(plain, states)), likelihoods)
