"""Variables and their states."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from sqlve.errors import InputError, listing

State: TypeAlias = Any
"""A label: text, a number, a boolean, a date or a timestamp."""

# Subclasses come before their bases: a bool is an int, and a datetime is a date.
_FAMILIES: list[tuple[type | tuple[type, ...], str]] = [
    (str, "text"),
    (bool, "boolean"),
    ((int, float, Decimal), "number"),
    (datetime, "timestamp"),
    (date, "date"),
]


@dataclass(frozen=True, slots=True)
class Variable:
    """A discrete variable. `states` is None when only tables in an engine list them."""

    name: str
    states: tuple[State, ...] | None


def family(state: State) -> str:
    """The kind of a label. Labels of different kinds never match."""
    for types, name in _FAMILIES:
        if isinstance(state, types):
            return name
    raise InputError(f"{state!r} cannot be a state; use text, an integer, a boolean or a date")


def plain(state: State) -> State:
    """The Python value of a NumPy scalar."""
    return state.item() if isinstance(state, np.generic) else state


def state_text(state: State) -> str:
    """A label as SQL casts it to text."""
    return str(state).lower() if isinstance(state, bool) else str(state)


def declared_states(name: str, states: Iterable[State]) -> tuple[State, ...]:
    """Check a domain that the user declared."""
    if isinstance(states, str) or not isinstance(states, Iterable):
        raise InputError(f"the domain of {name} must be a list of states, not {states!r}")
    listed = tuple(sorted(states, key=str) if isinstance(states, set | frozenset) else states)
    if not listed:
        raise InputError(f"the domain of {name} has no states")
    if set(map(type, listed)) not in ({str}, {int}, {bool}):
        listed = tuple(map(plain, listed))
        if len(kinds := set(map(family, listed))) > 1:
            raise InputError(f"the domain of {name} mixes {' and '.join(sorted(kinds))} states")
        if any(state != state for state in listed):
            raise InputError(f"the domain of {name} has a state that is NaN")
    if len(set(listed)) < len(listed):
        raise InputError(f"the domain of {name} lists a state twice: {listing(listed)}")
    return listed


def no_such_state(name: str, state: State, states: Iterable[State]) -> InputError:
    """The error for a label that the variable does not have."""
    first = next(iter(states), None)
    differs = first is not None and type(first) is not type(state)
    hint = f" (of type {type(first).__name__})" if differs else ""
    return InputError(f"{name} has no state {state!r}; its states are {listing(states)}{hint}")


def mixed_families(name: str, kinds: dict[str, str]) -> InputError:
    """The error for a variable whose tables disagree on its type. `kinds` maps a family to its place."""
    places = " but ".join(f"{kind} in {place}" for kind, place in kinds.items())
    return InputError(f"{name} is {places}; cast one of them so that the labels can match")


def parse_state(text: str, kind: str) -> State:
    """The label of a family that some text spells, or the text itself if it spells none."""
    try:
        if kind == "boolean":
            return {"true": True, "false": False, "1": True, "0": False}[text.lower()]
        if kind == "number":
            return int(text) if text.lstrip("+-").isdigit() else float(text)
        if kind != "text":
            return date.fromisoformat(text) if kind == "date" else datetime.fromisoformat(text)
    except (KeyError, ValueError):
        pass
    return text
