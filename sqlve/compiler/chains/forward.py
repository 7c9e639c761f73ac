"""The forward pass of a small chain, with a column for each state.

It runs over segments, from event `lo` to event `hi`. A segment's seed has, for sums and for maxima, the
weight of each state at `lo` before its symbol is seen.
"""

from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from sqlve.compiler.chains.passes import Workspace, named, vector
from sqlve.compiler.chains.tables import ChainTables, Doubles
from sqlve.compiler.chains.vectors import Cells, RowAlgebra, constant, logarithm
from sqlve.compiler.sql.syntax import Columns, Expr, column, columns, equal, fill, join, literal, select
from sqlve.planning.steps import Op

MESSAGE = {Op.SUM: "a", Op.MAX: "d"}  # alpha and delta
LOG_SCALE = {Op.SUM: "za", Op.MAX: "zd"}


class Forward:
    def __init__(self, tables: ChainTables, work: Workspace) -> None:
        self.tables, self.work, self.size = tables, work, len(tables.states)
        self.numbers = numbers = tables.numbers()
        self.initial = [constant(numbers, p) for p in tables.initial.dense()[0]]
        self.transitions: Cells = [
            [constant(numbers, p) if p else None for p in row] for row in tables.transitions.dense()
        ]
        self.emissions = self._look_up(tables.emissions.dense(), [0, 1], "emissions", "symbol c")
        self.arrivals = self._look_up(tables.transitions.dense(), [1], "arrivals", "next state c")
        """The transitions into each state `c`. Nothing follows the last event, which is -1."""

    def _look_up(self, cells: Doubles, first: Sequence[float], name: str, key: str) -> Expr:
        """A row for each column of a matrix, after some rows of constants. They are numbered from -1."""
        cells = np.hstack([np.tile(first, (self.size, 1)), cells])
        data = {"c": np.arange(-1, cells.shape[1] - 1, dtype=np.int32)}
        rows = self.work.upload(data | {f"w{state}": row for state, row in enumerate(cells)})
        weights = vector("w", self.size)
        if self.numbers.zero_is_null:
            weights = [fill("LN(NULLIF(:w, 0))", w=weight) for weight in weights]
        query = select({"c": column("c", "t")} | named("w", weights), rows)
        return self.work.create(query, name, f"The weight of each state, for the {key}")

    def run(
        self, seeds: Expr, events: Expr, ops: Sequence[Op], carried: Sequence[str], once: bool = False
    ) -> Expr:
        """Each event's messages, normalized, and the logarithms of what they have been divided by."""
        kept = columns(["hi", *carried], "t")
        messages = {name: cell for op in ops for name, cell in self.message(op).items()}

        def step(rows: Expr, is_first: bool) -> exp.Select:
            scales = {LOG_SCALE[op]: literal(0.0) if is_first else column(LOG_SCALE[op], "t") for op in ops}
            number, where = (fill("t.lo"), []) if is_first else (fill("t.r + 1"), [fill("t.r < t.hi")])
            joins = [join(events, "v", [equal(column("r", "v"), number)]), self.emitting("v")]
            read = (
                kept | columns(["r", "c"], "v") | scales | messages | named("w", vector("w", self.size, "m"))
            )
            row = RowAlgebra(self.numbers, select(read, rows, joins=joins, where=where))
            outputs = kept | columns(["r", "c"], "t")
            for op in ops:
                outputs |= self._advanced(row, op, is_first)
            return row.select(outputs)

        comment = "Go forward, an event of every sequence at a time"
        return self.work.recur(step(seeds, True), lambda rows: step(rows, False), "forward", comment, once)

    def _advanced(self, row: RowAlgebra, op: Op, is_first: bool) -> Columns:
        before = vector(MESSAGE[op], self.size)
        predicted = before if is_first else row.moved(op, before, self.transitions)
        weighed = row.times(predicted, vector("w", self.size))
        scale = row.scale(op, weighed)
        total = fill(":z - :log", z=column(LOG_SCALE[op], "t"), log=self.numbers.log(scale))
        return {LOG_SCALE[op]: total} | named(MESSAGE[op], row.scaled(weighed, scale))

    def message(self, op: Op, of: str = "t") -> dict[str, Expr]:
        return named(MESSAGE[op], vector(MESSAGE[op], self.size, of))

    def emitting(self, events: str) -> exp.Join:
        return join(self.emissions, "m", [equal(column("c", "m"), column("c", events))])

    def unscaled(self, op: Op, cell: Expr) -> Expr:
        """The logarithm of a weight that has its message's scale."""
        return fill(":z + :log", z=column(LOG_SCALE[op], "t"), log=logarithm(self.numbers, cell))
