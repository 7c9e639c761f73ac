"""One state of a DuckDB database, for as long as a call reads it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
from sqlglot import exp

from sqlve.engines.duck.sessions import Sessions

_DATABASES = """
    SELECT database_name, type = 'duckdb', readonly, database_name = current_database()
    FROM duckdb_databases() WHERE NOT internal"""
_INTRUSION = "another connection opened between two transactions, and may have changed a table; ask again"


def connections(connection: duckdb.DuckDBPyConnection) -> int:
    """How many the database has. Only this process can have any."""
    return int(connection.execute("FROM duckdb_connection_count()").fetchall()[0][0])


class Snapshot:
    """A transaction, which is renewed after each write while the database has no connections but ours.

    A long one has drawbacks: dropped tables stay in memory, other sessions do not see new tables, and a
    failed statement takes them all with it. With nobody else to commit, each new one sees the same state.
    """

    def __init__(self, connection: duckdb.DuckDBPyConnection, sessions: Sessions | None) -> None:
        self._connection, self._sessions = connection, sessions
        self._is_open = self._is_used = False
        self.failure: duckdb.Error | None = None
        """What ended the transaction for good. Its tables are gone."""
        self._probes = 0
        self._strangers = self._strangers_so_far()
        self.is_renewable = connections(connection) == 1 + self._sessions_opened()
        touches = []
        for name, is_native, is_read_only, is_current in connection.execute(_DATABASES).fetchall():
            if not is_native:
                self.is_renewable = False  # other programs write there
            elif not is_read_only and not re.fullmatch(Sessions.DATABASES, name):
                # A transaction takes its snapshot of each database when it first looks there.
                quoted = exp.to_identifier(name, quoted=True).sql("duckdb")
                touches.append("SELECT txid_current()" if is_current else f"SHOW TABLES FROM {quoted}")
        self._beginning = ";".join(["BEGIN", *touches])

    def begin(self) -> None:
        self._is_open, self._is_used = True, False
        self._connection.execute(self._beginning).fetchall()

    def end(self, how: str = "COMMIT") -> None:
        if self._is_open:
            self._is_open = False
            self._connection.execute(how).fetchall()

    @contextmanager
    def statement(self, writes: bool) -> Iterator[None]:
        if self.failure:
            raise self.failure
        if self._sessions:
            self._sessions.wait()  # once it has looked at the scratch tables, it sees none that come later
        self._is_used = True
        try:
            yield
        except BaseException as error:
            if not self._renew("ROLLBACK"):
                self._fail(type(error)(str(error)) if isinstance(error, duckdb.Error) else None)
            raise
        if writes:
            self._renew("COMMIT")

    def admits_sessions(self) -> bool:
        """Whether other sessions see all the scratch tables, and this one will see what they make."""
        return self._renew("COMMIT") if self._is_used else self.is_renewable

    def _renew(self, ending: str) -> bool:
        if self._is_alone():
            try:
                self.end(ending)
            finally:  # a commit too can run out of memory
                self.begin()
                if not self._is_alone():
                    self._fail(duckdb.TransactionException(_INTRUSION))
        return self.is_renewable

    def _fail(self, error: duckdb.Error | None) -> None:
        self.failure = self.failure or error or duckdb.TransactionException("the call was interrupted")
        self.end("ROLLBACK")

    def _is_alone(self) -> bool:
        self.is_renewable = self.is_renewable and self._strangers_so_far() == self._strangers
        return self.is_renewable

    def _strangers_so_far(self) -> int:
        """Connections are numbered as they open, so this counts even those that have closed again."""
        with self._connection.cursor() as probe:
            self._probes += 1
            number: int = probe.execute("SELECT current_connection_id()").fetchall()[0][0]
        return number - self._probes - self._sessions_opened()

    def _sessions_opened(self) -> int:
        return self._sessions.opened if self._sessions else 0
