"""Let one part of a condition protect another, as in `b <> 0 AND a // b = 1`.

Engines evaluate the sides of AND and OR in any order, and sqlve takes them apart. So a part that may
raise an error is put in a CASE, which skips it wherever another part has settled the outcome.
"""

from collections.abc import Sequence

from sqlglot import exp

FEW_VARIABLES = 3
_SAFE_FUNCTIONS = (
    exp.Connector,
    exp.Case,
    exp.If,
    exp.Coalesce,
    exp.Nullif,
    exp.Least,
    exp.Greatest,
    exp.Abs,
)


def may_fail(node: exp.Expr) -> bool:
    """Whether some states may make an expression raise an error, other than by overflow."""
    divisors = (found.expression for found in node.find_all(exp.IntDiv, exp.Mod, exp.Div))
    calls = (found for found in node.find_all(exp.Func) if not isinstance(found, _SAFE_FUNCTIONS))
    return any(part.find(exp.Column) for part in (*divisors, *calls))


def guarded(condition: exp.Expr) -> exp.Expr:
    """The same condition, wherever that raises no error.

    >>> guarded(exp.condition("a % b = 1 OR b = 0")).sql()
    '(b = 0) OR (CASE WHEN b = 0 THEN NULL ELSE a % b = 1 END)'
    """
    names = _names(condition)
    # In a long condition, a guard on other variables would tie together parts that are cheap apart.
    return _guarded(condition, [], names if len(names) <= FEW_VARIABLES else set())


def _names(node: exp.Expr) -> set[str]:
    return {column.name for column in node.find_all(exp.Column)}


def _guarded(node: exp.Expr, settled: Sequence[exp.Expr], free: set[str]) -> exp.Expr:
    """Wherever one of `settled` holds, the node's value does not matter."""
    if not may_fail(node):
        return node.copy()
    if isinstance(node, exp.Paren | exp.Not):
        return type(node)(this=_guarded(node.this, settled, free))
    if isinstance(node, exp.And | exp.Or):
        parts, settled = [], list(settled)
        for part in sorted(node.flatten(), key=may_fail):
            parts.append(exp.Paren(this=_guarded(part, settled, free)))
            alone = _guarded(part, [], free)
            settled.append(exp.Not(this=exp.Paren(this=alone)) if isinstance(node, exp.And) else alone)
        return (exp.and_ if isinstance(node, exp.And) else exp.or_)(*parts, copy=False)
    inner = node.transform(lambda n: _guarded(n, [], free) if isinstance(n, exp.And | exp.Or) else n)
    allowed = free | _names(node)
    skips = [exp.If(this=test.copy(), true=exp.Null()) for test in settled if _names(test) <= allowed]
    return exp.Case(ifs=skips, default=inner) if skips else inner
