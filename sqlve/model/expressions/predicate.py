"""SQL predicates on variables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import sqlglot
from sqlglot import exp

from sqlve.errors import InputError


@dataclass(frozen=True, eq=False)
class Predicate:
    """A condition, in DuckDB's dialect, whose column names are variables."""

    condition: exp.Expr

    @classmethod
    def parse(cls, text: str) -> "Predicate":
        try:
            condition = sqlglot.parse_one(text, dialect="duckdb", into=exp.Condition)
            condition.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.IMMEDIATE)
        except (sqlglot.errors.SqlglotError, RecursionError) as error:
            faults = getattr(error, "errors", [])
            place = f", near {faults[0]['highlight']!r}" if faults and faults[0].get("highlight") else ""
            raise InputError(f"cannot read the predicate {text!r} as one SQL condition{place}") from None
        if condition.find(exp.Query, exp.Block, exp.AggFunc, exp.Window, exp.Placeholder, exp.Rand):
            raise InputError(f"the predicate {text!r} must be one condition on the variables alone")
        if any(column.table for column in condition.find_all(exp.Column)):
            raise InputError(f'the predicate {text!r} has a dotted name; quote it, as in "a.b"')
        return cls(condition)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column.name for column in self.condition.find_all(exp.Column, bfs=False)))

    def compared_texts(self) -> Iterator[tuple[str, str]]:
        """Each variable that is tested for equality with some text, and that text."""
        for test in self.condition.find_all(exp.EQ, exp.NEQ, exp.In):
            sides = list(test.iter_expressions())
            names = [side.name for side in sides if isinstance(side, exp.Column)]
            yield from ((name, side.name) for name in names for side in sides if side.is_string)

    def split(self) -> tuple[bool, list["Predicate"]]:
        """Whether the parts are joined by AND rather than OR, and the parts. An atom is its own part."""
        node, negated = self.condition.unnest(), False
        while isinstance(node, exp.Not):
            node, negated = node.this.unnest(), not negated
        if not isinstance(node, exp.And | exp.Or):
            return True, [self]
        parts = [exp.not_(part) if negated else part for part in node.flatten()]
        return isinstance(node, exp.And) != negated, [Predicate(part) for part in parts]

    def conjuncts(self) -> Iterator["Predicate"]:
        """The parts that must each hold."""
        is_and, parts = self.split()
        if not is_and or len(parts) == 1:
            yield self
            return
        for part in parts:
            yield from part.conjuncts()

    @property
    def is_disequality(self) -> bool:
        """Whether it says just that two variables differ."""
        node = self.condition.unnest()
        are_columns = all(isinstance(side, exp.Column) for side in node.iter_expressions())
        return isinstance(node, exp.NEQ) and are_columns and len(self.variables) == 2

    def __str__(self) -> str:
        return self.condition.sql("duckdb")
