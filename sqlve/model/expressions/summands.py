"""An expression as a sum of terms on few variables, whose expectations can be taken one by one."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from sqlglot import exp

from sqlve.errors import InputError
from sqlve.model.arguments import as_text
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.factor import Factor
from sqlve.model.model import Model

IsNumber: TypeAlias = Callable[[exp.Expr], bool]
FEW_VARIABLES = 3


def parse_expression(model: Model, text: str) -> Predicate:
    """An expression whose names are variables of the model, and whose states are spelled right."""
    text = as_text(text, "the expression")
    try:
        expression = Predicate.parse(text)
    except InputError as error:
        reworded = str(error).replace("the predicate", "the expression", 1)
        raise InputError(" value".join(reworded.rsplit(" condition", 1))) from None
    for column in expression.condition.find_all(exp.Column):
        (name,) = model.names([column.name])
        if name != column.name:  # a variable may go by its number
            column.set("this", exp.to_identifier(name, quoted=True))
    if any(expression.compared_texts()):
        model.add(Factor.where(text))
    return Predicate(expression.condition)


def summands(node: exp.Expr, is_number: IsNumber) -> Iterator[exp.Expr]:
    """Terms that add up to an expression. `is_number` tells a sum from a difference of dates.

    >>> [term.sql() for term in summands(exp.condition("a * b - (c + d) / 2"), lambda _: True)]
    ['a * b', '-((c) / 2)', '-((d) / 2)']
    """
    waiting = [(node, False)]  # a long sum is too deep to recurse on
    while waiting:
        node, negated = waiting.pop()
        if isinstance(node, exp.Paren | exp.Neg):
            waiting.append((node.this, negated != isinstance(node, exp.Neg)))
        elif isinstance(node, exp.Add | exp.Sub) and is_number(node.expression):
            waiting += [(node.expression, negated != isinstance(node, exp.Sub)), (node.this, negated)]
        else:
            for term in _distributed(node, is_number):
                yield exp.Neg(this=exp.Paren(this=term)) if negated else term


def _distributed(node: exp.Expr, is_number: IsNumber) -> list[exp.Expr]:
    """A product, quotient, cast or CASE, taken into the sums inside it if the rest has few variables."""
    operands = _linear_operands(node)
    rest = _with(node, {id(operand): exp.Literal.number(0) for operand in operands})
    others = len(Predicate(rest).variables)
    is_wide = len(Predicate(node).variables) > FEW_VARIABLES
    if not operands or (others and not (is_wide and others <= FEW_VARIABLES)):
        return [node.copy()]
    parts = [(operand, term) for operand in operands for term in summands(operand, is_number)]
    if len(parts) == 1 or not all(is_number(term) for _, term in parts):
        return [node.copy()]
    zeros = {id(operand): exp.Literal.number(0) for operand in operands}
    return [_with(node, {**zeros, id(operand): exp.Paren(this=term)}) for operand, term in parts]


def _linear_operands(node: exp.Expr) -> list[exp.Expr]:
    """The parts of which a node is a linear function."""
    if isinstance(node, exp.Mul):
        return [max(node.this, node.expression, key=lambda side: len(Predicate(side).variables))]
    if isinstance(node, exp.Div) or (isinstance(node, exp.Cast) and node.to.is_type("double")):
        return [node.this]
    if isinstance(node, exp.Case) and node.args.get("default"):
        return [*(branch.args["true"] for branch in node.args["ifs"]), node.args["default"]]
    if isinstance(node, exp.If) and node.args.get("false"):
        return [node.args["true"], node.args["false"]]
    return []


def _with(node: exp.Expr, replaced: dict[int, exp.Expr]) -> exp.Expr:
    """A copy of a node in which some operands, known by their identity, give way to others."""

    def built(part: object) -> object:
        if isinstance(part, list):
            return list(map(built, part))
        if not isinstance(part, exp.Expr):
            return part
        if id(part) in replaced:
            return replaced[id(part)].copy()
        return _with(part, replaced) if isinstance(part, exp.If) else part.copy()

    return type(node)(**{key: built(part) for key, part in node.args.items()})
