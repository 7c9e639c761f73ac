"""Long sequences in blocks that run side by side, since a step costs as much as hundreds of events.

Each block is first run from every state, which gives the matrix from its first state to the next block's.
A short chain of those matrices gives the messages at its ends, and with them it is an ordinary segment.
"""

from collections.abc import Sequence

from sqlglot import exp

from sqlve.compiler.algebra.numbers import Logs
from sqlve.compiler.chains.forward import MESSAGE, Forward
from sqlve.compiler.chains.passes import Chunk, named, vector
from sqlve.compiler.chains.vectors import RowAlgebra, constant, plain, transposed, unit
from sqlve.compiler.sql.syntax import Expr, column, columns, fill, join, literal, ordinals, select, values
from sqlve.planning.steps import Op

BOUNDS = ("s", "e", "lo", "hi")
_LOGS = Logs()


class Blocks:
    def __init__(self, forward: Forward, ops: Sequence[Op]) -> None:
        self.forward, self.ops, self.size, self.work = forward, ops, forward.size, forward.work

    def seeds(self, chunk: Chunk) -> Expr:
        """Each block's bounds, its forward messages, and the message `b` and best state `x` after it."""
        assert chunk.block is not None
        blocks = fill(
            """SELECT q.s, q.e, t.r AS lo, LEAST(t.r + :size - 1, q.e) AS hi
            FROM :events AS t JOIN :sequences AS q ON q.id = t.id
            WHERE q.e - q.s >= :size AND (t.r - q.s) % :size = 0""",
            events=chunk.events, sequences=chunk.sequences, size=chunk.block,
        )  # fmt: skip
        matrices = self._matrices(blocks, chunk.events)
        linked = self._forward(matrices, self._backward(matrices))

        def held(name: str) -> dict[str, Expr]:
            cells = vector(name, self.size)
            return named(name, cells if self.forward.numbers == _LOGS else [plain(_LOGS, v) for v in cells])

        outputs = columns(BOUNDS, "t")
        for name in [*map(MESSAGE.get, self.ops), "b"]:
            outputs |= held(str(name))
        return select(outputs | {"x": fill("CASE WHEN t.hi < t.e THEN t.x ELSE -1 END")}, linked)

    def _matrices(self, blocks: Expr, events: Expr) -> Expr:
        forward, size, bounds = self.forward, self.size, columns(BOUNDS, "t")
        seeds = bounds | {"i": column("i", "u")}
        for op in self.ops:
            seeds |= named(MESSAGE[op], unit(forward.numbers, column("i", "u"), size))
        states = join(values(["i"], [[state] for state in range(size)]), "u", [])
        rows = forward.run(
            select(seeds, blocks, joins=[states]), events, self.ops, ["s", "e", "lo", "i"], True
        )
        row = RowAlgebra(forward.numbers, select({}, rows, where=[fill("t.r = t.hi")]))
        cells: dict[str, Expr] = {}
        for op in self.ops:
            last = vector(MESSAGE[op], size)
            ends = [
                forward.unscaled(op, fill("CASE WHEN t.hi < t.e THEN :on ELSE :last END", on=on, last=own))
                for on, own in zip(row.moved(op, last, forward.transitions), last)
            ]
            ends = row.let(ends)
            for start in range(size):
                picked = [fill("MAX(CASE WHEN t.i = :i THEN :v END)", i=start, v=end) for end in ends]
                cells |= named(f"m{MESSAGE[op]}{start}_", picked)
        query = row.select(bounds | cells)
        query.set("group", exp.Group(expressions=ordinals(bounds)))
        return self.work.create(query, "blocks", "The weight of each block, from each state to each")

    def _matrix(self, op: Op, of: str = "t") -> list[list[Expr]]:
        return [vector(f"m{MESSAGE[op]}{start}_", self.size, of) for start in range(self.size)]

    def _cells(self) -> dict[str, Expr]:
        """A block's bounds and matrices, under the alias `k`."""
        names = [cell.name for op in self.ops for cells in self._matrix(op) for cell in cells]
        return columns([*BOUNDS, *names], "k")

    def _backward(self, matrices: Expr) -> Expr:
        """For each block, the weight `n` of what follows it, and `f` of that with the block itself."""

        def step(rows: Expr) -> exp.Select:
            row, outputs = RowAlgebra(_LOGS, rows), columns(BOUNDS, "t")
            for op in self.ops:
                after = vector(f"n{MESSAGE[op]}", self.size)
                own = row.normalized(op, row.moved(op, after, transposed(self._matrix(op))))
                outputs |= named(f"n{MESSAGE[op]}", after) | named(f"f{MESSAGE[op]}", own)
            return row.select(outputs)

        ends, passed = self._cells(), self._cells()
        for op in self.ops:
            ends |= named(f"n{MESSAGE[op]}", [constant(_LOGS, 1)] * self.size)
            passed |= named(f"n{MESSAGE[op]}", vector(f"f{MESSAGE[op]}", self.size))
        earlier = join(matrices, "k", [fill("k.hi = t.lo - 1")])
        return self.work.recur(
            step(select(ends, matrices, "k", where=[fill("k.hi = k.e")])),
            lambda rows: step(select(passed, rows, joins=[earlier], where=[fill("t.lo > t.s")])),
            "blocks_backward",
            "Go backward, a block at a time",
        )

    def _forward(self, matrices: Expr, backward: Expr) -> Expr:
        """The path is fixed at each boundary, so that two blocks cannot break a tie in different ways."""
        size = self.size

        def step(rows: Expr) -> exp.Select:
            row, outputs = RowAlgebra(_LOGS, rows), columns(BOUNDS, "t") | named("b", vector("na", size))
            outputs["x"] = literal(0)
            for op in self.ops:
                before = vector(MESSAGE[op], size)
                after = row.moved(op, before, self._matrix(op))
                if op is Op.MAX:
                    outputs["x"] = row.argmax(row.times(after, vector("nd", size)))
                after = unit(_LOGS, outputs["x"], size) if op is Op.MAX else row.normalized(op, after)
                outputs |= named(MESSAGE[op], before) | named(f"o{MESSAGE[op]}", after)
            return row.select(outputs)

        initial = [constant(_LOGS, p) for p in self.forward.tables.initial.dense()[0]]
        starts, passed = self._cells(), self._cells()
        for op in self.ops:
            following = named(f"n{MESSAGE[op]}", vector(f"n{MESSAGE[op]}", size, "n"))
            starts |= following | named(MESSAGE[op], initial)
            passed |= following | named(MESSAGE[op], vector(f"o{MESSAGE[op]}", size))
        rest = join(backward, "n", [fill("n.lo = k.lo")])
        later = join(matrices, "k", [fill("k.lo = t.hi + 1")])
        return self.work.recur(
            step(select(starts, matrices, "k", [rest], where=[fill("k.lo = k.s")])),
            lambda rows: step(select(passed, rows, joins=[later, rest], where=[fill("t.hi < t.e")])),
            "blocks_forward",
            "Go forward, a block at a time",
        )
