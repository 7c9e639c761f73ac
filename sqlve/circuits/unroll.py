"""Unroll the steps of a plan into a circuit: a gate for each cell that is not always zero."""

from collections.abc import Iterable, Mapping
from typing import Generic, TypeAlias, TypeVar

from sqlve.circuits.gates import Circuit, Gate, Operation
from sqlve.circuits.row_tree import RowPrices
from sqlve.model import Rows
from sqlve.model.labels import WHOLE_DOUBLES
from sqlve.planning.network import Network
from sqlve.planning.steps import Leaf, Op, Relation, Step, postorder

Key: TypeAlias = tuple[int, ...]
Value = TypeVar("Value")


class Overgrown(Exception):
    """The circuit has too many gates for one statement."""


class StoredCells(Leaf):
    """A factor whose weights are the columns of `row`. Its table has only their logarithms, rounded down."""

    def __init__(self, origin: object, variables: tuple[int, ...], outline: Rows, row: object) -> None:
        super().__init__(origin, variables, outline)
        self.row = row


class Unrolling(Generic[Value]):
    """The cells of relations, keyed by the codes of their variables in ascending order of variable."""

    def __init__(
        self, circuit: Circuit, network: Network, observed: Mapping[Leaf, int], prices: RowPrices
    ) -> None:
        self.circuit, self.network, self.observed, self.prices = circuit, network, observed, prices
        self.cells: dict[Relation, dict[Key, Value]] = {}
        self._columns: dict[Relation, frozenset[int]] = {}
        self._work: dict[Relation, int] = {}

    def of(self, relation: Relation) -> dict[Key, Value]:
        for node in postorder([relation], self.cells) if relation not in self.cells else ():
            if isinstance(node, Leaf):
                self.cells[node] = {key: self.lift(gate) for key, gate in self._leaf(node)}
                self._columns[node] = node.scope if node in self.observed else frozenset()
                self._work[node] = 2 * len(self.cells[node]) * (node in self.observed)
            else:
                assert isinstance(node, Step)
                before = len(self.circuit)
                self.cells[node] = self._step(node)
                self._offer_look_up(node, len(self.circuit) - before)
        return self.cells[relation]

    def _leaf(self, leaf: Leaf) -> Iterable[tuple[Key, Gate]]:
        circuit, rows = self.circuit, leaf.table
        if leaf in self.observed:
            variable = self.observed[leaf]
            codes = self.network.codes(variable).tolist()
            return [((code,), circuit.indicator(variable, code)) for code in codes]
        assert isinstance(rows, Rows)
        columns = sorted(range(len(leaf.variables)), key=leaf.variables.__getitem__)
        keys = map(tuple, rows.codes[:, columns].tolist())
        if isinstance(leaf, StoredCells) and rows.values is not None:
            return zip(keys, circuit.stored(leaf.row, rows.values.tolist()))
        if rows.values is None or not leaf.weighted:
            return [(key, circuit.one) for key in keys]
        gates = zip(keys, map(circuit.constant, rows.values.tolist()))
        return [(key, gate) for key, gate in gates if gate is not circuit.zero]

    def _step(self, step: Step) -> dict[Key, Value]:
        variables, rows = sorted(step.inputs[0].scope), list(self.cells[step.inputs[0]].items())
        for other in step.inputs[1:]:
            theirs = sorted(other.scope)
            shared = [at for at, variable in enumerate(theirs) if variable in variables]
            new = [at for at, variable in enumerate(theirs) if variable not in variables]
            ours = [variables.index(theirs[at]) for at in shared]
            matches: dict[Key, list[tuple[Key, Value]]] = {}
            for key, value in self.cells[other].items():
                found = matches.setdefault(tuple([key[at] for at in shared]), [])
                found.append((tuple([key[at] for at in new]), value))
            joined = []
            for key, value in rows:
                for rest, factor in matches.get(tuple([key[at] for at in ours]), ()):
                    joined.append(
                        (key + rest, value if step.op is Op.RESTRICT else self.times(value, factor))
                    )
                if max(len(self.circuit), len(joined)) > self.prices.most_gates:
                    raise Overgrown
            variables, rows = variables + [theirs[at] for at in new], joined
        kept = [variables.index(variable) for variable in sorted(step.scope)]
        gone = sorted(step.cluster - step.scope)
        places = [variables.index(variable) for variable in gone]
        groups: dict[Key, list[tuple[Key, Value]]] = {}
        for key, value in rows:
            group = groups.setdefault(tuple([key[at] for at in kept]), [])
            group.append((tuple([key[at] for at in places]), value))
        return {key: self.marginalize(gone, terms) for key, terms in groups.items()}

    def _offer_look_up(self, step: Step, made: int) -> None:
        """Mark the step's gates if fetching them is cheaper than all that a row would do to get them."""
        columns = frozenset[int]().union(*(self._columns[relation] for relation in step.inputs))
        work = 2 * made + sum(self._work[relation] for relation in step.inputs)
        self._columns[step], self._work[step] = columns, work
        patterns = 1.0
        for variable in columns:
            patterns = min(patterns * (self.network.sizes[variable] + 1), 1e18)
        gates = {gate for value in self.cells[step].values() for gate in self.gates(value)}
        if self.prices.lists(patterns, len(gates)) and self.prices.fetch(patterns, len(gates)) < work:
            look_up = tuple(sorted(columns))
            for gate in gates:
                if gate.operation not in (Operation.CONSTANT, Operation.STORED):
                    gate.look_up = look_up

    def lift(self, gate: Gate) -> Value:
        raise NotImplementedError

    def gates(self, value: Value) -> Iterable[Gate]:
        raise NotImplementedError

    def times(self, one: Value, other: Value) -> Value:
        raise NotImplementedError

    def marginalize(self, gone: list[int], terms: list[tuple[Key, Value]]) -> Value:
        raise NotImplementedError


class Sums(Unrolling[Gate]):
    def lift(self, gate: Gate) -> Gate:
        return gate

    def gates(self, value: Gate) -> Iterable[Gate]:
        return (value,)

    def times(self, one: Gate, other: Gate) -> Gate:
        return self.circuit.times(one, other)

    def marginalize(self, gone: list[int], terms: list[tuple[Key, Gate]]) -> Gate:
        return self.circuit.plus([gate for _, gate in terms])

    def total(self, relation: Relation) -> Gate:
        return self.circuit.plus(list(self.of(relation).values()))


Best: TypeAlias = tuple[Gate, dict[int, Gate]]


class Maxima(Unrolling[Best]):
    """Each cell carries the choices that reach its value, as digits of a few whole numbers, its words.

    So there is no pass back down, for which a row would have to hold every message.
    """

    def __init__(
        self,
        circuit: Circuit,
        network: Network,
        observed: Mapping[Leaf, int],
        prices: RowPrices,
        wanted: Iterable[int],
    ) -> None:
        super().__init__(circuit, network, observed, prices)
        self.wanted = set(wanted)
        self.digits: dict[int, tuple[int, int]] = {}
        """The word of each wanted variable, and the value of its place."""
        self._word, self._place = 0, 1

    def lift(self, gate: Gate) -> Best:
        return gate, {}

    def gates(self, value: Best) -> Iterable[Gate]:
        return (value[0], *value[1].values())

    def times(self, one: Best, other: Best) -> Best:
        words = dict(one[1])
        for word, digits in other[1].items():
            words[word] = self._add(words.get(word), digits)
        return self.circuit.times(one[0], other[0]), words

    def _add(self, one: Gate | None, other: Gate) -> Gate:
        if one is None:
            return other
        if isinstance(one.constant, float | int) and isinstance(other.constant, float | int):
            return self.circuit.constant(float(one.constant + other.constant))
        if other is self.circuit.zero:
            return one
        return self.circuit.gate(Operation.PLUS, (one, other), self.circuit.plain)

    def _digit(self, variable: int) -> tuple[int, int]:
        if variable not in self.digits:
            size = self.network.domains[variable].size
            if self._place * size > WHOLE_DOUBLES:
                self._word, self._place = self._word + 1, 1
            self.digits[variable] = self._word, self._place
            self._place *= size
        return self.digits[variable]

    def marginalize(self, gone: list[int], terms: list[tuple[Key, Best]]) -> Best:
        field = []
        for codes, (value, words) in sorted(terms, key=lambda term: term[0]):
            words = dict(words)
            for variable, code in zip(gone, codes):
                if variable in self.wanted:
                    word, place = self._digit(variable)
                    words[word] = self._add(words.get(word), self.circuit.constant(float(code * place)))
            field.append((value, words))
        while len(field) > 1:  # in rounds, which keeps the circuit shallow
            field = [*map(self._better, field[::2], field[1::2]), *field[len(field) // 2 * 2 :]]
        return field[0]

    def _better(self, early: Best, late: Best) -> Best:
        beats, value = self.circuit.greater(early[0], late[0])
        return value, {
            word: ours if ours is late[1][word] else self._choose(beats, late[1][word], ours)
            for word, ours in early[1].items()
        }

    def _choose(self, *inputs: Gate) -> Gate:
        return self.circuit.gate(Operation.CHOOSE, inputs, self.circuit.plain)
