"""Take a SQL expression apart into a tree of small functions that has the same value."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from math import inf, prod
from typing import Any

import numpy as np
from sqlglot import exp

from sqlve.compiler.queries.states import on_states, state_of
from sqlve.compiler.sql.syntax import Expr, operand
from sqlve.model.expressions.predicate import Predicate
from sqlve.planning.rules.parts import Part, Unfit
from sqlve.sources.rules.evaluate import Evaluator, keeps_its_type, listed
from sqlve.sources.rules.sums import MINUS, Sum, Weight, weighted_terms, written_number

RETRIED_CELLS = 1 << 20  # what cannot be taken apart is evaluated whole, up to this size
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.IntDiv, exp.Neg)
_OPERATORS = (exp.Binary, exp.Predicate, exp.Not, exp.Neg, exp.BitwiseNot)

Operand = Part | Expr  # a constant stays as it is written, since a literal takes its type from its place


class Expression:
    """`variables` are its inputs, and `ranks` the order in which it should read them.

    A subexpression on at most `few_cells` combinations of states is one part.
    """

    def __init__(
        self,
        node: Expr,
        variables: Mapping[str, Part],
        ranks: Mapping[str, float],
        evaluator: Evaluator,
        few_cells: float,
    ) -> None:
        self.node, self.variables, self.ranks = node, variables, ranks
        self.evaluator, self.few_cells = evaluator, few_cells
        self._tangled = set(map(id, _tangled(node)))
        self._parts: dict[int, tuple[Part, Expr]] = {}

    def root(self, ends: tuple[Fraction, Fraction] | None = None) -> Part:
        """Given `ends`, a value beyond one of them may come out as any other that is beyond it too."""
        try:
            if ends and (found := self._sum(self.node)) and len(found.terms) > 1:
                return found.total(*ends)
            return self._part(self.node)
        except RecursionError:
            raise Unfit("it is nested too deeply") from None

    def _part(self, node: Expr) -> Part:
        node = node.unnest()
        if isinstance(node, exp.Column):
            return self.variables[node.name]
        if id(node) not in self._parts:
            self._parts[id(node)] = self._made(node), node  # which keeps its id from reuse
        return self._parts[id(node)][0]

    def _made(self, node: Expr) -> Part:
        whole = Predicate(node)
        inputs = [self.variables[name] for name in whole.variables]
        cells = prod(len(part.values) for part in inputs)
        if len(inputs) > 1 and cells > self.few_cells and id(node) not in self._tangled:
            try:
                return self._apart(node)
            except Unfit:  # perhaps a division that only this node guards
                if cells > RETRIED_CELLS:
                    raise
        return self.evaluator.part(on_states(whole), inputs)

    def _apart(self, node: Expr) -> Part:
        kind = type(node)
        if isinstance(node, exp.And | exp.Or):
            return self._folded(self._by_rank(list(node.flatten())), _binary(kind))
        if isinstance(node, exp.Least | exp.Greatest | exp.Coalesce):
            parts = [node.this, *node.expressions]
            return self._folded(parts if kind is exp.Coalesce else self._by_rank(parts), _call(node))
        if isinstance(node, exp.Case) and not node.this:
            return self._choice(node)
        if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Neg):
            found = self._sum(node) if len(self._terms(node)) > 1 else None
            return found.total() if found else self._as_written(node)
        return self._comparison(node) or self._applied(node)

    def _terms(self, node: Expr) -> list[tuple[Expr, Weight]]:
        return list(weighted_terms(node, lambda part: id(part) in self._tangled))

    def _sum(self, node: Expr, less: Expr | None = None) -> Sum | None:
        """One expression less another, if all their terms are exact."""
        terms = self._terms(node)
        terms += [] if less is None else [(term, weight * MINUS) for term, weight in self._terms(less)]
        found = Sum()
        for term, weight in sorted(terms, key=lambda pair: self._rank(pair[0])):
            if not found.add(written_number(term) or self._part(term), weight):
                return None
        return found

    def _as_written(self, node: Expr) -> Part:
        """From left to right, as doubles must be added. A long sum is too deep to recurse on."""
        steps = []
        while isinstance(node, exp.Add | exp.Sub):
            steps.append(node)
            node = node.this
        found = self._operand(node) if steps else self._applied(node)
        for step in reversed(steps):
            found = self._evaluated(_binary(type(step)), found, self._operand(step.expression))
        assert isinstance(found, Part)
        return found

    def _comparison(self, node: Expr) -> Part | None:
        """A test of an exact sum needs the sum only between the numbers that it is tested against."""
        if compare := _COMPARISONS.get(type(node)):
            return self._tested(self._sum(node.this, node.expression), [Fraction(0)], lambda x: compare(x, 0))
        given = {key for key, value in node.args.items() if value}
        if isinstance(node, exp.Between) and given == {"this", "low", "high"}:
            low, high = node.args["low"], node.args["high"]
            if ends := _written_numbers([low, high]):
                return self._tested(self._sum(node.this), ends, lambda x: ends[0] <= x <= ends[1])
            return self._part(exp.and_(node.this >= low, node.this <= high))
        if isinstance(node, exp.In) and given == {"this", "expressions"}:
            if members := _written_numbers(node.expressions):
                return self._tested(self._sum(node.this), members, set(members).__contains__)
            if any(member.find(exp.Column) for member in node.expressions):
                tests = [node.this.eq(member) for member in node.expressions]
                return self._folded(self._by_rank(tests), _binary(exp.Or))
        return None

    def _tested(self, found: Sum | None, numbers: list[Fraction], test: Callable[[Any], bool]) -> Part | None:
        if found is None:
            return None
        total = found.total(min(numbers), max(numbers))
        truths, positions = np.unique(list(map(test, listed(total))), return_inverse=True)
        return Part(truths, total.inputs, positions.astype(np.int32)[total.table])

    def _choice(self, node: exp.Case) -> Part:
        def branch(test: Expr, value: Expr, otherwise: Expr) -> Expr:
            return exp.Case(ifs=[exp.If(this=test, true=value)], default=otherwise)

        found = self._operand(node.args.get("default") or exp.Null())
        for case in reversed(node.args["ifs"]):
            found = self._evaluated(branch, self._operand(case.this), self._operand(case.args["true"]), found)
        assert isinstance(found, Part)
        return found

    def _folded(self, nodes: Sequence[Expr], form: Callable[[Expr, Expr], Expr]) -> Part:
        found, *rest = map(self._operand, nodes)
        for other in rest:
            found = self._evaluated(form, found, other)
        assert isinstance(found, Part)
        return found

    def _applied(self, node: Expr) -> Part:
        """Any operator or function, on the values of its arguments."""
        inputs: list[Part] = []

        def hollowed(parent: Expr) -> Expr:
            return type(parent)(**{key: argument(value) for key, value in parent.args.items()})

        def argument(value: Any) -> Any:
            if not isinstance(value, exp.Expr):
                return list(map(argument, value)) if isinstance(value, list) else value
            if isinstance(value, exp.If) and isinstance(node, exp.Case) and value.arg_key == "ifs":
                return hollowed(value)
            return self._slot(self._part(value), inputs) if value.find(exp.Column) else value.copy()

        return self.evaluator.part(hollowed(node), inputs)

    def _evaluated(self, form: Callable[..., Expr], *operands: Operand) -> Part:
        inputs: list[Part] = []
        slots = [self._slot(found, inputs) if isinstance(found, Part) else found for found in operands]
        return self.evaluator.part(form(*slots), inputs)

    def _slot(self, part: Part, inputs: list[Part]) -> Expr:
        if not keeps_its_type(part):
            raise Unfit
        inputs.append(part)
        return state_of(len(inputs) - 1)

    def _operand(self, node: Expr) -> Operand:
        return self._part(node) if node.find(exp.Column) else operand(node.copy())

    def _rank(self, node: Expr) -> float:
        return max((self.ranks[column.name] for column in node.find_all(exp.Column)), default=inf)

    def _by_rank(self, nodes: Sequence[Expr]) -> list[Expr]:
        return sorted(nodes, key=self._rank)


def _binary(kind: type[Expr]) -> Callable[[Expr, Expr], Expr]:
    return lambda left, right: kind(this=left, expression=right)


def _call(node: Expr) -> Callable[[Expr, Expr], Expr]:
    return lambda first, second: type(node)(**{**node.args, "this": first, "expressions": [second]})


def _written_numbers(nodes: Sequence[Expr]) -> list[Fraction]:
    """Their values if all are exact literals, or else none."""
    found = [number.value for node in nodes if (number := written_number(node))]
    return found if len(found) == len(nodes) else []


def _tangled(root: Expr) -> Iterator[Expr]:
    """The nodes that must stay whole.

    Parsers differ on how rarer operators bind without parentheses, and a collation is lost with its place.
    """
    for node in root.walk():
        if isinstance(node, exp.Collate | exp.Lambda):
            yield from root.walk()
            return
        parent = node.parent
        if node is root or not (_is_operator(node) and _is_operator(parent)) or _binds_plainly(node):
            continue
        while _is_operator(parent) and not isinstance(parent, exp.Connector):
            assert parent is not None
            yield parent
            parent = parent.parent


def _is_operator(node: Expr | None) -> bool:
    return isinstance(node, _OPERATORS) and not isinstance(node, exp.Pow)  # which is spelled as a function


def _binds_plainly(node: Expr) -> bool:
    parent = node.parent
    if isinstance(parent, exp.Connector | exp.Not) or node.arg_key == "expressions":
        return True
    return isinstance(node, ARITHMETIC) and isinstance(parent, (*ARITHMETIC, exp.Predicate))
