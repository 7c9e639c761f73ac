"""A connection to a database, and the limits of the work that runs on it."""

import secrets
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeAlias

import pyarrow as pa
from sqlglot import exp

from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.tables.factor_tables import named_table
from sqlve.engines.driver import Driver, FileKind
from sqlve.engines.plans import Estimate
from sqlve.engines.turns import Turns
from sqlve.errors import EngineError, InputError, TooLarge

Progress: TypeAlias = Callable[[float, str], None]


class Engine:
    """Runs statements, one at a time. Make one with `connect`.

    `progress`, if set, is called before each statement with the share of the pass that is done and
    a description of the step. `statements` counts those that have been sent, not counting drops.
    """

    def __init__(self, driver: Driver, max_work: float, max_disk: float | None) -> None:
        self.driver = driver
        self.dialect, self.tuning = driver.dialect, driver.tuning
        self.max_work = max_work
        self.progress: Progress | None = None
        self.statements = 0
        self.warehouse: Dialect | None = None
        """The dialect of a schema's statements, if the tables are empty ones that were made from them."""
        self._max_disk = max_disk
        self._turns = Turns(driver)
        self._close = weakref.finalize(self, self._turns.close)

    @property
    def connection(self) -> Any:
        """The driver's own connection or session."""
        if self.is_open:
            self.driver.lend()
        return self.driver.connection

    def close(self) -> None:
        """Drop sqlve's tables, and close the connection or, if it is borrowed, restore its settings."""
        self._close()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{'Engine' if self.is_open else 'Closed engine'} on {self.dialect.title}>"

    @property
    def is_open(self) -> bool:
        return self._close.alive

    @property
    def max_disk(self) -> float:
        """The bytes that intermediate tables may take."""
        return self.driver.free_disk() if self._max_disk is None else self._max_disk

    @property
    def memory(self) -> float:
        """The bytes of memory that a statement may use. A server spills as it sees fit."""
        with self._running("start"):
            return self.driver.memory()

    def sql(self, statement: Expr) -> str:
        """The text that would be sent."""
        return self.driver.sql(statement)

    def alters_queries(self) -> bool:
        """Whether SQL of the user's might mean something else under sqlve's settings."""
        return self.driver.alters_queries()

    def statement_share(self) -> Callable[[], float | None]:
        """A way for another thread to ask how far the running statement has come. Only DuckDB tells."""
        percent = getattr(self.driver.connection, "query_progress", None)
        if percent is None:
            return lambda: None
        self.configure("enable_progress_bar_print", False)
        self.configure("enable_progress_bar", True)

        def share() -> float | None:
            done = percent() / 100
            return done if 0.01 <= done < 1 else None

        return share

    def configure(self, name: str, value: str | int) -> None:
        """Change one of DuckDB's settings until the engine closes."""
        with self._running("configure"):
            self.driver.configure(name, value)

    def refuse_if_closed(self) -> None:
        if not self.is_open:
            raise InputError("the engine is closed; read or save its tables before closing it")

    def refuse_transaction(self) -> None:
        """Any failed statement would abort the user's transaction, so none may be open."""
        with self._running("start"):
            if self.driver.in_transaction():
                raise InputError("the connection is inside a transaction; commit or roll it back first")

    def require_rows(self) -> None:
        if self.warehouse is not None:
            raise InputError("an engine made from a schema has no rows; it can only explain and export SQL")

    def begin_call(self, call: str) -> None:
        """`call` is any name that no other has."""
        self._turns.calls.add(call)
        self.refuse_transaction()

    def is_pinned(self, call: str) -> bool:
        return call in self._turns.pins

    def pin(self, call: str) -> None:
        """Until the call ends, statements see one state of the user's tables, and other threads wait."""
        if not self.is_pinned(call):
            with self._running("taking a snapshot"):
                self._turns.pin(call)

    def end_call(self, call: str, names: Sequence[str] = ()) -> None:
        """End its snapshot, and drop some scratch tables."""
        self._turns.pins.discard(call)
        self._turns.calls.discard(call)
        self.drop(names)

    def run(self, statement: Expr, step: str) -> list[tuple[Any, ...]]:
        """Run a statement and fetch its rows."""
        with self._running(step, statement) as text:
            if isinstance(statement, exp.Delete):
                self.driver.delete(text)
                return []
            return self.driver.rows(text)

    def arrow(self, query: Expr, step: str) -> pa.Table:
        with self._running(step, query) as text:
            return self.driver.arrow(text)

    def describe(self, query: Expr, step: str) -> dict[str, str]:
        """The name of each column of a query, and its type as DuckDB would call it."""
        with self._running(step, query) as text:
            return self.driver.describe(text)

    def columns(self, query: Expr, step: str) -> list[tuple[str, str]]:
        """Each column's name, which may repeat, and the engine's own name for its type."""
        with self._running(step, query) as text:
            return self.driver.columns(text)

    def estimate(self, query: Expr, step: str) -> Estimate | None:
        with self._running(step, query) as text:
            return self.driver.estimate(text)

    def create(self, name: str, query: Expr, step: str, as_user: bool = False) -> int:
        """Make a scratch table, and count its rows."""
        self._turns.tables.add(name)
        with self._running(step, query) as text:
            if as_user:
                return self.driver.create_as_user(name, text)
            return self.driver.create(name, text, bool(query.args.get("order")))

    def insert(self, name: str, query: Expr, step: str) -> int:
        """Add to a scratch table, and count the new rows."""
        with self._running(step, query) as text:
            return self.driver.insert(name, text)

    def prepare(self, query: Expr, step: str) -> str:
        """Plan a query of one text parameter. Gives a name to `execute` and to `drop`."""
        self._turns.tables.add(name := f"sqlve_{secrets.token_hex(6)}")
        with self._running(step, query) as text:
            self.driver.prepare(name, text)
        return name

    def execute(self, name: str, argument: str, step: str) -> list[tuple[Any, ...]]:
        """Run a prepared query, and fetch its rows."""
        with self._running(step):
            self.statements += 1
            return self.driver.execute(name, argument)

    @property
    def side_by_side(self) -> int:
        """How many statements are worth running at once."""
        with self._running("start"):
            return self.driver.side_by_side()

    def can_start(self) -> bool:
        """Whether another session can take a statement now."""
        with self._running("start"):
            return self.driver.can_start()

    def start(self, name: str, query: Expr, step: str, is_new: bool) -> Future[int]:
        """Begin to `create` or `insert` in another session. The query may read scratch tables alone."""
        self._turns.tables.add(name)
        with self._running(step, query) as text:
            return self.driver.start(name, text, is_new)

    def finish(self, started: Future[int], query: Expr, step: str) -> int:
        """The rows that a statement made, once it has ended."""
        with self._running(step, query if started.exception() else None):
            return started.result()

    def expose(self, name: str, rows: pa.Table) -> exp.Table:
        """Let statements read rows from memory, until the name is dropped."""
        self._turns.tables.add(name)
        with self._running("loading"):
            self.driver.expose(name, rows)
        return self.driver.exposed_table(name)

    @contextmanager
    def exposing(self, name: str, rows: pa.Table) -> Iterator[exp.Table]:
        try:
            yield self.expose(name, rows)
        finally:
            self.drop([name])

    def save(self, query: Expr, name: str, overwrite: bool) -> None:
        """Make a lasting table for the user."""
        target = self.driver.sql(named_table(name))
        with self._writing(name, query) as text:
            self.driver.save(target, text, overwrite)

    def export(self, query: Expr, path: str, kind: FileKind) -> None:
        """Write a query's rows to a file."""
        with self._writing(path, query) as text:
            self.driver.export(text, path, kind)

    def drop(self, names: Sequence[str]) -> None:
        """Drop scratch tables. The garbage collector calls this too, even in the middle of a statement."""
        self._turns.doomed += names
        if self.is_open:
            self._turns.tidy()

    @contextmanager
    def _writing(self, target: str, query: Expr) -> Iterator[str]:
        self.refuse_transaction()
        with self._running(f"writing {target}", query) as text:
            try:
                yield text
            except self.driver.errors as error:
                trouble, message = self.driver.diagnose(error)
                if trouble == "exists":
                    raise InputError(f"{target} already exists; pass overwrite=True to replace it") from None
                if trouble == "target":
                    raise InputError(f"cannot write {target}: {message.splitlines()[0]}") from None
                raise
            except OSError as error:
                raise InputError(f"cannot write {target}: {error}") from None

    @contextmanager
    def _running(self, step: str, statement: Expr | None = None) -> Iterator[str]:
        self.refuse_if_closed()
        text = "" if statement is None else self.driver.sql(statement)
        self.statements += bool(text)
        try:
            with self._turns.taken():
                yield text
        except self.driver.errors as error:
            trouble, message = self.driver.diagnose(error)
            if trouble == "full":
                raise TooLarge(f"{step} does not fit: {message.splitlines()[0]}") from _brief(error, message)
            if trouble == "limit":
                raise TooLarge(f"{step} does not fit: {message}", for_room=False) from None
            if trouble == "busy":
                raise InputError(message) from None
            raise EngineError(f"{step} failed: {message}", step, text) from _brief(error, message)


def _brief(error: Exception, message: str) -> Exception:
    """Callers quote the cause, so it must not be a page of stack frames from a server."""
    return error if message == str(error) else RuntimeError(message)
