"""The scratch tables of one question."""

import secrets
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlve.compiler.sql.syntax import Expr, select
from sqlve.engines import interrupts
from sqlve.engines.engine import Engine
from sqlve.errors import InputError, SqlveError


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
        self._call = call = f"sqlve_{secrets.token_hex(6)}"  # other runs may share the connection
        self._names = (f"{call}_{number}" for number in count())
        self.last_checks: list[Callable[[], None]] = []
        """They run when the call ends, and raise if it has read something that changed meanwhile."""
        self._started: set[Future[int]] = set()
        self.close = weakref.finalize(self, _release, engine, call, self.sizes, self._started)
        self.close.atexit = False

    def __enter__(self) -> "Scratch":
        try:
            self.engine.begin_call(self._call)
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with interrupts.deferred():
            self.close()
        if error is None or isinstance(error, SqlveError):  # a change may be the error's real cause
            for check in self.last_checks:
                check()

    def pin(self) -> None:
        """A user's table is about to be read. From now on, statements see one state of all of them."""
        self.engine.pin(self._call)

    def unpin(self) -> None:
        """The user's tables will not be read again, so no transaction stays open. The scratch tables stay."""
        self.engine.end_call(self._call)

    @property
    def has_lost_snapshot(self) -> bool:
        """Whether the call cannot go on, but may succeed if it starts again."""
        return self.engine.is_pinned(self._call) and self.engine.driver.has_lost_snapshot()

    def _new_name(self) -> str:
        name = next(self._names)
        self.sizes[name] = 0  # before the table exists, so that it is dropped even after Ctrl-C
        return name

    def create(self, query: Expr, step: str, as_user: bool = False) -> exp.Table:
        """`as_user` is for the copy of a view or query, which runs under the user's own settings."""
        name = self._new_name()
        self.sizes[name] = self.engine.create(name, query, step, as_user)
        return self.engine.driver.scratch_table(name)

    @contextmanager
    def exposing(self, data: Mapping[str, Any]) -> Iterator[exp.Table]:
        """Columns from memory as a table that lasts for a statement or two."""
        name = self._new_name()
        with self.engine.exposing(name, arrow_table(data)) as rows:
            yield rows
        del self.sizes[name]

    def upload(self, data: Mapping[str, Any], once: bool = False) -> exp.Table:
        """Rows that only one statement reads, `once`, need no copy in the engine."""
        if once or self.engine.driver.rereads_memory:
            name, found = self._new_name(), arrow_table(data)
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
        name = self._new_name() if into is None else into.name
        with interrupts.deferred():
            future = self.engine.start(name, query, step, is_new=into is None)
            self._started.add(future)
        return Filling(self.engine.driver.scratch_table(name), query, step, future)

    def first_to_end(self, fillings: Collection[Filling]) -> tuple[Filling, int]:
        """Wait for any of the statements that were put aside, and count its rows."""
        sessions, by_future = self.engine.driver.sessions, {filling.future: filling for filling in fillings}
        assert sessions is not None
        with interrupts.deferred():
            ended = by_future[sessions.first_to_end(by_future)]
            self._started.remove(ended.future)
            rows = self.engine.finish(ended.future, ended.query, ended.step)
        self.sizes[ended.table.name] += rows
        return ended, rows

    def cancel(self, fillings: Collection[Filling]) -> None:
        futures = {filling.future for filling in fillings}
        _cancel(self.engine, futures)
        self._started -= futures

    def drop(self, tables: Iterable[Expr]) -> None:
        names = [found.name for found in tables]
        self.engine.drop(names)
        for name in names:
            del self.sizes[name]

    def hand_over(self, found: Expr) -> "Scratch":
        """A new owner for one table."""
        owner = Scratch(self.engine)
        owner.sizes[found.name] = self.sizes[found.name]
        del self.sizes[found.name]
        return owner


def _cancel(engine: Engine, futures: Collection[Future[int]]) -> None:
    if futures and engine.driver.sessions:
        with interrupts.deferred():
            engine.driver.sessions.cancel(futures)


def _release(engine: Engine, call: str, sizes: dict[str, int], started: set[Future[int]]) -> None:
    _cancel(engine, started)
    engine.end_call(call, list(sizes))


def arrow_table(data: Mapping[str, Any]) -> pa.Table:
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
