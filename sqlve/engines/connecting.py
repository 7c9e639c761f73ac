"""From what a user passes as `engine=` to an engine."""

import os
import re
from typing import Any

import duckdb

from sqlve.compiler.sql.dialects import get_dialect
from sqlve.engines.driver import Driver, size_in_bytes
from sqlve.engines.duck.driver import Duck
from sqlve.engines.engine import Engine
from sqlve.engines.stand_in import stand_in
from sqlve.errors import InputError
from sqlve.logins import redacted
from sqlve.model.arguments import as_limit, as_text, as_whole_number

MAX_WORK = 3e11

_TARGETS = "give a DuckDB file or connection, a postgresql:// URL, a psycopg connection or a SparkSession"
_KEYWORDS = r"(\w+\s*=.*\s)?(host|hostaddr|port|dbname|user|password|service|sslmode)\s*="
_OPTIONS = {
    "duckdb": ("memory_limit", "threads", "temp_directory"),
    "postgres": ("memory_limit", "threads", "scratch"),
    "spark": ("scratch",),
}


def connect(
    target: Any = None,
    memory_limit: str | None = None,
    threads: int | None = None,
    temp_directory: str | os.PathLike[str] | None = None,
    max_work: float = MAX_WORK,
    max_disk: float | str | None = None,
    scratch: str | None = None,
    schema: str | os.PathLike[str] | None = None,
    dialect: str | None = None,
) -> Engine:
    """An engine on DuckDB, PostgreSQL or Spark. By default it is DuckDB in memory.

    `target` is a DuckDB file or connection, a `postgresql://` URL or psycopg connection, or a
    SparkSession or `sc://` URL. `scratch` names the schema for intermediate tables. Without it they are
    private to the session, or on Spark tables in the current schema.

    Work is refused with `TooLarge` if it would join more than `max_work` rows, or hold more than
    `max_disk` bytes of intermediate tables (on DuckDB, by default, 80% of the free disk).

    `schema` takes the place of a target. It is a file of `CREATE TABLE` statements in `dialect`, from which
    `explain` can export SQL for a warehouse that is not at hand. Nothing can be run on such an engine.

    >>> with connect(memory_limit="400MB") as engine:
    ...     engine.connection.sql("SELECT 42").fetchall()
    [(42,)]
    """
    if schema is not None and target is not None:
        raise InputError("give a database or a schema, not both")
    if schema is None and dialect is not None:
        raise InputError("dialect says how a schema is written, so it needs one")
    kind, target = _recognized(target)
    max_work = as_limit(max_work, "max_work")
    disk = None if max_disk is None else size_in_bytes(max_disk, "max_disk")
    options = {
        "memory_limit": memory_limit,
        "threads": threads,
        "temp_directory": temp_directory,
        "scratch": scratch,
    }
    for name, value in options.items():
        if value is not None and name not in _OPTIONS[kind]:
            raise InputError(f"{name} does not apply to {kind}, which takes {', '.join(_OPTIONS[kind])}")
    _check_types(memory_limit, threads, temp_directory, scratch)
    driver = Duck(target) if kind == "duckdb" else _warehouse(kind, target, memory_limit, threads, scratch)
    engine = Engine(driver, max_work, disk)
    try:
        engine.refuse_transaction()
        if isinstance(driver, Duck):
            if temp_directory is not None or not driver.is_shared:
                driver.spill_to(temp_directory, disk)
                driver.rest()
            for name, setting in ("memory_limit", memory_limit), ("threads", threads):
                if setting is not None:
                    engine.configure(name, setting)
        if schema is not None:
            stand_in(engine, schema, get_dialect(dialect or "duckdb"))
    except BaseException:
        engine.close()
        raise
    return engine


def _check_types(memory_limit: object, threads: object, temp_directory: object, scratch: object) -> None:
    if not isinstance(memory_limit, str | int | float | None) or isinstance(memory_limit, bool):
        raise InputError(f"memory_limit must be a size such as '20GB', not {memory_limit!r}")
    if threads is not None and as_whole_number(threads, "threads") == 0:
        raise InputError("threads must be 1 or more")
    if not isinstance(temp_directory, str | os.PathLike | None):
        raise InputError(f"temp_directory must be a path, not {temp_directory!r}")
    if scratch is not None:
        as_text(scratch, "scratch")


def is_file(target: str) -> bool:
    """Whether `connect` takes the text for the path of a DuckDB database."""
    return _recognized(target)[0] == "duckdb"


def _recognized(target: Any) -> tuple[str, Any]:
    """The kind of engine, and the target as its driver takes it."""
    if not isinstance(target, str | os.PathLike):
        return _kind_of_connection(target), target
    text = os.fsdecode(target).strip()
    if text.startswith(("'", '"')) and text.endswith(text[0]):  # as copied from a file of settings
        text = text[1:-1].strip()
    if isinstance(target, str):
        # JDBC and SQLAlchemy each add to the scheme.
        if scheme := re.match(r"(?i)(jdbc:)?postgres(ql)?(\+\w+)?://", text):
            return "postgres", "postgresql://" + text[scheme.end() :]
        if re.match(_KEYWORDS, text, re.DOTALL):
            return "postgres", text
        if text.startswith("sc://"):
            return "spark", text
    if scheme := re.match(r"([\w+.-]*)://", text):
        raise InputError(f"cannot connect to {scheme[1]}; {_TARGETS}")
    if "://" in text or redacted(text) != text:
        raise InputError(f"the target looks like a login, but not like one that sqlve knows; {_TARGETS}")
    return "duckdb", target


def _kind_of_connection(target: Any) -> str:
    if target is None or isinstance(target, duckdb.DuckDBPyConnection):
        return "duckdb"
    # By name, so that neither library is imported unless it is in use.
    classes = {(base.__module__.partition(".")[0], base.__name__) for base in type(target).__mro__}
    if ("psycopg", "Connection") in classes:
        return "postgres"
    if ("pyspark", "SparkSession") in classes:
        return "spark"
    raise InputError(f"cannot connect to a {type(target).__name__}; {_TARGETS}")


def _warehouse(
    kind: str, target: Any, memory_limit: str | None, threads: int | None, scratch: str | None
) -> Driver:
    try:
        if kind == "spark":
            from sqlve.engines.spark import Spark

            return Spark(target, scratch)
        from sqlve.engines.postgres.driver import Postgres
    except ImportError as error:
        raise InputError(f"{error}; install it with: pip install 'sqlve[{kind}]'") from None
    settings = {}
    if memory_limit is not None:  # a join and an aggregate may each take twice work_mem
        settings["work_mem"] = f"{max(64, size_in_bytes(memory_limit, 'memory_limit') / 4096):.0f}kB"
    if threads is not None:
        settings["max_parallel_workers_per_gather"] = str(threads - 1)
    return Postgres(target, scratch, settings)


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
