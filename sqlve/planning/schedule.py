"""The sequence of statements that runs a DAG of steps, and what it needs."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from sqlve.planning.costs import Tuning
from sqlve.planning.network import Network
from sqlve.planning.steps import Leaf, Pick, Relation, Step

BYTES_PER_ROW = 12
RESCANNED_ROWS = 150_000
NESTED_ROWS = 250_000  # a larger message gains little, and its hash table lasts as long as the statement


@dataclass
class Statement:
    """One large step, or levels of `small` steps of one kind. The steps of a level are ready together."""

    levels: list[list[Step]]
    small: bool

    @cached_property
    def steps(self) -> list[Step]:
        return [step for level in self.levels for step in level]


def schedule(steps: Sequence[Step], network: Network, tuning: Tuning) -> list[Statement]:
    """Rounds of small steps and then large ones, each step in the first round where its inputs are ready.

    If a statement can run many levels, a round has all the small steps that wait for no large one.
    """
    uncoded = {variable for variable, domain in enumerate(network.domains) if not domain.coded}
    limit, after_levels = tuning.small_work, len(steps) + 1
    when: dict[Relation, tuple[int, int]] = {}
    slots: dict[tuple[int, int], dict[object, list[Step]]] = {}
    for step in steps:
        ready, small = (0, 0), step.work <= limit and len(step.inputs) <= 2 and not step.inline and limit > 0
        for need in step.needs:
            ready = max(ready, when.get(need, ready))
            stored = not need.is_filter and not need.inline
            small = small and stored and need.rows <= limit and uncoded.isdisjoint(need.scope)
        round_, level = ready
        if not small:
            when[step] = round_, after_levels
        else:
            when[step] = (
                (round_ + 1, 1) if level == after_levels or tuning.levels == 1 else (round_, level + 1)
            )
        slots.setdefault(when[step], {}).setdefault((type(step), step.op) if small else step, []).append(step)

    statements: list[Statement] = []
    last, rows = None, 0.0
    for (_, level), kinds in sorted(slots.items()):
        for kind in sorted(kinds, key=lambda kind: kind != last):
            batch = kinds[kind]
            added = sum([step.work + step.inputs[0].rows + step.inputs[-1].rows for step in batch])
            # Each level of a recursive statement scans the rows of all its levels.
            rows += added
            if kind == last and len(statements[-1].levels) < tuning.levels and rows < RESCANNED_ROWS:
                statements[-1].levels.append(batch)
            else:
                statements.append(Statement([batch], small=level != after_levels))
                last, rows = kind, added
    return statements


class Queue:
    """The statements whose inputs have been computed, by their place in the schedule."""

    def __init__(self, statements: Sequence[Statement], in_turn: bool) -> None:
        """If they run `in_turn`, each waits for the one before."""
        maker: dict[Relation, int] = {}
        self._readers: list[list[int]] = [[] for _ in statements]
        self._lacks: list[int] = []
        for index, statement in enumerate(statements):
            made_by = {index - 1} if index and in_turn else set()
            if not in_turn:
                made_by = {maker[need] for step in statement.steps for need in step.needs if need in maker}
                maker |= dict.fromkeys(statement.steps, index)
            self._lacks.append(len(made_by))
            for earlier in made_by:
                self._readers[earlier].append(index)
        self.ready = [index for index, lacks in enumerate(self._lacks) if not lacks]
        self.first_waiting = 0
        self._started: set[int] = set()

    @property
    def is_in_order(self) -> bool:
        """Whether the next statement passes none that still waits."""
        return self.ready[0] == self.first_waiting

    def pop(self) -> int:
        self._started.add(index := heapq.heappop(self.ready))
        while self.first_waiting in self._started:
            self.first_waiting += 1
        return index

    def finish(self, index: int) -> None:
        for reader in self._readers[index]:
            self._lacks[reader] -= 1
            if not self._lacks[reader]:
                heapq.heappush(self.ready, reader)


def nestable(steps: Sequence[Step], kept: Collection[Relation], network: Network) -> dict[Relation, Step]:
    """The messages that need no table, each with its only reader.

    That reader joins the message with a factor about as large or larger, so the engine hashes the
    message in any case. Between two messages it would have to guess which is smaller.
    """
    uses = Counter(need for step in steps for need in step.needs)
    found: dict[Relation, Step] = {}
    for reader in steps:
        if len(reader.needs) != 2 or len(reader.inputs) != 2 or isinstance(reader, Pick):
            continue
        for message, factor in reader.inputs, reader.inputs[::-1]:
            if isinstance(factor, Leaf) and factor.in_place and not factor.is_filter:
                is_small = network.most_rows(message.scope) <= min(2 * factor.rows, NESTED_ROWS)
                if isinstance(message, Step) and is_small and uses[message] == 1 and message not in kept:
                    found[message] = reader
    return found


def peak_bytes(
    statements: Sequence[Statement],
    kept: Collection[Relation],
    rows: Callable[[Relation], float] = attrgetter("rows"),
) -> float:
    """The most that messages and a running aggregation hold at once, in memory or on disk."""
    readers = () if all(statement.small for statement in statements) else statements
    uses = Counter(need for statement in readers for step in statement.steps for need in step.needs)
    held = peak = 0.0
    large = set()
    for statement in statements:
        made = sum([rows(step) for step in statement.steps if not step.inline])
        peak = max(peak, held + 3 * made)
        held += made
        if not statement.small:
            (step,) = statement.steps
            if not step.inline:
                large.add(step)
            uses.subtract(step.needs)
            spent = [need for need in step.needs if need in large and not uses[need] and need not in kept]
            held -= sum(map(rows, spent))
    return peak * BYTES_PER_ROW
