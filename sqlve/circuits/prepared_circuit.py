"""A model's circuit as a statement that the engine has planned, and that takes any evidence."""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import log
from typing import TypeAlias

from sqlve.circuits.gates import Circuit, Gate
from sqlve.circuits.one_list import argument, one_list
from sqlve.circuits.row_tree import RowPrices, row_tree
from sqlve.circuits.unroll import Key, Overgrown, Sums
from sqlve.compiler.algebra.semirings import LOG_RANGE, Weights
from sqlve.engines import Engine
from sqlve.model import Rows
from sqlve.planning.orders.balance import balance
from sqlve.planning.orders.heuristics import Restarts
from sqlve.planning.passes import Downward
from sqlve.planning.steps import Leaf, Op, Relation, postorder, steps_of
from sqlve.runtime.problem import Task, simplified
from sqlve.sources.binding import Binding

Variables: TypeAlias = tuple[int, ...]  # in ascending order
LEVEL_WORK = 1000  # products that take about as long as one more level, up and down


@dataclass(frozen=True)
class Posteriors:
    """What a circuit gives under some evidence."""

    log_total: float
    shares: Sequence[float]
    places: Mapping[Variables, Mapping[Key, int]]

    def of(self, variables: Variables) -> dict[Key, float]:
        """The probability of each combination of codes that is not zero."""
        shares = self.shares
        return {key: shares[at] for key, at in self.places[variables].items() if shares[at]}

    def of_states(self, variable: int, size: int) -> list[float]:
        """The probability of each state of one variable."""
        found = [0.0] * size
        for (code,), at in self.places[variable,].items():
            found[code] = self.shares[at]
        return found


class PreparedCircuit:
    """The posterior of the `joint` variables, or with none, of each variable alone.

    It holds neither its model nor its engine, and the engine forgets it when it is collected.
    Raises `Overgrown` if it would take more than `most_gates`, or if doubles might not hold its values.
    """

    def __init__(self, binding: Binding, joint: Variables, most_gates: int) -> None:
        variables, prices = range(len(binding.names)), RowPrices(rows=1, most_gates=most_gates)
        kept = tuple(binding.names[variable] for variable in joint)
        task = Task(Op.SUM, Weights(), keep=kept, needed=tuple(binding.names))
        elimination, arithmetic = simplified(binding, task, [], propagate=False)
        network = elimination.network
        if network.wiped_out or any(leaf.in_place or leaf.is_filter for leaf in network.leaves):
            raise Overgrown
        observed = {network.states_of(variable): variable for variable in variables}
        network.leaves += observed
        # A better tree is sought only if the first one is not far off.
        if _work([elimination.tree(elimination.restart(Restarts(trials=1)), eager=True)]) > most_gates:
            raise Overgrown
        few_levels = replace(elimination.tuning, small_work=LEVEL_WORK)
        root = balance(row_tree(elimination, observed, prices), network, few_levels)
        beliefs = {joint: root}
        if not joint:
            beliefs = {
                (v,): found for v, found in Downward(root, network, Op.SUM).marginals(variables).items()
            }
        if _work([root, *beliefs.values()]) > 2 * most_gates:
            raise Overgrown

        circuit = Circuit(arithmetic)
        sums = Sums(circuit, network, observed, prices)
        shares: list[tuple[Gate, Gate]] = []
        self._places: dict[Variables, dict[Key, int]] = {}
        for scope, belief in beliefs.items():
            cells, total = sums.of(belief), sums.total(belief)
            self._places[scope] = {key: at for at, key in enumerate(sorted(cells), len(shares))}
            shares += [(cells[key], total) for key in self._places[scope]]
        indicators: list[Gate] = []
        self._slots: list[range] = []
        for variable in variables:
            size = network.domains[variable].size
            self._slots.append(range(len(indicators), len(indicators) + size))
            indicators += [circuit.indicator(variable, code) for code in range(size)]
        query, extent = one_list(indicators, circuit.one, sums.total(root), shares)
        self._room, self._inputs = LOG_RANGE - extent, len(indicators)
        if self._room < 0:
            raise Overgrown
        self.gates = len(circuit)
        self._name = binding.engine.prepare(query, "preparing a circuit")
        weakref.finalize(self, _forget, weakref.ref(binding.engine), self._name).atexit = False

    def posteriors(self, engine: Engine, evidence: Sequence[Leaf]) -> Posteriors | None:
        """None if the evidence is impossible, or if its likelihoods might take a value out of range."""
        values: list[float] = [1] * self._inputs
        room = self._room
        for leaf in evidence:
            assert isinstance(leaf.table, Rows)
            (variable,), codes = leaf.variables, leaf.table.codes[:, 0].tolist()
            weights = [1] * len(codes) if leaf.table.values is None else leaf.table.values.tolist()
            room -= log(max([1, *weights])) - log(min([1, *weights]))
            slots = self._slots[variable]
            values[slots.start : slots.stop] = [0] * len(slots)
            for code, weight in zip(codes, weights):
                values[slots[code]] = weight
        if room < 0:
            return None
        ((log_total, shares),) = engine.execute(self._name, argument(values), "running a circuit")
        return None if log_total is None else Posteriors(log_total, shares, self._places)


def _work(roots: Sequence[Relation]) -> float:
    return sum(step.work for step in steps_of(postorder(roots)))


def _forget(reference: "weakref.ref[Engine]", name: str) -> None:
    if engine := reference():
        engine.drop([name])
