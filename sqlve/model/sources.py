"""Where a factor's rows come from: a data frame, or something that an engine reads."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from sqlve.errors import InputError, unknown
from sqlve.model.arguments import as_text, as_tuple
from sqlve.model.faults import EXAMPLES, Fault
from sqlve.model.labels import State, plain, type_class, united
from sqlve.model.rows import Codes, Values


@dataclass(frozen=True)
class Stored:
    """Rows that stay in the engine: a table or view, CSV or Parquet files, or a query.

    The kind `duckdb` is a `table` in the DuckDB file at `text`, as a saved model has them.
    """

    kind: Literal["table", "csv", "parquet", "sql", "duckdb"]
    text: str
    table: str = ""

    def __str__(self) -> str:
        return "a query" if self.kind == "sql" else self.text


def sql(query: str) -> Stored:
    """Use the rows of a SELECT as a source.

    >>> sql("SELECT page, count(*) AS p FROM clicks GROUP BY page").kind
    'sql'
    """
    return Stored("sql", as_text(query, "a query").strip().rstrip(";"))


def stored(source: object) -> Stored | None:
    """The source as an engine reads it, or None for a table in memory."""
    if not isinstance(source, str | os.PathLike):
        return source if isinstance(source, Stored) else None
    text = os.fsdecode(source)
    if re.search(r"\.(csv|tsv)(\.(gz|zst))?$", text, re.IGNORECASE):
        return Stored("csv", text)
    if re.search(r"\.(parquet|pq)$", text, re.IGNORECASE):
        return Stored("parquet", text)
    if isinstance(source, os.PathLike):
        raise InputError(f"{text} is neither a CSV nor a Parquet file, going by its suffix")
    return Stored("table", text)


def arrow_columns(frame: Any, columns: Sequence[str] | None, owner: str) -> dict[str, pa.Array]:
    """Columns of a pandas, Polars or Arrow table, or of a mapping from name to values. None is all."""
    if not isinstance(frame, Mapping) and not hasattr(frame, "iloc"):
        if not hasattr(frame, "__arrow_c_stream__"):
            raise InputError(
                f"a {type(frame).__name__} is not a source; use a data frame, the name of a table, "
                "a CSV or Parquet path, or sqlve.sql(...)"
            )
        frame = pa.table(frame)
    elif hasattr(frame, "reset_index") and any(
        name is not None and name not in frame for name in frame.index.names
    ):
        frame = frame.reset_index()  # as groupby leaves its keys
    names = frame.column_names if isinstance(frame, pa.Table) else list(frame)
    found = {}
    for name in names if columns is None else columns:
        if name not in names:
            raise unknown("column", name, map(str, names), f"the table of {owner}")
        if names.count(name) > 1:
            raise InputError(f"the table of {owner} has two columns named {name!r}")
        cells = frame[name].combine_chunks() if isinstance(frame, pa.Table) else frame[name]
        try:
            found[name] = _spelled_out(_array(cells, f"column {name!r} of {owner}"))
        except (pa.ArrowException, TypeError, ValueError) as error:
            raise InputError(f"column {name!r} of {owner} does not hold one type: {error}") from None
    if len({len(column) for column in found.values()}) > 1:
        raise InputError(f"the columns of {owner} differ in length")
    return found


def _array(cells: Any, owner: str) -> pa.Array:
    """Arrow would round or cut Python objects of different types, to fit that of the first."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    with suppress(pa.ArrowException, OverflowError):
        column = pa.array(cells, from_pandas=True)
        is_typed = str(getattr(cells, "dtype", "object")) != "object"
        if is_typed or not (pa.types.is_temporal(column.type) or pa.types.is_floating(column.type)):
            return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if len(set(map(type, cells)) - {type(None)}) == 1 and not pa.types.is_timestamp(column.type):
            return column
    import pandas as pd

    labels = [None if pd.isna(cell) is True else plain(cell) for cell in cells]
    kinds = {type_class(label) for label in labels if label is not None}
    if len(kinds) > 1:
        raise TypeError(f"it mixes {' and '.join(sorted(kinds))}")
    labels = united(labels, owner)
    try:
        return pa.array(labels)
    except (OverflowError, pa.ArrowException):  # integers past 64 bits, or among decimals
        return pa.array([None if label is None else Decimal(label) for label in labels])


def _spelled_out(column: pa.Array) -> pa.Array:
    """The column in a type that every engine takes. pandas' intervals and periods become their text."""
    if pa.types.is_dictionary(column.type):
        listed = _as_doubles(_spelled_out(column.dictionary))
        return pa.DictionaryArray.from_arrays(column.indices, listed)
    if column.type == pa.string_view():  # as Polars has text, and few of Arrow's functions take it
        return column.cast(pa.large_string())
    if getattr(column.type, "extension_name", "") in ("pandas.interval", "pandas.period"):
        spans = column.type.to_pandas_dtype().__from_arrow__(column)
        return pa.array(list(map(str, spans)), pa.string(), mask=np.array(column.is_null()))
    return column


def _as_doubles(column: pa.Array) -> pa.Array:
    """`plain`, for a whole column."""
    if not pa.types.is_floating(column.type):
        return column
    numbers = column.to_numpy(zero_copy_only=False)
    doubles = numbers if numbers.dtype == float else numbers.astype(str).astype(float)
    return pa.array(doubles + 0.0, from_pandas=True)


def row_count(frame: Any) -> int:
    rows = next(iter(frame.values()), ()) if isinstance(frame, Mapping) else frame
    return len(rows if hasattr(rows, "__len__") else as_tuple(rows, "a column"))


def encode(
    table: Mapping[str, pa.Array], columns: Sequence[str], owner: str
) -> tuple[tuple[tuple[State, ...], ...], Codes]:
    """The labels of each key column in order of appearance, and the rows as positions among them."""
    codes = np.empty((len(next(iter(table.values()), ())), len(columns)), np.int32)
    labels = []
    for position, name in enumerate(columns):
        column = table[name]
        if pa.types.is_dictionary(column.type):
            column = column.dictionary.take(column.indices)
        if column.null_count or (pa.types.is_floating(column.type) and column.is_nan().true_count):
            rows = np.flatnonzero(column.is_null(nan_is_null=True))[:EXAMPLES].tolist()
            examples = ([cells[row].as_py() for cells in table.values()] for row in rows)
            raise Fault.NULL_KEY.error(owner, list(table), examples)
        if len(column):
            type_class(column[0].as_py())
        encoded = _as_doubles(column).dictionary_encode()
        listed = encoded.dictionary.to_pylist()
        labels.append(tuple(map(plain, listed) if pa.types.is_timestamp(column.type) else listed))
        codes[:, position] = encoded.indices.to_numpy()
    return tuple(labels), codes


def numbers(column: pa.Array, name: str, owner: str, exact: bool) -> Values:
    """A copy of a value column, with NaN for NULL. If `exact`, integers and decimals stay so."""
    integer, decimal = pa.types.is_integer(column.type), pa.types.is_decimal(column.type)
    if not (integer or decimal or pa.types.is_floating(column.type) or pa.types.is_null(column.type)):
        raise InputError(f"column {name!r} of {owner} holds {column.type}, not numbers")
    if exact and (integer or decimal) and not column.null_count:
        if decimal or column.type == pa.uint64():
            whole = not decimal or column.type.scale == 0
            return np.array([int(cell) if whole else cell for cell in column.to_pylist()], object)
        return np.array(column, np.int64)
    return np.array(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
