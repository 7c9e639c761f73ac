"""More connections to one DuckDB database, so that independent statements can run side by side."""

import secrets
from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue

import duckdb

from sqlve.engines import interrupts
from sqlve.engines.duck.settings import FORMS, MEANINGS, assignment

# A sum over up to 262,144 states then needs no hash table, which takes a third off its time.
SETTINGS = "SET enable_progress_bar = false; SET perfect_ht_threshold = 18"
_EXPECTED = ";".join(assignment(name, value, "SESSION") for name, value in (MEANINGS | FORMS).items())


class Sessions:
    """DuckDB plans a statement on one core, and scans a table of under 122,880 rows on one.

    Sessions do not see each other's temporary tables, so scratch tables go in a database of their own,
    in memory, which spills as temporary tables do.
    """

    MOST = 8
    DATABASES = r"sqlve_[0-9a-f]{12}"

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection, self.database = connection, f"sqlve_{secrets.token_hex(6)}"
        connection.execute(f"ATTACH ':memory:' AS {self.database} (READ_WRITE)")
        self._threads = ThreadPoolExecutor(self.MOST, "sqlve")
        self._cursors: list[duckdb.DuckDBPyConnection] = []
        self._idle: SimpleQueue[duckdb.DuckDBPyConnection] = SimpleQueue()
        self._running: dict[Future[int], duckdb.DuckDBPyConnection] = {}

    @property
    def opened(self) -> int:
        return len(self._cursors)

    @property
    def are_busy(self) -> bool:
        return not all(future.done() for future in list(self._running))

    def _take(self) -> duckdb.DuckDBPyConnection:
        try:
            return self._idle.get_nowait()
        except Empty:
            self._cursors.append(cursor := self.connection.cursor())
            cursor.execute(f"{SETTINGS}; {_EXPECTED}")
            return cursor

    def run(self, statement: str) -> None:
        """Run a quick statement at once."""
        cursor = self._take()
        try:
            cursor.execute(statement).fetchall()
        finally:
            self._idle.put(cursor)

    def start(self, statement: str) -> Future[int]:
        """Begin a statement that gives a count of rows."""
        cursor = self._take()
        future = self._threads.submit(lambda: int(cursor.execute(statement).fetchall()[0][0]))
        self._running[future] = cursor
        return future

    def wait(self) -> None:
        """Until every statement has ended."""
        while wait(list(self._running), 0.05).not_done:
            interrupts.deliver()

    def first_to_end(self, futures: Collection[Future[int]]) -> Future[int]:
        while not (done := wait(futures, 0.05, FIRST_COMPLETED).done):
            interrupts.deliver()
        future = next(future for future in futures if future in done)
        self._idle.put(self._running.pop(future))
        return future

    def cancel(self, futures: Collection[Future[int]]) -> None:
        """A statement's tables cannot be dropped until it has ended, so this waits."""
        for future in [future for future in futures if future in self._running]:
            while not (future.cancel() or future.done()):
                self._running[future].interrupt()
                wait([future], 0.05)
            self._idle.put(self._running.pop(future))

    def close(self) -> None:
        self.cancel(list(self._running))
        self._threads.shutdown(wait=False)
        for cursor in self._cursors:
            cursor.close()
        # Another connection in this process may keep the database open.
        with suppress(duckdb.Error):
            self.connection.execute(f"DETACH {self.database}")
