"""A semiring that a user defines in SQL."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from sqlglot import exp

from sqlve.compiler.algebra.numbers import Additive, Value
from sqlve.compiler.sql.syntax import Expr, all_of, call, cast, fill
from sqlve.planning.steps import Op


@dataclass(frozen=True)
class Custom(Additive):
    """The values of a user's semiring."""

    marginalize: str = "MAX"
    combine: Expr | None = None
    name, repeats_cells = "value", True

    def times(self, values: Sequence[Value]) -> Value:
        return {"v": reduce(self._combined, [value["v"] for value in values])}

    def aggregate(self, op: Op, cell: Expr) -> Expr:
        return cast(call(self.marginalize, cell), self.type)

    def has_lanes(self, op: Op) -> bool:
        return False

    def multiply(self, cells: Sequence[Expr]) -> Expr:
        """The user's expression may skip a NULL, as LEAST does."""
        present = all_of([self.nonzero([cell]) for cell in cells])
        return fill("CASE WHEN :present THEN :v END", present=present, v=reduce(self._combined, cells))

    def plus(self, op: Op, cells: Sequence[Expr]) -> Expr:
        one, other = cells
        both = cast(super().plus(Op[self.marginalize], cells), self.type)
        return fill("COALESCE(:both, :one, :other)", both=both, one=one, other=other)

    def adds_within_rows(self) -> bool:
        return self.marginalize in ("SUM", "MAX", "MIN")

    def _combined(self, a: Expr, b: Expr) -> Expr:
        def put(node: Expr) -> Expr:
            is_operand = isinstance(node, exp.Column)
            return exp.Paren(this=(a if node.name.lower() == "a" else b).copy()) if is_operand else node

        assert self.combine is not None
        return cast(self.combine.transform(put), self.type)
