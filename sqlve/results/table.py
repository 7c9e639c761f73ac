"""An answer that stays in the engine until it is asked for."""

import html
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from sqlve.compiler.queries.answers import exactly_in_parquet, inert_in_spreadsheets
from sqlve.compiler.queries.rows import all_rows
from sqlve.compiler.sql.syntax import Expr
from sqlve.engines import Scratch, engine_for
from sqlve.formats.files import PathLike, as_path, naming, replacing
from sqlve.model.arguments import as_flag, as_text, as_whole_number
from sqlve.results.text import aligned, shown

if TYPE_CHECKING:
    import pandas as pd

SHOWN_ROWS = 20
BATCH_ROWS = 100_000


class Table:
    """Rows in an engine. They are valid until the engine closes, and are freed when this is dropped.

    `columns` maps each name to its column. They differ only where names would collide, in any letter
    case: the later one then has the suffix `_2`, `_3`, ...

    >>> import sqlve
    >>> coin = sqlve.Model([sqlve.Factor.from_array({"coin": ["heads", "tails"]}, [1, 3])])
    >>> sqlve.query(coin, ["coin"])
    coin   probability
    heads         0.25
    tails         0.75
    """

    def __init__(
        self,
        scratch: Scratch,
        stored: Expr,
        columns: Mapping[str, str],
        query: Expr | None = None,
        counts: str | Sequence[str] = (),
    ) -> None:
        self._storage = scratch.hand_over(stored)
        self._rows = self._storage.sizes[stored.name]
        self._query = query or all_rows(stored)
        self._counts = [name for name in ([counts] if isinstance(counts, str) else counts) if name]
        self.engine = scratch.engine
        self.columns: Mapping[str, str] = MappingProxyType(
            {name: self.engine.dialect.column_name(str(found)) for name, found in columns.items()}
        )

    @staticmethod
    def of(data: Mapping[str, Sequence[Any]]) -> "Table":
        """Columns from memory, as a table in the default engine."""
        with Scratch(engine_for(None)) as scratch:
            return Table(scratch, scratch.upload(data), {name: name for name in data})

    def __len__(self) -> int:
        return self._rows

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (row for batch in self.batches() for row in batch)

    def to_rows(self, limit: int | None = None) -> list[dict[str, Any]]:
        """A dictionary for each row, or for the first `limit`. Counts are exact integers."""
        return self._listed(self._fetch(None if limit is None else as_whole_number(limit, "limit")))

    def batches(self) -> Iterator[list[dict[str, Any]]]:
        """The same rows in lists of bounded length, for an answer that may not fit in memory."""
        return map(self._listed, self._arrow_batches())

    def _arrow_batches(self) -> Iterator[pa.Table]:
        if len(self) <= BATCH_ROWS:
            yield self.to_arrow()
            return
        import pyarrow.parquet as pq

        # By way of a file, because a result that is partly read would block the engine's connection.
        with tempfile.TemporaryDirectory(prefix="sqlve-") as folder:
            self.to_parquet(path := Path(folder, "rows.parquet"))
            with pq.ParquetFile(path) as file:
                yield from file.iter_batches(BATCH_ROWS)

    def _listed(self, table: pa.Table) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = table.to_pylist()
        for name in self._counts:
            for row in rows:
                row[name] = None if row[name] is None else exact(row[name])
        return rows

    def to_arrow(self) -> pa.Table:
        return self._fetch(None)

    def to_pandas(self) -> "pd.DataFrame":
        """Counts past 64 bits become Python integers."""
        frame: pd.DataFrame = self.to_arrow().to_pandas()
        for name in self._counts:
            if frame[name].dtype != "int64":
                frame[name] = frame[name].astype(object)
                frame.loc[:, name] = [None if count is None else exact(count) for count in frame[name]]
        return frame

    def to_table(self, name: str, overwrite: bool = False) -> None:
        """Save the rows as a table in the engine's database."""
        self.engine.save(self._query, as_text(name, "name"), as_flag(overwrite, "overwrite"))

    def to_csv(self, path: PathLike, verbatim: bool = False) -> None:
        """Save the rows. Unless `verbatim`, text that a spreadsheet would run as a formula gets a `'`."""
        query = self._query
        if not as_flag(verbatim, "verbatim"):
            query = inert_in_spreadsheets(query, self._fetch(0).schema)
        self._export(query, path, "CSV")

    def to_parquet(self, path: PathLike) -> None:
        self._export(exactly_in_parquet(self._query, self._fetch(0).schema), path, "PARQUET")

    def _export(self, query: Expr, path: PathLike, kind: Literal["CSV", "PARQUET"]) -> None:
        """A local file is replaced only once the new one is complete."""
        if isinstance(path, str) and "://" in path:
            self.engine.export(query, path, kind)
            return
        with naming(target := as_path(path).expanduser()), replacing(target) as draft:
            self.engine.export(query, str(draft), kind)

    def _fetch(self, limit: int | None) -> pa.Table:
        query = self._query if limit is None else all_rows(self._query, limit)
        return self.engine.arrow(query, "reading the answer")

    def text(self, limit: int | None = SHOWN_ROWS) -> str:
        """The rows as aligned text, or the first `limit`."""
        if limit is None or len(self) <= as_whole_number(limit, "limit"):
            return "\n".join(self.lines())
        return "\n".join([*self._aligned([self.to_rows(limit)]), f"... {len(self):,} rows in all"])

    def lines(self) -> Iterator[str]:
        """All the rows as text. Each batch is aligned by itself."""
        # A long count is text already, and parsing it takes time that grows with its length squared.
        return self._aligned(batch.to_pylist() for batch in self._arrow_batches())

    def _aligned(self, batches: Iterable[list[dict[str, Any]]]) -> Iterator[str]:
        schema = self._fetch(0).schema
        numeric = [
            field.name in self._counts or pa.types.is_floating(field.type) or pa.types.is_decimal(field.type)
            for field in schema
        ]
        for number, batch in enumerate(batches):
            lines = aligned(_cells(schema.names, batch), numeric)
            yield from lines[1:] if number else lines

    def __repr__(self) -> str:
        return (
            self.text() if self.engine.is_open else f"<Table of {len(self):,} rows, whose engine is closed>"
        )

    def _repr_html_(self) -> str:
        header, *rows = _cells(self._fetch(0).column_names, self.to_rows(SHOWN_ROWS))

        def line(cells: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(line(row, "td") for row in rows)
        more = f"<p>{len(self):,} rows in all</p>" if len(rows) < len(self) else ""
        return f"<table><thead>{line(header, 'th')}</thead><tbody>{body}</tbody></table>{more}"


def _cells(names: list[str], rows: list[dict[str, Any]]) -> list[list[str]]:
    return [list(map(shown, row)) for row in (names, *(row.values() for row in rows))]


def exact(count: int | str | Decimal) -> int:
    """By way of Decimal, which has no limit on the digits that it parses."""
    return count if isinstance(count, int) else int(Decimal(count))
