"""A circuit as one SELECT for one row of evidence: all values lie in one list, and each level adds to it.

So the statement has an expression for each level, however many gates there are. It reads no table,
and its one parameter is text: the list of the indicators' values.
"""

from collections.abc import Sequence
from typing import TypeAlias

from sqlglot import exp

from sqlve.circuits.gates import Gate, Operation, reached
from sqlve.circuits.projections import Stack
from sqlve.circuits.unroll import Overgrown
from sqlve.compiler.sql.syntax import Expr, cast, fill, literal, select

Product: TypeAlias = tuple[Gate, ...]  # of two gates

MOST_LEVELS = 150  # each takes about 30 microseconds
_SPELLED = {Operation.CONSTANT, Operation.INDICATOR, Operation.TIMES, Operation.PLUS}
_PAIR = "STRUCT(a BIGINT, b BIGINT)"
_LEVEL = "v || [LIST_SUM([v[y.a] * v[y.b] FOR y IN x]) FOR x IN :sums]"
_SHARES = "[v[y.a] / v[y.b] FOR y IN :pairs]"


def one_list(
    indicators: Sequence[Gate], one: Gate, total: Gate, shares: Sequence[tuple[Gate, Gate]]
) -> tuple[Expr, float]:
    """A query of the total's logarithm, which is NULL for zero, and a list of the shares' quotients.

    Also gives how far apart the logarithms of its values may be. Raises `Overgrown` unless all are doubles.
    """
    outputs = [one, total, *(gate for share in shares for gate in share)]
    gates = reached(outputs, stop_at_look_ups=False)[::-1]
    if any(gate.operation not in _SPELLED for gate in gates):
        raise Overgrown
    constants = [gate for gate in gates if gate.operation is Operation.CONSTANT]
    levels = _levels(gates, outputs, one)
    if len(levels) > MOST_LEVELS:
        raise Overgrown
    listed = [*indicators, *constants, *(gate for level in levels for gate in level)]
    place = {gate: at for at, gate in enumerate(listed, 1)}

    def pairs(products: Sequence[Product]) -> str:
        return _list([f"{{a:{place[a]},b:{place[b]}}}" for a, b in products])

    stack = Stack(most_columns=1)
    given = cast(cast(exp.Var(this="$1"), "VARCHAR"), "DOUBLE[]")
    fixed = cast(literal(_list([str(gate.constant) for gate in constants])), "DOUBLE[]")
    rows = stack.add(select({"v": fill(":given || :fixed", given=given, fixed=fixed)}), "level")
    for level in levels:
        sums = cast(literal(_list([pairs(products) for products in level.values()])), f"{_PAIR}[][]")
        rows = stack.add(select({"v": fill(_LEVEL, sums=sums)}, rows), "level")
    answer = {
        "log_total": fill("LN(NULLIF(LIST_EXTRACT(v, :at), 0))", at=place[total]),
        "shares": fill(_SHARES, pairs=cast(literal(pairs(shares)), f"{_PAIR}[]")),
    }
    extent = max(gate.high for gate in gates) - min(gate.low for gate in gates)
    return stack.statement(select(answer, rows)), extent


def _levels(gates: Sequence[Gate], outputs: Sequence[Gate], one: Gate) -> list[dict[Gate, list[Product]]]:
    """The gates that get a place in the list, each as a sum of products of earlier ones."""
    stored = set(outputs)
    for gate in gates:
        is_sum = gate.operation is Operation.PLUS
        stored.update(term for term in gate.inputs if not (is_sum and term.operation is Operation.TIMES))
    depth: dict[Gate, int] = {}
    levels: list[dict[Gate, list[Product]]] = []
    for gate in gates:
        if gate.inputs and gate in stored:
            terms = gate.inputs if gate.operation is Operation.PLUS else (gate,)
            products = [term.inputs if term.operation is Operation.TIMES else (term, one) for term in terms]
            below = max([depth.get(factor, 0) for product in products for factor in product])
            if below == len(levels):
                levels.append({})
            levels[below][gate], depth[gate] = products, below + 1
    return levels


def argument(values: Sequence[float]) -> str:
    """The statement's parameter."""
    return _list(list(map(str, values)))


def _list(items: Sequence[str]) -> str:
    """As text, since the engine would plan an expression for each item."""
    return f"[{','.join(items)}]"
