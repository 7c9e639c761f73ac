"""A connection to DuckDB, and the limits of the work that runs on it."""

import os
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal, TypeAlias

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlve.compiler.sources import named_table
from sqlve.compiler.syntax import Expr, literal
from sqlve.errors import EngineError, InputError, TooLarge
from sqlve.planning.costs import Tuning

Progress: TypeAlias = Callable[[float, str], None]

MAX_WORK = 3e11


class Engine:
    """Runs statements, one at a time. Make one with `connect`.

    `progress`, if set, is called before each statement with the share of the work that is done and
    a description of the step.
    """

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, borrowed: bool, max_work: float, max_disk: float | None
    ) -> None:
        self.connection = connection
        self.max_work = max_work
        self.tuning = Tuning()
        self.progress: Progress | None = None
        self._max_disk = max_disk
        self._state = _State(connection, borrowed)
        self._close = weakref.finalize(self, self._state.close)

    def close(self) -> None:
        """Drop sqlve's tables, and close the connection or, if it is borrowed, restore its settings."""
        self._close()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_open(self) -> bool:
        return self._close.alive

    @property
    def max_disk(self) -> float:
        """The bytes that intermediate tables may take."""
        folder = self._state.spill_folder or tempfile.gettempdir()
        return 0.8 * shutil.disk_usage(folder).free if self._max_disk is None else self._max_disk

    def configure(self, name: str, value: str | int) -> None:
        with self._running("configure", name) as connection:
            (before,) = connection.execute("SELECT current_setting(?)", [name]).fetchall()[0]
            try:
                connection.execute(f"SET {name} = {literal(value).sql('duckdb')}")
            except duckdb.Error as error:
                raise InputError(f"{name} cannot be {value!r}: {error}") from None
            self._state.settings.setdefault(name, before)

    def spill_to(self, folder: str | os.PathLike[str] | None) -> None:
        """Spill into a private folder, because DuckDB's own choice is the working directory."""
        try:
            self._state.spill_folder = tempfile.mkdtemp(prefix="sqlve-", dir=folder)
        except OSError as error:
            raise InputError(
                f"cannot use {folder or 'the temporary folder'} for spilling: {error.strerror}"
            ) from None
        self.configure("temp_directory", self._state.spill_folder)
        self.configure("max_temp_directory_size", f"{self.max_disk:.0f} bytes")

    def refuse_transaction(self) -> None:
        """Any failed statement would abort the user's transaction, so none may be open."""
        if self._state.borrowed:
            with self._running("start", "") as connection:
                try:
                    first, second = (connection.execute("SELECT txid_current()").fetchall() for _ in range(2))
                except duckdb.TransactionException:
                    first = second = []
            if first == second:
                raise InputError("the connection is inside a transaction; commit or roll it back first")

    def run(self, statement: Expr, step: str) -> list[tuple[Any, ...]]:
        """Run a statement and fetch its rows."""
        text = statement.sql("duckdb", copy=False)
        with self._running(step, text) as connection:
            return connection.execute(text).fetchall()

    def arrow(self, query: Expr, step: str) -> pa.Table:
        text = query.sql("duckdb", copy=False)
        with self._running(step, text) as connection:
            return connection.sql(text).to_arrow_table()

    def describe(self, query: Expr, step: str) -> dict[str, str]:
        """The name and type of each column of a query."""
        return {name: kind for name, kind, *_ in self.run(exp.Describe(this=query), step)}

    def create(self, name: str, query: Expr, step: str) -> int:
        """Make a temporary table, and count its rows."""
        self._state.tables.add(name)
        text = f"CREATE TEMPORARY TABLE {name} AS {query.sql('duckdb', copy=False)}"
        with self._running(step, text) as connection:
            return int(connection.execute(text).fetchall()[0][0])

    @contextmanager
    def exposing(self, name: str, rows: pa.Table) -> Iterator[None]:
        """Let statements read rows from memory under a name."""
        try:
            with self._running("loading", "") as connection:
                connection.register(name, rows)
            yield
        finally:
            with self._running("loading", "") as connection:
                connection.unregister(name)

    def save(self, query: Expr, name: str, overwrite: bool) -> None:
        """Make a lasting table for the user."""
        self._write(
            exp.Create(this=named_table(name), kind="TABLE", replace=overwrite, expression=query), name
        )

    def export(self, query: Expr, path: str, kind: Literal["CSV", "PARQUET"]) -> None:
        """Write a query's rows to a file."""
        option = exp.CopyParameter(this=exp.Var(this="FORMAT"), expression=exp.Var(this=kind))
        self._write(
            exp.Copy(this=exp.Subquery(this=query), kind=False, files=[literal(path)], params=[option]), path
        )

    def _write(self, statement: Expr, target: str) -> None:
        self.refuse_transaction()
        try:
            self.run(statement, f"writing {target}")
        except EngineError as error:
            reason = str(error.__cause__).splitlines()[0]
            if "already exists" in reason:
                raise InputError(f"{target} already exists; pass overwrite=True to replace it") from None
            if "Cannot open file" in reason or "Catalog Error" in reason:
                raise InputError(f"cannot write {target}: {reason}") from None
            raise

    def drop(self, names: Sequence[str]) -> None:
        """Drop temporary tables. The garbage collector calls this too, even in the middle of a statement."""
        self._state.doomed += names
        self._state.sweep()

    @contextmanager
    def _running(self, step: str, text: str) -> Iterator[duckdb.DuckDBPyConnection]:
        state = self._state
        if not self.is_open:
            raise InputError("the engine is closed; read or save its tables before closing it")
        try:
            with state.lock:
                yield self.connection
        except duckdb.OutOfMemoryException as error:
            raise TooLarge(f"{step} does not fit: {str(error).splitlines()[0]}") from error
        except duckdb.Error as error:
            raise EngineError(f"{step} failed: {error}", step, text) from error
        except RuntimeError as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                self.connection.interrupt()
                raise KeyboardInterrupt from None
            raise
        finally:
            state.sweep()


class _State:
    """What must be undone when an engine closes or is collected."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, borrowed: bool) -> None:
        self.connection, self.borrowed = connection, borrowed
        self.lock = threading.Lock()
        self.tables: set[str] = set()
        self.doomed: list[str] = []
        self.settings: dict[str, Any] = {}
        self.spill_folder: str | None = None
        self.process = os.getpid()

    def sweep(self) -> None:
        if self.doomed and self.process == os.getpid() and self.lock.acquire(blocking=False):
            try:
                names = [name for name in self.doomed if name in self.tables]
                count = len(self.doomed)
                # A borrowed connection may be closed by now, or in a transaction that has failed.
                with suppress(duckdb.Error):
                    self.connection.execute(";".join(f"DROP TABLE IF EXISTS temp.{name}" for name in names))
                    self.tables.difference_update(names)
                    del self.doomed[:count]
            finally:
                self.lock.release()

    def close(self) -> None:
        if self.process != os.getpid():
            return
        if self.borrowed:
            self.doomed += self.tables
            self.sweep()
            for name, before in self.settings.items():
                with suppress(duckdb.Error):
                    self._restore(name, before)
        else:
            self.connection.close()
        self.tables.clear()
        if self.spill_folder:
            shutil.rmtree(self.spill_folder, ignore_errors=True)

    def _restore(self, name: str, before: Any) -> None:
        # DuckDB rounds a size when it shows it, so a default is reset and not set.
        self.connection.execute(f"RESET {name}")
        if self.connection.execute("SELECT current_setting(?)", [name]).fetchall() != [(before,)]:
            self.connection.execute(f"SET {name} = {literal(before).sql('duckdb')}")


def connect(
    target: Any = None,
    memory_limit: str | None = None,
    threads: int | None = None,
    temp_directory: str | os.PathLike[str] | None = None,
    max_work: float = MAX_WORK,
    max_disk: float | str | None = None,
) -> Engine:
    """An engine on a DuckDB file, on an open DuckDB connection, or (by default) in memory.

    Work is refused with `TooLarge` if it would join more than `max_work` rows, or hold more than
    `max_disk` bytes of intermediate tables (by default, 80% of the free disk).

    >>> with connect(memory_limit="400MB") as engine:
    ...     engine.connection.sql("SELECT 42").fetchall()
    [(42,)]
    """
    budgets = max_work, _bytes(max_disk)
    borrowed = isinstance(target, duckdb.DuckDBPyConnection)
    engine = Engine(target if borrowed else _open(target), borrowed, *budgets)
    try:
        engine.refuse_transaction()
        if temp_directory is not None or not borrowed:
            engine.spill_to(temp_directory)
        for name, value in ("memory_limit", memory_limit), ("threads", threads):
            if value is not None:
                engine.configure(name, value)
    except BaseException:
        engine.close()
        raise
    return engine


def _open(target: Any) -> duckdb.DuckDBPyConnection:
    if target is not None and not isinstance(target, str | os.PathLike):
        raise InputError(f"cannot connect to a {type(target).__name__}; give a DuckDB file or connection")
    path = ":memory:" if target is None else os.fsdecode(target)
    if "://" in path:
        raise InputError(f"cannot connect to {path.partition('://')[0]}; give a DuckDB file or connection")
    try:
        connection = duckdb.connect(path)
    except duckdb.Error as error:
        raise InputError(f"cannot open {path}: {error}") from None
    connection.execute("SET enable_progress_bar = false")
    return connection


def _bytes(size: float | str | None) -> float | None:
    if not isinstance(size, str):
        return size
    found = re.fullmatch(r"\s*(\d+\.?\d*)\s*([KMGT]?)(I?)B?\s*", size.upper())
    if not found:
        raise InputError(f"max_disk must be bytes or a size such as '20GB', not {size!r}")
    return float(float(found[1]) * (1024 if found[3] else 1000) ** " KMGT".index(found[2] or " "))


_defaults: dict[int, Engine] = {}


def engine_for(target: Any) -> Engine:
    """The engine that a verb's `engine=` means. The default is in memory, and shared within a process."""
    if isinstance(target, Engine):
        return target
    if target is not None:
        return connect(target)
    if os.getpid() not in _defaults:
        _defaults[os.getpid()] = connect()
    return _defaults[os.getpid()]
