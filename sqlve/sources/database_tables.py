"""Open any source that stays in the engine, so that a call sees one state of it."""

from collections.abc import Collection, Iterable
from itertools import compress

from sqlve.compiler.sql.dialects import DUCKDB
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.tables import catalog_queries
from sqlve.compiler.tables.factor_tables import scan
from sqlve.compiler.tables.labels import CASELESS, ignore_case, type_class_of
from sqlve.engines import Scratch
from sqlve.model import Stored
from sqlve.sources.csv_tables import CsvTable
from sqlve.sources.file_tables import ParquetTable
from sqlve.sources.user_tables import UserTable


class Relations:
    """What names stand for during one call. Those of the `expected` sources are looked up together."""

    def __init__(self, expected: Iterable[object] = ()) -> None:
        self._expected = list(expected)
        self._known: dict[str, list[str | None]] = {}

    def definitions(self, name: str, reader: UserTable) -> list[str | None]:
        """One for each relation of the name, in any schema. That of a table is None."""
        if name not in self._known:
            tables = (one for one in self._expected if isinstance(one, Stored) and one.kind == "table")
            found: dict[str, list[str | None]] = {name: []} | {scan(stored).name: [] for stored in tables}
            for asked, text in reader.fetch(catalog_queries.definitions(found, reader.engine.dialect)):
                found[asked].append(text)
            self._known, self._expected = self._known | found, []
        return self._known[name]


def open_table(
    scratch: Scratch, stored: Stored, wanted: Iterable[str], title: str, relations: Relations | None = None
) -> UserTable:
    """`wanted` are the names of columns that will be looked for."""
    if scratch.engine.dialect is DUCKDB and stored.kind == "csv":
        return CsvTable(scratch, stored.text, wanted)
    if scratch.engine.dialect is DUCKDB and stored.kind == "parquet":
        return ParquetTable(scratch, stored.text)
    return DatabaseTable(scratch, stored, title, relations or Relations())


def _is_indexed_as_label(kind: str) -> bool:
    """An index might tell apart two values that are one label, such as 0.0 and -0.0."""
    return kind in ("VARCHAR", "TEXT") or type_class_of(kind) not in ("float", "text")


class DatabaseTable(UserTable):
    """What the engine finds by itself. Only tables and plain views can be read in place."""

    def __init__(self, scratch: Scratch, stored: Stored, title: str, relations: Relations) -> None:
        super().__init__(scratch, title)
        self._relations = relations
        if stored.kind in ("table", "sql"):
            scratch.pin()
        self.open(scan(stored))
        is_listed = stored.kind == "table" and catalog_queries.has_snapshots(self.engine.dialect)
        found = relations.definitions(self.scanned.name, self) if is_listed else []
        self._is_sole_table = found == [None]
        if set(found) == {None}:
            self.position = self.row_number(self.types)
        elif stored.kind != "duckdb":  # a saved model is only replaced, by a file with other tables
            self.needs_own_settings = self.engine.alters_queries()
            may_stay = is_listed and not self.needs_own_settings
            self.is_volatile = not (may_stay and self._is_plain(self.scanned.name, set()))

    def describe(self, rows: Expr) -> dict[str, str]:
        """DuckDB leaves a column's collation out of its type."""
        types = super().describe(rows)
        texts = [name for name, kind in types.items() if kind == "VARCHAR"]
        if texts and self.engine.dialect is DUCKDB:
            (loose,) = self.fetch(ignore_case(list(map(self.cell, texts)), rows))
            types |= dict.fromkeys(compress(texts, loose), CASELESS)
        return types

    def has_key_within(self, names: Collection[str]) -> bool:
        if not self._is_sole_table:
            return False
        keys: dict[int, set[str]] = {}
        for number, name in self.fetch(catalog_queries.unique_keys(self.scanned.name, self.engine.dialect)):
            keys.setdefault(number, set()).add(name)
        plain = {name for name in names if _is_indexed_as_label(self.types[name])}
        return any(key <= plain for key in keys.values())

    def _is_plain(self, name: str, seen: set[str]) -> bool:
        """Whether the name stands for a table or a plain view, whichever schema it is found in."""
        seen.add(name)
        found = self._relations.definitions(name, self)
        for definition in (text for text in found if text is not None):
            inputs = catalog_queries.plainly_read(definition, self.engine.dialect)
            if inputs is None or not all(map(self.watch, inputs.globs)):
                return False
            if not all(self._is_plain(other, seen) for other in inputs.relations - seen):
                return False
        return bool(found)
