"""What an engine needs from a database's client library."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from contextlib import closing
from typing import Any, Literal, TypeAlias

import pyarrow as pa
from sqlglot import exp

from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.sql.rendering import render
from sqlve.compiler.sql.syntax import Expr, table
from sqlve.engines.duck.sessions import Sessions
from sqlve.engines.plans import Estimate
from sqlve.errors import InputError
from sqlve.model.arguments import as_limit
from sqlve.planning.costs import Tuning

FileKind: TypeAlias = Literal["CSV", "PARQUET"]
Trouble: TypeAlias = Literal["full", "exists", "target", "limit", "busy", "other"]


class Driver(ABC):
    """Runs text on one connection. It holds no reference to its engine, which can then be collected."""

    dialect: Dialect
    tuning: Tuning
    errors: tuple[type[Exception], ...]
    connection: Any
    sessions: Sessions | None = None
    rereads_memory = False
    """Whether exposed rows are as quick to read again as a table's, so that they need no copy."""

    def sql(self, tree: Expr) -> str:
        return render(tree, self.dialect)

    def scratch_table(self, name: str) -> exp.Table:
        return table(name)

    def free_disk(self) -> float:
        """The bytes that intermediate tables may take. A server does not tell."""
        return float("inf")

    def memory(self) -> float:
        return float("inf")

    def configure(self, name: str, value: str | int) -> None:
        raise InputError(f"{name} does not apply to {self.dialect.title}")

    @abstractmethod
    def diagnose(self, error: Exception) -> tuple[Trouble, str]:
        """The kind of one of the `errors`, and its message."""

    def in_transaction(self) -> bool:
        """Whether the user has one open."""
        return False

    def lend(self) -> None:
        """The user is given the connection, and may do anything with it."""
        return

    def wake(self) -> None:
        """A statement is about to run."""
        return

    def rest(self) -> None:
        """No call is under way, so the user may have the connection, or the process may end."""
        return

    def begin_snapshot(self) -> None:
        """Until `end_snapshot`, let statements see one state of the user's tables, if the engine can."""
        return

    def end_snapshot(self) -> None:
        return

    def has_lost_snapshot(self) -> bool:
        """Whether the snapshot is of no more use, so that a call can only start again."""
        return False

    def alters_queries(self) -> bool:
        """Whether the user's views and queries keep their meaning only in `create_as_user`."""
        return False

    def create_as_user(self, name: str, query: str) -> int:
        """`create`, under the settings that the user has given the connection."""
        return self.create(name, query, ordered=False)

    @abstractmethod
    def rows(self, statement: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def arrow(self, query: str) -> pa.Table: ...

    def batches(self, query: str, for_csv: bool = False) -> Generator[pa.Table]:
        """A query's rows in parts of bounded size. There is at least one, and all have one schema."""
        yield self.arrow(query)

    @abstractmethod
    def describe(self, query: str) -> dict[str, str]:
        """The name of each column, and its type as DuckDB would call it."""

    @abstractmethod
    def columns(self, query: str) -> list[tuple[str, str]]:
        """Each column's name, which may repeat, and the engine's own name for its type. No row is read."""

    def estimate(self, query: str) -> Estimate | None:
        """What the engine expects of a query, if it tells."""
        return None

    @abstractmethod
    def create(self, name: str, query: str, ordered: bool) -> int:
        """Make a scratch table, and count its rows. If `ordered`, it is read back in the query's order."""

    @abstractmethod
    def insert(self, name: str, query: str) -> int: ...

    def prepare(self, name: str, query: str) -> None:
        """Keep the plan of a query of one text parameter, until the name is dropped."""
        raise NotImplementedError

    def execute(self, name: str, argument: str) -> list[tuple[Any, ...]]:
        """The rows of a prepared query."""
        raise NotImplementedError

    def side_by_side(self) -> int:
        """How many statements are worth running at once."""
        return 1

    def can_start(self) -> bool:
        """Whether one of the `sessions` can take a statement now."""
        return False

    def start(self, name: str, query: str, is_new: bool) -> Future[int]:
        """Begin to `create` or `insert` in one of the `sessions`."""
        raise NotImplementedError

    def delete(self, statement: str) -> None:
        """Free rows of a scratch table that nothing will read again, if the engine can."""
        self.rows(statement)

    @abstractmethod
    def expose(self, name: str, rows: pa.Table) -> None:
        """Let statements read rows from memory as the `exposed_table`, until it is dropped."""

    def exposed_table(self, name: str) -> exp.Table:
        return self.scratch_table(name)

    @abstractmethod
    def save(self, target: str, query: str, overwrite: bool) -> None: ...

    def export(self, query: str, path: str, kind: FileKind) -> None:
        """Stream rows to a file on this machine."""
        from pyarrow import csv, parquet

        with closing(self.batches(query, kind == "CSV")) as batches:
            first = next(batches)
            with (csv.CSVWriter if kind == "CSV" else parquet.ParquetWriter)(path, first.schema) as writer:
                try:
                    writer.write_table(first)
                    for batch in batches:
                        writer.write_table(batch)
                except BaseException:
                    os.unlink(path)
                    raise

    @abstractmethod
    def drop(self, names: Sequence[str]) -> bool:
        """Drop scratch tables, unless this is not the time for it."""

    @abstractmethod
    def close(self, names: Sequence[str]) -> None:
        """Drop the scratch tables that are left, and close the connection or hand it back as it was."""


def size_in_bytes(size: float | str, name: str) -> float:
    if not isinstance(size, str):
        return as_limit(size, name)
    found = re.fullmatch(r"\s*(\d+\.?\d*)\s*([KMGTP]?)(I?)(?:B|BYTES)?\s*", size.upper())
    if not found:
        raise InputError(f"{name} must be bytes or a size such as '20GB', not {size!r}")
    return float(float(found[1]) * (1024 if found[3] else 1000) ** " KMGTP".index(found[2] or " "))
