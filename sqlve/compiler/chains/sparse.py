"""Forward-backward and Viterbi for a large or sparse chain: a step joins and groups.

A message has a row for each state `x` that an event may have, with the logarithm `v` of its weight.
"""

from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from sqlve.compiler.algebra.numbers import Logs
from sqlve.compiler.chains.passes import Chunk, Counts, Passes, Workspace, named, vector
from sqlve.compiler.chains.tables import ChainTables
from sqlve.compiler.chains.vectors import plain
from sqlve.compiler.sql.syntax import Columns, Expr, call, column, columns, fill, join, over, select
from sqlve.planning.steps import Op

LISTED_CELLS = 2**20  # up to here, defaults are written out
_LOGS = Logs()


class SparsePasses(Passes):
    def __init__(self, tables: ChainTables, work: Workspace) -> None:
        self.work, self.size = work, len(tables.states)
        states = np.arange(self.size, dtype=np.int32)
        initial, emissions, moves = tables.initial.listed(), tables.emissions.listed(), tables.transitions
        moves = moves.listed() if self.size**2 <= LISTED_CELLS else moves
        self.initial = self._logs("initial", initial.values, x=initial.codes[:, 1])
        self.moves = self._logs("transitions", moves.values, x=moves.codes[:, 0], y=moves.codes[:, 1])
        self.defaults = self._logs("defaults", moves.defaults, x=states) if moves.defaults.any() else None
        self.emissions = self._logs(  # any state explains a gap
            "emissions",
            np.append(emissions.values, np.ones(self.size)),
            x=np.append(emissions.codes[:, 0], states),
            c=np.append(emissions.codes[:, 1] + 1, 0 * states),
        )

    def _logs(self, name: str, weights: object, **keys: object) -> Expr:
        rows = self.work.upload(keys | {"p": weights})
        query = select(columns(keys, "t") | {"v": fill("LN(NULLIF(t.p, 0))")}, rows)
        return self.work.create(query, name, f"The {name}, as logarithms")

    def _moving(self, source: str, target: str) -> tuple[list[exp.Join], Expr]:
        """The joins that find a transition between two aliases' states, and its weight."""
        on = [fill(f"a.x = {source}.x"), fill(f"a.y = {target}.x")]
        if self.defaults is None:
            return [join(self.moves, "a", on)], column("v", "a")
        joins = [join(self.defaults, "o", [fill(f"o.x = {source}.x")]), join(self.moves, "a", on, "LEFT")]
        return joins, fill("CASE WHEN a.x IS NULL THEN o.v ELSE a.v END")

    def _forward(self, chunk: Chunk, op: Op, once: bool = False) -> Expr:
        """`w` is the part of `v` that the event's own symbol gives."""
        keys = columns(["s", "e"], "t") | columns(["r", "c"], "v") | {"x": fill("m.x"), "w": fill("m.v")}
        emitting = join(self.emissions, "m", [fill("m.c = v.c")])
        starting = [join(chunk.events, "v", [fill("v.r = t.s")]), emitting]
        starting.append(join(self.initial, "a", [fill("a.x = m.x")]))

        def advance(rows: Expr) -> exp.Select:
            joins, weight = self._moving("t", "m")
            joins = [join(chunk.events, "v", [fill("v.r = t.r + 1")]), emitting, *joins]
            terms = keys | {"v": _LOGS.multiply([column("v", "t"), weight, column("v", "m")])}
            return _total(op, select(terms, rows, joins=joins, where=[fill("t.r < t.e")]), list(keys))

        first = select(keys | {"v": fill("a.v + m.v")}, chunk.sequences, joins=starting)
        return self.work.recur(first, advance, "forward", "Go forward, an event at a time", once)

    def _totals(self, forward: Expr) -> Expr:
        ends = _total(Op.SUM, select({}, forward, where=[fill("t.r = t.e")]), ["s"])
        query = select({"s": column("s", "t"), "log_p": column("v", "t")}, ends)
        return self.work.create(query, "totals", "The likelihood of each sequence")

    def _earlier(self, rows: Expr, forward: Expr, outputs: Columns, term: str) -> exp.Select:
        """The transitions from the states `f` of the event before. `term` is multiplied by their weight."""
        joins, weight = self._moving("f", "t")
        joins.insert(0, join(forward, "f", [fill("f.r = t.r - 1")]))
        value = _LOGS.multiply([fill(term), weight])
        return select({**outputs, "v": value}, rows, joins=joins, where=[fill("t.r > t.s")])

    def _smoothed(self, forward: Expr, totals: Expr) -> Expr:
        """`v` is beta over the sequence's likelihood, so that `alpha + v` is the posterior."""
        keys = columns(["s", "r", "c", "x", "w"], "f") | {"alpha": column("v", "f")}
        whole = join(totals, "z", [fill("z.s = f.s")])
        return self.work.recur(
            select(keys | {"v": fill("-z.log_p")}, forward, "f", [whole], [fill("f.r = f.e")]),
            lambda rows: _total(Op.SUM, self._earlier(rows, forward, keys, "t.v + t.w"), list(keys)),
            "backward",
            "Go backward, an event at a time",
        )

    def _path(self, chunk: Chunk) -> Expr:
        forward, keys = self._forward(chunk, Op.MAX), columns(["s", "r", "x"], "f")
        return self.work.recur(
            _best(select(keys | {"v": column("v", "f")}, forward, "f", where=[fill("f.r = f.e")])),
            lambda rows: _best(self._earlier(rows, forward, keys, "f.v")),
            "path",
            "Choose each state, given the next",
        )

    def totals(self, chunk: Chunk) -> Expr:
        return self._totals(self._forward(chunk, Op.SUM, once=True))

    def decoded(self, chunk: Chunk, posterior: bool, path: bool) -> tuple[Expr, Expr]:
        forward = self._forward(chunk, Op.SUM, once=not posterior)
        totals = self._totals(forward)
        outputs = {"r": column("r", "t"), "s": column("s", "q")}
        joins = [join(chunk.sequences, "q", [fill("q.id = t.id")])]
        if posterior:
            shares = select(columns(["r", "x"], "t") | {"p": _posterior()}, self._smoothed(forward, totals))
            cells = [fill("MAX(CASE WHEN t.x = :x THEN t.p ELSE 0 END)", x=x) for x in range(self.size)]
            spread = select(columns(["r"], "t") | named("p", cells), shares, group=[column("r", "t")])
            joins.append(join(spread, "p", [fill("p.r = t.r")], "LEFT"))
            outputs |= named("p", vector("p", self.size, "p"))
        if path:
            joins.append(join(self._path(chunk), "b", [fill("b.r = t.r")], "LEFT"))
            outputs["x"] = column("x", "b")
        return totals, select(outputs, chunk.events, joins=joins)

    def expected(self, chunk: Chunk) -> tuple[Expr, list[Counts]]:
        forward = self._forward(chunk, Op.SUM)
        totals = self._totals(forward)
        rows = self._smoothed(forward, totals)
        pairs = self._earlier(rows, forward, {"x": fill("f.x"), "y": fill("t.x")}, "f.v + t.v + t.w")

        def counts(found: Expr, share: Expr, keys: Sequence[str], where: str) -> Counts:
            cells = {f"k{at}": fill(key) for at, key in enumerate(keys)}
            outputs = {"n": call("SUM", share)} | cells
            return Counts(select(outputs, found, where=[fill(where)], group=list(cells.values())))

        return totals, [
            counts(rows, _posterior(), ["t.x"], "t.r = t.s"),
            counts(pairs, plain(_LOGS, column("v", "t")), ["t.x", "t.y"], "t.v IS NOT NULL"),
            counts(rows, _posterior(), ["t.x", "t.c - 1"], "t.c > 0"),
        ]


def _posterior() -> Expr:
    return plain(_LOGS, fill("t.alpha + t.v"))


def _total(op: Op, terms: Expr, keys: Sequence[str]) -> exp.Select:
    rows = select({}, terms, where=[fill("t.v IS NOT NULL")])
    return _LOGS.total(op, rows, columns(keys, "t"), {"v": column("v", "t")})


def _best(terms: Expr) -> exp.Select:
    """For each event, the earliest state among those that tie."""
    top = over(fill("MAX(t.v)"), [column("r", "t")])
    rows = select(columns(["s", "r", "x", "v"], "t") | {"top": top}, terms)
    keys, ties = columns(["s", "r"], "t"), _LOGS.ties(column("v", "t"), column("top", "t"))
    return select(keys | {"x": fill("MIN(t.x)")}, rows, where=[ties], group=list(keys.values()))
