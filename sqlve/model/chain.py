"""Markov chains and hidden Markov models."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np

from sqlve.errors import InputError, TooLarge
from sqlve.model.arguments import as_text, as_whole_number
from sqlve.model.factor import Factor
from sqlve.model.model import Model, check_model
from sqlve.model.rows import Rows

MOST_STEPS = 10**8  # each takes about a kilobyte


class Chain(Model):
    """A model in which every step has the same `transitions` and `emissions`. The latter may be None."""

    initial: Factor
    transitions: Factor
    emissions: Factor | None

    @classmethod
    def of(cls, model: Model, initial: Factor, transitions: Factor, emissions: Factor | None) -> Self:
        """A model that is made of these tables, as a chain."""
        found = cls.__new__(cls)
        vars(found).update(vars(model), initial=initial, transitions=transitions, emissions=emissions)
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        _, arguments, *state = super().__reduce__()
        tables = {"initial": self.initial, "transitions": self.transitions, "emissions": self.emissions}
        return type(self), arguments, dict(*state, **tables)


def chain(
    transitions: Any, steps: int, initial: Any, emissions: Any = None, *, state: str = "x", symbol: str = "y"
) -> Chain:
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
    emit = None if emissions is None else _table(emissions, {names[0]: "state", f"{symbol}0": "symbol"})
    factors = [start, *map(move.on, names, names[1:])]
    if emit is not None:
        factors += [emit.on(name, f"{symbol}{step}") for step, name in enumerate(names)]
    return Chain.of(Model(factors), start, move, emit)


def _table(source: Any, scope: dict[str, str]) -> Factor:
    if isinstance(source, Factor):
        return source.on(*scope)
    return Factor.weights(source, scope, child=list(scope)[-1])


def recognized(model: Model) -> Model:
    """The model as a `Chain` if it has the variables and tables that `chain` makes, and else as it is."""
    tables = {factor.child: factor for factor in model.factors}
    roots = [factor for factor in model.factors if len(factor.scope) == 1]
    is_network = len(model.factors) == len(tables) == len(model.variables) and None not in tables
    if isinstance(model, Chain) or not is_network or model.over is not None or len(roots) != 1:
        return model
    first = roots[0].scope[0]
    state = first.removesuffix("0")
    move = tables.get(f"{state}1")
    if move is None or move.scope != (first, f"{state}1") or state == first:
        return model
    emit = next((f for f in model.factors if f.scope == (first, f.child) and f is not move), None)
    steps = len(tables) if emit is None else len(tables) // 2
    wanted = [(move, (f"{state}{step - 1}", f"{state}{step}")) for step in range(1, steps)]
    if emit is not None:
        symbol = emit.scope[1].removesuffix("0")
        wanted += [(emit, (f"{state}{step}", f"{symbol}{step}")) for step in range(steps)]
    if len(wanted) + 1 == len(tables) and all(_serves(f, tables.get(on[1]), on) for f, on in wanted):
        return Chain.of(model, roots[0], move, emit)
    return model


def as_chain(model: Model) -> Chain:
    check_model(model)
    if not isinstance(found := recognized(model), Chain):
        raise InputError("the model is not a chain; make one with sqlve.chain or sqlve.fit_chain")
    return found


def _serves(table: Factor, factor: Factor | None, scope: tuple[str, str]) -> bool:
    """Whether the factor is that table on those variables."""
    options = ("columns", "value", "default", "duplicates", "unseen")
    if factor is None or factor.scope != scope:
        return False
    if any(getattr(table, name) != getattr(factor, name) for name in options):
        return False
    one, other = table.source, factor.source
    if one is other or not isinstance(one, Rows) or not isinstance(other, Rows):
        return one == other
    arrays = ((getattr(one, name), getattr(other, name)) for name in ("codes", "values", "defaults"))
    return one.labels == other.labels and all(np.array_equal(*pair) for pair in arrays)
