"""How the engine reads a CSV file. Its dialect is left to DuckDB's reader."""

from sqlglot import exp

from sqlve.compiler.syntax import Expr, call, cast, equal, fill, literal, select

MOST_PLACES = 14  # a number with more was printed from a double


def read_csv(path: str) -> Expr:
    """Every column is text, so that labels such as 01067 are never retyped."""
    options = [equal(exp.Var(this=name), exp.true()) for name in ("header", "all_varchar")]
    return exp.Table(this=call("read_csv", literal(path), *options))


def number(text: Expr, places: int | None) -> Expr:
    """A cell as a decimal with some places or as a double. It is NULL if it is not a number."""
    return call("TRY", cast(text, "DOUBLE" if places is None else f"DECIMAL(38, {places})"))


def exact_places(text: Expr, rows: Expr) -> exp.Select:
    """The query for the decimal places that hold a column exactly, or NULL if it has doubles."""
    most = fill("COALESCE(MAX(LENGTH(SPLIT_PART(TRIM(:text), '.', 2))), 0)", text=text)
    plain = fill("NOT COALESCE(BOOL_OR(:text ILIKE '%e%'), FALSE)", text=text)
    places = fill(
        "CASE WHEN :plain AND :most <= :limit THEN :most END", plain=plain, most=most, limit=MOST_PLACES
    )
    return select({"places": places}, rows)
