"""`aggregate`: BE-bel under a semiring of counts, sums and extremes, asked in SQL."""

from typing import Any

from sqlglot import exp

from sqlve.aggregates.choice import Eliminated, choose
from sqlve.compiler.aggregates.statement import Statement
from sqlve.compiler.sql.syntax import HASH_JOINS, Expr, Name, distinct_names, identifier
from sqlve.engines import Engine, Scratch, engine_for
from sqlve.errors import EngineError, TooLarge
from sqlve.model.arguments import as_text
from sqlve.results.table import Table

STEP = "the query"


def aggregate(sql: str, engine: Any = None) -> Table:
    """The engine's own answer to one SELECT, found by elimination if its joins multiply rows.

    Any other SELECT runs as it was written. `explain(sql, "aggregate")` says which, and why.

    >>> aggregate("SELECT COUNT(*) AS n FROM range(100000) a(i), range(100000) b(j) WHERE i % 2 = j % 2")
    n
    5000000000
    """
    engine = engine_for(engine)
    statement = parsed(sql, engine)
    engine.require_rows()
    with Scratch(engine) as scratch:
        return answer(scratch, statement, choose(statement, engine))


def parsed(sql: str, engine: Engine) -> Statement:
    return Statement.parse(as_text(sql, "the query"), engine.warehouse or engine.dialect)


def answer(scratch: Scratch, statement: Statement, choice: Eliminated | str) -> Table:
    """Each attempt is one statement, so it sees one state of the tables."""
    engine = scratch.engine
    found = engine.columns(statement.as_written(), STEP)
    given = [name for name, _ in found]
    names = _distinct(given)
    stored = _eliminate(scratch, choice, names) if isinstance(choice, Eliminated) else None
    if stored is None:
        is_held = all(engine.dialect.column_name(name) == name for name in names)
        query = statement.as_written(None if names == given and is_held else [Name(name) for name in names])
        stored = scratch.create(query, STEP, as_user=True)
    elif engine.dialect.name == "duckdb":
        found = engine.columns(exp.select("*").from_(stored.copy()), STEP)
    whole = [name for name, (_, kind) in zip(names, found) if kind in ("HUGEINT", "UHUGEINT")]
    return Table(scratch, stored, dict(zip(names, names)), counts=whole)


def _distinct(names: list[str]) -> list[str]:
    """A name that comes again gets `_2`, `_3`, ..."""
    chosen: list[str] = []
    for index, name in enumerate(names):
        is_new = name.casefold() not in map(str.casefold, names[:index])
        chosen.append(name if is_new and name else str(distinct_names([name], [*names, *chosen])[name]))
    return chosen


def _eliminate(scratch: Scratch, choice: Eliminated, names: list[str]) -> Expr | None:
    """None if it fails: a term may overflow on a row that the join drops. A count gets a wider type first."""
    dialect = scratch.engine.dialect
    spelled = [identifier(dialect.column_name(name), quoted=True) for name in names]

    def create(is_vast: bool) -> Expr:
        query = exp.Var(this=choice.text(dialect, spelled, is_vast))
        query.meta[HASH_JOINS] = True
        return scratch.create(query, STEP, as_user=True)

    try:
        return create(is_vast=False)
    except (EngineError, TooLarge):
        if (choice.joined or 0) > scratch.engine.max_work:  # as written, it would never end
            return create(is_vast=True)
    return None
