"""Open any source that stays in the engine, so that a call sees one state of it."""

from collections.abc import Iterable
from itertools import compress

from sqlve.compiler.sql.dialects import DUCKDB
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.tables import catalog_queries
from sqlve.compiler.tables.factor_tables import scan
from sqlve.compiler.tables.labels import CASELESS, ignore_case
from sqlve.engines import Scratch
from sqlve.model import Stored
from sqlve.sources.csv_tables import CsvTable
from sqlve.sources.file_tables import ParquetTable
from sqlve.sources.user_tables import UserTable


def open_table(scratch: Scratch, stored: Stored, wanted: Iterable[str], title: str) -> UserTable:
    """`wanted` are the names of columns that will be looked for."""
    if scratch.engine.dialect is DUCKDB and stored.kind == "csv":
        return CsvTable(scratch, stored.text, wanted)
    if scratch.engine.dialect is DUCKDB and stored.kind == "parquet":
        return ParquetTable(scratch, stored.text)
    return DatabaseTable(scratch, stored, title)


class DatabaseTable(UserTable):
    """What the engine finds by itself. Only tables and plain views can be read in place."""

    def __init__(self, scratch: Scratch, stored: Stored, title: str) -> None:
        super().__init__(scratch, title)
        if stored.kind in ("table", "sql"):
            scratch.pin()
        self.open(scan(stored))
        is_listed = stored.kind == "table" and catalog_queries.has_snapshots(self.engine.dialect)
        if is_listed and set(self._definitions(self.scanned.name)) == {None}:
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

    def _definitions(self, name: str) -> list[str | None]:
        return [text for (text,) in self.fetch(catalog_queries.definitions(name, self.engine.dialect))]

    def _is_plain(self, name: str, seen: set[str]) -> bool:
        """Whether the name stands for a table or a plain view, whichever schema it is found in."""
        seen.add(name)
        found = self._definitions(name)
        for definition in (text for text in found if text is not None):
            inputs = catalog_queries.plainly_read(definition, self.engine.dialect)
            if inputs is None or not all(map(self.watch, inputs.globs)):
                return False
            if not all(self._is_plain(other, seen) for other in inputs.relations - seen):
                return False
        return bool(found)
