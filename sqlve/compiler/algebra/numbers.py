"""The forms in which SQL holds a semiring's values, and its two operations in each form.

Zero is an absent row. In a lane, where a row cannot be absent, it is 0 or NULL.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

from sqlglot import exp

from sqlve.compiler.sql.syntax import (
    Columns,
    Expr,
    add,
    call,
    cast,
    column,
    columns,
    equal,
    fill,
    join,
    literal,
    meaning,
    multiply,
    ordinals,
    over,
    select,
    values,
)
from sqlve.planning.steps import Op

DIGIT = "e"
TIE = 1e-12  # in scoring, which picks states but reports no value for them


@dataclass(frozen=True)
class Numbers:
    """Values that multiply and add as they are."""

    type: str = "DOUBLE"
    name: ClassVar[str] = "value"
    extra: ClassVar[tuple[str, ...]] = ()
    """Columns that belong to a value, beside the value column."""

    def one(self) -> Expr:
        return cast(literal(1), self.type)

    def zero(self) -> Expr:
        return literal(0)

    def nonzero(self, lanes: Sequence[Expr]) -> Expr:
        """Whether any of the values is not zero."""
        return fill(":total > 0", total=add(lanes))

    def times(self, terms: Sequence[Expr]) -> Expr:
        return multiply(terms)

    def plus(self, op: Op, terms: Sequence[Expr]) -> Expr:
        """Marginalize across lanes."""
        if len(terms) == 1 or op is Op.SUM:
            return add(terms)
        return call("GREATEST" if op is Op.MAX else "LEAST", *terms)

    def has_lanes(self, op: Op) -> bool:
        return True

    def aggregate(self, op: Op, value: Expr) -> Expr:
        return call(op.name, value)

    def total(self, op: Op, rows: exp.Select, keys: Columns, lanes: Columns, few: bool = False) -> exp.Select:
        """Marginalize across rows. `rows` has its FROM and WHERE; `few` promises that they fit in memory."""
        return _grouped(rows, keys, {name: self.aggregate(op, value) for name, value in lanes.items()})

    def log(self, value: Expr) -> Expr:
        """The natural logarithm of a value that is not zero."""
        return call("LN", value)

    def ties(self, value: Expr, best: Expr) -> Expr:
        """Whether a value is as good as the best."""
        return equal(value, best)

    def rank(self, regret: Expr) -> Expr:
        """What to sort distances from the best by, so that ties stay together."""
        return regret


def _grouped(rows: exp.Select, keys: Columns, totals: Columns) -> exp.Select:
    rows.set("expressions", select({**keys, **totals}).expressions)
    if keys:
        rows.set("group", exp.Group(expressions=ordinals(keys)))
    else:
        rows.set("having", exp.Having(this=fill("COUNT(*) > 0")))
    return rows


def _listing(rows: exp.Select, outputs: Columns) -> exp.Select:
    rows.set("expressions", select(outputs).expressions)
    return rows


@dataclass(frozen=True)
class Unit(Numbers):
    """A relation whose rows are all one, in whatever form its reader wants. It has no value column."""


@dataclass(frozen=True)
class Scaled(Numbers):
    """Doubles that stand for `value * exp(scale)`."""

    scale: float = 0.0

    def log(self, value: Expr) -> Expr:
        plain = super().log(value)
        return add([plain, literal(self.scale)]) if self.scale else plain


@dataclass(frozen=True)
class Integers(Numbers):
    name = "n"

    def aggregate(self, op: Op, value: Expr) -> Expr:
        total = super().aggregate(op, value)
        return cast(total, self.type) if self.type == "BIGINT" else total

    def log(self, value: Expr) -> Expr:
        return super().log(cast(value, "DOUBLE"))


@dataclass(frozen=True)
class Additive(Numbers):
    """Values that combine by adding. NULL is the zero, which GREATEST, LEAST and the aggregates skip."""

    name = "cost"

    def one(self) -> Expr:
        return cast(literal(0), self.type)

    def zero(self) -> Expr:
        return exp.Null()

    def nonzero(self, lanes: Sequence[Expr]) -> Expr:
        value = lanes[0] if len(lanes) == 1 else exp.Coalesce(this=lanes[0], expressions=list(lanes[1:]))
        return fill(":v IS NOT NULL", v=value)

    def times(self, terms: Sequence[Expr]) -> Expr:
        return add(terms)


@dataclass(frozen=True)
class Logs(Additive):
    """Natural logarithms of weights. They hold any range, but a sum needs its largest term first."""

    name = "log_p"

    def has_lanes(self, op: Op) -> bool:
        return op is not Op.SUM

    def log(self, value: Expr) -> Expr:
        return value

    def ties(self, value: Expr, best: Expr) -> Expr:
        """Logarithms are rounded, and an engine's sums differ from run to run in their last digits."""
        return fill("ABS(:v - :best) <= 1e-15 * (10 + ABS(:v))", v=value, best=best)

    def rank(self, regret: Expr) -> Expr:
        return call("ROUND", regret, literal(14))

    def total(self, op: Op, rows: exp.Select, keys: Columns, lanes: Columns, few: bool = False) -> exp.Select:
        if op is not Op.SUM:
            return super().total(op, rows, keys, lanes)
        ((name, value),) = lanes.items()
        if few:  # lists are quicker than a window, but cannot spill to disk
            terms = _grouped(rows, keys, {"top": call("MAX", value), "terms": call("LIST", value)})
            total = fill("top + LN(LIST_SUM([EXP(x - top) FOR x IN terms]))")
            return select({**columns(keys), name: total}, terms)
        terms = _listing(rows, {**keys, "term": value, "top": over(call("MAX", value), keys.values())})
        total = fill("MAX(top) + LN(SUM(EXP(term - top)))")
        return _grouped(select({}, terms), columns(keys), {name: total})


@dataclass(frozen=True)
class Digits(Numbers):
    """Integers of any size: a key has a row for each digit `e`, and stands for the sum of `v * BASE^e`.

    A product is then a join that adds the `e`. Carries move one round only, which keeps digits
    small enough. A key has a row for each `e` from 0 to its highest, zeros included.
    """

    type: str = "BIGINT"
    extra = (DIGIT,)
    PLACES: ClassVar[int] = 12
    BASE: ClassVar[int] = 10**PLACES

    def times(self, terms: Sequence[Expr]) -> Expr:
        return multiply([cast(terms[0], "HUGEINT"), *terms[1:]])

    def has_lanes(self, op: Op) -> bool:
        return False

    def log(self, value: Expr) -> Expr:
        """A bound on the whole number, if this is its highest digit."""
        return fill("LN(:v + 5) + e * LN(:base)", v=value, base=self.BASE)

    def total(self, op: Op, rows: exp.Select, keys: Columns, lanes: Columns, few: bool = False) -> exp.Select:
        (name,) = lanes
        return self.carry(super().total(op, rows, keys, lanes), list(keys), name)

    def carry(self, rows: Expr, keys: Sequence[str], name: str) -> exp.Select:
        """Split values below 10^36 into three digits. `keys` end with the digit's position."""
        units = [(place, self.BASE**place, self.BASE ** (place + 1)) for place in range(3)]
        places = values(["place", "unit", "next_unit"], units)
        digit = fill("(:v % p.next_unit) // p.unit", v=column(name, "t"))  # Spark's quotient is a BIGINT
        position = fill("t.e + p.place")
        wanted = fill(":v >= p.unit OR p.place = 0", v=column(name, "t"))
        split = select({}, rows, joins=[join(places, "p", [])], where=[wanted])
        total = cast(call("SUM", digit), "BIGINT")
        return _grouped(split, {**columns(keys, "t"), DIGIT: position}, {name: total})

    def whole(self, value: Expr, kind: str) -> Expr:
        """The aggregate that puts a key's digits together, as an integer type or as VARCHAR."""
        if kind == "VARCHAR":
            # A digit may be over the base, so the number is its remainders side by side plus its carries.
            template = "STRING_AGG(LPAD(CAST(:part AS TEXT), :places, '0'), '' ORDER BY e DESC)"
            low, high = (
                fill(template, part=fill(part, v=value, base=self.BASE), places=self.PLACES)
                for part in (":v % :base", ":v // :base")
            )
            total = "CAST(:low AS BIGNUM) + CAST(:high || :zeros AS BIGNUM)"
            text = cast(fill(total, low=low, high=high, zeros="0" * self.PLACES), kind)
            return meaning(text, "JOIN_DIGITS", value, column(DIGIT), *map(literal, (self.BASE, self.PLACES)))
        units = [cast(literal(self.BASE**place), "HUGEINT") for place in range(4)]
        return cast(fill("SUM(:v * LIST_EXTRACT([:units], e + 1))", v=value, units=units), kind)


@dataclass(frozen=True)
class Custom(Additive):
    """The values of a semiring that a user defined."""

    marginalize: str = "MAX"
    combine: Expr | None = None
    neutral: object = 1
    name = "value"

    def one(self) -> Expr:
        return cast(literal(self.neutral), self.type)

    def times(self, terms: Sequence[Expr]) -> Expr:
        def combined(a: Expr, b: Expr) -> Expr:
            def put(node: Expr) -> Expr:
                is_operand = isinstance(node, exp.Column)
                return exp.Paren(this=(a if node.name.lower() == "a" else b).copy()) if is_operand else node

            assert self.combine is not None
            return cast(self.combine.transform(put), self.type)

        return reduce(combined, terms)

    def has_lanes(self, op: Op) -> bool:
        return False

    def aggregate(self, op: Op, value: Expr) -> Expr:
        return cast(call(self.marginalize, value), self.type)
