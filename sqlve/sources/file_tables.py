"""Tables that DuckDB reads from files."""

import os
from collections.abc import Collection

from sqlve.compiler.queries.rows import kept
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.tables import file_scans
from sqlve.compiler.tables.labels import LabelColumn, type_class_of
from sqlve.engines import Scratch
from sqlve.errors import InputError
from sqlve.sources.user_tables import UserTable, alike


class FileTable(UserTable):
    """Readers take `pattern`, which may name a folder. `listing` is the glob that finds the `files`."""

    suffix: str

    def __init__(self, scratch: Scratch, path: str) -> None:
        super().__init__(scratch, path)
        self.pattern = file_scans.as_glob(path)
        is_folder = os.path.isdir(os.path.expanduser(path))  # as Spark writes a table
        self.listing = f"{self.pattern}/**/*.{self.suffix}" if is_folder else self.pattern
        self.files = self.watch(self.listing)
        if not self.files:
            raise InputError(f"cannot read {path}: there is no such file")

    def partitions(self, names: Collection[str]) -> list[str]:
        """The columns that folders such as `year=2024` add to these. They never replace one."""
        return [key for key in file_scans.partition_keys(self.files) if not alike(key, names)]


class ParquetTable(FileTable):
    """It has the columns of all its files, each in a type that holds its values from all of them."""

    suffix = "parquet"

    def __init__(self, scratch: Scratch, path: str) -> None:
        super().__init__(scratch, path)
        self._checked: set[str] = set()
        self.open(file_scans.read_parquet(self.pattern))
        added = self.partitions(self.types)
        if added and added != file_scans.partition_keys(self.files):
            self.open(self._with_some_partitions(added))
            return
        if added:
            self.open(file_scans.read_parquet(self.pattern, hive_partitioning=True))
        if not alike("file_index", self.types) and not alike("file_row_number", self.types):
            self.position = file_scans.parquet_position()

    def _with_some_partitions(self, added: list[str]) -> Expr:
        """DuckDB takes all the folders or none, but it can still tell their types."""
        types = self.describe(file_scans.read_parquet(self.pattern, hive_partitioning=True))
        own = {name: self.cell(name) for name in self.types}
        folders = {key: file_scans.typed_partition_cell(key, types[key]) for key in added}
        rows = file_scans.read_parquet(self.pattern, filename=file_scans.FILE_COLUMN)
        return kept(own | folders, rows)

    def labels(self, name: str) -> LabelColumn:
        if len(self.files) > 1 and name not in self._checked:
            self._refuse_mixed_types(name)
            self._checked.add(name)
        return super().labels(name)

    def _refuse_mixed_types(self, name: str) -> None:
        """Cast to one type, 1.0 and '1' are two labels, and so are 0.1 as a FLOAT and as a DOUBLE."""
        found = self.fetch(file_scans.parquet_types(self.pattern, name))
        places = {_kind_of_label(kind): f"{kind} in {file}" for kind, file in found}
        if len(places) > 1:
            raise InputError(
                f"column {name!r} is {' but '.join(places.values())}; give it one type in every file"
            )


def _kind_of_label(kind: str) -> str:
    """Doubles go with integers, of which pandas makes doubles in a file that has gaps."""
    return (
        "number" if kind == "DOUBLE" else kind if kind.startswith("TIMESTAMP WITH") else type_class_of(kind)
    )
