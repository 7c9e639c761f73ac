"""What differs between engines: a few facts, and the spelling of each function that is not standard.

Trees are built in DuckDB's dialect. In a spelling, `$0`, `$1`, ... stand for the arguments, and `$(0)` for
an argument that needs parentheses if it has an operator.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256

from sqlve.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    title: str
    spellings: Mapping[str, str] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    """By DuckDB's name for the type."""
    name_bytes: int = 255
    not_in_names: str = r"\0"
    """A pattern for what a column's name cannot hold, even in quotes."""
    system_names: str = "(?!)"
    """A pattern for the names that the engine keeps for a table's hidden columns."""
    aliases_meet_columns: bool = False
    """Whether a table's alias and a column of the same name can be taken for each other."""
    partitions_by_doubles: bool = True
    try_cast: str = "TRY_CAST"
    not_in_text: str = r"[\0-\x1f]"
    """A pattern for the characters that text spells by their number."""
    folds_to_upper: bool = False
    double_literals: bool = True
    """Whether `1e0` is a double, and not a decimal."""
    decimal_literals: bool = True
    """Whether `0.1` is a decimal, and not a double."""
    typed_arrays: bool = True
    infinity: str = "Infinity"
    byte_order: str = ""
    """The collation that sorts text by its bytes, unless that is the default."""
    semi_joins: bool = False
    where_needs_from: bool = False
    temporary: bool = True
    """Whether a script can make temporary tables."""
    temporary_schema: str = ""
    replaces: bool = True
    """Whether CREATE OR REPLACE TABLE works."""
    stops_on_error: bool = False
    """Whether a script is one request, which ends at its first error."""
    drops_lists: bool = False
    analyzes: bool = False
    """Whether the optimizer knows nothing about a new table until ANALYZE."""
    inlines_subqueries: bool = False
    """Whether a subquery's expression is computed again at each use, unless OFFSET 0 fences it."""
    compiles_by_estimate: bool = False
    """Whether a query that is estimated to be costly is first compiled to machine code."""
    materializes: bool = False
    """Whether a CTE can be computed once. Otherwise each reference repeats it."""
    most_ctes: int = 100
    most_bytes: int = 1 << 30
    """The longest request."""
    sum_places: int = 38
    """The decimal places that a sum of 38-digit decimals is sure to keep."""
    hides_overflow: str = ""
    """A condition that holds if the session turns an overflow into NULL."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """What a script sets while it runs."""

    def column_name(self, name: str) -> str:
        """The name itself if the engine can hold it. Otherwise what it can hold, `_` and 8 hex digits.

        >>> get_dialect("postgres").column_name("x" * 70)[-12:]
        'xxx_c71bd109'
        """
        held = re.sub(self.not_in_names, "_", name)
        if re.fullmatch(self.system_names, name):
            held = held.strip("_")
        elif held == name and len(name.encode()) <= self.name_bytes:
            return name
        start = held.encode()[: self.name_bytes - 9].decode(errors="ignore")
        return f"{start}_{sha256(name.encode()).hexdigest()[:8]}"


# An engine with no function that raises an error quotes the text that it fails to read as a number.
_FAILING_CAST = "CAST($0 AS INT)"

DUCKDB = Dialect(
    "duckdb",
    "DuckDB",
    name_bytes=1 << 30,
    semi_joins=True,
    temporary_schema="temp",
    materializes=True,
    most_ctes=400,
)

POSTGRES = Dialect(
    "postgres",
    "PostgreSQL",
    {
        "ERROR": _FAILING_CAST,
        "EXP": "CASE WHEN $(0) < -708 THEN 0 ELSE EXP($0) END",  # underflow is an error
        "ISFINITE": "(ABS($0) < CAST('Infinity' AS DOUBLE PRECISION))",
        "ISINF": "(ABS($0) = CAST('Infinity' AS DOUBLE PRECISION))",
        "ROUND": "CAST(ROUND(CAST($0 AS NUMERIC), $1) AS DOUBLE PRECISION)",
        "LIST_EXTRACT": "($0)[$1]",
        "QUOTIENT": "CASE WHEN $(1) = 0 THEN $(0) * CAST('Infinity' AS FLOAT8) ELSE $(0) / $(1) END",
        "WHOLE_QUOTIENT": "$(0) / $(1)",
        "SAME": "ARRAY[$0] = ARRAY[$1]",  # IS NOT DISTINCT FROM cannot be hashed
        "FOLDED": 'LOWER($(0) COLLATE "default")',
        "ARG_MIN": "(ARRAY_AGG($0 ORDER BY $1))[1]",
        "UNIFORM": "((HASHINT8EXTENDED($0, $1) >> 11) & 9007199254740991) / CAST(9007199254740992 AS FLOAT8)",
        "RANGE": "SELECT GENERATE_SERIES(0, CAST($0 AS BIGINT) - 1) AS range",
        # COUNT(DISTINCT) sorts. The least of n hashes lies about 1/n of the way along their range.
        "APPROX_COUNT_DISTINCT": "COALESCE(CAST(2 + 3e9 / (2147483649 + MIN(HASH_RECORD(ROW($0))))"
        " AS BIGINT), 0)",
    },
    {"HUGEINT": "NUMERIC", "BIGNUM": "NUMERIC", "DECIMAL": "NUMERIC"},
    name_bytes=63,
    system_names="ctid|tableoid|[cx]m(in|ax)",
    try_cast="CAST",
    double_literals=False,
    byte_order="C",
    temporary_schema="pg_temp",
    replaces=False,
    drops_lists=True,
    analyzes=True,
    inlines_subqueries=True,
    compiles_by_estimate=True,
    materializes=True,
    most_ctes=400,
    settings={"jit": "off", "client_min_messages": "warning"},
)

SPARK = Dialect(
    "spark",
    "Spark",
    {
        "ERROR": "CAST(RAISE_ERROR($0) AS INT)",
        "ISFINITE": "(ABS($0) < CAST('Infinity' AS DOUBLE))",
        "ISINF": "(ABS($0) = CAST('Infinity' AS DOUBLE))",
        "LIST_EXTRACT": "ELEMENT_AT($0, CAST($1 AS INT))",
        "ARG_MIN": "MIN_BY($0, $1)",
        "QUOTIENT": "CASE WHEN $(1) = 0 THEN $(0) * CAST('Infinity' AS DOUBLE) ELSE $(0) / $(1) END",
        "DAYS_BETWEEN": "DATEDIFF($0, $1)",
        # A cast would drop an instant's offset, and only TO_JSON takes a format for a value of any type.
        "LABEL_TEXT": "IF(TYPEOF($0) = 'timestamp', TRANSLATE(TO_JSON(ARRAY($0),"
        " MAP('timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSSxxx')), '[\"]', ''), CAST($0 AS STRING))",
        "UNIFORM": "SHIFTRIGHTUNSIGNED(XXHASH64(CAST($0 AS BIGINT), $1), 11) / 9007199254740992e0",
        "RANGE": "SELECT id AS range FROM RANGE($0)",
        "READ_PARQUET": "SELECT * FROM parquet.$0 WITH ('mergeSchema' = 'true')",
        # No type holds the number, so the carries are passed along its digits, lowest first.
        "JOIN_DIGITS": "TRANSFORM("
        "ARRAY(MAP_FROM_ENTRIES(COLLECT_LIST(IF($1 IS NULL, NULL, STRUCT(CAST($1 AS INT), $0))))),"
        " m -> AGGREGATE(SEQUENCE(0, ARRAY_MAX(MAP_KEYS(m)) + 1), NAMED_STRUCT('carry', 0L, 'text', ''),"
        " (s, i) -> NAMED_STRUCT('carry', (s.carry + COALESCE(m[i], 0)) DIV $2,"
        " 'text', LPAD(CAST((s.carry + COALESCE(m[i], 0)) % $2 AS STRING), $3, '0') || s.text),"
        " s -> TRIM(LEADING '0' FROM s.text)))[0]",
    },
    {"HUGEINT": "DECIMAL(38, 0)"},
    not_in_names=r"\$(?=\{)",  # Spark substitutes ${name} before it parses
    not_in_text=r"[\0-\x1f]|\$(?=\{)",
    semi_joins=True,
    temporary=False,
    replaces=False,
    sum_places=6,
    hides_overflow="TYPEOF(COALESCE(1, '1')) = 'string'",  # as only happens outside ANSI mode
)

TRINO = Dialect(
    "trino",
    "Trino",
    {
        "ERROR": "CAST(FAIL($0) AS INTEGER)",
        "ISFINITE": "IS_FINITE($0)",
        "ISINF": "IS_INFINITE($0)",
        "LIST_EXTRACT": "ELEMENT_AT($0, $1)",
        "QUOTIENT": "IF($(0) = 0 AND $(1) = 0, FAIL('sqlve: 0 / 0'), $(0) / $(1))",  # NaN has no order here
        "WHOLE_QUOTIENT": "$(0) / $(1)",
        "DAYS_BETWEEN": "DATE_DIFF('day', $1, $0)",
        "UNIFORM": "BITWISE_RIGHT_SHIFT(FROM_BIG_ENDIAN_64(XXHASH64(TO_BIG_ENDIAN_64($(0) + $1))), 11)"
        " / 9007199254740992e0",
        "RANGE": "SELECT 10000 * i + j AS range FROM UNNEST(SEQUENCE(0, $0 / 10000)) AS a(i)"
        " CROSS JOIN UNNEST(SEQUENCE(0, 9999)) AS b(j) WHERE 10000 * i + j < $0",
    },
    {"HUGEINT": "DECIMAL(38, 0)", "TIMESTAMP": "TIMESTAMP(6)", "TIMESTAMPTZ": "TIMESTAMP(6) WITH TIME ZONE"},
    temporary=False,
    replaces=False,
    most_ctes=40,
    most_bytes=1_000_000,
)

SNOWFLAKE = Dialect(
    "snowflake",
    "Snowflake",
    {
        "ERROR": _FAILING_CAST,
        "ISFINITE": "(ABS(CAST($0 AS DOUBLE)) < CAST('inf' AS DOUBLE))",
        "ISINF": "(ABS($0) = CAST('inf' AS DOUBLE))",
        "EXISTS": "((SELECT COUNT(*) FROM ($0)) > 0)",  # EXISTS is documented for WHERE alone
        "LIST_EXTRACT": "CAST(GET($0, $(1) - 1) AS DOUBLE)",
        "WHOLE_QUOTIENT": "CAST(($(0) - MOD($0, $1)) / $(1) AS BIGINT)",
        "UNIFORM": "BITAND(HASH($0, $1), 9007199254740991) / CAST(9007199254740992 AS DOUBLE)",
        "RANGE": "SELECT ROW_NUMBER() OVER (ORDER BY SEQ8()) - 1 AS range"
        " FROM TABLE(GENERATOR(ROWCOUNT => $0))",
    },
    {"HUGEINT": "NUMBER(38, 0)"},
    folds_to_upper=True,
    typed_arrays=False,
    infinity="inf",
    double_literals=False,
    where_needs_from=True,
    most_bytes=1_000_000,
)

BIGQUERY = Dialect(
    "bigquery",
    "BigQuery",
    {
        "ERROR": "ERROR($0)",
        "ISFINITE": "(NOT IS_INF($0) AND NOT IS_NAN($0))",
        "ISINF": "IS_INF($0)",
        "LIST_EXTRACT": "$0[ORDINAL($1)]",
        "DAYS_BETWEEN": "DATE_DIFF($0, $1, DAY)",
        "EXACT_TEXT": "FORMAT('%.17g', $(0) + 0.0)",  # the sum makes -0.0 into 0.0
        "UNIFORM": "(FARM_FINGERPRINT(CAST($(0) + $1 AS STRING)) >> 11) / 9007199254740992e0",
        "RANGE": "SELECT 10000 * i + j AS `range` FROM UNNEST(GENERATE_ARRAY(0, DIV($0, 10000))) AS i"
        " CROSS JOIN UNNEST(GENERATE_ARRAY(0, 9999)) AS j WHERE 10000 * i + j < $0",
    },
    {"HUGEINT": "BIGNUMERIC", "DECIMAL": "BIGNUMERIC"},
    name_bytes=300,
    system_names="(?is)(_TABLE_|_FILE_|_PARTITION|_ROW_TIMESTAMP|__ROOT__|_COLIDENTIFIER).*",
    aliases_meet_columns=True,
    partitions_by_doubles=False,
    try_cast="SAFE_CAST",
    not_in_names=r"""[\0-\x1f!"$()*,./;?@[\\\]^`{}~]""",
    where_needs_from=True,
    decimal_literals=False,
    stops_on_error=True,
    most_bytes=1_000_000,
)

DIALECTS = {dialect.name: dialect for dialect in (DUCKDB, POSTGRES, SPARK, TRINO, SNOWFLAKE, BIGQUERY)}
# A Delta table refuses these in a column's name.
DIALECTS["databricks"] = replace(SPARK, title="Databricks", not_in_names=r"[ ,;{}()\n\t=]")


def get_dialect(name: str) -> Dialect:
    found = DIALECTS.get(str(name).lower().replace("postgresql", "postgres"))
    if found is None:
        raise InputError(f"there is no dialect {name!r}; use {listing(DIALECTS)}")
    return found
