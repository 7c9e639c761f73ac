"""Let one part of a condition protect another, as in `b <> 0 AND a // b = 1`.

Engines evaluate the sides of AND and OR in any order, and sqlve takes them apart. So a part that may
raise an error is put in a CASE, which skips it wherever another part has settled the outcome.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from sqlglot import exp

FEW_VARIABLES = 3
FEW_PARTS = 8
_SAFE = (
    *(exp.Connector, exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Least, exp.Greatest),
    *(exp.Abs, exp.Floor, exp.Ceil, exp.Round, exp.Extract, exp.Year, exp.Month, exp.Day),
    *(exp.Lower, exp.Upper, exp.Length, exp.Substring, exp.Trim, exp.StartsWith, exp.Contains),
)


class _Guard(NamedTuple):
    """Wherever `settles` holds, the value of the parts that it guards does not matter."""

    settles: exp.Expr
    variables: set[str]


def may_fail(node: exp.Expr, truths: Container[str] = ()) -> bool:
    """Whether some states may make an expression raise an error, other than by overflow.

    `truths` are variables that are known to be boolean.
    """
    calls = (found for found in node.find_all(exp.Func) if not isinstance(found, _SAFE))
    return bool(_divisors(node)) or any(_variables(call) for call in calls if not _counts_truth(call, truths))


def _counts_truth(node: exp.Expr, truths: Container[str]) -> bool:
    """Whether it is a condition cast to a number, as in `(a = 1)::INT + (b = 1)::INT`."""
    if not isinstance(node, exp.Cast) or not node.to.is_type(*exp.DataType.INTEGER_TYPES):
        return False
    counted = node.this.unnest()
    if isinstance(counted, exp.Column):
        return counted.name in truths
    return isinstance(counted, exp.Predicate | exp.Connector | exp.Not)


def guarded(condition: exp.Expr) -> exp.Expr:
    """The same condition, wherever that raises no error.

    >>> guarded(exp.condition("a % b = 1 OR b = 0")).sql()
    '(b = 0) OR (CASE WHEN b = 0 THEN NULL ELSE a % b END = 1)'
    """
    return _guarded(condition, [])


def _variables(node: exp.Expr) -> set[str]:
    return {column.name for column in node.find_all(exp.Column)}


def _divisors(node: exp.Expr) -> set[str]:
    divisions = node.find_all(exp.IntDiv, exp.Mod, exp.Div)
    return {name for division in divisions for name in _variables(division.expression)}


def _guarded(node: exp.Expr, guards: Sequence[_Guard]) -> exp.Expr:
    if not may_fail(node):
        return node.copy()
    if isinstance(node, exp.Paren | exp.Not):
        return type(node)(this=_guarded(node.this, guards))
    if isinstance(node, exp.And | exp.Or):
        return _guarded_parts(node, list(guards))
    if isinstance(node, exp.EQ) and not any(
        isinstance(side, exp.Predicate) for side in node.iter_expressions()
    ):
        # An equality stays in view, since engines hash on it.
        return exp.EQ(this=_guarded(node.this, guards), expression=_guarded(node.expression, guards))
    inner = node.transform(lambda part: guarded(part) if isinstance(part, exp.And | exp.Or) else part)
    skips = [exp.If(this=guard.settles.copy(), true=exp.Null()) for guard in _relevant(guards, node)]
    return exp.Case(ifs=skips, default=inner) if skips else inner


def _guarded_parts(node: exp.And | exp.Or, guards: list[_Guard]) -> exp.Expr:
    """Each part guards those after it, and the safe parts come first."""
    is_and, parts, risky = isinstance(node, exp.And), [], 0
    for part in sorted(node.flatten(), key=may_fail):
        parts.append(exp.Paren(this=_guarded(part, guards)))
        risky += may_fail(part)
        # A guard is copied into all that it guards, so long chains of risky ones would swell the SQL.
        if not risky or risky + len(list(part.find_all(exp.Connector))) <= FEW_PARTS:
            alone = guarded(part)
            guards.append(_Guard(exp.Not(this=exp.Paren(this=alone)) if is_and else alone, _variables(part)))
    return (exp.and_ if is_and else exp.or_)(*parts, copy=False)


def _relevant(guards: Sequence[_Guard], part: exp.Expr) -> list[_Guard]:
    """A guard on other variables ties together what is cheaper apart, so only a divisor's may have any."""
    allowed, divisors = _variables(part), _divisors(part)
    for guard in guards:
        if guard.variables & divisors and len(guard.variables | allowed) <= FEW_VARIABLES:
            allowed |= guard.variables
    return [guard for guard in guards if guard.variables <= allowed]
