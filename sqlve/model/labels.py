"""The rule by which labels match: by value, within one type class.

A floating-point number stands for the shortest decimal that prints it, so the double 0.1, the
single 0.1 and `Decimal("0.10")` are one label. A timestamp with a time zone stands for its instant.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from sqlve.errors import InputError

State: TypeAlias = Any
"""A label: text, a number, a boolean, a date or a timestamp."""

INSTANT = "timestamp with time zone"
MOST_DIGITS = 38
WHOLE_DOUBLES = 2**53  # a double holds every whole number up to this

# Subclasses come before their bases: a bool is an int, and a datetime is a date.
_TYPE_CLASSES: list[tuple[type | tuple[type, ...], str]] = [
    (str, "text"),
    (bool, "boolean"),
    ((int, float, Decimal), "number"),
    (datetime, "timestamp"),
    (date, "date"),
]


def type_class(state: State) -> str:
    """The kind of a label. Labels of different kinds never match."""
    for types, name in _TYPE_CLASSES:
        if isinstance(state, types):
            return INSTANT if isinstance(state, datetime) and state.tzinfo else name
    raise InputError(f"{state!r} cannot be a state; use text, an integer, a boolean or a date")


def plain(state: State) -> State:
    """The Python value that a label stands for. pandas' intervals and periods are their text.

    >>> plain(np.float32(0.1)), plain(-0.0)
    (0.1, 0.0)
    """
    if isinstance(state, np.ndarray) and state.ndim == 0:
        state = state[()]
    if isinstance(state, Decimal) and state.is_nan():
        return float("nan")
    if isinstance(state, float | np.floating):
        return float(str(state)) + 0.0
    if isinstance(state, np.datetime64) and np.datetime_data(state.dtype)[0] == "ns":
        rounded = state.astype("datetime64[us]")
        return rounded.item() if np.isnat(state) or rounded == state else _too_fine(state)
    if isinstance(state, np.generic):
        return state.item()
    if isinstance(state, datetime) and state == state:
        if getattr(state, "nanosecond", 0):
            _too_fine(state)
        # In the hour that a zone's clocks repeat, Python does not compare instants.
        return state.astimezone(UTC) if state.tzinfo else state
    is_span = type(state).__name__ in ("Interval", "Period") and type(state).__module__.startswith("pandas")
    return str(state) if is_span else state


def _too_fine(state: State) -> None:
    raise InputError(f"the timestamp {state} is finer than a microsecond; round it, or cast it to text")


def exact(number: int | float | Decimal) -> Decimal:
    return Decimal(repr(number) if isinstance(number, float) else number)


def places(number: int | Decimal) -> int:
    return max(0, -int(number.as_tuple().exponent)) if isinstance(number, Decimal) else 0


@dataclass(frozen=True)
class LabelType:
    """How labels are held. Numbers have so many decimal `places`, or None if they are doubles."""

    type_class: str
    places: int | None = 0

    @staticmethod
    def of(states: Sequence[State]) -> "LabelType":
        """The type of states that `united` has been through."""
        if (kind := type_class(states[0])) != "number":
            return LabelType(kind)
        types = set(map(type, states))
        if float in types:
            return LabelType(kind, None)
        return LabelType(kind, max(map(places, states)) if Decimal in types else 0)

    def equivalent(self, state: State) -> State:
        """The label of this type that has the same value, or None if there is none.

        >>> [LabelType("number", 1).equivalent(number) for number in (0.1, 0.25, True)]
        [Decimal('0.1'), None, None]
        """
        if type_class(state) != self.type_class:
            return None
        if self.type_class != "number":
            return state
        value = exact(state)
        if self.places is None:
            return float(value) + 0.0 if exact(float(value)) == value else None
        if not value.is_finite() or 10**self.places % value.as_integer_ratio()[1]:
            return None
        return value if self.places else int(value)

    def read(self, state: State) -> State:
        """As `equivalent`, but text is parsed, 1 is true, and a date is its midnight."""
        own = type_class(state)
        if own == "text" and self.type_class != "text":
            state = parse_state(state, self.type_class)
            if self.places is None and isinstance(state, int | Decimal):
                state = float(Decimal(state))  # it may have been printed with more digits than it needs
        elif (own, self.type_class) == ("boolean", "number"):
            state = int(state)
        elif (own, self.type_class) == ("number", "boolean") and state in (0, 1):
            state = bool(state)
        elif (own, self.type_class) == ("date", "timestamp"):
            state = datetime.combine(state, time())
        elif (own, self.type_class) == ("timestamp", "date") and state.time() == time():
            state = state.date()
        return self.equivalent(state)


def united(labels: Iterable[State], owner: str) -> list[State]:
    """Labels of one type class, in types that Python and the engines compare by value. None stays None.

    >>> united([Decimal("0.1"), 0.5, 2], "x"), united([2**53 + 1, 0.5], "x")
    ([0.1, 0.5, 2], [Decimal('9007199254740993'), Decimal('0.5')])
    """
    listed = list(labels)
    types = set(map(type, listed))
    if float not in types or types.isdisjoint((int, Decimal)):
        return listed
    doubles = LabelType("number", None)
    numbers = [number for number in listed if number is not None]
    if all(isinstance(number, float) or doubles.equivalent(number) is not None for number in numbers):
        return [_as_double(number) for number in listed]
    values = list(map(exact, numbers))
    if not all(value.is_finite() for value in values) or _digits(values) > MOST_DIGITS:
        raise InputError(f"{owner} has doubles and exact numbers that no one type holds; cast one of them")
    return [None if number is None else exact(number) for number in listed]


def _as_double(number: State) -> State:
    is_safe = number is None or (isinstance(number, int) and abs(number) <= WHOLE_DOUBLES)
    return number if is_safe else float(number)


def _digits(values: Sequence[Decimal]) -> int:
    return max(value.adjusted() + 1 for value in values) + max(map(places, values))


def positions(states: Sequence[State], labels: Iterable[State]) -> list[int]:
    """Where each label is among some states, or -1."""
    position = {state: code for code, state in enumerate(states)}
    listed = list(labels)
    if states and listed and {*map(type, states)} | {*map(type, listed)} not in ({str}, {int}, {bool}):
        listed = list(map(LabelType.of(states).equivalent, listed))
    return [position.get(label, -1) for label in listed]


def double_text(value: float) -> str:
    """With an exponent, so that it is not read as a decimal."""
    text = repr(value)
    return text if "e" in text else f"{text}e0"


def state_text(state: State) -> str:
    """A label as SQL casts it to text."""
    if isinstance(state, Decimal):
        return f"{state:f}"
    return str(state).lower() if isinstance(state, bool) else str(state)


def parse_state(text: str, kind: str) -> State:
    """The label of a type class that some text spells, or the text itself if it spells none."""
    try:
        if kind == "boolean":
            return {"true": True, "false": False, "1": True, "0": False}[text.lower()]
        if kind == "number":
            return int(text) if text.lstrip("+-").isdigit() else _fraction(text)
        if kind != "text":
            return date.fromisoformat(text) if kind == "date" else plain(datetime.fromisoformat(text))
    except (KeyError, ValueError, ArithmeticError):
        pass
    return text


def _fraction(text: str) -> State:
    double, value = float(text), Decimal(text)
    if value.is_nan() or abs(value.adjusted()) > 400:
        return text
    return double if exact(double) == value else value
