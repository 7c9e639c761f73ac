"""PostgreSQL, through psycopg."""

import io
import json
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
import pyarrow as pa
from psycopg.pq import TransactionStatus
from pyarrow import csv
from sqlglot import exp

from sqlve.compiler.sql.dialects import POSTGRES
from sqlve.compiler.sql.syntax import HASH_JOINS, NEARLY_UNIQUE, Expr, Name, table
from sqlve.compiler.tables.factor_tables import named_table
from sqlve.engines.driver import Driver, Trouble
from sqlve.engines.plans import Estimate, from_postgres
from sqlve.engines.postgres.read_values import TYPES, Cursor, fetch, for_arrow, type_names, with_integers
from sqlve.engines.postgres.recycle_tables import Recycler
from sqlve.engines.worker import Worker
from sqlve.errors import InputError
from sqlve.logins import redacted
from sqlve.planning.costs import Tuning

T = TypeVar("T")

BATCH_ROWS = 100_000
DROPPED_AT_ONCE = 500  # each takes locks, of which a transaction has a few thousand

SETTINGS = {
    "jit": "off",  # compiling takes longer than most steps
    "enable_nestloop": "off",  # the optimizer cannot estimate a join on masked keys
    "default_statistics_target": "10",
    "standard_conforming_strings": "on",
    "extra_float_digits": "3",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "bytea_output": "hex",
    "client_encoding": "UTF8",
    "idle_in_transaction_session_timeout": "0",  # a snapshot waits while the plan is made
    "synchronize_seqscans": "off",  # a scan must return an answer in the order that it was stored
}

_AS_PLANNED = {
    "enable_nestloop": "on",
    "max_parallel_workers_per_gather": "0",
}  # rows are then not per worker

# At least 64 MB for each join and aggregate, unless a memory limit says otherwise. The default is 4 MB.
_KILOBYTES = "GREATEST(pg_size_bytes(current_setting('work_mem')) >> 10, 65536)"
_ROOMY = f"set_config('work_mem', {_KILOBYTES}::text, true)"
_SORTING = "/* Nearly all keys differ, so sorting them beats hashing. */ "
_HASHING = "/* Its CTEs have no statistics, so a nested loop could be ruinous. */ "

_WIDTH = "PostgreSQL holds at most 1,600 columns and 8,160 bytes in a row, or about 1,000 numbers"
# A snapshot shows no rows in a table that was emptied or replaced after it was taken.
_REPLACED = """
    SELECT CAST(relation AS regclass) FROM pg_locks LEFT JOIN pg_class ON oid = relation
    WHERE pid = pg_backend_pid() AND pg_relation_filenode(relation) IS NOT NULL
    AND (oid IS NULL OR relfilenode NOT IN (0, pg_relation_filenode(relation)))"""
_LOCKS = "a question's tables share one transaction; raise PostgreSQL's max_locks_per_transaction"


class Postgres(Driver):
    """Settings last only for a transaction, so a connection is never left changed.

    Each statement is a transaction of its own, or a savepoint in that of the snapshot.
    """

    dialect, errors, rereads_memory = POSTGRES, (psycopg.Error,), True
    tuning = Tuning(
        levels=1, statement=3e-3, small_work=2_000, list_rows=0, max_lanes=32, encode_rows=1 << 14
    )

    def __init__(self, target: Any, scratch: str | None, settings: dict[str, str]) -> None:
        self.borrowed = not isinstance(target, str)
        self.connection = target if self.borrowed else _open(target)
        self._schema = () if scratch is None else [Name(part.name) for part in named_table(scratch).parts]
        self._settings, self._limits = SETTINGS | settings, settings
        if self.connection.closed:
            raise InputError("the connection to PostgreSQL is closed")
        login = {**self.connection.info.get_parameters(), "password": self.connection.info.password}
        self._reconnect: Callable[[], psycopg.Connection[Any]] = lambda: psycopg.connect(**login)
        self._worker = Worker(_canceller(self.connection))
        self._snapshot: Recycler | None = None
        self._is_snapshot_lost = False

    def sql(self, tree: Expr) -> str:
        return (
            _SORTING * (NEARLY_UNIQUE in tree.meta) + _HASHING * (HASH_JOINS in tree.meta) + super().sql(tree)
        )

    def scratch_table(self, name: str) -> exp.Table:
        return table(*self._schema, name) if self._schema else table("pg_temp", name)

    def diagnose(self, error: Exception) -> tuple[Trouble, str]:
        assert isinstance(error, psycopg.Error)
        code, message = error.sqlstate or "", error.diag.message_primary or str(error)
        if code == "54011" or (code == "54000" and "row is too big" in message):
            return "limit", f"{_WIDTH} ({message}); ask for fewer variables or states at once"
        if "max_locks_per_transaction" in (error.diag.message_hint or ""):
            return "limit", _LOCKS
        if code in ("53100", "53200", "53400"):
            return "full", message
        if code == "42P07":
            return "exists", message
        if code == "25006" or "temporary tables" in message:
            message += "; sqlve needs to make temporary tables, or tables in the schema given as scratch="
        return "target" if code in ("3F000", "42501", "42809", "2BP01", "25006") else "other", message

    def in_transaction(self) -> bool:
        return not self._snapshot and self.connection.info.transaction_status in (
            TransactionStatus.INTRANS,
            TransactionStatus.INERROR,
        )

    def _cursor(self) -> Cursor:
        return psycopg.ClientCursor(self.connection)

    def _apply_settings(self, cursor: Cursor, chosen: dict[str, str] | None = None) -> None:
        settings = chosen or self._settings
        calls = ", ".join([_ROOMY, *["set_config(%s, %s, true)"] * len(settings)])
        cursor.execute(f"SELECT {calls}", [part for pair in settings.items() for part in pair])

    def begin_snapshot(self) -> None:
        self._snapshot = Recycler(self._named)
        with self._cursor() as cursor:
            if self.connection.autocommit:  # otherwise psycopg sends it
                cursor.execute("BEGIN")
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            self._apply_settings(cursor)

    def end_snapshot(self) -> None:
        snapshot, self._snapshot, self._is_snapshot_lost = self._snapshot, None, False
        try:
            self.connection.commit()
        finally:
            if snapshot and snapshot.retired:
                self.drop(list(snapshot.retired))

    def has_lost_snapshot(self) -> bool:
        return self._is_snapshot_lost

    @contextmanager
    def _transaction(self, settings: dict[str, str] | None = None) -> Iterator[Cursor]:
        # Inside a user's transaction only reads get here. Undoing their savepoint undoes the settings.
        with self.connection.transaction(force_rollback=self.in_transaction()), self._cursor() as cursor:
            if not self._snapshot:
                self._apply_settings(cursor, settings)
            yield cursor

    def _call(self, job: Callable[[Cursor], T]) -> T:
        """Ctrl-C cancels the job, but never the statements that begin and end its transaction."""
        with self._transaction() as cursor:
            return self._worker.call(lambda: job(cursor))

    def rows(self, statement: str) -> list[tuple[Any, ...]]:
        def job(cursor: Cursor) -> list[tuple[Any, ...]]:
            if statement.startswith(_SORTING):
                cursor.execute("SET LOCAL enable_hashagg = off")
            columns = cursor.execute(statement).description
            found = [] if columns is None else with_integers(fetch(cursor), columns)
            if statement.startswith(_SORTING):
                cursor.execute("SET LOCAL enable_hashagg = on")
            return found

        return self._call(job)

    def arrow(self, query: str) -> pa.Table:
        return pa.concat_tables(self.batches(query))

    def batches(self, query: str, for_csv: bool = False) -> Generator[pa.Table]:
        declaring = "SET LOCAL cursor_tuple_fraction = 1; DECLARE sqlve NO SCROLL CURSOR FOR"

        def begin() -> pa.Schema:
            cursor.execute(f"{declaring} {query}")
            columns = cursor.execute("FETCH 0 FROM sqlve").description or []
            fitted, schema = for_arrow(cursor, query, columns, for_csv)
            if fitted != query:
                cursor.execute(f"CLOSE sqlve; {declaring} {fitted}")
            return schema

        with self._transaction() as cursor:
            schema = self._worker.call(begin)
            while True:
                rows = self._worker.call(lambda: fetch(cursor, f"FETCH {BATCH_ROWS} FROM sqlve"))
                cells = list(zip(*rows)) or [()] * len(schema)
                yield pa.table(list(map(pa.array, cells, schema.types)), schema=schema)
                if len(rows) < BATCH_ROWS:
                    break
            cursor.execute("CLOSE sqlve")

    def describe(self, query: str) -> dict[str, str]:
        """Each table is described before it is read, and from then on its lock keeps it in place."""
        types = self._call(lambda cursor: type_names(cursor, query))
        if self._snapshot and (replaced := self.rows(_REPLACED)):
            self._is_snapshot_lost = True
            raise psycopg.OperationalError(f"{replaced[0][0]} was replaced during the call; ask again")
        return types

    def columns(self, query: str) -> list[tuple[str, str]]:
        def job(cursor: Cursor) -> list[tuple[str, str]]:
            found = cursor.execute(f"SELECT * FROM ({query}) AS t LIMIT 0").description or []
            return [(column.name, column.type_display) for column in found]

        return self._call(job)

    def estimate(self, query: str) -> Estimate:
        with self._transaction({**self._settings, **_AS_PLANNED}) as cursor:
            ((text,),) = self._worker.call(lambda: fetch(cursor, f"EXPLAIN (FORMAT JSON) {query}"))
        return from_postgres(json.loads(text)[0]["Plan"])

    def create_as_user(self, name: str, query: str) -> int:
        """Outside a snapshot, no setting that changes a value or a choice of join is sqlve's."""
        if self._snapshot:
            return self.create(name, query, ordered=False)
        names = ["jit", "client_encoding", *["enable_nestloop"] * query.startswith(_HASHING)]
        with self._transaction({name: SETTINGS[name] for name in names} | self._limits) as cursor:
            return int(
                self._worker.call(lambda: cursor.execute(f"{self._creating(name)} AS {query}").rowcount)
            )

    def _creating(self, name: str) -> str:
        return f"CREATE {'UNLOGGED' if self._schema else 'TEMPORARY'} TABLE {self._named(name)}"

    def _named(self, name: str) -> str:
        return self.sql(self.scratch_table(name))

    def _reused(self, cursor: Cursor, name: str, creating: str) -> bool:
        return self._snapshot is not None and self._snapshot.reuse(cursor, name, creating)

    def _make(self, name: str, job: Callable[[Cursor], T]) -> T:
        result = self._call(job)
        if self._snapshot:
            self._snapshot.note(name)
        return result

    def create(self, name: str, query: str, ordered: bool) -> int:
        def job(cursor: Cursor) -> int:
            creating = f"{self._creating(name)} AS {query}"
            if self._reused(cursor, name, f"{creating} WITH NO DATA"):
                return self._filled(cursor, name, f"INSERT INTO {self._named(name)} {query}")
            return self._filled(cursor, name, creating)

        return self._make(name, job)

    def insert(self, name: str, query: str) -> int:
        return self._call(
            lambda cursor: self._filled(cursor, name, f"INSERT INTO {self._named(name)} {query}")
        )

    def _filled(self, cursor: Cursor, name: str, statement: str) -> int:
        return int(cursor.execute(f"{statement}; ANALYZE {self._named(name)}").rowcount)

    def expose(self, name: str, rows: pa.Table) -> None:
        columns = [
            f"{self.sql(exp.to_identifier(field.name, quoted=True))} {_column_type(field.type)}"
            for field in rows.schema
        ]

        def job(cursor: Cursor) -> None:
            creating = f"{self._creating(name)} ({', '.join(columns)})"
            if not self._reused(cursor, name, creating):
                cursor.execute(creating)
            with cursor.copy(f"COPY {self._named(name)} FROM STDIN (FORMAT CSV, ENCODING 'UTF8')") as copy:
                for batch in rows.to_batches(BATCH_ROWS):
                    csv.write_csv(batch, text := io.BytesIO(), csv.WriteOptions(include_header=False))
                    copy.write(text.getvalue())
            cursor.execute(f"ANALYZE {self._named(name)}")

        self._make(name, job)

    def save(self, target: str, query: str, overwrite: bool) -> None:
        self.rows(f"DROP TABLE IF EXISTS {target}; " * overwrite + f"CREATE TABLE {target} AS {query}")

    def drop(self, names: Sequence[str]) -> bool:
        if self._snapshot:
            with self._cursor() as cursor:
                self._snapshot.retire(cursor, names)
            return True
        if self.in_transaction():
            return False
        if not self.connection.closed:
            with suppress(psycopg.OperationalError):
                self._drop(self.connection, names)
                return True
        if self._schema:  # temporary tables went with the connection, but these did not
            with self._reconnect() as connection:
                self._drop(connection, names)
        return self.connection.closed or bool(self._schema)

    def _drop(self, connection: psycopg.Connection[Any], names: Sequence[str]) -> None:
        for start in range(0, len(names), DROPPED_AT_ONCE):
            tables = ", ".join(map(self._named, names[start : start + DROPPED_AT_ONCE]))
            with connection.transaction():
                connection.execute(f"DROP TABLE IF EXISTS {tables}", prepare=False)

    def close(self, names: Sequence[str]) -> None:
        self._worker.stop()
        with suppress(psycopg.Error):
            if names and not self.drop(names):
                if self._schema:
                    with self._reconnect() as connection:
                        connection.execute("SET lock_timeout = '2s'")
                        self._drop(connection, names)
                elif self.connection.info.transaction_status == TransactionStatus.INTRANS:
                    self._drop(self.connection, names)
        if not self.borrowed:
            self.connection.close()


def _canceller(connection: psycopg.Connection[Any]) -> Callable[[], None]:
    def cancel() -> None:
        with suppress(psycopg.Error):
            connection.cancel_safe(timeout=5)

    return cancel


def _open(login: str) -> psycopg.Connection[Any]:
    parameters = _parameters(login)
    reason = "the URL is malformed; write postgresql://user:password@host/database, with %40 for @, %2F for /"
    if parameters is not None:
        try:
            return psycopg.connect(login, autocommit=True, fallback_application_name="sqlve")
        except (psycopg.Error, UnicodeError) as error:
            reason = redacted(" ".join(str(error).split("\n")[0].split()))
            if password := parameters.get("password"):
                reason = reason.replace(password, "***")
    raise InputError(f"cannot connect to PostgreSQL: {reason}")  # out here, it has no context to show


def _parameters(login: str) -> dict[str, Any] | None:
    """libpq quotes what it cannot parse, and takes parts of a misplaced password for the host or port."""
    if re.match(r"\w+://", login) and not re.fullmatch(r"\w+://([^@/]*@)?[^@]*", login):
        return None
    with suppress(psycopg.Error, UnicodeError):
        found = dict(psycopg.conninfo.conninfo_to_dict(login))
        if re.fullmatch(r"[\d,]*", str(found.get("port", ""))):
            return found
    return None


def _column_type(kind: pa.DataType) -> str:
    if pa.types.is_dictionary(kind):
        return _column_type(kind.value_type)
    if pa.types.is_decimal(kind):
        return f"NUMERIC({kind.precision}, {kind.scale})"
    if pa.types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    if pa.types.is_integer(kind):
        return "NUMERIC(20, 0)" if kind == pa.uint64() else "int8" if kind.bit_width >= 32 else "int4"
    return next((name for name, (_, known) in TYPES.items() if known == kind), 'text COLLATE "C"')
