"""A weight and an expected utility, as a value of two columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlve.compiler.algebra.numbers import Numbers, Value, grouped
from sqlve.compiler.sql.syntax import Columns, Expr, add, call, cast, columns, fill, literal, over, select
from sqlve.planning.steps import Op

TIE = 1e-13  # a sum of terms of both signs loses more digits than a product does


@dataclass(frozen=True)
class Prospects(Numbers):
    """`log_p` is the logarithm of a weight, and `v` the mean utility of the assignments that make it up.

    Utilities add where weights multiply, so they need no joint table of their own.
    """

    @property
    def columns(self) -> tuple[str, ...]:
        return "log_p", "v"

    def one(self) -> Value:
        return self.gain(literal(0))

    def lift(self, cell: Expr) -> Value:
        return {**self.one(), "log_p": call("LN", cell)}

    def gain(self, utility: Expr) -> Value:
        return {"log_p": cast(literal(0), self.type), "v": cast(utility, self.type)}

    def times(self, values: Sequence[Value]) -> Value:
        return {name: add([value[name] for value in values]) for name in self.columns}

    def total(self, op: Op, rows: exp.Select, keys: Columns, cells: Columns, few: bool = False) -> exp.Select:
        """A decision goes after all that it influences, so each of its states has the same weight."""
        if op is not Op.SUM:
            return super().total(op, rows, keys, cells)
        top = over(call("MAX", cells["log_p"]), keys.values())
        rows.set("expressions", select({**keys, **cells, "top": top}).expressions)
        totals = {
            "log_p": fill("MAX(top) + LN(SUM(EXP(t.log_p - top)))"),
            "v": fill("SUM(t.v * EXP(t.log_p - top)) / SUM(EXP(t.log_p - top))"),
        }
        return grouped(select({}, rows), columns(keys), totals)

    def ties(self, cell: Expr, best: Expr) -> Expr:
        return fill(":best - :v <= :tie * ABS(:best)", v=cell, best=best, tie=TIE)
