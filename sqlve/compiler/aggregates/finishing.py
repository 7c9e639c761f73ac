"""Each aggregate from its totals, in the type that the engine itself would give it."""

from collections.abc import Callable

from sqlglot import exp

from sqlve.compiler.aggregates.splitting import Call, NumberKind
from sqlve.compiler.aggregates.statement import Unsuited
from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.sql.rendering import render
from sqlve.compiler.sql.syntax import Expr, call, cast, fill, literal

_PRODUCT_PLACES = {"spark": 6, "bigquery": 9, "snowflake": 12}  # a wide product is rounded past these


def finished(found: Call, dialect: Dialect, spelled: Callable[[Expr], str], is_vast: bool) -> Expr:
    """`spelled` writes a cell of the last relation. If `is_vast`, a count may pass 64 bits."""
    value, count = (cell and exp.Var(this=spelled(cell)) for cell in (found.value, found.count))
    if found.function is exp.Distinct and value:
        return value
    if found.function is exp.Count and count:
        rows = fill("COALESCE(SUM(:count), 0)", count=count)
        return rows if is_vast else cast(rows, "BIGINT")
    assert value and found.kind
    if found.function in (exp.Min, exp.Max):
        extreme = call(found.function.__name__.upper(), value)
        is_exact = NumberKind.of(found.kind) in (NumberKind.INTEGER, NumberKind.DECIMAL)
        is_widened = found.is_combined and is_exact and not _is_free_decimal(found.kind, dialect)
        return exp.Cast(this=extreme, to=found.kind.copy()) if is_widened else extreme
    if NumberKind.of(found.kind) is NumberKind.DECIMAL and _digits(found.kind)[1] > _PRODUCT_PLACES.get(
        dialect.name, 999
    ):
        raise Unsuited(f"{dialect.title} would round a product of decimals with so many places")
    total = call("SUM", value)
    if count:
        return _mean(total, call("SUM", count), found.kind, dialect)
    kind = _sum_type(found.kind, dialect)
    return exp.Cast(this=total, to=exp.DataType.build(kind, dialect=dialect.name)) if kind else total


def _is_free_decimal(kind: exp.DataType, dialect: Dialect) -> bool:
    """PostgreSQL computes with decimals of no set length."""
    return dialect.name == "postgres" and NumberKind.of(kind) is NumberKind.DECIMAL


def _digits(kind: exp.DataType) -> tuple[int, int]:
    precision, scale, *_ = *(int(part.name) for part in kind.expressions), 0, 0
    return precision or 38, scale


def _sum_type(kind: exp.DataType, dialect: Dialect) -> str:
    """Empty where the sum of wide totals has the right type already."""
    match dialect.name, NumberKind.of(kind):
        case "postgres", NumberKind.INTEGER if kind.is_type("tinyint", "smallint", "int"):
            return "BIGINT"
        case "postgres", NumberKind.FLOAT if kind.is_type("float"):
            return "REAL"
        case (("spark" | "trino" | "bigquery"), NumberKind.INTEGER) if not kind.is_type("int128"):
            return "BIGINT"
        case "spark", NumberKind.DECIMAL:
            precision, scale = _digits(kind)
            return f"DECIMAL({min(38, precision + 10)}, {scale})"
        case "bigquery", NumberKind.DECIMAL:
            return "NUMERIC"
    return ""


def _mean(total: Expr, count: Expr, kind: exp.DataType, dialect: Dialect) -> Expr:
    family, name = NumberKind.of(kind), dialect.name
    is_exact = name in ("postgres", "snowflake") or (family is NumberKind.DECIMAL and name != "duckdb")
    if family is NumberKind.FLOAT or (not is_exact and family is not NumberKind.OTHER):
        total, count = cast(total, "DOUBLE"), cast(count, "DOUBLE")
    else:
        count = cast(count, "HUGEINT")
    # As text, since sqlglot would put casts and a test for zero around a division.
    mean: Expr = exp.Paren(this=exp.Var(this=f"{render(total, dialect)} / {render(count, dialect)}"))
    if name == "spark" and family is NumberKind.DECIMAL:
        precision, scale = _digits(kind)
        if scale != 2:  # a wide quotient has 6 places, and a mean 4 more than its values
            raise Unsuited(f"{dialect.title} would round this mean of decimals differently")
        return cast(mean, f"DECIMAL({min(38, precision + 4)}, 6)")
    return mean


def overflow_guard(dialect: Dialect) -> Expr | None:
    """A condition that raises an error if the session would let an overflow pass."""
    if not dialect.hides_overflow:
        return None
    message = literal("sqlve: an overflow would go unnoticed; SET spark.sql.ansi.enabled = true")
    lax = exp.Var(this=dialect.hides_overflow)
    return fill("CASE WHEN :lax THEN ERROR(:message) END IS NULL", lax=lax, message=message)
