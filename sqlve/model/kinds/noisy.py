"""Noisy-MAX: each cause has an effect of its own, and the child is the greatest effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqlve.errors import InputError
from sqlve.model.arguments import as_tuple, by_variable
from sqlve.model.faults import ROW_SUM_SLACK
from sqlve.model.kinds.structure import Structure, require_states
from sqlve.model.labels import LabelType, State, plain, positions
from sqlve.model.rows import Rows, every_key
from sqlve.model.variable import declared_states, no_such_state

Chances = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Cause:
    """Row `i` of `effects` is the child's distribution when this parent alone acts, in state `labels[i]`."""

    labels: tuple[State, ...]
    effects: Chances

    def and_no_effect(self) -> Chances:
        """The distributions, and then one for any other state."""
        return np.vstack([normalized(self.effects), np.eye(1, self.effects.shape[1])])

    def on(self, states: Sequence[State]) -> Chances:
        """A distribution for each state that the parent has."""
        rows = np.full(len(states), len(self.labels))
        rows[positions(states, _meant(self.labels, states))] = range(len(self.labels))
        return self.and_no_effect().take(rows, axis=0)


@dataclass(frozen=True, eq=False)
class NoisyMax(Structure):
    """The scope has a parent for each cause, and then the child. The numbers are kept as they were given."""

    states: tuple[State, ...]
    causes: tuple[Cause, ...]
    leak: Chances

    def listed(self, column: int) -> tuple[State, ...]:
        return self.states if column == len(self.causes) else ()

    def arguments(self, scope: tuple[str, ...]) -> dict[str, Any]:
        causes = {
            parent: dict(zip(cause.labels, cause.effects.tolist()))
            for parent, cause in zip(scope, self.causes)
        }
        return {"child": scope[-1], "states": self.states, "causes": causes, "leak": self.leak.tolist()}

    def check(self, owner: object, states: Mapping[str, tuple[State, ...] | None]) -> None:
        named = [*(cause.labels for cause in self.causes), self.states]
        for column, (name, found) in enumerate(states.items()):
            alone = column < len(self.causes) and bool(self.listed(column))
            require_states(owner, name, _meant(named[column], found or ()), found, alone)

    def table(self, states: tuple[tuple[State, ...], ...]) -> Rows:
        """The whole conditional table, for variables with these states."""
        effects = [cause.on(labels) for cause, labels in zip(self.causes, states)]
        chances = combined(normalized(self.leak), effects).reshape(-1, len(self.states))
        values = np.zeros((len(chances), len(states[-1])))
        values[:, positions(states[-1], self.states)] = chances
        return Rows(states, every_key(tuple(map(len, states))), values.ravel())


class NoisyOr(NoisyMax):
    """Every variable has the two states, absent and present."""

    def listed(self, column: int) -> tuple[State, ...]:
        return self.states

    def arguments(self, scope: tuple[str, ...]) -> dict[str, Any]:
        causes = {parent: float(cause.effects[1, 1]) for parent, cause in zip(scope, self.causes)}
        return {"child": scope[-1], "causes": causes, "leak": float(self.leak[1]), "states": self.states}


def _meant(labels: Sequence[State], states: Sequence[State]) -> tuple[State, ...]:
    """The keys of a file can only be text, so text is read in the type of the variable's states."""
    kind = LabelType.of(states) if states else None
    read = (kind.read(label) if kind and isinstance(label, str) else None for label in labels)
    return tuple(label if meant is None else meant for label, meant in zip(labels, read))


def normalized(chances: Chances) -> Chances:
    return np.asarray(chances / chances.sum(axis=-1, keepdims=True))


def combined(leak: Chances, effects: Sequence[Chances]) -> Chances:
    """The child's distribution, with an axis for each parent. Nothing is subtracted, so no digit is lost."""
    chances = leak
    for effect in effects:
        so_far = chances[..., None, :]
        below = np.zeros_like(so_far)
        below[..., 1:] = so_far.cumsum(axis=-1)[..., :-1]
        chances = so_far * effect.cumsum(axis=-1) + below * effect
    return chances


def noisy_or(child: str, causes: Any, leak: Any, states: Any) -> NoisyOr:
    states = declared_states(child, _ordered(states, child))
    if len(states) != 2:
        raise InputError(f"a noisy-OR has two states, absent and present, not {len(states)}; use noisy_max")

    def effect(given: object, owner: str) -> list[float]:
        chance = _chance(given, f"{owner} of {child}")
        return [1 - chance, chance]

    found = tuple(
        Cause(states, np.array([_no_effect(states), effect(chance, f"the cause {parent}")]))
        for parent, chance in by_variable(causes, "causes").items()
    )
    return NoisyOr(states, found, np.array(effect(leak, "the leak")))


def noisy_max(child: str, states: Any, causes: Any, leak: Any) -> NoisyMax:
    states = declared_states(child, _ordered(states, child))
    found = []
    for parent, by_state in by_variable(causes, "causes").items():
        if not hasattr(by_state, "items"):
            raise InputError(f"the cause {parent} must map its states to distributions, not {by_state!r}")
        given = dict(by_state.items())
        labels = declared_states(parent, list(given)) if given else ()
        effects = [_distribution(row, child, states, f"under {parent} = {at}") for at, row in given.items()]
        found.append(Cause(labels, np.array(effects).reshape(len(labels), len(states))))
    leaked = _no_effect(states) if leak is None else _distribution(leak, child, states, "under the leak")
    return NoisyMax(states, tuple(found), leaked)


def _ordered(states: Any, child: str) -> Any:
    if isinstance(states, set | frozenset):
        raise InputError(f"the states of {child} ascend, so they must be a list and not a set")
    return states


def _no_effect(states: Sequence[State]) -> Chances:
    return np.eye(1, len(states)).ravel()


def _chance(given: object, owner: str) -> float:
    if isinstance(given, bool) or not isinstance(given, Real | Decimal) or not 0 <= float(given) <= 1:
        raise InputError(f"{owner} needs a probability from 0 to 1, not {given!r}")
    return float(given)


def _distribution(given: Any, child: str, states: tuple[State, ...], when: str) -> Chances:
    """A list that follows the states, or a mapping from some of them."""
    owner = f"the distribution of {child} {when}"
    if hasattr(given, "items"):
        listed: list[Any] = [0] * len(states)
        for state, chance in given.items():
            if (code := positions(states, _meant([plain(state)], states))[0]) < 0:
                raise no_such_state(child, state, states)
            listed[code] = chance
    else:
        listed = list(as_tuple(given, owner))
    if len(listed) != len(states):
        raise InputError(f"{owner} has {len(listed)} numbers for {len(states)} states")
    chances = np.array([_chance(chance, owner) for chance in listed])
    if abs(chances.sum() - 1) > ROW_SUM_SLACK:
        raise InputError(f"{owner} sums to {chances.sum():g}, and not to 1 within 1%")
    return chances
