"""A user's expression, spelled so that every engine gives it DuckDB's meaning, or else kept to DuckDB.

Only what is listed here is translated, and only for the listed types of operands. Where engines still
differ, as in an overflow, one of them raises an error.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from sqlve.compiler.sql.syntax import Expr, cast, literal, operand

DUCKDB_ONLY = "duckdb_only"  # an argument of a node: the error with which any other dialect refuses it
SPELLED = "spelled"  # an argument of an operator: the name under which dialects spell it

_NUMBERS = ("integer", "decimal", "double")  # each takes in those before it
_KINDS = {
    "integer": r"U?(TINYINT|SMALLINT|INT|INTEGER)|BIGINT",
    "decimal": r"UBIGINT|HUGEINT|(DECIMAL|NUMERIC)(\(.*\))?",
    "double": r"DOUBLE( PRECISION)?",
    "text": r"VARCHAR|TEXT",
    "boolean": r"BOOL(EAN)?",
    "date": r"DATE",
    "timestamp": r"TIMESTAMP(NTZ)?",
    "timestamp with a zone": r"TIMESTAMPTZ|TIMESTAMP WITH TIME ZONE",
}
_DAY, _TIME = r"\d{4}-\d\d-\d\d", r" \d\d:\d\d:\d\d(\.\d{1,6})?"
_WRITTEN = {
    "date": ("DATE", _DAY),
    "timestamp": ("TIMESTAMP", f"{_DAY}({_TIME})?"),
    "timestamp with a zone": ("TIMESTAMPTZ", rf"{_DAY}{_TIME}[+-]\d\d:\d\d"),
}
_CASTS = {
    ("integer", "text"),
    ("text", "integer"),
    ("text", "double"),
    ("text", "text"),
    *((kind, "double") for kind in _NUMBERS),
}


class _Typed(NamedTuple):
    node: Expr
    kind: str


class _Differs(Exception):
    """Engines may disagree on the meaning of the node that is its argument."""


def portable(node: Expr, types: Mapping[str, str], result: str, owner: str) -> Expr:
    """An expression of the SQL type `result`, on columns of the given types.

    >>> from sqlve.compiler.sql.syntax import fill
    >>> portable(fill("a / 2 > 1"), {"a": "INTEGER"}, "BOOLEAN", "the rule").sql("duckdb")
    '(CAST(a AS DOUBLE) / CAST(2 AS DOUBLE)) > 1'
    """
    try:
        typed = _Translator({name: _kind(found) for name, found in types.items()}).visit(node)
        if _common(node, [typed, _Typed(node, _kind(result))]) != _kind(result):
            raise _Differs(node)
        return typed.node
    except _Differs as differs:
        (part,) = differs.args
        operands = dict.fromkeys(
            f"{found.name} is {types[found.name]}" for found in part.find_all(exp.Column)
        )
        refusal = f"{owner} has {part.sql('duckdb')}" + (f" ({', '.join(operands)})" if operands else "")
        return exp.Paren(this=true_division(node), **{DUCKDB_ONLY: refusal})


def true_division(node: Expr) -> Expr:
    """DuckDB's setting integer_division changes the operator `/`, but not the function."""
    wrapped = exp.Paren(this=node.copy())
    for division in reversed(list(wrapped.find_all(exp.Div))):
        name = exp.Identifier(this="/", quoted=True)
        division.replace(exp.Anonymous(this=name, expressions=[division.this, division.expression]))
    found: Expr = wrapped.this
    return found


def _kind(sql_type: str) -> str:
    found = (kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, sql_type.upper()))
    return next(found, "other")


def _common(node: Expr, parts: Sequence[_Typed]) -> str:
    """The kind to which all engines bring some operands."""
    kinds = {part.kind for part in parts} - {"null"}
    if kinds and kinds <= set(_NUMBERS):
        return max(kinds, key=_NUMBERS.index)
    if len(kinds) != 1 or "other" in kinds:
        raise _Differs(node)
    return kinds.pop()


def _require(holds: object, node: Expr) -> None:
    if not holds:
        raise _Differs(node)


def _with(node: Expr, **parts: Any) -> Expr:
    return type(node)(**{**node.args, **parts})


def _widened(part: _Typed, kind: str) -> Expr:
    """Engines differ in the width that they give a small integer."""
    is_narrow = kind == "integer" and not isinstance(part.node.unnest(), exp.Binary)
    if is_narrow or (kind == "double" and (part.kind != kind or isinstance(part.node, exp.Column))):
        return cast(part.node, "BIGINT" if is_narrow else "DOUBLE")
    return operand(part.node)


def _written(part: _Typed, kind: str) -> _Typed:
    """Text in ISO form, as the date or timestamp that it stands for."""
    if kind in _WRITTEN and part.node.is_string and re.fullmatch(_WRITTEN[kind][1], part.node.name):
        return _Typed(cast(part.node, _WRITTEN[kind][0]), kind)
    return part


class _Translator:
    def __init__(self, kinds: Mapping[str, str]) -> None:
        self.kinds = kinds

    def visit(self, node: Expr) -> _Typed:
        _require(type(node) in _RULES, node)
        return _RULES[type(node)](self, node)

    def _of_kind(self, node: Expr, key: str, *kinds: str) -> _Typed:
        part = self.visit(node.args[key])
        _require(part.kind in kinds, node)
        return part

    def _alike(self, node: Expr, operands: Sequence[Expr]) -> tuple[list[Expr], str]:
        """Operands of one kind. A bare condition is not one, since parsers differ on what it takes in."""
        _require(not any(isinstance(found, exp.Predicate | exp.Not) for found in operands), node)
        parts = [self.visit(found) for found in operands]
        for kind in {part.kind for part in parts}:
            parts = [_written(part, kind) for part in parts]
        return [operand(part.node) for part in parts], _common(node, parts)

    def column(self, node: Expr) -> _Typed:
        return _Typed(node.copy(), self.kinds[node.name])

    def constant(self, node: Expr) -> _Typed:
        if not node.is_number:
            kind = "text" if node.is_string else "null" if isinstance(node, exp.Null) else "boolean"
            return _Typed(node.copy(), kind)
        if re.fullmatch(r"\d{1,18}", node.name):
            return _Typed(node.copy(), "integer")
        if re.fullmatch(r"\d{0,19}\.?\d{0,19}", node.name):
            return _Typed(node.copy(), "decimal")
        _require(re.fullmatch(r"[\d.]+[eE][+-]?\d+", node.name), node)
        return _Typed(literal(float(node.name)), "double")

    def parenthesized(self, node: Expr) -> _Typed:
        return self.visit(node.this)

    def logic(self, node: Expr) -> _Typed:
        parts = [self.visit(part) for part in ([node.this] if isinstance(node, exp.Not) else node.flatten())]
        _require(all(part.kind in ("boolean", "null") for part in parts), node)
        result, *rest = (operand(part.node) for part in parts)
        for part in rest:
            result = type(node)(this=result, expression=part)
        return _Typed(result if rest else exp.Not(this=result), "boolean")

    def comparison(self, node: Expr) -> _Typed:
        keys = ["this", "low", "high"] if isinstance(node, exp.Between) else ["this", "expression"]
        _require(not node.args.get("symmetric"), node)
        parts, kind = self._alike(node, [node.args[key] for key in keys])
        if kind == "text" and not isinstance(parts[0], exp.Column | exp.Literal):
            parts[0] = cast(parts[0], "VARCHAR")  # which gives it the collation that sorts by bytes
        return _Typed(_with(node, **dict(zip(keys, parts))), "boolean")

    def membership(self, node: Expr) -> _Typed:
        _require(node.expressions, node)
        (subject, *listed), _ = self._alike(node, [node.this, *node.expressions])
        return _Typed(_with(node, this=subject, expressions=listed), "boolean")

    def test(self, node: Expr) -> _Typed:
        (subject,), kind = self._alike(node, [node.this])
        is_truth = isinstance(node.expression, exp.Boolean) and kind == "boolean"
        _require(is_truth or isinstance(node.expression, exp.Null), node)
        return _Typed(_with(node, this=subject, expression=node.expression.copy()), "boolean")

    def like(self, node: Expr) -> _Typed:
        """Most engines take a backslash for an escape."""
        _require(node.expression.is_string and "\\" not in node.expression.name, node)
        subject = operand(self._of_kind(node, "this", "text").node)
        return _Typed(_with(node, this=subject, expression=node.expression.copy()), "boolean")

    def arithmetic(self, node: Expr) -> _Typed:
        parts = [self.visit(node.this), self.visit(node.expression)]
        kind = _common(node, parts)
        if kind == "date" and isinstance(node, exp.Sub):
            days = exp.Sub(this=operand(parts[0].node), expression=operand(parts[1].node))
            return _Typed(cast(_with(days, **{SPELLED: "DAYS_BETWEEN"}), "BIGINT"), "integer")
        _require(kind == "integer" if isinstance(node, exp.IntDiv | exp.Mod) else kind in _NUMBERS, node)
        kind = "double" if isinstance(node, exp.Div) else kind
        result = type(node)(this=_widened(parts[0], kind), expression=_widened(parts[1], kind))
        if isinstance(node, exp.IntDiv):
            result.set(SPELLED, "WHOLE_QUOTIENT")
        elif isinstance(node, exp.Div) and not (node.expression.is_number and node.expression.to_py()):
            result.set(SPELLED, "QUOTIENT")
        return _Typed(result, kind)

    def bits(self, node: Expr) -> _Typed:
        """Parsers differ on whether these operators bind tighter than others."""
        _require(not any(isinstance(part, exp.Binary) for part in node.iter_expressions()), node)
        left, right = (self._of_kind(node, key, "integer") for key in ("this", "expression"))
        return _Typed(
            type(node)(this=_widened(left, "integer"), expression=_widened(right, "integer")), "integer"
        )

    def sign(self, node: Expr) -> _Typed:
        part = self._of_kind(node, "this", *_NUMBERS)
        value = operand(part.node) if part.node.is_number else _widened(part, part.kind)
        return _Typed(_with(node, this=value), part.kind)

    def rounded(self, node: Expr) -> _Typed:
        """Spark's and Snowflake's results have other types, but the same values."""
        _require(not node.args.get("decimals") and not node.args.get("to"), node)
        part = self._of_kind(node, "this", "decimal", "double")
        result = _with(node, this=_widened(part, part.kind))
        return _Typed(cast(result, "DOUBLE") if part.kind == "double" else result, part.kind)

    def extreme(self, node: Expr) -> _Typed:
        """Some engines skip a NULL, and others return it."""
        _require(not node.find(exp.Null, exp.Case, exp.If, exp.Nullif), node)
        (first, *rest), kind = self._alike(node, [node.this, *node.expressions])
        _require(kind in (*_NUMBERS, *_WRITTEN), node)
        return _Typed(_with(node, this=first, expressions=rest), kind)

    def coalesce(self, node: Expr) -> _Typed:
        parts = [self.visit(part) for part in (node.this, *node.expressions)]
        first, *rest = (part.node for part in parts)
        return _Typed(exp.Coalesce(this=first, expressions=rest), _common(node, parts))

    def null_if(self, node: Expr) -> _Typed:
        kind = self.visit(node.this).kind
        (value, other), common = self._alike(node, [node.this, node.expression])
        _require(kind == common, node)
        return _Typed(exp.Nullif(this=value, expression=other), kind)

    def choice(self, node: Expr) -> _Typed:
        branches = [node] if isinstance(node, exp.If) else node.args["ifs"]
        tests = [branch.this for branch in branches]
        if isinstance(node, exp.Case) and node.this:
            tests = [exp.EQ(this=node.this.copy(), expression=test.copy()) for test in tests]
        conditions = [self.visit(test) for test in tests]
        _require(all(condition.kind == "boolean" for condition in conditions), node)
        otherwise = self.visit(node.args.get("default") or node.args.get("false") or exp.Null())
        results = [self.visit(branch.args["true"]) for branch in branches]
        ifs = [exp.If(this=test.node, true=result.node) for test, result in zip(conditions, results)]
        return _Typed(exp.Case(ifs=ifs, default=otherwise.node), _common(node, [*results, otherwise]))

    def conversion(self, node: Expr) -> _Typed:
        part, name = self.visit(node.this), node.args["to"].sql("duckdb")
        kind = _kind(name)
        if (written := _written(part, kind)) is not part:
            return written
        if (part.kind, kind) == ("boolean", "integer"):
            return _Typed(cast(part.node, "INT"), kind)
        is_signed = name in ("INT", "BIGINT") or kind != "integer"
        _require(is_signed and ((part.kind, kind) in _CASTS or part.kind == kind == "integer"), node)
        return _Typed(cast(part.node, name), kind)

    def concatenation(self, node: Expr) -> _Typed:
        parts = {key: operand(self._of_kind(node, key, "text").node) for key in ("this", "expression")}
        return _Typed(exp.DPipe(**parts), "text")

    def length(self, node: Expr) -> _Typed:
        _require(not node.args.get("binary"), node)
        return _Typed(exp.Length(this=self._of_kind(node, "this", "text").node), "integer")

    def substring(self, node: Expr) -> _Typed:
        """Engines differ on positions before the first."""
        numbers = {key: node.args[key].copy() for key in ("start", "length") if node.args.get(key)}
        _require(all(number.is_int and number.to_py() > 0 for number in numbers.values()), node)
        return _Typed(exp.Substring(this=self._of_kind(node, "this", "text").node, **numbers), "text")

    def date_part(self, node: Expr) -> _Typed:
        unit, key = (node.name.upper(), "expression") if isinstance(node, exp.Extract) else (node.key, "this")
        _require(unit.upper() in ("YEAR", "MONTH", "DAY"), node)
        moment = self._of_kind(node, key, "date", "timestamp").node
        return _Typed(
            cast(exp.Extract(this=exp.Var(this=unit.upper()), expression=moment), "BIGINT"), "integer"
        )


_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ)
_RULES: dict[type, Callable[[_Translator, Expr], _Typed]] = {
    exp.Column: _Translator.column,
    exp.Paren: _Translator.parenthesized,
    exp.In: _Translator.membership,
    exp.Is: _Translator.test,
    exp.Like: _Translator.like,
    exp.Coalesce: _Translator.coalesce,
    exp.Nullif: _Translator.null_if,
    exp.Cast: _Translator.conversion,
    exp.DPipe: _Translator.concatenation,
    exp.Length: _Translator.length,
    exp.Substring: _Translator.substring,
    **dict.fromkeys((exp.Literal, exp.Boolean, exp.Null), _Translator.constant),
    **dict.fromkeys((exp.And, exp.Or, exp.Not), _Translator.logic),
    **dict.fromkeys((*_COMPARISONS, exp.Between), _Translator.comparison),
    **dict.fromkeys((exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod), _Translator.arithmetic),
    **dict.fromkeys((exp.BitwiseAnd, exp.BitwiseOr), _Translator.bits),
    **dict.fromkeys((exp.Neg, exp.Abs), _Translator.sign),
    **dict.fromkeys((exp.Floor, exp.Ceil), _Translator.rounded),
    **dict.fromkeys((exp.Least, exp.Greatest), _Translator.extreme),
    **dict.fromkeys((exp.Case, exp.If), _Translator.choice),
    **dict.fromkeys((exp.Extract, exp.Year, exp.Month, exp.Day), _Translator.date_part),
}
