"""The rows that are scored or learned from: a table, a view, a query, files or a data frame."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sqlve.compiler.queries.rows import category, inlined, own_cell, row_count
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.tables.labels import LabelColumn
from sqlve.engines import Scratch
from sqlve.errors import InputError, unknown
from sqlve.model import State, sources
from sqlve.model.numbering import by_number, number_of
from sqlve.sources.database_tables import open_table
from sqlve.sources.user_tables import FrameTable, UserTable, alike, find_column

OWNER = "the rows"
INLINED_ROWS = 10_000
FEW_CATEGORIES = 1000


def mapped(mapping: object) -> list[object]:
    """The columns that the argument `columns` names."""
    if mapping is not None and not isinstance(mapping, Mapping):
        raise InputError(f"columns maps each variable to its column, as in {{'a': 'b'}}, not {mapping!r}")
    return list((mapping or {}).values())


def rereadable(source: Any) -> Any:
    """A stream of Arrow batches can be read only once, so it becomes a table."""
    is_frame = isinstance(source, Mapping) or hasattr(source, "iloc")
    is_stream = not is_frame and hasattr(source, "__arrow_c_stream__") and sources.stored(source) is None
    return pa.table(source) if is_stream else source


class Records:
    """`names` are known at once. The columns that are needed can be read after `open`."""

    def __init__(self, source: Any, scratch: Scratch, wanted: Iterable[object]) -> None:
        """`wanted` are names that the header of a CSV file may hold."""
        self.scratch, self.engine = scratch, scratch.engine
        self.stored = sources.stored(source)
        self._table: UserTable
        self._exported: Expr | None = None
        self._categories: dict[str, list[State]] = {}
        self._cells: dict[str, str] = {}
        if self.stored is not None:
            names = [str(name) for name in wanted if name is not None]
            self._table = open_table(scratch, self.stored, names, str(self))
            self.names = list(self._table.types)
            return
        self._frame = rereadable(source)
        sources.arrow_columns(self._frame, [], OWNER)  # refuses what is no table
        listed = self._frame.column_names if isinstance(self._frame, pa.Table) else list(self._frame)
        self._keys = {str(name): name for name in listed}
        self.names = list(self._keys)

    def __str__(self) -> str:
        return "a data frame" if self.stored is None else str(self.stored)

    @property
    def rows(self) -> Expr:
        """Something to select from. Every statement sees the same rows in it."""
        if self._exported is not None:
            return self._exported
        if self._table.is_volatile:
            self.settle()
        return self._table.rows

    def reading(self) -> AbstractContextManager[None]:
        return self._table.reading()

    def find(self, name: object) -> str:
        return find_column(name, self.names, str(self))

    def match(self, variables: Iterable[str], mapping: Mapping[str, str | None] | None) -> dict[str, str]:
        """The column of each variable that has one: as mapped, or by name, or by name in another case."""
        variables = list(variables)
        names = by_number(variables)
        mapping = {names.get(name, name): wanted for name, wanted in (mapping or {}).items()}
        for name in mapping:
            if name not in variables:
                raise unknown("variable", name, variables)
        found = {name: self.find(wanted) for name, wanted in mapping.items() if wanted is not None}
        free = set(self.names) - set(found.values())
        found |= {name: name for name in variables if name in free and name not in mapping}
        others = {name: self._called(name) for name in variables if name not in found and name not in mapping}
        claims = Counter(column for columns in others.values() for column in columns)
        free -= found.keys()
        for name, columns in others.items():
            candidates = [column for column in columns if column in free]
            if len(candidates) == 1 and claims[candidates[0]] == 1:
                found[name] = candidates[0]
        return {name: found[name] for name in variables if name in found}

    def _called(self, name: str) -> list[str]:
        """A table cannot hold every name: the engine cuts a long one, and sqlve gives it a suffix."""
        found = alike(name, self.names)
        if not found and number_of(name) in self.names:
            return [number_of(name)]
        if found or self.stored is None:
            return found
        dialect = self.engine.dialect
        cut = name.encode()[: dialect.name_bytes].decode(errors="ignore")
        return alike(dialect.column_name(name), self.names) or alike(cut, self.names)

    def open(self, needed: Iterable[str], exposed: ExitStack) -> None:
        """A data frame is lent to the engine until `exposed` closes."""
        self._needed = list(dict.fromkeys(needed))
        if self.stored is not None:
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
        rows = exposed.enter_context(self.scratch.exposing(self._data))
        self._table = FrameTable(self.scratch, rows, str(self), self._cells)

    def settle(self) -> None:
        """Before rows are read twice: text is slow to parse, and a query may give other rows next time."""
        if not self._table.can_be_reread:
            self._table.copy(self._needed)

    def detach(self) -> None:
        """From now on, read no table of the user's."""
        if self.stored is not None and not self._table.is_copied:
            self._table.copy(self._needed)

    def cell(self, name: str) -> Expr:
        return self._table.cell(name)

    def labels(self, name: str) -> LabelColumn:
        return self._table.labels(name)

    def key(self, name: str) -> Expr:
        """What to group a column by. A frame's categories have numbers, which are quicker than labels."""
        return own_cell(f"i{self._cells[name]}") if name in self._categories else self.cell(name)

    def labels_of(self, name: str, key: Expr) -> LabelColumn:
        """The labels that a column of such keys stands for."""
        read = self.labels(name)
        if name in self._categories:
            key = category(self._categories[name], key)
        return replace(read, cell=key)

    def number(self, name: str) -> Expr:
        """A column as doubles."""
        self.settle()
        return self._table.numbers(name, exact=False)[0]

    def count(self) -> int:
        if self.stored is None:
            return len(self._data["position"])
        with self.reading():
            counted = row_count(self._table.rows)
            return int(self.engine.run(counted, "counting rows")[0][0])

    def position(self) -> Expr | None:
        """What orders the rows as they were given, if the engine can tell without sorting them."""
        return own_cell("position") if self.stored is None else self._table.position

    def export(self) -> None:
        """From now on, read the rows as SQL that runs alone would."""
        if self.stored is not None:
            self._exported = self._table.scanned
            return
        if not 0 < self.count() <= INLINED_ROWS:
            raise InputError("SQL cannot refer to a data frame; explain score on a table or file instead")
        data = {own: cells.to_pylist() for own, cells in self._data.items()}
        types = {own: self._table.types[name] for name, own in self._cells.items()}
        self._exported = inlined(data, types)
