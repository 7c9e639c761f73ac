"""CSV files as people save them: perhaps with a title, empty rows, padded cells and decimal commas."""

import re
from collections.abc import Iterable, Sequence

from sqlve.compiler import csv_files
from sqlve.compiler.syntax import Expr, Name, column, select
from sqlve.engines import Engine
from sqlve.errors import EngineError, InputError

_DELIMITERS = ",;\t|"


class CsvTable:
    """`rows` selects the file's cells as text, and `names` are its columns.

    `wanted` are names that the header may hold. They tell it from a title above it.
    """

    def __init__(self, engine: Engine, path: str, wanted: Iterable[str]) -> None:
        self.engine, self.path, self.step = engine, path, f"reading {path}"
        try:
            lines = [line or "" for (line,) in engine.run(csv_files.first_lines(path), self.step)]
            if not any(map(_words, lines)):
                raise InputError(f"{path} is empty; it needs at least a header")
            skip = _header_line(lines, {name.casefold() for name in wanted})
            reader = csv_files.read_csv(path, skip)
            self.names = list(engine.describe(select({}, reader), self.step))
            self.header = lines[skip]
            self._check_header(skip)
        except EngineError as error:
            raise self.unreadable(error) from None
        self.rows = csv_files.tidy(reader, self.names)

    def unreadable(self, error: EngineError) -> InputError:
        """DuckDB's reason, without its advice on options that a user of sqlve cannot set."""
        text = str(error.__cause__ or error).partition("Error: ")[2] or str(error)
        reason = " ".join(re.split(r"\n\s*(?:Possible |The search space|LINE |file = )", text)[0].split())
        if "not utf-8 encoded" in reason:
            line = re.search(r"Line: (\d+)", reason)
            reason = f"{f'line {line[1]}' if line else 'it'} is not UTF-8; save the file as UTF-8 text"
        elif "sniffing" in reason:
            reason = "it has a quote that is not closed, rows of different lengths, or mixed line ends"
        return InputError(f"cannot read {self.path}: {reason}")

    def _check_header(self, skip: int) -> None:
        cells = _cells(self.header)
        for name in self.names:
            # DuckDB tells repeated names apart by a suffix, and the first would win unseen.
            if f"{name}_1" in self.names and cells.count(name) > 1:
                raise InputError(f"{self.path} has two columns named {name!r}")
        if len(self.names) > len(cells) or (len(cells) > 1 and self.names == [self.header.strip()]):
            raise self._ragged(skip, len(cells))

    def _ragged(self, skip: int, cells: int) -> InputError:
        """DuckDB finds no delimiter where the rows differ in length, so this looks for such a row."""
        delimiter = max(_DELIMITERS, key=self.header.count)
        found = self.engine.run(csv_files.odd_line(self.path, skip, delimiter, cells - 1), self.step)
        example = "".join(f", such as line {number}: {line[:80]!r}" for number, line in found)
        return InputError(
            f"{self.path} has rows without the {cells} cells of its header{example}; "
            "remove notes below the table, and put quotes around a cell that holds the delimiter"
        )

    def numbers(self, name: str, rows: Expr, exact: bool) -> tuple[Expr, int | None]:
        """A column of `rows`, aliased `t`, as numbers, and their decimal places if they are `exact`."""
        text = column(Name(name), "t")
        found = self.engine.run(csv_files.spellings(text, rows), self.step)
        seen = {kind: cell for kind, _, cell in sorted(found, reverse=True)}
        where = f"column {name!r} of {self.path}"
        if "other" in seen:
            remedy = "write numbers without units or marks between thousands"
            raise InputError(f"{where} holds {seen['other']!r}, which is not a number; {remedy}")
        comma, point = (seen.get(f"maybe_{mark}") or seen.get(mark) for mark in ("comma", "point"))
        if comma and point:
            raise InputError(
                f"{where} holds both {comma!r} and {point!r}; use one decimal mark, and no other"
            )
        # Semicolons come from the places where a point sets thousands apart.
        if (comma and "comma" not in seen) or (point and "point" not in seen and ";" in self.header):
            cell = str(comma or point)
            whole = re.sub("[.,]", "", cell)
            raise InputError(
                f"{where} holds {cell!r}, which may be a fraction or {whole}; write {cell}0 or {whole}"
            )
        places = self.engine.run(csv_files.exact_places(text, rows), self.step)[0][0] if exact else None
        respelled = comma or any(percent for _, percent, _ in found)
        return csv_files.number(text, places, csv_files.MARKS if respelled else None), places


def _cells(line: str) -> list[str]:
    return [cell.strip().strip('"').strip() for cell in re.split(f"[{_DELIMITERS}]", line)]


def _words(line: str) -> set[str]:
    return {cell.casefold() for cell in _cells(line) if cell}


def _header_line(lines: Sequence[str], wanted: set[str]) -> int:
    """The first line that has the most wanted names. Of two such lines, one with a lone cell is a title.

    >>> _header_line(["Rain;;", "", "day;Rain;wet", "1;rain;no"], {"rain"})
    2
    """

    def likeness(number: int) -> tuple[int, bool, bool]:
        words = _words(lines[number])
        return len(words & wanted), any(_cells(lines[number])[1:]), bool(words)

    best = max(range(len(lines)), key=likeness)
    return best if likeness(best)[0] else next(number for number, line in enumerate(lines) if _words(line))
