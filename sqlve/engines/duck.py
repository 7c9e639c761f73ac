"""DuckDB, in this process."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlve.compiler.dialects import DUCKDB
from sqlve.compiler.syntax import literal, table
from sqlve.engines.driver import Driver, FileKind, Trouble, size_in_bytes
from sqlve.engines.sessions import SETTINGS, Sessions
from sqlve.engines.spilling import SpillFolder
from sqlve.engines.worker import Worker
from sqlve.errors import InputError
from sqlve.planning.costs import Tuning

_TROUBLES: dict[str, Trouble] = {
    "No space left on device": "full",
    "Disk quota exceeded": "full",
    "File too large": "full",
    "already exists": "exists",
    "Cannot open file": "target",
    "Catalog Error": "target",
    "read-only": "target",
}


class Duck(Driver):
    """Scratch tables never reach the database's file. On a borrowed connection they are temporary."""

    connection: duckdb.DuckDBPyConnection
    dialect, tuning, errors = DUCKDB, Tuning(), (duckdb.Error,)

    def __init__(self, target: Any) -> None:
        self.borrowed = isinstance(target, duckdb.DuckDBPyConnection)
        self.connection = target if self.borrowed else _open(target)
        self._worker = Worker(self.connection.interrupt)
        self.sessions = None if self.borrowed else Sessions(self.connection, f"sqlve_{secrets.token_hex(6)}")
        self._exposed: set[str] = set()
        self._settings: dict[str, Any] = {}
        self._spill: SpillFolder | None = None

    def configure(self, name: str, value: str | int) -> None:
        before = self.setting(name)
        try:
            self.rows(f"SET {name} = {self.sql(literal(value))}")
        except duckdb.Error as error:
            raise InputError(f"{name} cannot be {value!r}: {error}") from None
        self._settings.setdefault(name, before)

    def setting(self, name: str) -> Any:
        return self.rows(f"SELECT current_setting({self.sql(literal(name))})")[0][0]

    def spill_to(self, folder: str | os.PathLike[str] | None, max_disk: float | None) -> None:
        """Spill into a private folder, because DuckDB's own choice is the working directory."""
        self._spill = SpillFolder(folder)
        self.configure("temp_directory", str(self._spill.path))
        room = self.free_disk() if max_disk is None else min(max_disk, 2**62)
        self.configure("max_temp_directory_size", f"{room:.0f} bytes")

    def free_disk(self) -> float:
        return 0.8 * shutil.disk_usage(self._spill.path if self._spill else tempfile.gettempdir()).free

    def memory(self) -> float:
        limit = self.setting("memory_limit")
        return size_in_bytes(limit, "memory_limit") if limit[0].isdigit() else float("inf")

    def diagnose(self, error: Exception) -> tuple[Trouble, str]:
        if isinstance(error, duckdb.OutOfMemoryException):
            return "full", str(error)
        reason = str(error).partition("\n")[0]
        return next((kind for words, kind in _TROUBLES.items() if words in reason), "other"), str(error)

    def in_transaction(self) -> bool:
        if not self.borrowed:
            return False
        try:
            first, second = (self.rows("SELECT txid_current()") for _ in range(2))
        except duckdb.TransactionException:
            return True
        return bool(first == second)

    def rows(self, statement: str) -> list[tuple[Any, ...]]:
        return self._worker.call(lambda: self.connection.execute(statement).fetchall())

    def arrow(self, query: str) -> pa.Table:
        return self._worker.call(lambda: self.connection.sql(query).to_arrow_table())

    def describe(self, query: str) -> dict[str, str]:
        return {name: kind for name, kind, *_ in self.rows(f"DESCRIBE {query}")}

    def scratch_table(self, name: str) -> exp.Table:
        return table(name) if self.sessions is None else table(self.sessions.database, name)

    def exposed_table(self, name: str) -> exp.Table:
        return table(name)

    def _place(self, name: str) -> str:
        return f"{'temp' if self.sessions is None else self.sessions.database}.{name}"

    def _filling(self, name: str, query: str, is_new: bool) -> str:
        if not is_new:
            return f"INSERT INTO {self._place(name)} {query}"
        return f"CREATE {'TEMPORARY ' * self.borrowed}TABLE {self._place(name)} AS {query}"

    def create(self, name: str, query: str, ordered: bool) -> int:
        return int(self.rows(self._filling(name, query, is_new=True))[0][0])

    def insert(self, name: str, query: str) -> int:
        return int(self.rows(self._filling(name, query, is_new=False))[0][0])

    def side_by_side(self) -> int:
        """One more than the threads, which are idle while Python writes the next statement."""
        threads = 1 if self.sessions is None else int(self.setting("threads"))
        return min(threads + (threads > 1), Sessions.MOST)

    def start(self, name: str, query: str, is_new: bool) -> Future[int]:
        assert self.sessions is not None
        return self.sessions.start(self._filling(name, query, is_new))

    def expose(self, name: str, rows: pa.Table) -> None:
        self._exposed.add(name)
        self._worker.call(lambda: self.connection.register(name, rows))

    def save(self, target: str, query: str, overwrite: bool) -> None:
        self.rows(f"CREATE {'OR REPLACE ' * overwrite}TABLE {target} AS {query}")

    def export(self, query: str, path: str, kind: FileKind) -> None:
        self.rows(f"COPY ({query}) TO {self.sql(literal(path))} (FORMAT {kind})")

    def drop(self, names: Sequence[str]) -> bool:
        tables = [name for name in names if name not in self._exposed]
        for name in self._exposed.intersection(names):
            self._worker.call(partial(self.connection.unregister, name))
            self._exposed.remove(name)
        if tables:
            self.rows(";".join(f"DROP TABLE IF EXISTS {self._place(name)}" for name in tables))
        return True

    def close(self, names: Sequence[str]) -> None:
        self._worker.stop()
        if self.sessions is None:
            with suppress(duckdb.Error):
                self.drop(names)
            for name, before in self._settings.items():
                with suppress(duckdb.Error):
                    self._restore(name, before)
        else:
            self.sessions.close()
            self.connection.close()
        if self._spill:
            self._spill.remove()

    def _restore(self, name: str, before: Any) -> None:
        # DuckDB rounds a size when it shows it, so a default is reset and not set.
        self.rows(f"RESET {name}")
        if self.setting(name) != before:
            self.rows(f"SET {name} = {self.sql(literal(before))}")


def _open(target: str | os.PathLike[str] | None) -> duckdb.DuckDBPyConnection:
    path = ":memory:" if target is None else os.fsdecode(target)
    try:
        # A file that may not be written still serves as a source.
        connection = duckdb.connect(path, read_only=os.path.isfile(path) and not os.access(path, os.W_OK))
    except duckdb.Error as error:
        raise InputError(f"cannot open {path}: {error}") from None
    connection.execute(SETTINGS)
    return connection
