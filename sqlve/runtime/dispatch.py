"""Send the statements for a DAG of steps to the engine, independent ones side by side."""

import time
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.levels import steps_table
from sqlve.compiler.steps.views import View
from sqlve.engines.scratch import Filling
from sqlve.errors import listing
from sqlve.planning.schedule import Queue, Statement
from sqlve.planning.steps import Pick, Relation, Step
from sqlve.runtime.budget import Budget
from sqlve.runtime.estimates import Estimates
from sqlve.runtime.live_pool import LivePool
from sqlve.runtime.workload import Workload

BYTES_ASIDE = 400  # of the engine's memory for each row of a step that runs beside others
FEW_STEPS = 1000  # the engine needs no statistics to join so few


@dataclass(frozen=True)
class Timing:
    """What one statement did. Its rows count each lane."""

    description: str
    estimated_rows: float
    rows: int
    seconds: float


class Relations(Protocol):
    """What has been computed so far."""

    layout: Layout
    pool: LivePool
    estimates: Estimates
    timings: list[Timing]
    max_work: float
    choose_lanes: bool

    def done(self) -> set[Relation]: ...
    def view(self, relation: Relation) -> View: ...
    def lowered(self, step: Step) -> View: ...
    def record(self, relation: Relation, view: View, table: Expr | None) -> int: ...
    def nested(self, step: Step, view: View, reader: Step) -> View | None: ...
    def in_scratch(self, relation: Relation) -> bool: ...
    def release(self, reader: Step, relations: Sequence[Relation]) -> None: ...


class Dispatch:
    """Computes some targets. Other results are dropped after their last use."""

    def __init__(self, known: Relations, targets: Iterable[Relation]) -> None:
        self.known, self.pool, self.scratch = known, known.pool, known.pool.scratch
        self.network, self.engine = known.layout.network, self.scratch.engine
        self.work = work = Workload(targets, known.done(), self.pool, self.engine.tuning)
        statements, large = work.statements, work.large
        if known.choose_lanes:
            known.layout.lanes, known.choose_lanes = work.lanes(), False
        self.budget = Budget(
            statements, work.kept, self.network, self.engine, known.max_work, known.estimates
        )
        self.uses = Counter(need for step in large for need in step.needs)
        self.readers = {} if self.budget.doubtful else work.readers()
        self.unrun: set[Relation] = {*work.small, *large}
        self.aside: dict[Filling, tuple[int, View | None, float]] = {}
        self.ahead: dict[Relation, float] = {}
        """The rows of the messages that are held earlier than the schedule has them."""
        self.slots = self.engine.side_by_side if len(large) > 1 and not self.budget.doubtful else 1
        self.queue = Queue(statements, in_turn=self.slots == 1)
        self.most_aside = self.engine.memory / (BYTES_ASIDE * self.slots) if self.slots > 1 else -1

    def run(self) -> Generator[tuple[Statement, Timing], None, None]:
        """Pause after each statement. A caller may stop there."""
        with self.pool.filling():
            steps = self._load()
        try:
            while self.queue.ready or self.aside:
                if not self._can_start():
                    filling, rows = self.scratch.first_to_end(self.aside)
                    index, view, start = self.aside.pop(filling)
                    yield self._ended(index, self._stored(index, view, filling.table, rows), start)
                    continue
                index, start = self.queue.pop(), time.perf_counter()
                if self.budget.doubtful or not self.work.statements[index].small:
                    self._measure_pooled(index)
                self.budget.before(index, description := self._describe(self.work.statements[index]))
                if (made := self._start(index, description, start, steps)) is not None:
                    yield self._ended(index, made, start)
        finally:
            self.scratch.cancel(self.aside)
            for step in self.unrun:
                self.pool.number.pop(step, None)
            self.scratch.drop(steps)

    def _load(self) -> list[Expr]:
        """Fill the pool, and give the table of small steps if there are any."""
        pool, statements = self.pool, self.work.statements
        pool.load([leaf for leaf in self.work.in_memory if pool.accepts(leaf.scope)])
        pool.bring([need for need in self.work.wanted if need not in self.work.large], self.known.view)
        pool.enrol(step for s in statements for step in s.steps if s.small or step in self.work.pooled)
        if not self.work.small:
            return []
        once = len(statements) == 1 and len(self.work.small) <= FEW_STEPS
        return [self.scratch.upload(steps_table(self.work.small, pool.number, pool.layout), once)]

    def _can_start(self) -> bool:
        if not self.aside:
            return True
        if len(self.aside) >= self.slots or not self.queue.ready:
            return False
        has_room = self.queue.is_in_order or sum(self.ahead.values()) <= self.most_aside
        return has_room and self._is_modest(self.work.statements[self.queue.ready[0]])

    def _is_modest(self, statement: Statement) -> bool:
        if statement.small:
            return sum(map(self.known.estimates.work, statement.steps)) <= self.most_aside
        (step,) = statement.steps
        rows = self.known.estimates.rows
        return max(rows(step), min(map(rows, step.inputs))) <= self.most_aside

    def _can_put_aside(self, statement: Statement) -> bool:
        """Another session would see neither the user's temporary tables nor the snapshot."""
        if not self._is_modest(statement):
            return False
        reads_scratch = statement.small or all(map(self.known.in_scratch, statement.steps[0].needs))
        return reads_scratch and self.engine.can_start()

    def _start(self, index: int, description: str, start: float, steps: Sequence[Expr]) -> int | None:
        """Run a statement and count its values, or put it aside."""
        statement = self.work.statements[index]
        step, view, into = statement.steps[0], None, self.pool.cells
        if statement.small:
            lists = sum(map(self.known.estimates.work, statement.steps)) < self.engine.tuning.list_rows
            query = self.pool.results(steps[0], self.work.first_levels[index], statement.levels, lists)
        elif step in self.work.pooled:
            query = self.pool.rows_of(self.pool.number[step], self.known.lowered(step))
        else:
            view = self.known.lowered(step)
            if step.inline:
                return self._stored(index, view, None, 0)
            if step in self.readers and (nested := self.known.nested(step, view, self.readers[step])):
                return self._stored(index, nested, None, 0)
            query = view.query
            if self.queue.first_waiting < index:
                self.ahead[step] = self.known.estimates.rows(step)
        if self._can_put_aside(statement):
            self.aside[self.scratch.start(query, description, None if view else into)] = index, view, start
            return None
        if view is None:
            return self._stored(index, view, into, self.scratch.append(into, query, description))
        return self._stored(index, view, self.scratch.create(query, description), 0)

    def _stored(self, index: int, view: View | None, table: Expr | None, pooled_rows: int) -> int:
        """A statement with no view of its own has added its rows to the pool."""
        if self.work.statements[index].small:
            return pooled_rows
        (step,) = self.work.statements[index].steps
        rows = pooled_rows if view is None else self.known.record(step, view, table)
        self.uses.subtract(step.needs)
        spent = [need for need in step.needs if not self.uses[need] and need not in self.work.kept]
        self.known.release(step, [need for need in spent if need in self.work.large])
        for need in spent:
            self.ahead.pop(need, None)
        return rows

    def _ended(self, index: int, rows: int, start: float) -> tuple[Statement, Timing]:
        statement = self.work.statements[index]
        estimate = sum(map(self.known.estimates.rows, statement.steps))
        if not statement.small:
            (step,) = statement.steps
            self.known.estimates.measure(step, min(rows, self.network.cells(step.scope)))
        self.unrun.difference_update(statement.steps)
        self.queue.finish(index)
        self.known.timings.append(
            Timing(self._describe(statement), estimate, rows, time.perf_counter() - start)
        )
        return statement, self.known.timings[-1]

    def _describe(self, statement: Statement) -> str:
        if statement.small:
            return f"a batch of {len(statement.steps):,} small steps"
        (step,) = statement.steps
        if isinstance(step, Pick):
            action, gone = "choosing", step.cluster - step.on
        else:
            gone = step.cluster - step.scope
            action = "eliminating" if gone else "joining on"
        return f"{action} {listing(self.network.named(gone or step.cluster), 6)}"

    def _measure_pooled(self, index: int) -> None:
        """What the next large steps read from the pool is measured along with what this statement does."""

        def unmeasured(steps: Iterable[Step]) -> dict[Relation, View]:
            inputs = (relation for step in steps if not isinstance(step, Pick) for relation in step.inputs)
            ready = [
                relation for relation in inputs if relation in self.pool.number and relation not in self.unrun
            ]
            return {relation: view for relation in ready if not (view := self.known.view(relation)).measured}

        if needed := unmeasured(self.work.statements[index].steps):
            soon = (later.steps[0] for later in self.work.statements[index : index + 50] if not later.small)
            views = needed | unmeasured(soon)
            self.pool.measure(views)
            for relation, view in views.items():
                self.known.estimates.measure(relation, view.rows)
