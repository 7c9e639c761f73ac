"""A user's table as one call reads it, be it for a factor or for the rows of `score` and `fit`."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sqlve.compiler.queries.rows import all_rows, as_double, cell, kept, own_cell
from sqlve.compiler.sql.dialects import DUCKDB
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.tables.labels import LabelColumn, type_class_of
from sqlve.engines import Scratch
from sqlve.errors import EngineError, InputError, unknown
from sqlve.sources.watch_files import Watch


def alike(name: str, names: Collection[str]) -> list[str]:
    """The name if it is among the names, and else those that differ from it only in letter case."""
    return [name] if name in names else [other for other in names if other.casefold() == name.casefold()]


def find_column(name: object, names: Collection[str], title: str) -> str:
    """The column of a name, in any letter case if only one has it."""
    found = alike(str(name), names)
    if len(found) != 1:
        raise unknown("column", name, names, title)
    return found[0]


class UserTable:
    """`scanned` selects the rows from where the user has them, and `rows` from there or from a copy.

    Both are read under the alias `t`. `types` has the type of each column, and `title` is for messages.
    """

    is_volatile = False
    """Whether a second statement might see other rows, with no way to notice."""
    needs_own_settings = False
    """Whether it is SQL of the user's that would mean something else under sqlve's settings."""
    position: Expr | None = None
    """What orders the rows as they were given, if the engine can tell without sorting them."""

    def __init__(self, scratch: Scratch, title: str) -> None:
        self.scratch, self.engine, self.title = scratch, scratch.engine, title
        self.step = f"reading {title}"
        self._watch = Watch(self.engine, title)
        scratch.last_checks.append(self._watch.end)

    def open(self, scanned: Expr) -> None:
        self.rows = self.scanned = scanned
        self.types = self.describe(scanned)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A statement that does little but read the rows can fail only because of them."""
        try:
            yield
        except EngineError as error:
            raise InputError(f"cannot read {self.title}: {self.reason(error)}") from None

    def reason(self, error: EngineError) -> str:
        return str(error.__cause__).split("\n\nLINE")[0]

    def describe(self, rows: Expr) -> dict[str, str]:
        with self.reading():
            return self.engine.describe(all_rows(rows), self.step)

    def fetch(self, query: Expr) -> list[tuple[Any, ...]]:
        with self.reading():
            return self.engine.run(query, self.step)

    def watch(self, pattern: str) -> list[str]:
        """The files of a glob, which must stay as they are while they are read."""
        with self.reading():
            return self._watch.add(pattern)

    @property
    def is_copied(self) -> bool:
        return self.rows is not self.scanned

    @property
    def can_be_reread(self) -> bool:
        """Whether many statements may read `rows` as they are."""
        return self.is_copied or not self.is_volatile

    def copy(self, names: Iterable[str], limit: int | None = None) -> None:
        """Read the table once, for good. From now on, `rows` has only these columns, and `limit` rows."""
        cells = {name: self.cell(name) for name in names}
        query = kept(cells, self.rows if limit is None else all_rows(self.rows, limit))
        with self.reading():
            self.rows = self.scratch.create(query, self.step, as_user=self.needs_own_settings)
        if self.needs_own_settings and cells:  # the settings decide types too
            self.types |= self.describe(self.rows)
        self.position = self.row_number(cells)
        self._watch.end()

    def row_number(self, names: Collection[str]) -> Expr | None:
        """The order of the rows in one of the engine's own tables, which has these columns."""
        return own_cell("rowid") if self.engine.dialect is DUCKDB and not alike("rowid", names) else None

    def has_key_within(self, names: Collection[str]) -> bool:
        """Whether the engine guarantees that no two rows have the same labels in these columns."""
        return False

    def find(self, name: str) -> str:
        return find_column(name, self.types, self.title)

    def cell(self, name: str) -> Expr:
        return cell(name)

    def labels(self, name: str) -> LabelColumn:
        kind = self.types[name]
        return LabelColumn(self.cell(name), kind, type_class_of(kind))

    def numbers(self, name: str, exact: bool) -> tuple[Expr, int | None]:
        """A column as doubles. If `exact`, integers and decimals stay so, and their places are given."""
        kind = self.types[name]
        if type_class_of(kind) not in ("number", "float"):
            raise InputError(f"column {name!r} of {self.title} holds {kind}, not numbers")
        if not exact or type_class_of(kind) == "float" or kind.startswith("NUMERIC"):
            return as_double(self.cell(name)), None
        return self.cell(name), self.labels(name).holds.places


class FrameTable(UserTable):
    """Rows from memory. `cells` maps each of their columns to its name in the engine."""

    def __init__(self, scratch: Scratch, rows: Expr, title: str, cells: Mapping[str, str]) -> None:
        super().__init__(scratch, title)
        self.open(rows)
        self._cells = cells
        self.types = {name: self.types[own] for name, own in cells.items()}

    def cell(self, name: str) -> Expr:
        return own_cell(self._cells[name])
