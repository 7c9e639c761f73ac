"""The scratch tables of one question."""

import secrets
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlve.compiler.syntax import Expr, select
from sqlve.engines.engine import Engine
from sqlve.errors import InputError


@dataclass(frozen=True, eq=False)
class Filling:
    """A statement that is putting the rows of `query` into `table`."""

    table: Expr
    query: Expr
    step: str
    future: Future[int]


class Scratch:
    """Its tables are dropped when it is closed or collected, but for those that were handed over."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.sizes: dict[str, int] = {}
        prefix = f"sqlve_{secrets.token_hex(6)}"  # other runs may share the connection
        self._names = (f"{prefix}_{number}" for number in count())
        self.close = weakref.finalize(self, _drop, engine, self.sizes)
        self.close.atexit = False

    def __enter__(self) -> "Scratch":
        self.engine.refuse_transaction()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def pin(self) -> None:
        """A user's table is about to be read."""

    def create(self, query: Expr, step: str) -> exp.Table:
        name = next(self._names)
        self.sizes[name] = 0  # before it exists, so that it is dropped even after Ctrl-C
        self.sizes[name] = self.engine.create(name, query, step)
        return self.engine.driver.scratch_table(name)

    @contextmanager
    def exposing(self, data: Mapping[str, Any]) -> Iterator[exp.Table]:
        """Columns from memory as a table that lasts for a statement or two."""
        with self.engine.exposing(next(self._names), _table(data)) as rows:
            yield rows

    def upload(self, data: Mapping[str, Any], once: bool = False) -> exp.Table:
        """Rows that only one statement reads, `once`, need no copy in the engine."""
        if once or self.engine.driver.rereads_memory:
            name, found = next(self._names), _table(data)
            self.sizes[name] = len(found)
            return self.engine.expose(name, found)
        with self.exposing(data) as rows:
            return self.create(select({}, rows), "loading")

    def append(self, target: Expr, query: Expr, step: str) -> int:
        added = self.engine.insert(target.name, query, step)
        self.sizes[target.name] += added
        return added

    def start(self, query: Expr, step: str, into: Expr | None) -> Filling:
        """Begin to fill a new table, or to add to one, in another session."""
        name = next(self._names) if into is None else into.name
        self.sizes.setdefault(name, 0)
        future = self.engine.start(name, query, step, is_new=into is None)
        return Filling(self.engine.driver.scratch_table(name), query, step, future)

    def first_to_end(self, fillings: Collection[Filling]) -> tuple[Filling, int]:
        """Wait for any of the statements that were put aside, and count its rows."""
        sessions, by_future = self.engine.driver.sessions, {filling.future: filling for filling in fillings}
        assert sessions is not None
        ended = by_future[sessions.first_to_end(by_future)]
        rows = self.engine.finish(ended.future, ended.query, ended.step)
        self.sizes[ended.table.name] += rows
        return ended, rows

    def cancel(self, fillings: Collection[Filling]) -> None:
        if sessions := self.engine.driver.sessions:
            sessions.cancel([filling.future for filling in fillings])

    def drop(self, tables: Iterable[Expr]) -> None:
        names = [found.name for found in tables]
        self.engine.drop(names)
        for name in names:
            del self.sizes[name]

    def hand_over(self, found: Expr) -> "Scratch":
        """A new owner for one table."""
        owner = Scratch(self.engine)
        owner.sizes[found.name] = self.sizes.pop(found.name)
        return owner


def _drop(engine: Engine, sizes: dict[str, int]) -> None:
    engine.drop(list(sizes))


def _table(data: Mapping[str, Any]) -> pa.Table:
    return pa.table({key: _arrow(cells) for key, cells in data.items()})


def _arrow(cells: Any) -> pa.Array:
    """Plain columns go by their buffers, since `pa.array` imports pandas, which takes a quarter second."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    kinds = set() if isinstance(cells, np.ndarray) else set(map(type, cells))
    if kinds == {str}:
        texts = [cell.encode() for cell in cells]
        return _from_buffers(pa.large_string(), len(texts), np.cumsum([0, *map(len, texts)]), b"".join(texts))
    if kinds in ({bool}, {float}) or (kinds == {int} and max(map(abs, cells)) < 2**63):
        cells = np.array(cells)
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        data = np.packbits(cells, bitorder="little") if cells.dtype == bool else np.ascontiguousarray(cells)
        return _from_buffers(pa.from_numpy_dtype(cells.dtype), len(cells), data)
    try:
        return pa.array(cells)
    except (OverflowError, pa.ArrowException):
        exact = [Decimal(cell) for cell in cells]  # integers past 64 bits, or among decimals
    found = pa.array(exact)
    if found.type.precision > 38:
        raise InputError(f"{max(exact, key=abs)} has more than the 38 digits that the engine holds exactly")
    return found


def _from_buffers(kind: pa.DataType, length: int, *buffers: Any) -> pa.Array:
    return pa.Array.from_buffers(kind, length, [None, *map(pa.py_buffer, buffers)])
