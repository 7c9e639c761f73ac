"""Put parts of a user's statement to the engine."""

from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from sqlve.compiler.aggregates.expressions import tables_of
from sqlve.compiler.aggregates.joins import Describer, Join, reading
from sqlve.compiler.aggregates.statement import Statement, Unsuited
from sqlve.compiler.aggregates.types import stand_in_type, type_named
from sqlve.compiler.sql.syntax import Expr, Name, column
from sqlve.compiler.tables.labels import ignore_case
from sqlve.engines import Engine
from sqlve.engines.plans import Estimate
from sqlve.errors import EngineError

STEP = "planning the query"


class Asker(Describer):
    """If the engine only stands in for a warehouse, it is asked in its own dialect."""

    def __init__(self, engine: Engine, statement: Statement) -> None:
        self.engine, self.statement = engine, statement
        self._columns: dict[str, list[tuple[str, str]]] = {}

    def text(self, query: Expr) -> Expr:
        """A query with the statement's CTEs before it."""
        theirs = self.statement.tree.args.get("with_") if self.statement.tree else None
        parts = [part for part in (theirs, query) if part]
        texts = [self.statement.spelled(part, self.engine.dialect, for_types=True) for part in parts]
        return exp.Var(this=" ".join(texts))

    def columns(self, query: exp.Select) -> list[tuple[str, exp.DataType]]:
        text, dialect = self.text(query), self.statement.dialect
        if text.name not in self._columns:
            self._columns[text.name] = self.engine.columns(text, STEP)
        found = [(name, type_named(kind, self.engine.dialect)) for name, kind in self._columns[text.name]]
        if self.engine.warehouse is None:
            return found
        names = [name.upper() if dialect.folds_to_upper and name.islower() else name for name, _ in found]
        cells = [exp.Null()] * len(found) if query.is_star else query.expressions
        return [(name, stand_in_type(c, kind, dialect)) for name, c, (_, kind) in zip(names, cells, found)]

    def is_valid(self, query: exp.Select) -> bool:
        try:
            self.columns(query)
        except EngineError:
            return False
        return True

    def rows(self, query: Expr) -> list[tuple[Any, ...]]:
        return self.engine.run(self.text(query), STEP)

    def estimate(self, query: Expr) -> Estimate | None:
        return self.engine.estimate(self.text(query), STEP)

    def require_plain_text(self, join: Join, cells: Sequence[Expr], types: Sequence[exp.DataType]) -> None:
        """Under a loose collation, grouping a table would merge values that the join may keep apart."""
        plain = (*exp.DataType.NUMERIC_TYPES, *exp.DataType.TEMPORAL_TYPES, exp.DType.BOOLEAN)
        others = [(cell, kind) for cell, kind in zip(cells, types) if not kind.is_type(*plain)]
        if any(kind.is_type("unknown") and self.engine.warehouse is None for _, kind in others):
            raise Unsuited("it compares values of a type whose equality sqlve does not know")
        texts = [cell for cell, kind in others if kind.is_type(*exp.DataType.TEXT_TYPES)]
        if not texts or self.engine.dialect.name == "spark":  # where a collation is part of the type
            return
        read = frozenset[str]().union(*map(tables_of, texts))
        named = [exp.alias_(cell, f"c{index}") for index, cell in enumerate(texts)]
        rows = self.text(reading(named, [join.table(alias) for alias in sorted(read)]))
        if self.engine.dialect.name == "postgres":
            is_loose = "CITEXT" in self.engine.describe(rows, STEP).values()
        else:
            tests = ignore_case([column(Name(found.alias)) for found in named], rows)
            is_loose = any(self.engine.run(tests, STEP)[0])
        if is_loose:
            raise Unsuited("it compares text under a collation that ignores case or accents")
