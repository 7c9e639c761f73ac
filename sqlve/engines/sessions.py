"""More connections to one DuckDB database, so that independent statements can run side by side."""

from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue

import duckdb

# A sum over up to 262,144 states then needs no hash table, which takes a third off its time.
SETTINGS = "SET enable_progress_bar = false; SET perfect_ht_threshold = 18"


class Sessions:
    """DuckDB plans a statement on one core, and scans a table of under 122,880 rows on one.

    Sessions do not see each other's temporary tables, so scratch tables go in a database of their own,
    in memory, which spills as temporary tables do.
    """

    MOST = 8

    def __init__(self, connection: duckdb.DuckDBPyConnection, database: str) -> None:
        connection.execute(f"ATTACH ':memory:' AS {database} (READ_WRITE)")
        self.connection, self.database = connection, database
        self._threads = ThreadPoolExecutor(self.MOST, "sqlve")
        self._cursors: list[duckdb.DuckDBPyConnection] = []
        self._idle: SimpleQueue[duckdb.DuckDBPyConnection] = SimpleQueue()
        self._running: dict[Future[int], duckdb.DuckDBPyConnection] = {}

    def start(self, statement: str) -> Future[int]:
        """Begin a statement that gives a count of rows."""
        try:
            cursor = self._idle.get_nowait()
        except Empty:
            self._cursors.append(cursor := self.connection.cursor())
            cursor.execute(SETTINGS)
        future = self._threads.submit(lambda: int(cursor.execute(statement).fetchall()[0][0]))
        self._running[future] = cursor
        return future

    def first_to_end(self, futures: Collection[Future[int]]) -> Future[int]:
        while not (done := wait(futures, 0.1, FIRST_COMPLETED).done):
            pass  # a signal that another thread received does not end a wait
        future = next(future for future in futures if future in done)
        self._idle.put(self._running.pop(future))
        return future

    def cancel(self, futures: Collection[Future[int]]) -> None:
        """A statement's tables cannot be dropped until it has ended, so Ctrl-C does not cut this short."""
        for future in [future for future in futures if future in self._running]:
            while not future.done():
                with suppress(KeyboardInterrupt):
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
