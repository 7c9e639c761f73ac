"""How a walk chooses among the rows that extend an assignment: all, the best, or one at random."""

from dataclasses import dataclass
from math import ceil, log2
from random import Random
from typing import ClassVar

from sqlglot import exp

from sqlve.compiler.algebra.numbers import Logs
from sqlve.compiler.sql.syntax import (
    Expr,
    call,
    column,
    columns,
    descending,
    fill,
    join,
    literal,
    ordinals,
    over,
    select,
    uniform,
)
from sqlve.compiler.steps.run import Run
from sqlve.planning.steps import Op, Step

FEW_ROWS = 20_000  # a step that joins more is first cut to the keys that the assignments reach
MOST_SLOTS = 2048


@dataclass
class Enumerate:
    """Keep every extension, or the first `limit`."""

    limit: int | None
    carried: ClassVar[tuple[str, ...]] = ()
    """The columns that go with an assignment, beside its keys."""

    def block_cells(self) -> float:
        """How large a step may grow by merging. It then saves statements, but has more alternatives."""
        return 1024 if self.limit is None else min(1024, 200_000 / max(self.limit, 1))

    def start(self, run: Run) -> exp.Select:
        return select({"present": literal(1)})

    def annotate(
        self, rows: Expr, keys: dict[str, Expr], value: Expr, given: list[Expr], op: Op
    ) -> exp.Select:
        """The extensions, with what `extend` needs. Those with the same `given` keys are alternatives."""
        return select(keys, rows)

    def indexed(self, rows: Expr, step: Step) -> Expr | None:
        """The annotated extensions in a form that is worth a table of its own, if there is one."""
        return None

    def extend(
        self, keys: dict[str, Expr], so_far: Expr, rows: Expr, on: list[Expr], step: Step | None
    ) -> exp.Select:
        """With no `step`, the query serves many small ones, and `so_far` has the number `f` of each."""
        order = [] if self.limit is None else ordinals(keys)
        return select(keys, so_far, "a", [join(rows, "b", on)], order=order, limit=self.limit)


@dataclass
class Rank(Enumerate):
    """Keep the `limit` best. An assignment's regret is how far its best completion is from the optimum."""

    carried = ("regret",)

    def start(self, run: Run) -> exp.Select:
        self._numbers = run.numbers
        return select({"regret": run.numbers.neutral()})

    def annotate(
        self, rows: Expr, keys: dict[str, Expr], value: Expr, given: list[Expr], op: Op
    ) -> exp.Select:
        return select(
            {**keys, "regret": fill("ABS(:v - :top)", v=value, top=over(call(op.name, value), given))}, rows
        )

    def extend(
        self, keys: dict[str, Expr], so_far: Expr, rows: Expr, on: list[Expr], step: Step | None
    ) -> exp.Select:
        regret = fill("a.regret + b.regret")
        order = [self._numbers.rank(regret), *ordinals(keys)]
        return select(
            {**keys, "regret": regret}, so_far, "a", [join(rows, "b", on)], order=order, limit=self.limit
        )


@dataclass
class Choose(Enumerate):
    """Extend each assignment by its best row alone."""

    def annotate(
        self, rows: Expr, keys: dict[str, Expr], value: Expr, given: list[Expr], op: Op
    ) -> exp.Select:
        order = [descending(Logs().rank(value)), *keys.values()]
        ranked = select({**keys, "term": over(call("ROW_NUMBER"), given, order)}, rows)
        return select(columns(keys, "t"), ranked, where=[fill("t.term = 1")])


@dataclass
class Draw(Enumerate):
    """Extend each of `limit` draws by one row, with its probability."""

    seed: int
    carried = ("draw",)

    def block_cells(self) -> float:
        return min(max((self.limit or 0) / 64, 512), 8192)

    def start(self, run: Run) -> exp.Select:
        self._random = Random(self.seed)  # a plan may be walked again, as when it is exported twice
        return select({"draw": column("range")}, exp.Table(this=call("RANGE", literal(self.limit))))

    def annotate(
        self, rows: Expr, keys: dict[str, Expr], value: Expr, given: list[Expr], op: Op
    ) -> exp.Select:
        """The alternatives cut the unit interval into pieces from `low` to `high`."""
        same, order = columns(keys, "t"), list(columns(keys, "t").values())
        mass = fill("EXP(:v - :top)", v=value, top=over(call("MAX", value), given))
        weighed = select({**keys, "mass": mass}, rows)
        # Whole numbers add up exactly, so the pieces neither overlap nor change places.
        total = over(fill("SUM(t.mass)"), given)
        units = select(
            {**same, "mass": fill("FLOOR(t.mass * (:all / :total))", all=2.0**52, total=total)}, weighed
        )
        upto = over(fill("SUM(t.mass)"), given, order)
        ends = {
            "low": fill("(:upto - t.mass) / :total", upto=upto, total=total),
            "high": fill(":upto / :total", upto=upto, total=total),
        }
        return select({**same, **ends}, units, where=[fill("t.mass > 0")])

    def _slots(self, step: Step) -> int:
        alternatives = step.work / max(step.rows, 1)
        pays = alternatives > 4 and step.work <= min((self.limit or 0) / 8, FEW_ROWS)
        return min(1 << ceil(log2(2 * alternatives)), MOST_SLOTS) if pays else 0

    def indexed(self, rows: Expr, step: Step) -> Expr | None:
        return _in_slots(rows, slots) if (slots := self._slots(step)) else None

    def extend(
        self, keys: dict[str, Expr], so_far: Expr, rows: Expr, on: list[Expr], step: Step | None
    ) -> exp.Select:
        # A hash of the draw's number gives the same sample however threads share the rows.
        counter = column("draw", "a") if step else fill("a.draw + a.f * :limit", limit=self.limit or 0)
        reach = uniform(counter, self._random.getrandbits(62))
        draws = fill("SELECT a.*, :reach AS reach FROM :so_far AS a", reach=reach, so_far=so_far)
        on, alternatives = [*on, fill("a.reach >= b.low")], step.work / max(step.rows, 1) if step else 0
        if step and (slots := self._slots(step)):
            on.append(fill("CAST(FLOOR(a.reach * :slots) AS BIGINT) = b.slot", slots=slots))
            matched = join(rows, "b", [*on, fill("a.reach < b.high")])
        elif alternatives <= 64:
            matched = join(rows, "b", [*on, fill("a.reach < b.high")])
        else:  # with many alternatives, sorting beats trying each
            matched = join(rows, "b", on)
            matched.set("method", "ASOF")
        return select({**keys, "draw": column("draw", "a")}, draws, "a", [matched])


def _in_slots(pieces: Expr, slots: int) -> Expr:
    """Each piece under every one of some equal slots that it touches, so that a draw tries about two."""
    touches = [
        fill(text, slots=slots) for text in ("s.range + 1 > t.low * :slots", "s.range < t.high * :slots")
    ]
    query = select({}, pieces, joins=[join(exp.Table(this=call("RANGE", literal(slots))), "s", touches)])
    query.append("expressions", exp.alias_(column("range", "s"), "slot"))
    return query
