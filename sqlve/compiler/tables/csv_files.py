"""How the engine reads and writes a CSV file. Its delimiter and line ends are left to DuckDB's reader."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from sqlglot import exp

from sqlve.compiler.sql.syntax import Columns, Expr, Name, any_of, call, cast, column, fill, literal, select
from sqlve.compiler.tables.file_scans import FILE_COLUMN, partition_cell, reader

MOST_PLACES = 14  # a number with more was printed from a double
TITLE_LINES = 50
MARKS = {",": ".", " %": "%", "%": "e-2"}  # how a number is respelled for a cast

_FORMULA = "^[=+@\t\r-]"
_THOUSANDS = "^[+-]?[1-9][0-9]{0,2}[%s][0-9]{3}$"
_PLAIN_NUMBER = "^[+-]?[0-9]+([.][0-9]+)?$"
_TOTAL = r"(?i)\b(sub)?total|^(totaal|gesamt|(sum|summe|all|overall)\W*$)"
_SURPLUS = Name("sqlve surplus")
_OPTIONS: dict[str, str | int] = {"header": True, "all_varchar": True, "quote": '"', "comment": ""}
# With this `new_line`, each CR and each LF ends a line. With CR LF, a lone CR would take a letter with it.
_LENIENT: dict[str, str | int] = {"strict_mode": False, "new_line": r"\n"}


def read_csv(globs: Sequence[str], skip: int = 0, **options: Expr | str | int) -> Expr:
    """Every column is text, so that labels such as 01067 are never retyped.

    Left to itself, DuckDB may take the first rows for a title, `#` for a comment, and `'` for a quote,
    and lets a folder `p=1` replace a column.
    """
    return reader("read_csv", globs, **_OPTIONS, skip=skip, hive_partitioning=False, **options)


def sniff_edited(path: str, skip: int) -> Expr:
    """The delimiter and the column names of a file for `read_edited`."""
    found = reader("sniff_csv", [path], **_OPTIONS, skip=skip, ignore_errors=True, **_LENIENT)
    return select({"delimiter": column("Delimiter", "t"), "columns": column("Columns", "t")}, found)


def read_edited(globs: Sequence[str], skip: int, delimiter: str, names: Sequence[str]) -> Expr:
    """Files with lines of spaces or mixed line ends, which only DuckDB's lenient reader takes.

    That would also pad a short row, cut a long one and read on after an open quote, so those fail here.
    """
    text = literal("VARCHAR")
    types = [exp.PropertyEQ(this=literal(name), expression=text) for name in (*names, _SURPLUS)]
    rows = read_csv(
        globs,
        skip,
        delim=delimiter,
        columns=exp.Struct(expressions=types),
        filename=FILE_COLUMN,
        auto_detect=False,
        null_padding=True,
        parallel=False,
        escape='"',
        nullstr="\n",  # so that only a cell that is not there is NULL
        **_LENIENT,
    )
    cells = [column(Name(name), "t") for name in (*names, _SURPLUS)]
    is_whole = fill(
        """CASE
            WHEN TRIM(:cells, ' ' || CHR(9)) = '' THEN FALSE
            WHEN :last IS NOT NULL AND :surplus IS NULL AND NOT CONTAINS(:cells, CHR(10)) THEN TRUE
            ELSE ERROR(:message || :line)
        END""",
        cells=call("CONCAT", *cells),
        last=cells[-2],
        surplus=cells[-1],
        message=f"it has rows without the {len(names)} cells of its header, such as ",
        line=call("CONCAT_WS", literal(delimiter), *cells),
    )
    return select({}, rows, where=[is_whole])


def _lines(path: str, is_edited: bool = False) -> Expr:
    return reader(
        "read_csv",
        [path],
        columns=fill("{'line': 'VARCHAR'}"),
        delim="",
        quote="",
        header=False,
        auto_detect=False,
        hive_partitioning=False,
        **(_LENIENT if is_edited else {"strict_mode": False}),
    )


def first_lines(path: str, is_edited: bool) -> exp.Select:
    """The lines among which the header is, uncut."""
    return select({}, _lines(path, is_edited), limit=TITLE_LINES)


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


def tidy(rows: Expr, names: Iterable[str], partitions: Iterable[str]) -> exp.Select:
    """The cells without the spaces around them, and the rows that are not empty."""
    cells: Columns = {
        Name(name): fill("NULLIF(TRIM(:cell), '')", cell=column(Name(name), "t")) for name in names
    }
    filled = fill(":any IS NOT NULL", any=call("COALESCE", *(column(name, "t") for name in cells)))
    folders: Columns = {Name(key): partition_cell(key) for key in partitions}
    return select({}, select({**cells, **folders}, rows), where=[filled])


def united(parts: Sequence[Expr]) -> Expr:
    """The rows of files whose columns may differ. A column that a file lacks is NULL."""
    return reduce(
        lambda rows, more: exp.Union(this=rows, expression=more, distinct=False, by_name=True), parts
    )


def totals(value: Expr, labels: Sequence[Expr], rows: Expr, position: Expr) -> Expr:
    """The label of a last row that says it is a total, if it holds the sum of the rows that do not.

    A glob has such a row in each file, and a sheet may have subtotals too. The sums may be rounded.
    """
    named = [fill("CASE WHEN REGEXP_MATCHES(:c, :total) THEN :c END", c=c, total=_TOTAL) for c in labels]
    marked = select({"label": call("COALESCE", *named), "v": value, "place": position}, rows)
    return fill(
        """SELECT label FROM (
            SELECT ARG_MAX_NULL(label, place) AS label, ARG_MAX(v, place) AS last,
                SUM(v) FILTER (label IS NOT NULL) AS marked, SUM(v) FILTER (label IS NULL) AS others,
                COUNT(*) - COUNT(label) AS n
            FROM :marked AS t
        ) AS t
        WHERE label IS NOT NULL AND n > 1
            AND LEAST(ABS(last - others), ABS(marked - others)) < 0.02 * ABS(others)""",
        marked=marked,
    )


def last_is_total(labels: Sequence[Expr], rows: Expr, position: Expr) -> Expr:
    """A quick test that spares most files the query for `totals`."""
    last = fill(":position = (SELECT MAX(:position) FROM :rows AS t)", position=position, rows=rows)
    named = any_of([fill("REGEXP_MATCHES(:c, :total)", c=c, total=_TOTAL) for c in labels])
    return select({"one": literal(1)}, rows, where=[last, named])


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
            WHEN :number = 0 AND REGEXP_MATCHES(:text, '^[^eE]*[1-9]') THEN 'tiny'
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
