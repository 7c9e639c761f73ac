"""Markov chains and hidden Markov models."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from sqlve.errors import InputError, TooLarge
from sqlve.model.arguments import as_text, as_whole_number
from sqlve.model.factor import Factor
from sqlve.model.model import Model

MOST_STEPS = 10**8  # each takes about a kilobyte


def chain(
    transitions: Any, steps: int, initial: Any, emissions: Any = None, *, state: str = "x", symbol: str = "y"
) -> Model:
    """A Markov chain on the variables `x0` to `x<steps>`. With `emissions`, each has a child `y0`, `y1`, ...

    Each table is a source with the columns below, and serves every step without being copied. For
    other columns or options, pass a `Factor` whose scope is in the same order.

    - `transitions`: `src`, `dst` and `p`
    - `initial`: `state` and `p`; or a mapping from states to probabilities
    - `emissions`: `state`, `symbol` and `p`

    >>> moves = {"src": ["dry", "dry", "wet"], "dst": ["dry", "wet", "dry"], "p": [0.9, 0.1, 1.0]}
    >>> chain(moves, 2, {"dry": 1}).factors
    (<Factor P(x0)>, <Factor P(x1 | x0)>, <Factor P(x2 | x1)>)
    """
    if (steps := as_whole_number(steps, "steps")) > MOST_STEPS:
        raise TooLarge(f"a chain can have {MOST_STEPS:,} steps, not {steps:,}")
    if as_text(state, "state") == as_text(symbol, "symbol"):
        raise InputError(f"state and symbol cannot both be {state!r}")
    if isinstance(initial, Mapping) and all(isinstance(weight, Real) for weight in initial.values()):
        initial = {"state": list(initial), "p": list(initial.values())}
    names = [f"{state}{step}" for step in range(steps + 1)]
    start = _table(initial, {names[0]: "state"})
    move = _table(transitions, {names[0]: "src", f"{state}1": "dst"})
    factors = [start.on(names[0]), *map(move.on, names, names[1:])]
    if emissions is not None:
        emit = _table(emissions, {names[0]: "state", f"{symbol}0": "symbol"})
        factors += [emit.on(name, f"{symbol}{step}") for step, name in enumerate(names)]
    return Model(factors)


def _table(source: Any, scope: dict[str, str]) -> Factor:
    return source if isinstance(source, Factor) else Factor.weights(source, scope, child=list(scope)[-1])
