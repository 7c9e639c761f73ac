"""Variables and their states."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlve.errors import InputError, listing
from sqlve.model.labels import State, plain, type_class, united


@dataclass(frozen=True, slots=True)
class Variable:
    """A discrete variable. `states` is None when only tables in an engine list them."""

    name: str
    states: tuple[State, ...] | None


def declared_states(name: str, states: Iterable[State]) -> tuple[State, ...]:
    """Check a domain that the user declared."""
    if isinstance(states, str) or not isinstance(plain(states), Iterable):
        raise InputError(f"the domain of {name} must be a list of states, not {states!r}")
    listed = tuple(sorted(states, key=str) if isinstance(states, set | frozenset) else states)
    if not listed:
        raise InputError(f"the domain of {name} has no states")
    if set(map(type, listed)) not in ({str}, {int}, {bool}):
        listed = tuple(map(plain, listed))
        if len(kinds := set(map(type_class, listed))) > 1:
            raise InputError(f"the domain of {name} mixes {' and '.join(sorted(kinds))} states")
        if any(state != state for state in listed):
            raise InputError(f"the domain of {name} has a state that is NaN")
        listed = tuple(united(listed, f"the domain of {name}"))
    if len(set(listed)) < len(listed):
        raise InputError(f"the domain of {name} lists a state twice: {listing(listed)}")
    return listed


def no_such_state(name: str, state: State, states: Iterable[State]) -> InputError:
    """The error for a label that the variable does not have."""
    first = next(iter(states), None)
    differs = first is not None and type(first) is not type(state)
    hint = f" (of type {type(first).__name__})" if differs else ""
    return InputError(f"{name} has no state {state!r}; its states are {listing(states)}{hint}")


def mixed_type_classes(name: str, kinds: dict[str, str]) -> InputError:
    """The error for a variable whose tables disagree on its type. `kinds` maps a type class to its place."""
    places = " but ".join(f"{kind} in {place}" for kind, place in kinds.items())
    return InputError(f"{name} is {places}; cast one of them so that the labels can match")
