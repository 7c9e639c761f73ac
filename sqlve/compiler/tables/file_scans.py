"""SQL that finds a user's files and reads Parquet. A path means that file, and a glob all of its rows."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import PurePath

from sqlglot import exp

from sqlve.compiler.sql.syntax import Expr, Name, call, cast, column, equal, fill, literal

FILE_COLUMN = Name("sqlve file")


def as_glob(path: str) -> str:
    """The glob for a path. As much of it as names a real file or folder has no wildcards."""
    if "://" in path or not glob.has_magic(path):
        return path
    whole = PurePath(os.path.expanduser(path))
    real = next((part for part in (whole, *whole.parents) if os.path.exists(part)), None)
    return path if real is None else str(glob.escape(str(real)) / whole.relative_to(real))


def reader(function: str, globs: Sequence[str], **options: Expr | str | int) -> Expr:
    """A call of one of DuckDB's table functions on files."""
    paths = [literal(text) for text in globs]
    given = [
        equal(exp.Var(this=name), value if isinstance(value, exp.Expr) else literal(value))
        for name, value in options.items()
    ]
    return exp.Table(this=call(function, exp.Array(expressions=paths) if paths[1:] else paths[0], *given))


def versions(pattern: str) -> Expr:
    """The name, size and time of change of each file. None of their content is read."""
    return fill(
        "SELECT filename, size, CAST(last_modified AS VARCHAR) FROM :files AS t ORDER BY filename",
        files=reader("read_blob", [pattern]),
    )


def has_files(pattern: str, count: int) -> Expr:
    """A condition for SQL that lists a glob's files: it fails once the glob has gained or lost one."""
    return fill(
        "CASE WHEN (SELECT COUNT(*) FROM :files AS f) = :count THEN TRUE ELSE ERROR(:message) END",
        files=reader("glob", [pattern]),
        count=count,
        message=f"sqlve: the files of {pattern} are no longer those that this SQL was written for",
    )


def read_parquet(pattern: str, **options: str | int) -> Expr:
    """Left to itself, DuckDB casts to the first file's types, and lets a folder `p=1` replace a column."""
    return reader("read_parquet", [pattern], **{"union_by_name": True, "hive_partitioning": False, **options})


def parquet_types(pattern: str, name: str) -> Expr:
    """Each type that a column has in some file where it is not empty, with such a file."""
    return fill(
        """SELECT s.duckdb_type, MIN(s.file_name) FROM :schemas AS s
        SEMI JOIN :groups AS g ON g.file_name = s.file_name AND g.path_in_schema = s.name
            AND COALESCE(g.stats_null_count, 0) < g.num_values
        WHERE LOWER(s.name) = LOWER(:name) GROUP BY 1 ORDER BY 2""",
        schemas=reader("parquet_schema", [pattern]),
        groups=reader("parquet_metadata", [pattern]),
        name=name,
    )


def partition_keys(files: Sequence[str]) -> list[str]:
    """The names that every file has a folder `name=value` for.

    >>> partition_keys(["year=2024/day=1/a.csv", "year=2025/b=c.csv"])
    ['year']
    """
    keys = [[folder.partition("=")[0] for folder in PurePath(f).parent.parts if "=" in folder] for f in files]
    return [key for key in dict.fromkeys(keys[0]) if key and all(key in others for others in keys)]


def partition_cell(key: str) -> Expr:
    """The text that a row's folder gives a key, from the `FILE_COLUMN` of `t`."""
    innermost = rf"^(?:.*[/\\])?{re.escape(key)}=([^/\\]*)[/\\]"
    text = call("REGEXP_EXTRACT", column(FILE_COLUMN, "t"), literal(innermost), literal(1))
    return fill("NULLIF(NULLIF(URL_DECODE(:text), 'NULL'), '__HIVE_DEFAULT_PARTITION__')", text=text)


def typed_partition_cell(key: str, kind: str) -> Expr:
    return cast(partition_cell(key), kind)


def parquet_position() -> Expr:
    """What orders the rows of Parquet files as they were given."""
    return fill("(CAST(t.file_index AS BIGINT) << 40) + t.file_row_number")
