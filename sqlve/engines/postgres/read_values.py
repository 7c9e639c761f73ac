"""PostgreSQL's values and types, as those of Python, Arrow and DuckDB."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import psycopg
import pyarrow as pa
from psycopg.adapt import AdaptersMap, Transformer
from psycopg.pq import Format

from sqlve.compiler.tables.csv_files import MOST_PLACES

Cursor: TypeAlias = psycopg.Cursor[Any]

# By PostgreSQL's name: DuckDB's name, and the Arrow type.
TYPES = {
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
_KNOWN = psycopg.postgres.types
_NUMERIC = _KNOWN["numeric"].oid
_DUCKDB_NAMES = {_KNOWN[name].oid: found for name, (found, _) in TYPES.items()}


@dataclass(frozen=True)
class _Reading:
    """A column is read as `kind` if each cell `{0}` meets the condition, and otherwise as text."""

    kind: pa.DataType
    condition: str = ""
    suits_csv: bool = True


def _readings() -> dict[int, _Reading]:
    found = {name: _Reading(kind) for name, (_, kind) in TYPES.items()}
    for name in "date", "timestamp", "timestamptz":
        found[name] = _Reading(found[name].kind, "{0} BETWEEN '0001-01-02' AND '9999-12-31 23:59:59.999999'")
    found["time"] = _Reading(pa.time64("us"), "{0} < '24:00'", suits_csv=False)
    found["interval"] = _Reading(pa.duration("us"), "DATE_TRUNC('month', {0}) = '0'", suits_csv=False)
    found["bytea"] = _Reading(pa.binary(), suits_csv=False)
    found["text"] = found["varchar"] = _Reading(pa.string())
    arrays = {
        _KNOWN[name].array_oid: _Reading(pa.list_(reading.kind), "ARRAY_NDIMS({0}) = 1", suits_csv=False)
        for name, reading in found.items()
        if not reading.condition
    }
    return {_KNOWN[name].oid: reading for name, reading in found.items()} | arrays


_READINGS = _readings()
_AS_TEXT = _Reading(pa.string())


def _standard_adapters() -> AdaptersMap:
    adapters = AdaptersMap(types=_KNOWN)
    for oid in (0, _NUMERIC, *_READINGS):  # 0 stands for all others
        adapters.register_loader(oid, psycopg.adapters.get_loader(oid, Format.TEXT))
    return adapters


class _Loaders:
    """Makes values of a result, whatever adapters the user has registered. Other types stay text."""

    adapters = _standard_adapters()

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection

    def rows(self, cursor: Cursor) -> list[tuple[Any, ...]]:
        assert cursor.pgresult is not None
        transformer = Transformer(self)
        transformer.set_pgresult(cursor.pgresult)
        return list(transformer.load_rows(0, cursor.pgresult.ntuples, tuple))


def fetch(cursor: Cursor, query: str | None = None) -> list[tuple[Any, ...]]:
    """The rows of a query, or of the one that ran last."""
    return _Loaders(cursor.connection).rows(cursor if query is None else cursor.execute(query))


def with_integers(rows: list[tuple[Any, ...]], columns: Sequence[psycopg.Column]) -> list[tuple[Any, ...]]:
    """NUMERIC with no scale stands for HUGEINT."""
    may_be_whole = [column.type_code == _NUMERIC and column.scale is None for column in columns]

    def read(cell: Any, is_candidate: bool) -> Any:
        return int(cell) if is_candidate and cell is not None and cell.as_tuple().exponent == 0 else cell

    return [tuple(map(read, row, may_be_whole)) for row in rows] if any(may_be_whole) else rows


def _numbered(query: str, count: int) -> str:
    return f"({query}) AS t({', '.join(f'c{index}' for index in range(count))})"


def _survey(cursor: Cursor, source: str, facts: dict[int, str]) -> dict[int, Any]:
    """One fact about each of some columns, with one statement. `{0}` stands for the column."""
    outputs = ", ".join(fact.format(f"t.c{index}") for index, fact in facts.items())
    return dict(zip(facts, fetch(cursor, f"SELECT {outputs} FROM {source}")[0])) if facts else {}


# The most decimal places, the most digits before the point, and 1 if any cell is NaN or infinite.
_DIGITS = """ARRAY[
    COALESCE(MAX({places}({{0}})), 0),
    COALESCE(LENGTH(CAST(TRUNC(MAX(ABS({{0}})) FILTER (WHERE SCALE({{0}}) >= 0)) AS TEXT)), 0),
    COALESCE(MAX(CAST({{0}} IS NOT NULL AND SCALE({{0}}) IS NULL AS INT)), 0)]"""


def for_arrow(
    cursor: Cursor, query: str, columns: Sequence[psycopg.Column], for_csv: bool
) -> tuple[str, pa.Schema]:
    """A schema that holds every row, not only the first, and the query whose values fit it."""
    source = _numbered(query, len(columns))
    readings = [_READINGS.get(column.type_code, _AS_TEXT) for column in columns]
    facts = {i: f"BOOL_AND({reading.condition})" for i, reading in enumerate(readings) if reading.condition}
    facts |= {i: _DIGITS.format(places="SCALE") for i, c in enumerate(columns) if c.type_code == _NUMERIC}
    found = _survey(cursor, source, facts)
    fields, casts = [], {}
    for index, (column, reading) in enumerate(zip(columns, readings)):
        kind = reading.kind
        if column.type_code == _NUMERIC:
            places, whole_digits, has_nan = found[index]
            kind = _number_type(max(places, column.scale or 0), whole_digits, has_nan)
            if not pa.types.is_decimal(kind):
                casts[index] = "::float8" if kind == pa.float64() else "::text"
        elif found.get(index) is False or (for_csv and not reading.suits_csv):
            kind, casts[index] = pa.string(), "::text"
        fields.append(pa.field(column.name, kind))
    outputs = ", ".join(f"t.c{index}{casts.get(index, '')}" for index in range(len(columns)))
    return f"SELECT {outputs} FROM {source}" if casts else query, pa.schema(fields)


def _number_type(places: int, whole_digits: int, has_nan: bool) -> pa.DataType:
    """Arrow's decimals have no NaN, and a double is sure of 15 digits."""
    digits = places + whole_digits
    if has_nan or digits > 76:
        return pa.float64() if digits <= 15 else pa.string()
    return pa.decimal128(38, places) if digits <= 38 else pa.decimal256(76, places)


def type_names(cursor: Cursor, query: str) -> dict[str, str]:
    """The type of each column, as DuckDB would call it.

    Text is TEXT and not VARCHAR, so that it is cast, which also gives it the collation that sorts by
    bytes. It is CITEXT if its own equality is looser than that.
    """
    columns = cursor.execute(f"SELECT * FROM ({query}) AS t LIMIT 0").description or []
    names = [_DUCKDB_NAMES.get(column.type_code, "TEXT") for column in columns]
    source = _numbered(query, len(columns))
    numerics = [index for index, column in enumerate(columns) if column.type_code == _NUMERIC]
    digits = _survey(cursor, source, dict.fromkeys(numerics, _DIGITS.format(places="MIN_SCALE")))
    for index, (places, _, has_nan) in digits.items():
        names[index] = _numeric_name(columns[index], places, has_nan)
    others = {index: columns[index].type_code for index, name in enumerate(names) if name == "TEXT"}
    for index in _loosely_equal(cursor, source, others):
        names[index] = "CITEXT"
    return {column.name: name for column, name in zip(columns, names)}


def _numeric_name(column: psycopg.Column, places: int, has_nan: bool) -> str:
    if has_nan:
        return "DOUBLE"
    if column.scale is None and places > MOST_PLACES:  # its labels are exact, but its costs are not
        return f"NUMERIC(38,{places})"
    if column.scale is None:  # it never counts as an integer, since its rows may change
        return f"DECIMAL(38,{max(places, 1)})"
    return f"DECIMAL({column.precision},{max(column.scale, 0)})"


def _loosely_equal(cursor: Cursor, source: str, types: dict[int, int]) -> list[int]:
    """The columns of citext, or with a collation that is not deterministic. A domain shows as its base."""
    if not types:
        return []
    listed = ", ".join(map(str, types.values()))
    textual = f"SELECT oid::int8, typname FROM pg_type WHERE typcollation <> 0 AND oid IN ({listed})"
    names = dict(fetch(cursor, textual))
    fact = "(SELECT collisdeterministic FROM pg_collation WHERE oid = pg_collation_for({0})::regcollation)"
    one_row = f"(SELECT) AS one LEFT JOIN (SELECT * FROM {source} LIMIT 0) AS t ON TRUE"
    by_bytes = _survey(cursor, one_row, {index: fact for index, oid in types.items() if oid in names})
    return [index for index in by_bytes if by_bytes[index] is False or names[types[index]] == "citext"]
