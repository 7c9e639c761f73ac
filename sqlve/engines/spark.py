"""Spark, through a classic or a Connect session."""

import os
import re
import secrets
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import islice
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import Observation, SparkSession, functions
from sqlglot import exp

from sqlve.compiler.sql.dialects import SPARK, get_dialect
from sqlve.compiler.sql.syntax import Name, table
from sqlve.compiler.tables.factor_tables import named_table
from sqlve.engines.driver import Driver, Trouble
from sqlve.engines.worker import Worker
from sqlve.errors import InputError
from sqlve.planning.costs import Tuning

T = TypeVar("T")

BATCH_ROWS = 100_000
_ROUNDS_SUMS = "spark.sql.decimalOperations.allowPrecisionLoss"
_TYPES = {"int": "INTEGER", "string": "VARCHAR", "timestamp_ntz": "TIMESTAMP", "timestamp": "TIMESTAMPTZ"}
_TROUBLES: dict[str, Trouble] = {
    "No space left on device": "full",
    "OutOfMemoryError": "full",
    "ALREADY_EXISTS": "exists",
    "SCHEMA_NOT_FOUND": "target",
    "PERMISSION_DENIED": "target",
}


def _errors() -> tuple[type[Exception], ...]:
    with suppress(ImportError):  # a client for Connect alone has no JVM
        return PySparkException, ConnectionError, import_module("py4j.protocol").Py4JError
    return PySparkException, ConnectionError


class Spark(Driver):
    """Messages are real tables: a cached or checkpointed one drags its whole lineage into each later plan."""

    dialect, errors, rereads_memory = SPARK, _errors(), True
    tuning = Tuning(levels=1, statement=1.0, small_work=2e6, list_rows=0, max_lanes=1, encode_rows=1 << 14)

    def __init__(self, target: Any, scratch: str | None) -> None:
        self.borrowed = not isinstance(target, str)
        self.connection = target if self.borrowed else _open(target)
        if _is_databricks(self.connection):
            self.dialect = get_dialect("databricks")
        self._scratch = scratch
        self._schema: list[Name] = []
        self._exposed: set[str] = set()
        self._has_decimals = False
        self._tag = f"sqlve-{secrets.token_hex(6)}"
        self._worker = Worker(self._interrupt)
        self._add_tag, self._remove_tag, self._cancel_tag = _tagging(self.connection)

    def _interrupt(self) -> None:
        with suppress(*self.errors):
            self._cancel_tag(self._tag)

    def _call(self, job: Callable[[], T]) -> T:
        """The tag lets Ctrl-C cancel this job, and no other in the session."""

        def tagged() -> T:
            self._add_tag(self._tag)
            try:
                return job()
            finally:
                self._remove_tag(self._tag)

        return self._worker.call(tagged)

    @contextmanager
    def _frame(self, query: str) -> Iterator[Any]:
        """By default Spark rounds a sum of wide decimals, to as few as 6 places."""
        settings = self.connection.conf
        self._has_decimals |= bool(re.search(r"DECIMAL\(38, [1-9]", query))
        before = settings.get(_ROUNDS_SUMS) if self._has_decimals else "false"
        try:
            if before != "false":
                settings.set(_ROUNDS_SUMS, "false")
            yield self.connection.sql(query)
        finally:
            if before != "false":
                settings.unset(_ROUNDS_SUMS)

    def _run(self, query: str, action: Callable[[Any], T]) -> T:
        def job() -> T:
            with self._frame(query) as frame:
                return action(frame)

        return self._call(job)

    def scratch_table(self, name: str) -> exp.Table:
        if not self._schema:  # fixed once, since the user may go on to USE another schema
            catalog = self.connection.catalog
            given = [] if self._scratch is None else [p.name for p in named_table(self._scratch).parts]
            path = [catalog.currentCatalog(), *(given or [catalog.currentDatabase()])][-2:]
            self._schema = [Name(part) for part in path]
        return table(*self._schema, name)

    def exposed_table(self, name: str) -> exp.Table:
        return table(name)

    def diagnose(self, error: Exception) -> tuple[Trouble, str]:
        text = str(error)
        trouble: Trouble = next((kind for words, kind in _TROUBLES.items() if words in text), "other")
        lines = [line for line in text.splitlines() if line.strip() and not line.startswith("An error occ")]
        return trouble, (lines[0].lstrip(": ") if lines else type(error).__name__)

    def rows(self, statement: str) -> list[tuple[Any, ...]]:
        found = self.arrow(statement)
        columns = [
            [None if cell is None else int(cell) for cell in column.to_pylist()]
            if column.type == pa.decimal128(38, 0)
            else column.to_pylist()
            for column in found.columns
        ]
        return list(zip(*columns))

    def arrow(self, query: str) -> pa.Table:
        return self._run(query, lambda frame: frame.toArrow())

    def batches(self, query: str, for_csv: bool = False) -> Generator[pa.Table]:
        schema = self._run(query, lambda frame: frame.limit(0).toArrow()).schema
        rows = self._run(query, lambda frame: frame.toLocalIterator())
        while True:
            batch = self._call(lambda: list(islice(rows, BATCH_ROWS)))
            cells = list(zip(*batch)) or [()] * len(schema)
            yield pa.table(list(map(pa.array, cells, schema.types)), schema=schema)
            if len(batch) < BATCH_ROWS:
                return

    def describe(self, query: str) -> dict[str, str]:
        fields = self._run(query, lambda frame: frame.schema).fields
        kinds = {field.name: field.dataType.simpleString() for field in fields}
        return {name: _TYPES.get(kind, kind.upper()) for name, kind in kinds.items()}

    def columns(self, query: str) -> list[tuple[str, str]]:
        fields = self._call(lambda: self.connection.sql(query).schema).fields
        return [(field.name, field.dataType.simpleString()) for field in fields]

    def create_as_user(self, name: str, query: str) -> int:
        return self.create(name, query, ordered=bool(re.search(r"(?i)\bORDER\b", query)))

    def _written(self, query: str, write: Callable[[Any], None]) -> int:
        """Rows are counted as they are written, since a job to count them would take as long again."""

        def action(frame: Any) -> int:
            observation = Observation()
            write(frame.observe(observation, functions.count(functions.lit(1)).alias("n")))
            return int(observation.get.get("n", 0))

        return self._run(query, action)

    def create(self, name: str, query: str, ordered: bool) -> int:
        target = self.sql(self.scratch_table(name))
        # Spark reads a table's files largest first, so only a single file keeps an order.
        return self._written(
            query, lambda rows: (rows.coalesce(1) if ordered else rows).write.saveAsTable(target)
        )

    def insert(self, name: str, query: str) -> int:
        target = self.sql(self.scratch_table(name))
        return self._written(query, lambda rows: rows.write.insertInto(target))

    def delete(self, statement: str) -> None:
        """Parquet tables cannot delete rows."""

    def expose(self, name: str, rows: pa.Table) -> None:
        self._exposed.add(name)
        fields = [pa.field(self.dialect.column_name(f.name), _storable(f.type)) for f in rows.schema]
        held = rows.rename_columns([field.name for field in fields]).cast(pa.schema(fields))
        schema = ", ".join(f"`{f.name.replace('`', '``')}` {_column_type(f.type)}" for f in fields)
        self._call(lambda: self.connection.createDataFrame(held, schema).createOrReplaceTempView(name))

    def save(self, target: str, query: str, overwrite: bool) -> None:
        self._run(
            query, lambda rows: rows.write.saveAsTable(target, mode="overwrite" if overwrite else "error")
        )

    def drop(self, names: Sequence[str]) -> bool:
        for name in names:
            if name in self._exposed:
                self.connection.catalog.dropTempView(name)
                self._exposed.remove(name)
            else:
                self.connection.sql(f"DROP TABLE IF EXISTS {self.sql(self.scratch_table(name))} PURGE")
        return True

    def close(self, names: Sequence[str]) -> None:
        self._worker.stop()
        with suppress(*self.errors):
            self.drop(names)
            if not self.borrowed and "SPARK_LOCAL_REMOTE" in os.environ:
                # `stop` would also end the server that the user started in this process.
                self.connection.client.release_session()
                self.connection.client.close()
            elif not self.borrowed:
                self.connection.stop()


def _open(url: str) -> Any:
    """The parameters of the URL may hold a token, and pyspark quotes the URL when it cannot read it."""
    with suppress(PySparkException, ValueError):
        return SparkSession.builder.remote(url).create()
    raise InputError(f"cannot connect to Spark at {re.split('[;?]', url.rpartition('@')[2])[0]}")


def _is_databricks(session: Any) -> bool:
    """A cluster has the variable, and a client asks for the function that only Databricks has."""
    if "DATABRICKS_RUNTIME_VERSION" in os.environ:
        return True
    if ".connect." in type(session).__module__:
        with suppress(*_errors()):
            return "dbr_version" in session.sql("SELECT current_version()").schema.simpleString()
    return False


def _tagging(session: Any) -> tuple[Any, Any, Any]:
    """A classic session's own tags cannot be cancelled from another thread, but its context's can."""
    if ".connect." in type(session).__module__:
        return session.addTag, session.removeTag, session.interruptTag
    context = session.sparkContext
    return context.addJobTag, context.removeJobTag, context.cancelJobsWithTag


def _storable(kind: pa.DataType) -> pa.DataType:
    """Spark has no unsigned integers, and a table cannot have a column of no type."""
    if pa.types.is_dictionary(kind):
        return _storable(kind.value_type)
    if pa.types.is_unsigned_integer(kind):
        return pa.decimal128(20, 0) if kind.bit_width == 64 else pa.int64()
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.string() if kind in (pa.null(), pa.large_string(), pa.string_view()) else kind


def _column_type(kind: pa.DataType) -> str:
    from pyspark.sql.pandas.types import from_arrow_type

    return str(from_arrow_type(kind, prefer_timestamp_ntz=True).simpleString())
