"""PostgreSQL, through psycopg."""

import io
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any

import psycopg
import pyarrow as pa
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row
from pyarrow import csv
from sqlglot import exp

from sqlve.compiler.csv_files import MOST_PLACES
from sqlve.compiler.dialects import POSTGRES
from sqlve.compiler.sources import named_table
from sqlve.compiler.syntax import NEARLY_UNIQUE, Expr, Name, table
from sqlve.engines.driver import Driver, Trouble
from sqlve.errors import InputError
from sqlve.planning.costs import Tuning

BATCH_ROWS = 100_000
DROPPED_AT_ONCE = 500  # each takes locks, of which a transaction has a few thousand

SETTINGS = {
    "jit": "off",  # compiling takes longer than most steps
    "enable_nestloop": "off",  # the optimizer cannot estimate a join on masked keys
    "default_statistics_target": "10",
    "standard_conforming_strings": "on",
    "extra_float_digits": "3",
    "DateStyle": "ISO",
    "synchronize_seqscans": "off",  # a scan must return an answer in the order that it was stored
}

# At least 64 MB for each join and aggregate, unless a memory limit says otherwise. The default is 4 MB.
_KILOBYTES = "GREATEST(pg_size_bytes(current_setting('work_mem')) >> 10, 65536)"
_ROOMY = f"set_config('work_mem', {_KILOBYTES}::text, true)"
_SORTING = "/* Nearly all keys differ, so sorting them beats hashing. */ "

# By PostgreSQL's name: DuckDB's name, and the Arrow type. Anything else is read as text.
_TYPES = {
    "bool": ("BOOLEAN", pa.bool_()),
    "int2": ("SMALLINT", pa.int16()),
    "int4": ("INTEGER", pa.int32()),
    "int8": ("BIGINT", pa.int64()),
    "float4": ("FLOAT", pa.float32()),
    "float8": ("DOUBLE", pa.float64()),
    "date": ("DATE", pa.date32()),
    "timestamp": ("TIMESTAMP", pa.timestamp("us")),
    "timestamptz": ("TIMESTAMP WITH TIME ZONE", pa.timestamp("us", "UTC")),
}
_BY_OID = {psycopg.postgres.types[name].oid: found for name, found in _TYPES.items()}
_NUMERIC = psycopg.postgres.types["numeric"].oid


class Postgres(Driver):
    """Each statement is a transaction with settings of its own, so a connection is never left changed."""

    dialect, errors, rereads_memory = POSTGRES, (psycopg.Error,), True
    tuning = Tuning(
        levels=1, statement=3e-3, small_work=2_000, list_rows=0, max_lanes=32, encode_rows=1 << 14
    )

    def __init__(self, target: Any, scratch: str | None, settings: dict[str, str]) -> None:
        self.borrowed = not isinstance(target, str)
        self.connection = target if self.borrowed else _open(target)
        self._schema = () if scratch is None else [Name(part.name) for part in named_table(scratch).parts]
        self._settings = SETTINGS | settings
        if self.connection.closed:
            raise InputError("the connection to PostgreSQL is closed")
        login = {**self.connection.info.get_parameters(), "password": self.connection.info.password}
        self._reconnect: Callable[[], psycopg.Connection[Any]] = lambda: psycopg.connect(**login)

    def sql(self, tree: Expr) -> str:
        return _SORTING * (NEARLY_UNIQUE in tree.meta) + super().sql(tree)

    def scratch_table(self, name: str) -> exp.Table:
        return table(*self._schema, name) if self._schema else table("pg_temp", name)

    def diagnose(self, error: Exception) -> tuple[Trouble, str]:
        assert isinstance(error, psycopg.Error)
        code, message = error.sqlstate or "", error.diag.message_primary or str(error)
        if code in ("53100", "53200", "53400"):
            return "full", message
        if code == "42P07":
            return "exists", message
        if code == "25006" or "temporary tables" in message:
            message += "; sqlve needs to make temporary tables, or tables in the schema given as scratch="
        return "target" if code in ("3F000", "42501", "42809", "2BP01", "25006") else "other", message

    def in_transaction(self) -> bool:
        return self.connection.info.transaction_status in (
            TransactionStatus.INTRANS,
            TransactionStatus.INERROR,
        )

    @contextmanager
    def _cursor(self) -> Iterator[psycopg.Cursor[tuple[Any, ...]]]:
        # Inside a user's transaction only reads get here. Undoing their savepoint undoes the settings.
        with (
            self.connection.transaction(force_rollback=self.in_transaction()),
            psycopg.ClientCursor(self.connection, row_factory=tuple_row) as cursor,
        ):
            calls = ", ".join([_ROOMY, *["set_config(%s, %s, true)"] * len(self._settings)])
            cursor.execute(f"SELECT {calls}", [part for pair in self._settings.items() for part in pair])
            yield cursor

    def rows(self, statement: str) -> list[tuple[Any, ...]]:
        with self._cursor() as cursor:
            if statement.startswith(_SORTING):
                cursor.execute("SET LOCAL enable_hashagg = off")
            cursor.execute(statement)
            if cursor.description is None:
                return []
            found, whole = cursor.fetchall(), [_is_whole(column) for column in cursor.description]
        if not any(whole):
            return list(found)
        return [tuple(_integer(cell) if w else cell for cell, w in zip(row, whole)) for row in found]

    def arrow(self, query: str) -> pa.Table:
        return pa.concat_tables(self.batches(query))

    def batches(self, query: str) -> Generator[pa.Table]:
        with self._cursor() as cursor:
            cursor.execute(f"SET LOCAL cursor_tuple_fraction = 1; DECLARE sqlve NO SCROLL CURSOR FOR {query}")
            schema = None
            while True:
                rows = cursor.execute(f"FETCH {BATCH_ROWS} FROM sqlve").fetchall()
                columns = cursor.description or []
                cells = list(zip(*rows)) or [()] * len(columns)
                schema = schema or pa.schema(list(map(_field, columns, cells)))
                yield pa.table(list(map(_array, cells, schema.types)), schema=schema)
                if len(rows) < BATCH_ROWS:
                    return

    def describe(self, query: str) -> dict[str, str]:
        with self._cursor() as cursor:
            columns = cursor.execute(f"SELECT * FROM ({query}) AS t LIMIT 0").description or []
            types = {column.name: _type_name(column) for column in columns}
            for name in [name for name, kind in types.items() if kind == "DECIMAL"]:
                # A plain NUMERIC has no scale. It never counts as an integer, since its rows may change.
                quoted = self.sql(exp.to_identifier(name, quoted=True))
                cursor.execute(f"SELECT GREATEST(MAX(MIN_SCALE({quoted})), 1) FROM ({query}) AS t")
                places = cursor.fetchall()[0][0]
                types[name] = f"DECIMAL(38,{places})" if places <= MOST_PLACES else "DOUBLE"
        return types

    def _creating(self, name: str) -> str:
        return f"CREATE {'UNLOGGED' if self._schema else 'TEMPORARY'} TABLE {self._named(name)}"

    def _named(self, name: str) -> str:
        return self.sql(self.scratch_table(name))

    def create(self, name: str, query: str, ordered: bool) -> int:
        return self._filled(name, f"{self._creating(name)} AS {query}")

    def insert(self, name: str, query: str) -> int:
        return self._filled(name, f"INSERT INTO {self._named(name)} {query}")

    def _filled(self, name: str, statement: str) -> int:
        with self._cursor() as cursor:
            return int(cursor.execute(f"{statement}; ANALYZE {self._named(name)}").rowcount)

    def expose(self, name: str, rows: pa.Table) -> None:
        columns = [
            f"{self.sql(exp.to_identifier(field.name, quoted=True))} {_column_type(field.type)}"
            for field in rows.schema
        ]
        with self._cursor() as cursor:
            cursor.execute(f"{self._creating(name)} ({', '.join(columns)})")
            with cursor.copy(f"COPY {self._named(name)} FROM STDIN (FORMAT CSV, ENCODING 'UTF8')") as copy:
                for batch in rows.to_batches(BATCH_ROWS):
                    csv.write_csv(batch, text := io.BytesIO(), csv.WriteOptions(include_header=False))
                    copy.write(text.getvalue())
            cursor.execute(f"ANALYZE {self._named(name)}")

    def save(self, target: str, query: str, overwrite: bool) -> None:
        self.rows(f"DROP TABLE IF EXISTS {target}; " * overwrite + f"CREATE TABLE {target} AS {query}")

    def drop(self, names: Sequence[str]) -> bool:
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


def _open(url: str) -> psycopg.Connection[Any]:
    """libpq quotes what it cannot parse, and takes the tail of a password with @ or / for the host."""
    url = re.sub(r"^(\w+)\+\w+://", r"\1://", url)  # as SQLAlchemy writes it
    reason = "the URL is malformed; write postgresql://user:password@host/database, with %40 for @, %2F for /"
    if "://" not in url or re.fullmatch(r"\w+://([^@/]*@)?[^@]*", url):
        try:
            password = str(psycopg.conninfo.conninfo_to_dict(url).get("password") or "")
        except psycopg.Error:
            pass
        else:
            try:
                return psycopg.connect(url, autocommit=True, fallback_application_name="sqlve")
            except psycopg.Error as error:
                reason = " ".join(str(error).split("\n")[0].split())
                reason = reason.replace(password, "***") if password else reason
    raise InputError(f"cannot connect to PostgreSQL: {reason}")  # out here, it has no context to show


def _is_whole(column: psycopg.Column) -> bool:
    """NUMERIC with no scale stands for HUGEINT."""
    return column.type_code == _NUMERIC and column.scale is None


def _integer(cell: Decimal | None) -> int | Decimal | None:
    return int(cell) if cell is not None and cell.as_tuple().exponent == 0 else cell


def _type_name(column: psycopg.Column) -> str:
    if column.type_code == _NUMERIC:
        return "DECIMAL" if column.scale is None else f"DECIMAL({column.precision},{max(column.scale, 0)})"
    # TEXT is not VARCHAR, so the column is cast, which also gives it the collation that sorts by bytes.
    return _BY_OID[column.type_code][0] if column.type_code in _BY_OID else "TEXT"


def _field(column: psycopg.Column, cells: Sequence[Any]) -> pa.Field:
    if column.type_code == _NUMERIC:
        places = [-cell.as_tuple().exponent for cell in cells if cell is not None and cell.is_finite()]
        return pa.field(column.name, pa.decimal128(38, max([0, column.scale or 0, *places])))
    return pa.field(column.name, _BY_OID[column.type_code][1] if column.type_code in _BY_OID else pa.string())


def _array(cells: Sequence[Any], kind: pa.DataType) -> pa.Array:
    try:
        return pa.array(cells, kind)
    except pa.ArrowTypeError:  # such as a UUID
        return pa.array([None if cell is None else str(cell) for cell in cells], kind)


def _column_type(kind: pa.DataType) -> str:
    if pa.types.is_dictionary(kind):
        return _column_type(kind.value_type)
    if pa.types.is_decimal(kind):
        return f"NUMERIC({kind.precision}, {kind.scale})"
    if pa.types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    if pa.types.is_integer(kind):
        return "NUMERIC(20, 0)" if kind == pa.uint64() else "int8" if kind.bit_width >= 32 else "int4"
    return next((name for name, (_, known) in _TYPES.items() if known == kind), 'text COLLATE "C"')
