"""Checks on the types of arguments. Each takes a value and what the caller knows it as."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from sqlve.errors import InputError, listing


def as_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be text, not {value!r}")
    return value


def as_flag(value: object, name: str) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def as_whole_number(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not 0 <= value < 2**62:
        raise InputError(f"{name} must be a whole number, 0 or more, not {value!r}")
    return int(value)


def as_limit(value: object, name: str) -> float:
    """Infinity is no limit."""
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float | np.integer | np.floating)
        or not value >= 0
    ):
        raise InputError(f"{name} must be a number, 0 or more, not {value!r}")
    return float(value)


def as_choice(value: object, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listing(choices)}, not {value!r}")
    return value


def as_tuple(value: Any, name: str) -> tuple[Any, ...]:
    """A lone text is a list of one."""
    if isinstance(value, str):
        return (value,)
    if not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        raise InputError(f"{name} must be a list, not {value!r}")
    return tuple(value)


def as_names(value: object, name: str) -> tuple[str, ...]:
    return tuple(as_text(item, f"each name in {name}") for item in as_tuple(value, name))


def by_variable(value: Any, name: str) -> Mapping[str, Any]:
    if not hasattr(value, "items"):
        raise InputError(f"{name} must be a mapping from variables, not {value!r}")
    return {as_text(key, "the names of variables"): item for key, item in value.items()}
