"""How the engine reads and writes a CSV file. Its delimiter and line ends are left to DuckDB's reader."""

import re
from collections.abc import Iterable, Mapping

from sqlglot import exp

from sqlve.compiler.syntax import Columns, Expr, Name, call, cast, column, equal, fill, literal, select

MOST_PLACES = 14  # a number with more was printed from a double
TITLE_LINES = 50
MARKS = {",": ".", " %": "%", "%": "e-2"}  # how a number is respelled for a cast

_FORMULA = "^[=+@\t\r-]"
_THOUSANDS = "^[+-]?[1-9][0-9]{0,2}[%s][0-9]{3}$"
_PLAIN_NUMBER = "^[+-]?[0-9]+([.][0-9]+)?$"


def _reader(path: str, **options: Expr | str | int) -> Expr:
    given = [
        equal(exp.Var(this=name), value if isinstance(value, exp.Expr) else literal(value))
        for name, value in options.items()
    ]
    return exp.Table(this=call("read_csv", literal(path), *given))


def read_csv(path: str, skip: int = 0) -> Expr:
    """Every column is text, so that labels such as 01067 are never retyped.

    Left to itself, DuckDB may take the first rows for a title, `#` for a comment, and `'` for a quote.
    """
    return _reader(path, header=True, all_varchar=True, skip=skip, quote='"', comment="")


def _lines(path: str) -> Expr:
    one_column = fill("{'line': 'VARCHAR'}")
    return _reader(
        path, columns=one_column, delim="", quote="", header=False, auto_detect=False, strict_mode=False
    )


def first_lines(path: str) -> exp.Select:
    """The lines among which the header is, uncut."""
    return select({}, _lines(path), limit=TITLE_LINES)


def odd_line(path: str, skip: int, delimiter: str, count: int) -> Expr:
    """For a message: the first line below the header without `count` delimiters outside quotes."""
    return fill(
        """SELECT number, line FROM (SELECT ROW_NUMBER() OVER () AS number, line FROM :lines AS t) AS t
        WHERE number > :skip + 1
            AND LEN(STRING_SPLIT(REGEXP_REPLACE(line, '"[^"]*"', '', 'g'), :delimiter)) <> :count + 1
        LIMIT 1""",
        lines=_lines(path),
        skip=skip,
        delimiter=delimiter,
        count=count,
    )


def tidy(reader: Expr, names: Iterable[str]) -> exp.Select:
    """The cells without the spaces around them, and the rows that are not empty."""
    cells: Columns = {
        Name(name): fill("NULLIF(TRIM(:cell), '')", cell=column(Name(name), "t")) for name in names
    }
    filled = fill(":any IS NOT NULL", any=call("COALESCE", *(column(name, "t") for name in cells)))
    return select({}, select(cells, reader), where=[filled])


def number(text: Expr, places: int | None, replacements: Mapping[str, str] | None = None) -> Expr:
    """A cell as a decimal with some places or as a double. It is NULL if it is not a number."""
    for old, new in (replacements or {}).items():
        text = call("REPLACE", text, literal(old), literal(new))
    return call("TRY", cast(text, "DOUBLE" if places is None else f"DECIMAL(38, {places})"))


def exact_places(text: Expr, rows: Expr) -> exp.Select:
    """The query for the decimal places that hold a column exactly, or NULL if it has doubles."""
    most = fill("COALESCE(MAX(LENGTH(REGEXP_EXTRACT(:text, '[.,](.*)', 1))), 0)", text=text)
    plain = fill("NOT COALESCE(BOOL_OR(REGEXP_MATCHES(:text, '[eE%]')), FALSE)", text=text)
    places = fill(
        "CASE WHEN :plain AND :most <= :limit THEN :most END", plain=plain, most=most, limit=MOST_PLACES
    )
    return select({"places": places}, rows)


def spellings(text: Expr, rows: Expr) -> Expr:
    """An example of each way to write a number that a column has, or NULL.

    `maybe_comma` and `maybe_point` are numbers such as 1,234, whose mark may set thousands apart.
    """
    kind = fill(
        """CASE
            WHEN :number IS NULL THEN 'other'
            WHEN REGEXP_MATCHES(:text, :comma) THEN 'maybe_comma'
            WHEN REGEXP_MATCHES(:text, :point) THEN 'maybe_point'
            WHEN CONTAINS(:text, ',') THEN 'comma'
            WHEN CONTAINS(:text, '.') THEN 'point'
            ELSE 'whole'
        END""",
        text=text,
        number=number(text, None, MARKS),
        comma=_THOUSANDS % ",",
        point=_THOUSANDS % ".",
    )
    percent = fill("CONTAINS(:text, '%')", text=text)
    cells = select({"kind": kind, "percent": percent, "cell": text}, rows, where=[fill(":c <> ''", c=text)])
    return fill("SELECT kind, percent, MIN(cell) FROM :cells AS t GROUP BY kind, percent", cells=cells)


def inert_name(name: str) -> str:
    """A header cell that a spreadsheet does not run as a formula.

    >>> inert_name("=SUM(A1)"), inert_name("-1")
    ("'=SUM(A1)", '-1')
    """
    return f"'{name}" if re.match(_FORMULA, name) and not re.match(_PLAIN_NUMBER, name) else name


def inert(text: Expr) -> Expr:
    """The same for the cells of a column of text."""
    formula, plain = (exp.RegexpLike(this=text, expression=literal(p)) for p in (_FORMULA, _PLAIN_NUMBER))
    template = "CASE WHEN :formula AND NOT :plain THEN :mark || :text ELSE :text END"
    return fill(template, formula=formula, plain=plain, mark="'", text=text)
