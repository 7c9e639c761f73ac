"""What the two forms of the forward and backward passes share.

An event has its number `r` among all events, and `c`: 0 for a gap, one more than its symbol's code, or -1.
A sequence has the numbers `s` and `e` of its first and last events.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from sqlglot import exp

from sqlve.compiler.export.script import Script
from sqlve.compiler.sql.syntax import Expr, column, columns, identifier, select, table, union_all

Advance: TypeAlias = Callable[[Expr], exp.Select]
"""From the rows of one step to those of the next."""


@dataclass(frozen=True)
class Chunk:
    """Whole sequences and their events. Any with more events than `block` is cut into blocks of so many."""

    events: Expr
    sequences: Expr
    block: int | None = None


class Counts(NamedTuple):
    """Expected counts. A cell's key is `keys[i]` for the query's `i`th total, and then its other columns."""

    query: Expr
    keys: Sequence[tuple[int, ...]] = ((),)


class Workspace(ABC):
    """Where the passes put their tables: in an engine, or in a script."""

    @abstractmethod
    def create(self, query: Expr, name: str, comment: str) -> Expr: ...

    @abstractmethod
    def upload(self, data: Mapping[str, Any]) -> Expr: ...

    @abstractmethod
    def recur(self, first: exp.Select, advance: Advance, name: str, comment: str, once: bool = False) -> Expr:
        """The first rows and all that follow from them. Rows that are read `once` need not be stored."""


class ScriptWorkspace(Workspace):
    def __init__(self, script: Script) -> None:
        self.script = script

    def create(self, query: Expr, name: str, comment: str) -> Expr:
        return self.script.create(query, name, comment)

    def upload(self, data: Mapping[str, Any]) -> Expr:
        return self.script.upload(data, None)

    def recur(self, first: exp.Select, advance: Advance, name: str, comment: str, once: bool = False) -> Expr:
        query = recursion(first, advance)
        if self.script.dialect.name == "spark":  # which otherwise stops at 100 steps, or a million rows
            (rows,) = query.ctes
            unbounded = f"{rows.args['alias'].sql('spark')} MAX RECURSION LEVEL {2**31 - 1}"
            rows.set("alias", exp.TableAlias(this=exp.Var(this=unbounded)))
            query.set("limit", exp.Limit(expression=exp.Var(this="ALL")))
        return self.create(query, name, comment)


class Passes(ABC):
    """A sequence's `totals` are `s` and `log_p`. If it is impossible they are NULL or absent."""

    @abstractmethod
    def totals(self, chunk: Chunk) -> Expr:
        """The forward algorithm."""

    @abstractmethod
    def decoded(self, chunk: Chunk, posterior: bool, path: bool) -> tuple[Expr, Expr]:
        """The totals, and for every event `r`, `s`, the smoothed `p0`, `p1`, ... and Viterbi's state `x`."""

    @abstractmethod
    def expected(self, chunk: Chunk) -> tuple[Expr, list[Counts]]:
        """The totals, and the counts of first states, of transitions and of emissions."""


def recursion(first: exp.Select, advance: Advance) -> exp.Select:
    name, outputs = "sqlve_so_far", first.named_selects
    alias = exp.TableAlias(this=identifier(name), columns=list(map(identifier, outputs)))
    rows = exp.CTE(this=union_all([first, advance(table(name))]), alias=alias)
    query = select(columns(outputs, "t"), table(name))
    query.set("with_", exp.With(expressions=[rows], recursive=True))
    return query


def vector(prefix: str, size: int, of: str = "t") -> list[Expr]:
    """A column for each state."""
    return [column(f"{prefix}{state}", of) for state in range(size)]


def named(prefix: str, cells: Sequence[Expr]) -> dict[str, Expr]:
    return {f"{prefix}{state}": cell for state, cell in enumerate(cells)}
