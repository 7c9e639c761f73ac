"""The forms in which SQL holds a semiring's values: their two operations, and their rule for ties.

A value has one or more columns. Zero is an absent row. In a lane or a circuit, where a row cannot be
absent, it is 0 or NULL.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, log10
from typing import ClassVar, TypeAlias

from sqlglot import exp

from sqlve.compiler.sql.syntax import (
    Columns,
    Expr,
    add,
    call,
    cast,
    columns,
    equal,
    fill,
    literal,
    multiply,
    ordinals,
    over,
    select,
)
from sqlve.planning.steps import Op

Value: TypeAlias = Columns
"""An expression for each column of one value."""

ROUNDING = 1e-15  # of one operation on doubles, with some room
SLACK = 10  # roundings by which two equal weights may differ


@dataclass(frozen=True)
class Numbers:
    """Values that multiply and add as they are.

    A form of one column defines `multiply`, `plus` and `aggregate` on its cells, and can be spread
    over lanes and circuits. A form of several defines `columns`, `one`, `times` and `total` instead.
    """

    type: str = "DOUBLE"
    identity: object = 1
    """The number that multiplying by changes nothing."""
    name: ClassVar[str] = "v"
    """What a script calls the column `v`. A form of several columns leaves it so."""
    spans_rows: ClassVar[bool] = False
    """Whether one key's value takes several rows."""
    zero_is_null: ClassVar[bool] = False
    repeats_cells: ClassVar[bool] = False
    """Whether `multiply` and `plus` spell their cells twice, and so had better take two columns."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The last is `v`, by which values are compared."""
        return ("v",)

    def one(self) -> Value:
        return {"v": self.neutral()}

    def lift(self, cell: Expr) -> Value:
        """The value of a factor's plain number."""
        return {**self.one(), "v": cell}

    def times(self, values: Sequence[Value]) -> Value:
        return {"v": self.multiply([value["v"] for value in values])}

    def total(self, op: Op, rows: exp.Select, keys: Columns, cells: Columns, few: bool = False) -> exp.Select:
        """Marginalize one value, or several lanes, across rows.

        `rows` has its FROM and WHERE; `few` promises that they fit in memory.
        """
        return grouped(rows, keys, {name: self.aggregate(op, cell) for name, cell in cells.items()})

    def first_rows(self, alias: str) -> list[Expr]:
        """The conditions that leave one row for each key."""
        return []

    def neutral(self) -> Expr:
        return cast(literal(self.identity), self.type)

    def zero(self) -> Expr:
        return exp.Null() if self.zero_is_null else literal(0)

    def nonzero(self, lanes: Sequence[Expr]) -> Expr:
        """Whether any of the cells is not zero."""
        return fill(":total > 0", total=add(lanes))

    def multiply(self, cells: Sequence[Expr]) -> Expr:
        return multiply(cells)

    def plus(self, op: Op, cells: Sequence[Expr]) -> Expr:
        """Marginalize within a row."""
        if len(cells) == 1 or op is Op.SUM:
            return add(cells)
        return call("GREATEST" if op is Op.MAX else "LEAST", *cells)

    def has_lanes(self, op: Op) -> bool:
        return len(self.columns) == 1

    def adds_within_rows(self) -> bool:
        """Whether a circuit can hold these values."""
        return len(self.columns) == 1

    def aggregate(self, op: Op, cell: Expr) -> Expr:
        return call(op.name, cell)

    def log(self, cell: Expr) -> Expr:
        """The natural logarithm of a cell that is not zero."""
        return call("LN", cell)

    def share(self, part: Expr, total: Expr) -> Expr:
        """A plain quotient of at most one. It means nothing where the total is zero."""
        return fill(":part / NULLIF(:total, 0)", part=part, total=total)

    def ties(self, cell: Expr, best: Expr) -> Expr:
        """Whether a cell is as good as another that may be better. Among ties the earliest is chosen."""
        return equal(cell, best)

    def rank(self, cell: Expr) -> Expr:
        """What to sort by, so that ties stay together."""
        return cell


def grouped(rows: exp.Select, keys: Columns, totals: Columns) -> exp.Select:
    """The totals of some rows for each key. With no rows there is no total."""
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

    def ties(self, cell: Expr, best: Expr) -> Expr:
        return fill(":v >= :best * :share", v=cell, best=best, share=1 - SLACK * ROUNDING)

    def log(self, cell: Expr) -> Expr:
        plain = super().log(cell)
        return add([plain, literal(self.scale)]) if self.scale else plain


@dataclass(frozen=True)
class Integers(Numbers):
    name = "n"

    def aggregate(self, op: Op, cell: Expr) -> Expr:
        total = super().aggregate(op, cell)
        return cast(total, self.type) if self.type == "BIGINT" else total

    def log(self, cell: Expr) -> Expr:
        return super().log(cast(cell, "DOUBLE"))


@dataclass(frozen=True)
class Additive(Numbers):
    """Values that combine by adding. NULL is the zero, which GREATEST, LEAST and the aggregates skip."""

    identity: object = 0
    name, zero_is_null = "cost", True

    def nonzero(self, lanes: Sequence[Expr]) -> Expr:
        value = lanes[0] if len(lanes) == 1 else exp.Coalesce(this=lanes[0], expressions=list(lanes[1:]))
        return fill(":v IS NOT NULL", v=value)

    def multiply(self, cells: Sequence[Expr]) -> Expr:
        return add(cells)


@dataclass(frozen=True)
class Logs(Additive):
    """Natural logarithms of weights. They hold any range, but a sum needs its largest term first."""

    name = "log_p"

    def has_lanes(self, op: Op) -> bool:
        return op is not Op.SUM

    def log(self, cell: Expr) -> Expr:
        return cell

    def greatest(self, cells: Sequence[Expr]) -> Expr:
        """For `sum_below`. Not every engine's GREATEST skips NULL."""
        return call("GREATEST", *(fill("COALESCE(:v, :none)", v=cell, none=-inf) for cell in cells))

    def sum_below(self, top: Expr, cells: Sequence[Expr]) -> Expr:
        """The sum within a row, given the `greatest` of its terms."""
        shares = add([fill("COALESCE(EXP(:v - :top), 0)", v=cell, top=top) for cell in cells])
        return fill(":top + LN(NULLIF(:shares, 0))", top=top, shares=shares)

    def share(self, part: Expr, total: Expr) -> Expr:
        """Rounding may put a part above its total."""
        return fill("COALESCE(EXP(-ABS(:part - :total)), 0)", part=part, total=total)

    def ties(self, cell: Expr, best: Expr) -> Expr:
        """Logarithms are rounded, and an engine's sums differ from run to run in their last digits."""
        template = ":best - :v <= :rounding * (:slack + ABS(:v))"
        return fill(template, v=cell, best=best, rounding=ROUNDING, slack=SLACK)

    def rank(self, cell: Expr) -> Expr:
        return call("ROUND", cell, literal(round(-log10(SLACK * ROUNDING))))

    def total(self, op: Op, rows: exp.Select, keys: Columns, cells: Columns, few: bool = False) -> exp.Select:
        if op is not Op.SUM:
            return super().total(op, rows, keys, cells)
        ((name, value),) = cells.items()
        if few:  # lists are quicker than a window, but cannot spill to disk
            terms = grouped(rows, keys, {"top": call("MAX", value), "terms": call("LIST", value)})
            total = fill("top + LN(LIST_SUM([EXP(x - top) FOR x IN terms]))")
            return select({**columns(keys), name: total}, terms)
        terms = _listing(rows, {**keys, "term": value, "top": over(call("MAX", value), keys.values())})
        total = fill("MAX(top) + LN(SUM(EXP(term - top)))")
        return grouped(select({}, terms), columns(keys), {name: total})
