"""Factors that are given by a few arguments, and have no table."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlve.errors import InputError, listing
from sqlve.model.labels import State, positions
from sqlve.model.variable import no_such_state


class Structure(ABC):
    """The source of such a factor. It goes by position in the factor's scope, and holds no names."""

    @abstractmethod
    def listed(self, column: int) -> tuple[State, ...]:
        """The states that it gives to a variable, if any."""

    @abstractmethod
    def arguments(self, scope: tuple[str, ...]) -> dict[str, Any]:
        """What makes the factor again, by the constructor that has the name of its kind."""

    def check(self, owner: object, states: Mapping[str, tuple[State, ...] | None]) -> None:  # noqa: B027
        """Refuse states that do not fit. They follow the scope, and are None if only an engine has them."""


@dataclass(frozen=True, eq=False)
class Choice(Structure):
    """A decision, which comes last in the scope, after what is known when it is made."""

    states: tuple[State, ...]
    known: int

    def listed(self, column: int) -> tuple[State, ...]:
        return self.states if column == self.known else ()

    def arguments(self, scope: tuple[str, ...]) -> dict[str, Any]:
        return {"name": scope[-1], "states": self.states, "knowing": scope[:-1]}

    def check(self, owner: object, states: Mapping[str, tuple[State, ...] | None]) -> None:
        *_, (name, found) = states.items()
        require_states(owner, name, self.states, found, alone=True)


def require_states(
    owner: object, name: str, labels: tuple[State, ...], states: tuple[State, ...] | None, alone: bool = False
) -> None:
    """Refuse a variable that lacks one of the labels, or, if they are to be `alone`, has other states."""
    if states is None:
        return
    codes = positions(states, labels)
    if -1 in codes:
        raise InputError(f"{owner}: {no_such_state(name, labels[codes.index(-1)], states)}")
    if alone and len(states) > len(labels):
        others = (state for code, state in enumerate(states) if code not in codes)
        raise InputError(
            f"{owner} gives {name} the states {listing(labels)}, but other factors or the domains "
            f"give it {listing(others)}; make them agree"
        )
