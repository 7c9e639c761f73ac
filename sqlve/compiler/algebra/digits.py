"""Integers of any size, as a value of two columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from sqlglot import exp

from sqlve.compiler.algebra.numbers import Numbers, Value, grouped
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
    select,
    values,
)
from sqlve.planning.steps import Op


@dataclass(frozen=True)
class Digits(Numbers):
    """Integers of any size: a key has a row for each digit `e`, and stands for the sum of `v * BASE^e`.

    A product is then a join that adds the `e`. Carries move one round only, which keeps digits
    small enough. A key has a row for each `e` from 0 to its highest, zeros included.
    """

    type: str = "BIGINT"
    spans_rows = True
    PLACES: ClassVar[int] = 12
    BASE: ClassVar[int] = 10**PLACES

    @property
    def columns(self) -> tuple[str, ...]:
        return "e", "v"

    def one(self) -> Value:
        return {"e": literal(0), "v": self.neutral()}

    def times(self, values: Sequence[Value]) -> Value:
        first, *others = (value["v"] for value in values)
        return {"e": add([value["e"] for value in values]), "v": multiply([cast(first, "HUGEINT"), *others])}

    def first_rows(self, alias: str) -> list[Expr]:
        return [equal(column("e", alias), literal(0))]

    def log(self, cell: Expr) -> Expr:
        """A bound on the whole number, if this is its highest digit."""
        return fill("LN(:v + 5) + e * LN(:base)", v=cell, base=self.BASE)

    def total(self, op: Op, rows: exp.Select, keys: Columns, cells: Columns, few: bool = False) -> exp.Select:
        by_digit = {**keys, "e": cells["e"]}
        return self.carry(super().total(op, rows, by_digit, {"v": cells["v"]}), list(keys))

    def carry(self, rows: Expr, keys: Sequence[str]) -> exp.Select:
        """Split values below 10^36 into three digits."""
        units = [(place, self.BASE**place, self.BASE ** (place + 1)) for place in range(3)]
        places = values(["place", "unit", "next_unit"], units)
        digit = fill("(:v % p.next_unit) // p.unit", v=column("v", "t"))  # Spark's quotient is a BIGINT
        position = fill("t.e + p.place")
        wanted = fill(":v >= p.unit OR p.place = 0", v=column("v", "t"))
        split = select({}, rows, joins=[join(places, "p", [])], where=[wanted])
        total = cast(call("SUM", digit), "BIGINT")
        return grouped(split, {**columns(keys, "t"), "e": position}, {"v": total})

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
            return meaning(text, "JOIN_DIGITS", value, column("e"), *map(literal, (self.BASE, self.PLACES)))
        units = [cast(literal(self.BASE**place), "HUGEINT") for place in range(4)]
        return cast(fill("SUM(:v * LIST_EXTRACT([:units], e + 1))", v=value, units=units), kind)
