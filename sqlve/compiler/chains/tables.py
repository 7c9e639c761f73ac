"""A chain's three tables, coded by one list of states."""

from dataclasses import dataclass
from math import log, prod
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from sqlve.compiler.algebra.numbers import Numbers
from sqlve.compiler.algebra.semirings import Weights
from sqlve.errors import InputError, TooLarge
from sqlve.model import Factor, Model, Rows, State
from sqlve.model.chain import Chain
from sqlve.model.labels import united
from sqlve.model.rows import Codes

Doubles: TypeAlias = NDArray[np.float64]
MOST_CELLS = 2**24


@dataclass(frozen=True)
class Matrix:
    """Cell `codes[i]` has the probability `values[i]`, and any other has the default of its row."""

    shape: tuple[int, int]
    codes: Codes
    values: Doubles
    defaults: Doubles

    @classmethod
    def of(cls, factor: Factor, rows: Rows | None) -> "Matrix":
        """From a table's aligned rows. One without a parent has a single row."""
        assert rows is not None and rows.values is not None
        codes = np.pad(rows.codes, ((0, 0), (2 - len(rows.shape), 0)))
        shape = prod(rows.shape[:-1]), rows.shape[-1]
        defaults = np.full(shape[0], 1 / shape[1] if factor.has_default else 0.0)
        defaults[codes[:, 0]] = 0 if rows.defaults is None else rows.defaults
        defaults[np.bincount(codes[:, 0], minlength=shape[0]) == shape[1]] = 0
        return cls(shape, codes, rows.values, defaults)

    @classmethod
    def identity(cls, size: int) -> "Matrix":
        codes = np.arange(size, dtype=np.int32)
        return cls((size, size), np.column_stack([codes, codes]), np.ones(size), np.zeros(size))

    def dense(self) -> Doubles:
        if prod(self.shape) > MOST_CELLS:
            raise TooLarge(f"a table of {self.shape[0]:,} by {self.shape[1]:,} cells is too large to list")
        cells = np.repeat(self.defaults[:, None], self.shape[1], axis=1)
        cells[tuple(self.codes.T)] = self.values
        return cells

    def listed(self) -> "Matrix":
        """The same with no defaults, and no zeros."""
        if not self.defaults.any():
            return Matrix(
                self.shape, self.codes[self.values > 0], self.values[self.values > 0], self.defaults
            )
        cells = self.dense()
        return Matrix(self.shape, np.argwhere(cells).astype(np.int32), cells[cells > 0], 0 * self.defaults)


@dataclass(frozen=True)
class ChainTables:
    """A chain that is not `hidden` emits its own states."""

    states: tuple[State, ...]
    symbols: tuple[State, ...]
    initial: Matrix
    transitions: Matrix
    emissions: Matrix
    hidden: bool
    step: Model
    """The same tables, on the variables of one step."""

    @classmethod
    def of(cls, chain: Chain) -> "ChainTables":
        """From a chain whose tables are in memory."""
        factors = [chain.initial.on("state"), chain.transitions.on("state", "next_state")]
        states = _states(
            chain, [chain.initial, chain.transitions], chain.initial.scope + chain.transitions.scope
        )
        domains = {"state": states, "next_state": states}
        if chain.emissions is not None:
            factors.append(chain.emissions.on("state", "symbol"))
            domains["symbol"] = _states(chain, [], chain.emissions.scope[1:])
        for factor in factors:
            if factor.child != factor.scope[-1]:
                raise InputError(f"{factor} must be a conditional table of its last variable; pass child=")
        model = Model(factors, domains)
        initial, transitions, *emitted = map(Matrix.of, model.factors, model.aligned)
        emissions = emitted[0] if emitted else Matrix.identity(len(states))
        return cls(
            states, domains.get("symbol", states), initial, transitions, emissions, bool(emitted), model
        )

    def numbers(self) -> Numbers:
        """The form that holds every product of a pass whose messages are normalized at each step.

        If any state can follow any, none falls further behind than one transition and one emission.
        Otherwise one may fade without bound, and yet be the only one to explain a later symbol.
        """
        weights, least_move = Weights(), self.transitions.dense().min()
        if not least_move:
            return weights.safe
        start, emit = (log(table.listed().values.min()) for table in (self.initial, self.emissions))
        move = log(least_move / len(self.states))
        return weights.within(min(start, move) + 2 * (move + emit), 0)


def _states(chain: Chain, tables: list[Factor], names: tuple[str, ...]) -> tuple[State, ...]:
    """A chain of no steps has no variable for the state that a transition leads to."""
    found = [s for name in names if name in chain.variables for s in chain.variables[name].states or ()]
    if not all(name in chain.variables for name in names):
        rows = [table.source for table in tables if isinstance(table.source, Rows)]
        found += [state for table in rows for labels in table.labels for state in labels]
    return tuple(dict.fromkeys(united(found, names[0])))
