"""The sources of `Factor.define` and `Factor.all_different`."""

from dataclasses import dataclass
from typing import Any

from sqlve.model.expressions.predicate import Predicate
from sqlve.model.kinds.structure import Structure
from sqlve.model.labels import State


@dataclass(frozen=True, eq=False)
class Definition(Structure):
    """The value of the last variable of the scope. Its `values` are found when a question is asked."""

    expression: Predicate
    values: tuple[State, ...] = ()

    def listed(self, column: int) -> tuple[State, ...]:
        return self.values if column == len(self.expression.variables) else ()

    def arguments(self, scope: tuple[str, ...]) -> dict[str, Any]:
        return {"child": scope[-1], "expression": str(self.expression)}


class AllDifferent(Structure):
    def listed(self, column: int) -> tuple[State, ...]:
        return ()

    def arguments(self, scope: tuple[str, ...]) -> dict[str, Any]:
        return {"variables": scope}
