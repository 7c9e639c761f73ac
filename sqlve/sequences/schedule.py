"""How sequences go through a chain: in which form, in which chunks, and in blocks of what length."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from sqlglot import exp

from sqlve.compiler.chains import events
from sqlve.compiler.chains.dense import DensePasses
from sqlve.compiler.chains.passes import Advance, Chunk, Passes, Workspace, recursion
from sqlve.compiler.chains.sparse import SparsePasses
from sqlve.compiler.chains.tables import ChainTables
from sqlve.compiler.queries.rows import all_rows
from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.sql.syntax import Expr, union_all
from sqlve.engines import Engine, Scratch

DENSE_STATES = 32  # Baum-Welch has a column for each pair of states
BLOCKED_STATES = 16  # and a block has two
CHUNK_EVENTS = 500_000  # DuckDB joins on so few numbers without hashing them
BYTES_FOR_STATE = 200  # of one event, in all the tables and joins of a chunk
CHUNK_BYTES = 800e6
STEP_PRICE = 200  # a step of a recursive statement takes as long as so many events
JOB_PRICE = 1_000_000  # and a step that is a job for a cluster
PLANNING_PRICE = 10_000  # and planning the statements of blocks, for each pair of states


class Lengths(NamedTuple):
    """The sequences of one chunk that are about equally long."""

    chunk: float
    bits: float
    first: int
    last: int
    longest: int
    events: int


class Span(NamedTuple):
    """The numbers of a chunk's first and last events, and the length of its blocks."""

    first: int
    last: int
    block: int | None


def groups_in_recursion(dialect: Dialect) -> bool:
    return dialect.name in ("duckdb", "postgres")


def is_dense(tables: ChainTables, can_group: bool = True) -> bool:
    """An event of a chain that hides nothing has one state, so a row is less work than a column for each."""
    return len(tables.states) <= DENSE_STATES and (tables.hidden or not can_group or len(tables.states) <= 8)


def passes(tables: ChainTables, work: Workspace, can_group: bool = True) -> Passes:
    return (DensePasses if is_dense(tables, can_group) else SparsePasses)(tables, work)


def block_length(lengths: Sequence[Lengths], states: int, dialect: Dialect) -> int | None:
    """Blocks take fewer steps, but their events are run once more from each state."""
    price = STEP_PRICE if groups_in_recursion(dialect) else JOB_PRICE
    longest = max((found.longest for found in lengths), default=0)

    def cost(size: int | None) -> float:
        if size is None:
            return price * longest
        cut = sum(int(found.events) for found in lengths if found.longest > size)
        return price * (1.5 * size + 4 * longest / size + 20) + states * cut + PLANNING_PRICE * states**2

    sizes = [2**bits for bits in range(2, longest.bit_length())] if states <= BLOCKED_STATES else []
    return min([None, *sizes], key=cost)


@dataclass(frozen=True)
class Schedule:
    """Sequences are run some at a time, so that their messages fit in memory."""

    scratch: Scratch
    whole: Chunk
    lengths: Sequence[Lengths]
    spans: Sequence[Span]

    @classmethod
    def of(cls, scratch: Scratch, whole: Chunk, tables: ChainTables) -> "Schedule":
        engine, states = scratch.engine, len(tables.states)
        query = events.lengths(whole.sequences, _chunk_events(engine, tables))
        lengths = [Lengths(*row) for row in engine.run(query, "measuring the sequences")]
        spans = []
        for _, group in groupby(lengths, lambda found: found.chunk):
            own = list(group)
            block = block_length(own, states, engine.dialect) if is_dense(tables) else None
            spans.append(Span(min(found.first for found in own), max(found.last for found in own), block))
        return cls(scratch, whole, lengths, spans or [Span(0, 0, None)])

    def chunks(self) -> Iterator[Chunk]:
        """What is made for a chunk is dropped before the next."""
        scratch, whole = self.scratch, self.whole
        for first, last, block in self.spans:
            before = set(scratch.sizes)
            if len(self.spans) == 1:
                yield Chunk(whole.events, whole.sequences, block)
            else:
                rows = events.between(whole.events, "r", first, last)
                if scratch.engine.dialect.analyzes:  # PostgreSQL may scan them all at each step
                    rows = scratch.create(rows, "reading a chunk")
                yield Chunk(rows, events.between(whole.sequences, "s", first, last), block)
            drop_all_but(scratch, before)


def drop_all_but(scratch: Scratch, names: set[str]) -> None:
    scratch.drop([scratch.engine.driver.scratch_table(name) for name in scratch.sizes.keys() - names])


def _chunk_events(engine: Engine, tables: ChainTables) -> float:
    if not groups_in_recursion(engine.dialect):
        return 2.0**62
    states = len(tables.states) if tables.hidden or is_dense(tables) else 1
    return max(1, min(CHUNK_EVENTS, min(CHUNK_BYTES, engine.memory / 2) / (BYTES_FOR_STATE * states)))


class LiveWorkspace(Workspace):
    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch

    def create(self, query: Expr, name: str, comment: str) -> Expr:
        return self.scratch.create(query, f"the table {name}")

    def upload(self, data: Mapping[str, Any]) -> Expr:
        return self.scratch.upload(data, once=True)

    def recur(self, first: exp.Select, advance: Advance, name: str, comment: str, once: bool = False) -> Expr:
        scratch, step = self.scratch, f"the pass {name}"
        if groups_in_recursion(scratch.engine.dialect):
            query = recursion(first, advance)
            return query if once else scratch.create(query, step)
        # Spark's recursion is new, limits its depth and rows, and runs a job for each step anyway.
        parts = [scratch.create(first, step)]
        while scratch.sizes[parts[-1].name]:
            parts.append(scratch.create(advance(parts[-1]), step))
        whole = scratch.create(union_all(list(map(all_rows, parts))), step)
        scratch.drop(parts)
        return whole
