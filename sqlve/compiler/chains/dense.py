"""Forward-backward and Viterbi for a small chain: a step is a circuit on a row for each sequence."""

from collections.abc import Sequence

from sqlglot import exp

from sqlve.compiler.chains.blocks import BOUNDS, Blocks
from sqlve.compiler.chains.forward import MESSAGE, Forward
from sqlve.compiler.chains.passes import Chunk, Counts, Passes, Workspace, named, vector
from sqlve.compiler.chains.tables import ChainTables
from sqlve.compiler.chains.vectors import RowAlgebra, constant, plain, transposed
from sqlve.compiler.sql.syntax import (
    Columns,
    Expr,
    call,
    column,
    columns,
    fill,
    join,
    literal,
    ordinals,
    select,
    union_all,
)
from sqlve.planning.steps import Op

GROUPED_CELLS = 2**18  # so many sums take less room and time than the messages of each event


class DensePasses(Passes):
    def __init__(self, tables: ChainTables, work: Workspace) -> None:
        self.forward, self.work = Forward(tables, work), work
        self.size, self.numbers = self.forward.size, self.forward.numbers

    def totals(self, chunk: Chunk) -> Expr:
        seeds = self._seeds(chunk, [Op.SUM])
        return _totals(self.forward.run(seeds, chunk.events, [Op.SUM], ["s"], once=True))

    def decoded(self, chunk: Chunk, posterior: bool, path: bool) -> tuple[Expr, Expr]:
        ops = [Op.SUM, Op.MAX] if path else [Op.SUM]
        seeds = self._seeds(chunk, ops)
        forward = self.forward.run(seeds, chunk.events, ops, ["s"])
        return _totals(forward), self._backward(seeds, forward, ops if posterior else [Op.MAX], False)

    def expected(self, chunk: Chunk) -> tuple[Expr, list[Counts]]:
        seeds, numbers = self._seeds(chunk, [Op.SUM]), self.numbers
        forward = self.forward.run(seeds, chunk.events, [Op.SUM], ["s"])
        here, after = vector("h", self.size), vector("n", self.size)
        pairs = {
            (i, j): plain(numbers, numbers.multiply([here[i], after[j], cell]))
            for i, cells in enumerate(self.forward.transitions)
            for j, cell in enumerate(cells)
            if cell is not None
        }
        visits, moves = named("p", vector("p", self.size)), named("m", list(pairs.values()))
        keys = {"y": fill("t.c - 1"), "starts": fill("t.r = t.s"), "ends": fill("t.r = t.e")}
        rows = self._backward(seeds, forward, [Op.SUM], True)
        if len(self.forward.tables.symbols) * len(pairs) <= GROUPED_CELLS:
            grouped = select(keys | _sums(visits | moves), rows, group=ordinals(keys))
            rows = self.work.create(grouped, "counts", "The expected counts for each symbol")
        else:
            rows = select(keys | visits | moves, self.work.create(rows, "backward", "Each event's messages"))
        states = [(state,) for state in range(self.size)]
        by_symbol = _sums(visits) | columns(["y"], "t")
        return _totals(forward), [
            Counts(select(_sums(visits), rows, where=[fill("t.starts")]), states),
            Counts(select(_sums(columns(moves, "t")), rows, where=[fill("NOT t.ends")]), list(pairs)),
            Counts(select(by_symbol, rows, where=[fill("t.y >= 0")], group=[column("y", "t")]), states),
        ]

    def _seeds(self, chunk: Chunk, ops: Sequence[Op]) -> Expr:
        """A sequence that is not cut is one segment."""
        whole = {name: column(own, "t") for name, own in zip(BOUNDS, "sese")}
        for op in ops:
            whole |= named(MESSAGE[op], self.forward.initial)
        whole |= named("b", [constant(self.numbers, 1)] * self.size) | {"x": literal(-1)}
        if chunk.block is None:
            return select(whole, chunk.sequences)
        short = select(whole, chunk.sequences, where=[fill("t.e - t.s < :size", size=chunk.block)])
        seeds = union_all([short, Blocks(self.forward, ops).seeds(chunk)])
        return self.work.create(
            seeds, "segments", "Short sequences and blocks, with the messages at their ends"
        )

    def _backward(self, seeds: Expr, forward: Expr, ops: Sequence[Op], for_counts: bool) -> Expr:
        """`b` is the weight of this event and all later ones, and `x` the state on the best path."""
        size, kept = self.size, columns(["s", "e", "lo"] if for_counts else ["s", "lo"], "t")

        def step(rows: Expr, number: str, where: list[Expr]) -> exp.Select:
            read, joins = kept | columns(["r", "c"], "f"), [join(forward, "f", [fill(f"f.r = {number}")])]
            if Op.SUM in ops:
                joins.append(self.forward.emitting("f"))
                read |= named("b", vector("b", size)) | named("w", vector("w", size, "m"))
            if Op.MAX in ops:
                joins.append(join(self.forward.arrivals, "u", [fill("u.c = t.x")]))
                read |= named("u", vector("w", size, "u"))
            for op in ops:
                read |= self.forward.message(op, "f")
            row = RowAlgebra(self.numbers, select(read, rows, joins=joins, where=where))
            outputs = kept | columns(["r"], "t")
            if Op.SUM in ops:
                outputs |= self._smoothed(row, for_counts)
            if Op.MAX in ops:
                outputs["x"] = row.argmax(row.times(vector("d", size), vector("u", size)))
            return row.select(outputs)

        return self.work.recur(
            step(seeds, "t.hi", []),
            lambda rows: step(rows, "t.r - 1", [fill("t.r > t.lo")]),
            "backward",
            "Go backward, an event of every sequence at a time",
            once=True,
        )

    def _smoothed(self, row: RowAlgebra, for_counts: bool) -> dict[str, Expr]:
        """A transition's posterior is its weight times `h` of its source and `n` of its destination."""
        alpha, after = vector("a", self.size), vector("b", self.size)
        beta = row.moved(Op.SUM, after, transposed(self.forward.transitions))
        joint = row.times(alpha, beta)
        scale = row.scale(Op.SUM, joint)
        outputs = named("p", [plain(self.numbers, cell) for cell in row.scaled(joint, scale)])
        outputs |= named("b", row.normalized(Op.SUM, row.times(beta, vector("w", self.size))))
        if for_counts:
            outputs |= columns(["c"], "t") | named("h", row.scaled(alpha, scale)) | named("n", after)
        return outputs


def _sums(cells: Columns) -> dict[str, Expr]:
    return {name: call("SUM", cell) for name, cell in cells.items()}


def _totals(forward: Expr) -> Expr:
    return fill(
        """SELECT t.s, SUM(t.za) AS log_p FROM :rows AS t WHERE t.r = t.hi
        GROUP BY t.s HAVING COUNT(t.za) = COUNT(*)""",
        rows=forward,
    )
