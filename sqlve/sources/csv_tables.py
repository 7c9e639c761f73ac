"""CSV files as people save them: perhaps with a title, empty rows, padded cells and decimal commas."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlve.compiler.queries.rows import all_rows
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.tables import csv_files, file_scans
from sqlve.engines import Scratch
from sqlve.errors import EngineError, InputError
from sqlve.formats import csv_lines
from sqlve.sources.file_tables import FileTable

EDITED_BYTES = 1 << 23  # nobody edits a larger file by hand, and looking would slow its reading


@dataclass(frozen=True)
class _Layout:
    """What files must share to be read by one call. Only edited files need their `delimiter` stated."""

    skip: int
    header: str
    names: tuple[str, ...]
    delimiter: str | None


class CsvTable(FileTable):
    """Its cells are text. `wanted` are names that a header may hold, which tell it from a title above it."""

    suffix = "csv"

    def __init__(self, scratch: Scratch, path: str, wanted: Iterable[str]) -> None:
        super().__init__(scratch, path)
        self._wanted = set(wanted)
        self._copied: list[str] = []
        groups: dict[_Layout, list[str]] = {}
        for file in self.files:
            groups.setdefault(self._layout(file), []).append(_glob_of(file))
        self._has_semicolons = any(";" in layout.header for layout in groups)
        first, *others = groups
        if others or first.delimiter:
            parts = [self._rows(layout, globs) for layout, globs in groups.items()]
            is_complete = file_scans.has_files(self.listing, len(self.files))
            self.open(all_rows(csv_files.united(parts), where=[is_complete]))
        else:
            self.open(self._rows(first, [self.pattern]))

    @property
    def can_be_reread(self) -> bool:
        """Text is slow to parse."""
        return self.is_copied

    def copy(self, names: Iterable[str], limit: int | None = None) -> None:
        self._copied = list(names)
        super().copy(self._copied, limit)

    def _rows(self, layout: _Layout, globs: Sequence[str]) -> Expr:
        added = self.partitions(layout.names)
        if layout.delimiter:
            rows = csv_files.read_edited(globs, layout.skip, layout.delimiter, layout.names)
        else:
            options = {"filename": file_scans.FILE_COLUMN} if added else {}
            rows = csv_files.read_csv(globs, layout.skip, **options)
        return csv_files.tidy(rows, layout.names, added)

    def _layout(self, file: str) -> _Layout:
        path, is_edited = _glob_of(file), _is_edited(file)
        lines = [line or "" for (line,) in self.fetch(csv_files.first_lines(path, is_edited))]
        skip = csv_lines.header_line(lines, self._wanted)
        if skip is None:
            raise InputError(f"{file} is empty; it needs at least a header")
        if is_edited:
            ((delimiter, found),) = self.fetch(csv_files.sniff_edited(file, skip))
            names = tuple(column["name"] for column in found)
        else:
            delimiter, names = None, tuple(self.describe(csv_files.read_csv([path], skip)))
        layout = _Layout(skip, lines[skip], names, delimiter)
        self._check_header(file, layout)
        return layout

    def reason(self, error: EngineError) -> str:
        """DuckDB's reason, without its advice on options that a user of sqlve cannot set."""
        text = str(error.__cause__ or error).partition("Error: ")[2] or str(error)
        reason = " ".join(re.split(r"\n\s*(?:Possible |The search space|LINE |file = )", text)[0].split())
        if "not utf-8 encoded" in reason:
            line = re.search(r"Line: (\d+)", reason)
            return f"{f'line {line[1]}' if line else 'it'} is not UTF-8; save the file as UTF-8 text"
        if "sniffing" in reason:
            return "it has a quote that is not closed, rows of different lengths, or mixed line ends"
        return reason

    def _check_header(self, file: str, layout: _Layout) -> None:
        cells, names = csv_lines.cells(layout.header), layout.names
        for name in names:
            # DuckDB tells repeated names apart by a suffix, and the first would win unseen.
            if f"{name}_1" in names and cells.count(name) > 1:
                raise InputError(f"{file} has two columns named {name!r}")
        if len(names) > len(cells) or (len(cells) > 1 and names == (layout.header.strip(),)):
            raise self._ragged(file, layout, len(cells))

    def _ragged(self, file: str, layout: _Layout, cells: int) -> InputError:
        """DuckDB finds no delimiter where the rows differ in length, so this looks for such a row."""
        delimiter = csv_lines.delimiter_of(layout.header)
        found = self.fetch(csv_files.odd_line(_glob_of(file), layout.skip, delimiter, cells - 1))
        example = "".join(f", such as line {number}: {line[:80]!r}" for number, line in found)
        return InputError(
            f"{file} has rows without the {cells} cells of its header{example}; "
            "remove notes below the table, and put quotes around a cell that holds the delimiter"
        )

    def numbers(self, name: str, exact: bool) -> tuple[Expr, int | None]:
        text = self.cell(name)
        marks = self._marks(name)
        places = self.fetch(csv_files.exact_places(text, self.rows))[0][0] if exact else None
        self._refuse_total(name, csv_files.number(text, None, marks))
        return csv_files.number(text, places, marks), places

    def _marks(self, name: str) -> dict[str, str] | None:
        """How to respell a column's cells for a cast, if they are all numbers and none is ambiguous."""
        found = self.fetch(csv_files.spellings(self.cell(name), self.rows))
        seen = {kind: cell for kind, _, cell in sorted(found, reverse=True)}
        where = f"column {name!r} of {self.title}"
        if "other" in seen:
            remedy = "write numbers without units or marks between thousands"
            raise InputError(f"{where} holds {seen['other']!r}, which is not a number; {remedy}")
        if "tiny" in seen:
            raise InputError(f"{where} holds {seen['tiny']}, which is outside the range of a double")
        comma, point = (seen.get(f"maybe_{mark}") or seen.get(mark) for mark in ("comma", "point"))
        if comma and point:
            raise InputError(
                f"{where} holds both {comma!r} and {point!r}; use one decimal mark, and no other"
            )
        # Semicolons come from the places where a point sets thousands apart.
        if (comma and "comma" not in seen) or (point and "point" not in seen and self._has_semicolons):
            cell = str(comma or point)
            whole = re.sub("[.,]", "", cell)
            raise InputError(
                f"{where} holds {cell!r}, which may be a fraction or {whole}; write {cell}0 or {whole}"
            )
        return csv_files.MARKS if comma or any(percent for _, percent, _ in found) else None

    def _refuse_total(self, name: str, value: Expr) -> None:
        labels = [self.cell(other) for other in self._copied if other != name]
        if not labels or self.position is None:
            return
        if self.fetch(csv_files.last_is_total(labels, self.rows, self.position)):
            for (label,) in self.fetch(csv_files.totals(value, labels, self.rows, self.position)):
                raise InputError(
                    f"the last row of {self.title}, {label!r}, holds the sum of column {name!r}; "
                    "remove it if it is a total, and move it up if it is a state"
                )


def _glob_of(file: str) -> str:
    return file if "://" in file else glob.escape(file)


def _is_edited(file: str) -> bool:
    is_text = file.lower().endswith((".csv", ".tsv"))
    if not is_text or not os.path.isfile(file) or os.path.getsize(file) > EDITED_BYTES:
        return False
    return csv_lines.is_edited(Path(file).read_bytes())
