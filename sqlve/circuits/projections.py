"""A circuit as one SELECT: a stack of projections over rows of codes, with no aggregation.

The rows have a column `c<variable>` for each observed variable: 0 if it is missing, one more than the
code of its state, or -1 if the model has no such state.
"""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from math import prod

from sqlglot import exp

from sqlve.circuits.gates import Gate, Operation, reached
from sqlve.circuits.unroll import Overgrown
from sqlve.compiler.algebra.numbers import Logs
from sqlve.compiler.sql.merge_subqueries import rebuilt
from sqlve.compiler.sql.syntax import (
    FENCED,
    UNIQUE_KEY,
    Expr,
    add,
    call,
    cast,
    column,
    columns,
    equal,
    fill,
    identifier,
    join,
    literal,
    multiply,
    select,
    table,
)
from sqlve.compiler.steps.views import convert_cell
from sqlve.planning.network import Network
from sqlve.planning.steps import Op
from sqlve.planning.trees import MAX_JOIN

NESTING = 24
MOST_LAYERS = 300
MOST_CELLS = 5000


def code_column(variable: int) -> str:
    return f"c{variable}"


class Stack:
    """The common table expressions of one statement. Nested instead, they would be too deep to print."""

    def __init__(self, most_columns: int) -> None:
        self.most_columns = most_columns
        self.tables: Sequence[object] = ()
        """The circuit's tables of constants."""
        self.layers: list[exp.CTE] = []
        self._places: dict[str, dict[str, int]] = {}

    def add(self, query: Expr, name: str) -> Expr:
        name = f"sqlve_{name}_{len(self.layers) + 1}"
        query.set(FENCED, True)
        self.layers.append(exp.CTE(this=query, alias=exp.TableAlias(this=identifier(name))))
        return table(name)

    def statement(self, query: exp.Select) -> exp.Select:
        if self.layers:
            query.set("with_", exp.With(expressions=self.layers))
        return query

    def evaluate(
        self,
        outputs: Mapping[str, Gate],
        rows: Expr,
        carried: Sequence[str],
        network: Network,
        look_ups: bool = True,
    ) -> Expr:
        """The `carried` columns of the rows, and a column for each output."""
        layers = _Layers(list(outputs.values()), look_ups)
        if layers.deepest > MOST_LAYERS:
            raise Overgrown
        packable = {_name(g) for g in layers.last if g.operation in (Operation.TIMES, Operation.PLUS)}
        live: dict[str, int] = {code_column(v): depth for v, depth in layers.codes.items()}
        live |= dict.fromkeys(carried, -1)  # each column, and the last layer that reads it
        for depth in range(layers.deepest, -1, -1):
            listed = layers.joined.get(depth, [])
            while True:
                now, listed = listed[:MAX_JOIN], listed[MAX_JOIN:]
                cells, joins = columns(live, "t"), []
                for alias, (variables, gates) in zip("abcdefghijk", now):
                    if isinstance(variables, int):
                        joins.append(self._constants(variables, gates, alias))
                    else:
                        joins.append(self._look_up(variables, gates, alias, network))
                    cells |= columns(map(_name, gates), alias)
                    live |= {_name(gate): layers.last[gate] for gate in gates}
                if not listed:
                    break
                rows = self._layer(cells, rows, joins, packable)
            made = {_name(g): layers.spelled(g, cells) for g in layers.stored.get(depth, [])}
            if not depth:
                made = {name: layers.read(gate, cells) for name, gate in outputs.items()}
            live = {name: last for name, last in live.items() if last < depth}
            rows = self._layer(
                {name: cells[name] for name in live} | made, rows, joins, packable if depth else set()
            )
            live |= {_name(gate): layers.last[gate] for gate in layers.stored.get(depth, [])}
        return rows

    def _layer(
        self, cells: Mapping[str, Expr], rows: Expr, joins: Sequence[exp.Join], packable: Set[str]
    ) -> Expr:
        """Numbers for which the engine has no columns left go in an array."""
        places = self._places.get(rows.name, {})

        def unpacked(node: Expr) -> Expr | None:
            if isinstance(node, exp.Column) and node.name in places:
                return call("LIST_EXTRACT", column("more", "t"), literal(places[node.name]))
            return None

        outputs = {name: rebuilt(cell, unpacked) for name, cell in cells.items()} if places else dict(cells)
        excess = len(outputs) + 1 - self.most_columns
        packed = [name for name in outputs if name in packable][:excess] if excess > 1 else []
        if packed:
            outputs["more"] = exp.Array(expressions=[outputs.pop(name) for name in packed])
        if len(outputs) > self.most_columns or len(cells) > MOST_CELLS:
            raise Overgrown
        layer = self.add(select(outputs or {"present": literal(1)}, rows, joins=joins), "step")
        self._places[layer.name] = {name: place for place, name in enumerate(packed, 1)}
        return layer

    def _constants(self, number: int, gates: Sequence[Gate], alias: str) -> exp.Join:
        row = self.tables[number]
        assert isinstance(row, exp.Table)
        return join(select({_name(gate): column(f"v{gate.state[1]}", "t") for gate in gates}, row), alias, [])

    def _look_up(
        self, variables: Sequence[int], gates: Sequence[Gate], alias: str, network: Network
    ) -> exp.Join:
        """The join to a table of the gates for every pattern of the variables' codes."""
        sizes = [network.domains[variable].size + 1 for variable in variables]
        places = [prod(sizes[:at]) for at in range(len(sizes))]
        codes = {
            code_column(variable): fill("(t.range // :place) % :size", place=place, size=size)
            for variable, place, size in zip(variables, places, sizes)
        }
        numbers = exp.Table(this=call("RANGE", literal(prod(sizes))))
        patterns = self.add(select({"k": cast(column("range", "t"), "INT"), **codes}, numbers), "patterns")
        listed = self.evaluate({_name(gate): gate for gate in gates}, patterns, ["k"], network, False)
        self.layers[-1].this.set(UNIQUE_KEY, "k")
        digits = [multiply([column(name, "t"), literal(place)]) for name, place in zip(codes, places)]
        # A row with an unknown state still has to find a match, though any will do.
        return join(listed, alias, [equal(column("k", alias), call("ABS", add(digits)))] if digits else [])


def _name(gate: Gate) -> str:
    return f"g{gate.number}"


class _Layers:
    """A gate that is read once is written where it is read. Any other becomes a column, as late as it can.

    Layers are numbered from the top, which is 0.
    """

    def __init__(self, outputs: Sequence[Gate], look_ups: bool) -> None:
        gates = reached(outputs, look_ups)
        fetched = {gate for gate in gates if look_ups and gate.look_up is not None}
        fetched |= {gate for gate in gates if gate.operation is Operation.STORED}
        uses = Counter([needed for gate in gates if gate not in fetched for needed in gate.inputs])
        uses.update(outputs)
        first, nesting = dict.fromkeys(outputs, 0), dict.fromkeys(outputs, 0)
        self.last = dict(first)
        self.stored: dict[int, list[Gate]] = {}
        self.codes: dict[int, int] = {}
        tables: dict[tuple[int, ...] | int, list[Gate]] = {}
        for gate in gates:
            depth = first[gate]
            if gate in fetched:
                tables.setdefault(gate.state[0] if gate.look_up is None else gate.look_up, []).append(gate)
                continue
            if gate.operation is not Operation.CONSTANT and (uses[gate] > 1 or nesting[gate] > NESTING):
                depth, nesting[gate] = depth + 1, 0
                self.stored.setdefault(depth, []).append(gate)
            if gate.operation is Operation.INDICATOR:
                self._reads_code(gate.state[0], depth)
            for needed in gate.inputs:
                first[needed] = max(first.get(needed, 0), depth)
                self.last[needed] = min(self.last.get(needed, depth), depth)
                twice = gate.numbers.repeats_cells and needed.inputs  # so it had better be a column
                nesting[needed] = NESTING + 1 if twice else nesting[gate] + min(len(gate.inputs), 8)
        self.joined: dict[int, list[tuple[tuple[int, ...] | int, list[Gate]]]] = {}
        for variables, listed in tables.items():
            depth = max(first[gate] for gate in listed)
            self.joined.setdefault(depth, []).append((variables, listed))
            for variable in () if isinstance(variables, int) else variables:
                self._reads_code(variable, depth)
        self.deepest = max(self.stored, default=0)

    def _reads_code(self, variable: int, depth: int) -> None:
        self.codes[variable] = min(self.codes.get(variable, depth), depth)

    def read(self, gate: Gate, cells: Mapping[str, Expr]) -> Expr:
        found = cells.get(_name(gate))
        return self.spelled(gate, cells) if found is None else column(found.name)

    def spelled(self, gate: Gate, cells: Mapping[str, Expr]) -> Expr:
        return _spelled(gate, [self.read(needed, cells) for needed in gate.inputs])


def _spelled(gate: Gate, terms: Sequence[Expr]) -> Expr:
    """A gate in the arithmetic of its form."""
    numbers = gate.numbers
    match gate.operation:
        case Operation.CONSTANT:
            is_double = numbers.type == "DOUBLE" and isinstance(gate.constant, float)
            return literal(gate.constant) if is_double else cast(literal(gate.constant), numbers.type)
        case Operation.TIMES:
            return numbers.multiply(terms)
        case Operation.PLUS:
            return numbers.plus(Op.SUM, terms)
        case Operation.INDICATOR:
            return _indicator(gate)
        case Operation.CONVERT:
            (plain,) = gate.inputs
            cell = terms[0] if plain.positive else call("NULLIF", terms[0], plain.numbers.zero())
            return convert_cell(cell, plain.numbers, numbers)
        case Operation.GREATEST if isinstance(numbers, Logs):
            return numbers.greatest(terms)
        case Operation.SUM_BELOW if isinstance(numbers, Logs):
            return numbers.sum_below(terms[0], terms[1:])
        case Operation.SHARE:
            return gate.inputs[0].numbers.share(*terms)
        case Operation.BEATS:
            template = "NOT COALESCE(:ties, :b IS NULL)" if numbers.zero_is_null else "NOT :ties"
            return fill(template, ties=numbers.ties(terms[1], terms[0]), b=terms[0])
    return exp.Case(ifs=[exp.If(this=terms[0], true=terms[1])], default=terms[2])


def _indicator(gate: Gate) -> Expr:
    variable, code = gate.state
    allowed = fill(":c * (:c - :own) = 0", c=column(code_column(variable), "t"), own=code + 1)
    if gate.numbers.zero_is_null:
        return fill("CASE WHEN :allowed THEN :one END", allowed=allowed, one=gate.numbers.neutral())
    return cast(cast(allowed, "INT"), gate.numbers.type)  # quicker than a CASE


def probability_column(variable: int, code: int) -> str:
    return f"p{variable}_{code}"


def completion_column(variable: int) -> str:
    return f"x{variable}"
