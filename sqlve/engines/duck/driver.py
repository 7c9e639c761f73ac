"""DuckDB, in this process."""

import atexit
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from typing import Any, TypeVar

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlve.compiler.sql.dialects import DUCKDB
from sqlve.compiler.sql.syntax import literal, table
from sqlve.engines.driver import Driver, FileKind, Trouble, size_in_bytes
from sqlve.engines.duck.sessions import SETTINGS, Sessions
from sqlve.engines.duck.settings import MEANINGS, Settings
from sqlve.engines.duck.snapshot import Snapshot, connections
from sqlve.engines.duck.spill_folder import SpillFolder, in_worker_process
from sqlve.engines.plans import Estimate, from_duckdb
from sqlve.engines.worker import Worker
from sqlve.errors import InputError
from sqlve.planning.costs import Tuning

T = TypeVar("T")

_TROUBLES: dict[str, Trouble] = {
    "No space left on device": "full",
    "Disk quota exceeded": "full",
    "File too large": "full",
    "already exists": "exists",
    "Cannot open file": "target",
    "Catalog Error": "target",
    "read-only": "target",
}


class FileToRead(str):
    """The path of a database that is opened read-only, so that other processes can read it too."""


class Duck(Driver):
    """Scratch tables never reach the database's file. On a borrowed connection they are temporary."""

    connection: duckdb.DuckDBPyConnection
    dialect, tuning, errors = DUCKDB, Tuning(), (duckdb.Error,)

    def __init__(self, target: Any) -> None:
        self.borrowed = isinstance(target, duckdb.DuckDBPyConnection)
        self.connection = target if self.borrowed else _open(target)
        self._worker = Worker(self.connection.interrupt)
        self.is_shared = self.borrowed or connections(self.connection) > 1
        """Whether the database was in use before."""
        self._is_lent = self.borrowed
        self._is_nameless = target in (None, ":memory:")
        self.sessions = None if self.borrowed else Sessions(self.connection)
        self._exposed: set[str] = set()
        self._prepared: set[str] = set()
        self._settings = Settings(self.connection)
        self._spill: SpillFolder | None = None
        self._snapshot: Snapshot | None = None
        self._is_awake = False

    @property
    def _is_private(self) -> bool:
        """Whether nobody but sqlve can have reached the database."""
        return self._is_nameless and not self._is_lent

    def lend(self) -> None:
        self._is_lent = True
        if self._spill:
            self._spill.make()

    def configure(self, name: str, value: str | int) -> None:
        try:
            self._settings.change(name, value)
        except duckdb.Error as error:
            raise InputError(f"{name} cannot be {value!r}: {error}") from None

    def spill_to(self, folder: str | os.PathLike[str] | None, max_disk: float | None) -> None:
        """Spill into a private folder, because DuckDB's own choice is the working directory."""
        self._spill = SpillFolder(folder)
        self.configure("temp_directory", str(self._spill.path))
        room = self.free_disk() if max_disk is None else min(max_disk, 2**62)
        self.configure("max_temp_directory_size", f"{room:.0f} bytes")

    def free_disk(self) -> float:
        folder = self._spill.path.parent if self._spill else tempfile.gettempdir()
        return 0.8 * shutil.disk_usage(folder).free

    def memory(self) -> float:
        limit = self._settings["memory_limit"]
        return size_in_bytes(limit, "memory_limit") if limit[0].isdigit() else float("inf")

    def diagnose(self, error: Exception) -> tuple[Trouble, str]:
        if isinstance(error, duckdb.OutOfMemoryException):
            return "full", str(error)
        if isinstance(error, duckdb.ResourceInUseException):
            return "busy", "the connection is busy with another result; read that to its end, or close it"
        reason = str(error).partition("\n")[0]
        return next((kind for words, kind in _TROUBLES.items() if words in reason), "other"), str(error)

    def in_transaction(self) -> bool:
        if self._is_private or self._snapshot:
            return False
        try:
            first, second = (self.connection.execute("SELECT txid_current()").fetchall() for _ in range(2))
        except duckdb.TransactionException:
            return True
        return first == second

    def wake(self) -> None:
        if self._spill:
            self._spill.make()
        if not self._is_awake and not self._is_private:
            with suppress(duckdb.TransactionException):  # the user's has failed, which is reported later
                self._settings.look()  # this also ends a result that the user has partly read
        self._is_awake = True

    def rest(self) -> None:
        self._is_awake = False
        is_idle = self.sessions and not (self.sessions.are_busy or self._is_lent or self.is_shared)
        if self._spill and is_idle and in_worker_process():
            self._spill.remove_if_empty()

    def begin_snapshot(self) -> None:
        if not self._is_private:
            self._snapshot = Snapshot(self.connection, self.sessions)
            self._snapshot.begin()

    def end_snapshot(self) -> None:
        snapshot, self._snapshot = self._snapshot, None
        if snapshot:
            snapshot.end()

    def has_lost_snapshot(self) -> bool:
        return bool(self._snapshot and self._snapshot.failure)

    def alters_queries(self) -> bool:
        return not MEANINGS.keys().isdisjoint(self._settings.unusual)

    def _call(self, job: Callable[[], T], writes: bool = False, as_user: bool = False) -> T:
        with (
            self._settings.as_expected(but=MEANINGS if as_user else ()),
            self._snapshot.statement(writes) if self._snapshot else nullcontext(),
        ):
            return self._worker.call(job)

    def _execute(self, statement: str, writes: bool, as_user: bool = False) -> list[tuple[Any, ...]]:
        return self._call(lambda: self.connection.execute(statement).fetchall(), writes, as_user)

    def rows(self, statement: str) -> list[tuple[Any, ...]]:
        return self._execute(statement, writes=False)

    def delete(self, statement: str) -> None:
        self._execute(statement, writes=True)

    def arrow(self, query: str) -> pa.Table:
        return self._call(lambda: self.connection.sql(query).to_arrow_table())

    def describe(self, query: str) -> dict[str, str]:
        return {name: kind for name, kind, *_ in self.rows(f"DESCRIBE {query}")}

    def columns(self, query: str) -> list[tuple[str, str]]:
        return [(name, kind) for name, kind, *_ in self._execute(f"DESCRIBE {query}", False, as_user=True)]

    def estimate(self, query: str) -> Estimate:
        return from_duckdb(json.loads(self.rows(f"EXPLAIN (FORMAT JSON) {query}")[-1][1])[0])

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
        return int(self._execute(self._filling(name, query, is_new=True), writes=True)[0][0])

    def create_as_user(self, name: str, query: str) -> int:
        return int(self._execute(self._filling(name, query, is_new=True), writes=True, as_user=True)[0][0])

    def insert(self, name: str, query: str) -> int:
        return int(self._execute(self._filling(name, query, is_new=False), writes=True)[0][0])

    def prepare(self, name: str, query: str) -> None:
        self._prepared.add(name)
        self.rows(f"PREPARE {name} AS {query}")

    def execute(self, name: str, argument: str) -> list[tuple[Any, ...]]:
        return self.rows(f"EXECUTE {name}({self.sql(literal(argument))})")

    def side_by_side(self) -> int:
        """One more than the threads, which are idle while Python writes the next statement."""
        threads = 1 if self.sessions is None else int(self._settings["threads"])
        return min(threads + (threads > 1), Sessions.MOST)

    def can_start(self) -> bool:
        return self.sessions is not None and (not self._snapshot or self._snapshot.admits_sessions())

    def start(self, name: str, query: str, is_new: bool) -> Future[int]:
        assert self.sessions is not None
        return self.sessions.start(self._filling(name, query, is_new))

    def expose(self, name: str, rows: pa.Table) -> None:
        self._exposed.add(name)
        self._call(lambda: self.connection.register(name, rows), writes=True)

    def save(self, target: str, query: str, overwrite: bool) -> None:
        self.rows(f"CREATE {'OR REPLACE ' * overwrite}TABLE {target} AS {query}")

    def export(self, query: str, path: str, kind: FileKind) -> None:
        self.rows(f"COPY ({query}) TO {self.sql(literal(path))} (FORMAT {kind})")

    def drop(self, names: Sequence[str]) -> bool:
        snapshot = self._snapshot
        if snapshot and not snapshot.is_renewable:
            return False  # it would free nothing, and a failure would undo it
        views = self._exposed.intersection(names)
        plans = self._prepared.intersection(names)
        dropping = ";".join(
            f"DEALLOCATE {name}" if name in plans else f"DROP TABLE IF EXISTS {self._place(name)}"
            for name in names
            if name not in views
        )
        if snapshot and self.sessions and self.sessions.are_busy and not (views or plans):
            self.sessions.run(dropping)  # the snapshot's own session would wait for the others
            return True
        self.wake()
        with snapshot.statement(writes=True) if snapshot else nullcontext():
            for name in views:
                self.connection.unregister(name)
            if dropping:
                self.connection.execute(dropping).fetchall()
        if snapshot and not snapshot.is_renewable:
            return False  # as it has just turned out, so this is not committed
        self._exposed -= views
        self._prepared -= plans
        return True

    def close(self, names: Sequence[str]) -> None:
        self._worker.stop()
        if self.sessions:
            self.sessions.close()
        else:
            with suppress(duckdb.Error):
                self.drop(names)
        lives_on = False
        with suppress(duckdb.Error):
            lives_on = self.borrowed or connections(self.connection) > 1
        stuck = self._settings.undo_changes() if lives_on else set()
        if not self.borrowed:
            self.connection.close()
        if self._spill and "temp_directory" in stuck:  # DuckDB keeps to a folder once it has spilled there
            atexit.register(self._spill.remove)
        elif self._spill:
            self._spill.remove()


def _open(target: str | os.PathLike[str] | None) -> duckdb.DuckDBPyConnection:
    """A file that may not be written, or that others are reading, still serves as a source."""
    path = ":memory:" if target is None else os.fsdecode(target)
    modes = [False]
    if os.path.isfile(path):
        modes = [True, False] if isinstance(target, FileToRead) else [False, True]
    reasons = []
    for read_only in modes:
        try:
            connection = duckdb.connect(path, read_only=read_only)
        except duckdb.Error as error:
            reasons.append(str(error))
        else:
            connection.execute(SETTINGS)
            return connection
    raise InputError(f"cannot open {path}: {reasons[0]}")
