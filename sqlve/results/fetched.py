"""A small answer that has left the engine already. It goes back only if a statement needs it."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
import pyarrow as pa

from sqlve.compiler.queries.rows import all_rows
from sqlve.compiler.sql.syntax import Expr
from sqlve.engines import Engine, Scratch
from sqlve.engines.scratch import arrow_table
from sqlve.results.by_state import ByState
from sqlve.results.table import Table


class FetchedTable(Table):
    """`data` has a list or an array for each column."""

    def __init__(self, engine: Engine, data: Mapping[str, Any], columns: Mapping[str, str]) -> None:
        self.engine = engine
        self.columns = MappingProxyType({name: str(found) for name, found in columns.items()})
        self._data = {str(name): cells for name, cells in data.items()}
        self._rows, self._counts = len(next(iter(data.values()))), []

    @cached_property
    def _query(self) -> Expr:  # type: ignore[override]
        with Scratch(self.engine) as scratch:
            stored = scratch.upload(self._data)
            self._storage = scratch.hand_over(stored)
        return all_rows(stored)

    def to_rows(self, limit: int | None = None) -> list[dict[str, Any]]:
        if limit is not None:
            return super().to_rows(limit)
        self.engine.refuse_if_closed()
        columns = (
            cells.tolist() if isinstance(cells, np.ndarray) else cells for cells in self._data.values()
        )
        return [dict(zip(self._data, row)) for row in zip(*columns)]

    def _fetch(self, limit: int | None) -> pa.Table:
        self.engine.refuse_if_closed()
        return self._arrow[:limit]

    @cached_property
    def _arrow(self) -> pa.Table:
        """With text as the engine would give it."""
        rows = arrow_table(self._data)
        columns = [found.cast(pa.string()) if found.type == pa.large_string() else found for found in rows]
        return pa.table(columns, rows.column_names)


class FetchedByState(FetchedTable, ByState):
    pass
