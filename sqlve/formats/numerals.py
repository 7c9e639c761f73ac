"""Numbers as model files spell them."""

import re
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from sqlve.errors import InputError
from sqlve.formats.faults import Malformed, expected
from sqlve.formats.limits import MAX_DIGITS
from sqlve.model.rows import Values

_NUMBER = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?", re.ASCII)
_INTEGER = re.compile(rf"[+-]?\d{{1,{MAX_DIGITS}}}", re.ASCII)
_NONZERO = re.compile(r"[^eE1-9]*+[1-9]")


def weights(words: Sequence[str], line_of: Callable[[int], int]) -> NDArray[np.float64]:
    """Finite, non-negative doubles, converted in bulk. `line_of` finds the line of a word at fault."""
    try:
        values = np.array(words, float)
        joined = "".join(words)
        # Python also reads 1_0 and other scripts' digits, and rounds 1e-400 to a zero.
        if joined.isascii() and "_" not in joined and ((values >= 0) & (values < np.inf)).all():
            zeros = set(compress(words, (values == 0).tolist()))
            if not any(map(_NONZERO.match, zeros)):
                return values
    except ValueError:
        pass
    for position, word in enumerate(words):
        try:
            weight(word)
        except InputError as error:
            raise Malformed(line_of(position), str(error)) from None
    raise AssertionError("the words were refused in bulk but not one by one")


def weight(word: str) -> float:
    if (value := signed(word, "weight")) < 0:
        raise InputError(f"the negative weight {word[:40]} is not supported")
    return value


def signed(word: str, what: str = "number") -> float:
    if not _NUMBER.fullmatch(word):
        raise InputError(expected("a number", word))
    value = float(word)
    if abs(value) == np.inf or (value == 0 and _NONZERO.match(word)):
        raise InputError(f"the {what} {word[:40]} is outside the range of a double; rescale it")
    return value


def integer(word: str, what: str, lowest: int | None = 0) -> int:
    if not _INTEGER.fullmatch(word) or (lowest is not None and int(word) < lowest):
        raise InputError(expected(what, word))
    return int(word)


def exact_integers(numbers: Sequence[int]) -> Values:
    """Non-negative numbers as 64-bit integers, or as Python's where one is larger."""
    return np.array(numbers, np.int64 if max(numbers, default=0) < 2**63 else object)
