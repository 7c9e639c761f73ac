"""The rows that are scored or learned from: a table, a view, a query, files or a data frame."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sqlve.compiler.dialects import DUCKDB
from sqlve.compiler.labels import LabelColumn, family_of
from sqlve.compiler.sources import scan
from sqlve.compiler.syntax import Columns, Expr, Name, cast, column, fill, literal, select, values
from sqlve.engines import Scratch
from sqlve.errors import EngineError, InputError, unknown
from sqlve.inference.csv_tables import CsvTable
from sqlve.model import State, sources

OWNER = "the rows"
INLINED_ROWS = 10_000
FEW_CATEGORIES = 1000


def mapped(mapping: object) -> list[object]:
    """The columns that the argument `columns` names."""
    if mapping is not None and not isinstance(mapping, Mapping):
        raise InputError(f"columns maps each variable to its column, as in {{'a': 'b'}}, not {mapping!r}")
    return list((mapping or {}).values())


class Records:
    """`names` are known at once. The columns that are needed can be read after `open`."""

    def __init__(self, source: Any, scratch: Scratch, wanted: Iterable[object]) -> None:
        """`wanted` are names that the header of a CSV file may hold."""
        self.scratch, self.engine = scratch, scratch.engine
        self.stored = sources.stored(source)
        self.rows: Expr
        self._settled = False
        self._categories: dict[str, list[State]] = {}
        self._cells: dict[str, str] = {}
        self._types: dict[str, str] = {}
        self._csv: CsvTable | None = None
        if self.stored is not None:
            if self.stored.kind in ("table", "sql"):
                scratch.pin()
            if self.stored.kind == "csv":
                self._csv = CsvTable(self.engine, self.stored.text, map(str, wanted))
            self.rows = self._scanned = self._csv.rows if self._csv else scan(self.stored)
            self._types = self._described()
            self.names = list(self._types)
            return
        is_lazy = not isinstance(source, Mapping) and not hasattr(source, "iloc")
        self._frame = pa.table(source) if is_lazy and hasattr(source, "__arrow_c_stream__") else source
        sources.arrow_columns(self._frame, [], OWNER)  # refuses what is no table
        listed = self._frame.column_names if isinstance(self._frame, pa.Table) else list(self._frame)
        self._keys = {str(name): name for name in listed}
        self.names = list(self._keys)

    def __str__(self) -> str:
        return "a data frame" if self.stored is None else str(self.stored)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A statement that does little but read the rows can fail only because of them."""
        try:
            yield
        except EngineError as error:
            if self._csv:
                raise self._csv.unreadable(error) from None
            reason = str(error.__cause__).split("\n\nLINE")[0]
            raise InputError(f"cannot read {self}: {reason}") from None

    def _described(self) -> dict[str, str]:
        with self.reading():
            return self.engine.describe(select({}, self.rows), f"reading {self}")

    def find(self, name: object) -> str:
        """The column of a name, in any letter case if only one has it."""
        found = [name] if name in self.names else self._alike(str(name))
        if len(found) != 1:
            raise unknown("column", name, self.names, str(self))
        return str(found[0])

    def _alike(self, name: str) -> list[str]:
        return [other for other in self.names if other.casefold() == name.casefold()]

    def match(self, variables: Iterable[str], mapping: Mapping[str, str | None] | None) -> dict[str, str]:
        """The column of each variable that has one: as mapped, or by name, or by name in another case."""
        variables, mapping = list(variables), mapping or {}
        for name in mapping:
            if name not in variables:
                raise unknown("variable", name, variables)
        found = {name: self.find(wanted) for name, wanted in mapping.items() if wanted is not None}
        free = set(self.names) - set(found.values())
        found |= {name: name for name in variables if name in free and name not in mapping}
        others: dict[str, list[str]] = {}
        for name in variables:
            if name not in found and name not in mapping:
                others.setdefault(name.casefold(), []).append(name)
        for name, *rivals in others.values():
            alike = [other for other in self._alike(name) if other in free and other not in found]
            if len(alike) == 1 and not rivals:
                found[name] = alike[0]
        return {name: found[name] for name in variables if name in found}

    def open(self, needed: Iterable[str], exposed: ExitStack) -> None:
        """A data frame is lent to the engine until `exposed` closes."""
        self._needed = list(dict.fromkeys(needed))
        if self.stored is not None:
            self._cells = {name: Name(name) for name in self._needed}
            return
        found = sources.arrow_columns(self._frame, [self._keys[name] for name in self._needed], OWNER)
        self._cells = {name: f"s{index}" for index, name in enumerate(self._needed)}
        self._data = dict(zip(self._cells.values(), found.values()))
        size = len(next(iter(found.values()))) if found else sources.row_count(self._frame)
        for name, cells in zip(self._needed, found.values()):
            if pa.types.is_dictionary(cells.type) and 0 < len(cells.dictionary) <= FEW_CATEGORIES:
                self._data[f"i{self._cells[name]}"] = cells.indices
                self._categories[name] = cells.dictionary.to_pylist()
        self._data["position"] = pa.array(np.arange(size))
        self.rows = exposed.enter_context(self.scratch.exposing(self._data))
        types = self._described()
        self._types = {name: types[own] for name, own in self._cells.items()}

    def settle(self) -> None:
        """Before rows are read twice: text is slow to parse, and a query may give other rows next time."""
        if self.stored is not None and self.stored.kind in ("csv", "sql") and not self._settled:
            cells: Columns = {Name(name): self.cell(name) for name in self._needed}
            query = select(cells or {"present": literal(1)}, self.rows)
            with self.reading():
                self.rows = self.scratch.create(query, f"reading {self}")
            self._settled = True

    def cell(self, name: str) -> Expr:
        return column(self._cells[name], "t")

    def labels(self, name: str) -> LabelColumn:
        kind = self._types[name]
        return LabelColumn(self.cell(name), kind, family_of(kind))

    def key(self, name: str) -> Expr:
        """What to group a column by. A frame's categories have numbers, which are quicker than labels."""
        return column(f"i{self._cells[name]}", "t") if name in self._categories else self.cell(name)

    def labels_of(self, name: str, key: Expr) -> LabelColumn:
        """The labels that a column of such keys stands for."""
        read = self.labels(name)
        if name in self._categories:
            listed = list(map(literal, self._categories[name]))
            key = fill("LIST_EXTRACT([:listed], CAST(:key AS INT) + 1)", listed=listed, key=key)
        return replace(read, cell=key)

    def number(self, name: str) -> Expr:
        """A column as doubles."""
        if self._csv:
            with self.reading():
                return self._csv.numbers(name, self.rows, exact=False)[0]
        if (read := self.labels(name)).family not in ("number", "float"):
            raise InputError(f"column {name!r} of {self} holds {read.type}, not numbers")
        return cast(read.cell, "DOUBLE")

    def count(self) -> int:
        if self.stored is None:
            return len(self._data["position"])
        with self.reading():
            return int(self.engine.run(select({"n": fill("COUNT(*)")}, self.rows), "counting rows")[0][0])

    def position(self) -> Expr | None:
        """What orders the rows as they were given, if the engine can tell without sorting them."""
        if self.stored is None:
            return column("position", "t")
        is_file = self.stored.kind == "parquet"
        found = fill("(CAST(t.file_index AS BIGINT) << 40) + t.file_row_number" if is_file else "t.rowid")
        hidden = {"file_index", "file_row_number"} if is_file else {"rowid"}
        if self.engine.dialect is not DUCKDB or hidden & {name.casefold() for name in self._types}:
            return None
        try:
            self.engine.describe(select({"position": found}, self.rows), f"reading {self}")
        except EngineError:  # a view has no order
            return None
        return found

    def export(self) -> None:
        """From now on, read the rows as SQL that runs alone would."""
        if self.stored is not None:
            self.rows, self._cells = self._scanned, {name: Name(name) for name in self._needed}
            return
        if not 0 < self.count() <= INLINED_ROWS:
            raise InputError("SQL cannot refer to a data frame; explain score on a table or file instead")
        types = {own: self._types[name] for name, own in self._cells.items()}
        self.rows = values(list(self._data), zip(*(c.to_pylist() for c in self._data.values())), types)
