"""Many small steps of a walk in one recursive statement.

A step's choice is one integer, `own`, with the variables that it is given in the low bits. An
assignment keeps its choices in the list `trail`. The table `moves` says where in that list each step
finds its given variables, and the table `options` has the rows of all the steps' joins.
"""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, TypeAlias

from sqlve.compiler.sql.syntax import Expr, cast, column, columns, fill, join, literal, select, table
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.levels import Pool, steps_table
from sqlve.compiler.steps.run import Run
from sqlve.compiler.steps.views import View
from sqlve.compiler.walk.extend_assignments import Enumerate
from sqlve.planning.steps import Relation, Scope, Step

Move: TypeAlias = tuple[int, int, int, int]
"""Where a variable is in a list of integers (slot, shift and mask), and the shift that it is to have."""


class Strides:
    """Each of the `groups` that has more than one step is a stride. Its inputs are in the pool."""

    def __init__(
        self,
        run: Run,
        groups: Sequence[Sequence[Step]],
        policy: Enumerate,
        pool: Pool,
        pooled: Mapping[Relation, int],
        upload: Callable[[Mapping[str, Any]], Expr],
    ) -> None:
        self.groups, self.policy, self.layout = groups, policy, run.layout
        strides = [group for group in groups if len(group) > 1]
        steps = [step for stride in strides for step in stride]
        self.number: dict[Relation, int] = {step: number for number, step in enumerate(steps, 1)}
        rows = [row for stride in strides for row in self._moves(stride)]
        texts = upload(dict(zip(("f", "given", "reads", "packs"), zip(*rows))))
        lists = {name: _moves(column(name)) for name in ("reads", "packs")}
        self.moves = run.store(select(columns(["f", "given"]) | lists, texts), "moves", "Describe the steps")
        # A step may be an input too, under its number in the pool.
        described = steps_table(dict.fromkeys(steps, 0), ChainMap(dict(pooled), self.number), self.layout)
        joined = pool.extensions(upload(described | {"f": list(self.number.values())}))
        words = fill("[:words]", words=[column(f"k{word}", "t") for word in pool.words])
        outputs = columns(["f", "v"], "t") | {"own": _gathered(words, column("packs", "m"))}
        chosen = select(
            outputs | columns(["given"], "m"), joined, joins=[join(self.moves, "m", [fill("m.f = t.f")])]
        )
        listed = select({**columns(["f", "v", "own"]), "g": fill("own & given")}, chosen)
        keys = columns(["f", "g", "own"], "t")
        options = policy.annotate(listed, keys, column("v", "t"), [keys["f"], keys["g"]], steps[0].op)
        self.options = run.store(options, "options", "List the alternatives of the small steps")

    def _mask(self, variable: int) -> int:
        return self.layout.fields[variable].mask >> self.layout.fields[variable].shift

    def _shifts(self, step: Step) -> dict[int, int]:
        """Where each variable is in the step's choice."""
        variables = [*sorted(step.scope), *sorted(step.cluster - step.scope)]
        return dict(zip(variables, accumulate((self._mask(v).bit_length() for v in variables), initial=0)))

    def _places(self, steps: Sequence[Step]) -> tuple[list[int], dict[int, tuple[int, int]]]:
        """The variables that the trail starts with, after a zero, and each variable's slot and shift."""
        assigned = {variable for step in steps for variable in step.cluster - step.scope}
        given = sorted({variable for step in steps for variable in step.scope} - assigned)
        places = {variable: (slot, 0) for slot, variable in enumerate(given, 2)}
        for slot, step in enumerate(steps, len(given) + 2):
            places |= {v: (slot, shift) for v, shift in self._shifts(step).items() if v not in step.scope}
        return given, places

    def _moves(self, steps: Sequence[Step]) -> Iterator[tuple[int, int, str, str]]:
        """For each step: its given bits, how they come from the trail, and its choice from the pool's key."""
        (_, places), fields = self._places(steps), self.layout.fields
        for step in steps:
            shifts = self._shifts(step)
            reads = [(*places[v], self._mask(v), shifts[v]) for v in step.scope]
            packs = [(fields[v].word + 1, fields[v].shift, self._mask(v), at) for v, at in shifts.items()]
            yield self.number[step], sum(mask << at for *_, mask, at in reads), str(reads), str(packs)

    def query(self, steps: Sequence[Step], so_far: View, whole: Layout) -> tuple[Expr, Scope]:
        """The assignments after a stride. Those before it are told apart by their column `earlier`."""
        given, places = self._places(steps)
        first, last, carried = self.number[steps[0]], self.number[steps[-1]], self.policy.carried
        trail = fill("[:cells]", cells=[cast(literal(0), "BIGINT"), *(whole.cell(v, "t") for v in given)])
        start = {"f": cast(literal(first - 1), "BIGINT"), "earlier": column("earlier", "t"), "trail": trail}
        moving = select(
            {**columns(["earlier", "trail", *carried], "t"), "f": column("f", "m")}
            | {"g": _gathered(column("trail", "t"), column("reads", "m"))},
            table("walked"),
            joins=[join(table("moves"), "m", [fill("m.f = t.f + 1")])],
        )
        keys = columns(["f", "earlier"], "a") | {"trail": fill("LIST_APPEND(a.trail, b.own)")}
        walked = fill(
            """
            WITH RECURSIVE moves AS MATERIALIZED (FROM :moves AS t WHERE f BETWEEN :first AND :last),
                options AS MATERIALIZED (FROM :options AS t WHERE f BETWEEN :first AND :last),
                walked AS (FROM :start AS t UNION ALL FROM :next AS t)
            FROM walked WHERE f = :last
            """,
            moves=self.moves,
            options=self.options,
            first=first,
            last=last,
            start=select(start | columns(carried, "t"), so_far.query),
            next=self.policy.extend(keys, moving, table("options"), [fill("a.f = b.f AND a.g = b.g")], None),
        )
        chosen = places.keys() - so_far.scope
        words: dict[int, list[Move]] = {}
        for variable in sorted(chosen):
            word, shift, _ = whole.fields[variable]
            words.setdefault(word, []).append((*places[variable], self._mask(variable), shift))
        packed = {f"k{w}": _gathered(column("trail", "t"), _moves(literal(str(words[w])))) for w in words}
        made = select(packed | columns(["earlier", *carried], "t"), walked)
        scope = so_far.scope | chosen
        outputs = whole.keys(scope, [("a", so_far.scope), ("b", frozenset(chosen))])
        joins = [join(made, "b", [fill("a.earlier = b.earlier")])]
        return select(outputs | columns(["earlier", *carried], "b"), so_far.query, "a", joins), scope


def _moves(text: Expr) -> Expr:
    """A list of moves. As text it costs the engine nothing to plan."""
    return cast(text, "STRUCT(slot BIGINT, shift BIGINT, mask BIGINT, target BIGINT)[]")


def _gathered(source: Expr, moves: Expr) -> Expr:
    parts = "[((LIST_EXTRACT(:source, x.slot) >> x.shift) & x.mask) << x.target FOR x IN :moves]"
    return cast(fill(f"COALESCE(LIST_SUM({parts}), 0)", source=source, moves=moves), "BIGINT")
