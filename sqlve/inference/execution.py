"""Run a DAG of steps in an engine."""

import time
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from math import log
from typing import Any

from sqlve.compiler.lanes import choose_lanes
from sqlve.compiler.layout import Layout
from sqlve.compiler.levels import steps_table
from sqlve.compiler.lowering import lower_step, terms_summed
from sqlve.compiler.numbers import Custom, Digits, Numbers
from sqlve.compiler.run import Run
from sqlve.compiler.semirings import Arithmetic
from sqlve.compiler.syntax import Expr, literal, select
from sqlve.compiler.views import View, value_range
from sqlve.errors import InputError, listing
from sqlve.inference.budget import Budget
from sqlve.inference.pooling import LivePool
from sqlve.inference.stored import LiveCatalog
from sqlve.planning.schedule import Statement, schedule
from sqlve.planning.steps import Leaf, Op, Pick, Relation, Step, postorder, steps_of


class Empty(Exception):
    """No assignment is left. Whoever asked the question finds out why."""


@dataclass(frozen=True)
class Timing:
    """What one statement did. Its rows count each lane."""

    description: str
    estimated_rows: float
    rows: int
    seconds: float


class LiveRun(Run):
    """Small relations live in the pool, under a `number`. Each large one has a table of its own."""

    def __init__(self, catalog: LiveCatalog, layout: Layout, arithmetic: Arithmetic) -> None:
        super().__init__(catalog, layout, arithmetic.safe)
        self.scratch, self.engine, self.tuning = catalog.scratch, catalog.engine, catalog.engine.tuning
        self.arithmetic = arithmetic
        self.pool = LivePool(catalog, layout, self.numbers)
        self.number = self.pool.number
        self.timings: list[Timing] = []
        self._views: dict[Relation, View] = {}
        self._tables: dict[Relation, list[Expr]] = {}
        self.max_work = self.engine.max_work
        self.choose_lanes = not isinstance(self.numbers, Custom)
        """Whether lanes are still to be chosen. They cannot change while laned tables are in use."""

    def compute(self, targets: Iterable[Relation]) -> None:
        for _ in self.statements(targets):
            pass

    def statements(
        self, targets: Iterable[Relation]
    ) -> Generator[tuple[Statement, Timing, Budget], None, None]:
        """Compute the targets, pausing after each statement. A caller may stop there."""
        kept, pool = dict.fromkeys(targets), self.pool
        relations = postorder(kept, self.done())
        statements = schedule(steps_of(relations), self.network, self.tuning)
        small = dict.fromkeys(step for statement in statements if statement.small for step in statement.steps)
        large = dict.fromkeys(statement.steps[0] for statement in statements if not statement.small)
        wanted = dict.fromkeys(need for step in small for need in step.needs if need not in small)
        few = max(self.tuning.small_work, 1)
        pooled = {step for step in large if step in wanted or (step in kept and step.rows <= few)}
        pooled = {step for step in pooled if pool.can_hold(step.scope)}
        if self.choose_lanes:
            joins = [step for step in large if not isinstance(step, Pick)]
            self.layout.lanes = choose_lanes(joins, large.keys() - pooled, self.network, self.tuning)
            self.choose_lanes = False
        budget = Budget(statements, kept, self.network, self.engine, self.max_work)

        leaves = [leaf for leaf in relations if isinstance(leaf, Leaf) and not leaf.in_place]
        pool.load([leaf for leaf in leaves if pool.can_hold(leaf.scope)])
        pool.copy_shared(need for need in wanted if need not in self.number)
        for need in [need for need in wanted if need not in self.number and need not in large]:
            pool.add(need, self.view(need), "loading a table")
        pool.enrol(step for s in statements for step in s.steps if s.small or step in pooled)
        batches = [level for statement in statements if statement.small for level in statement.levels]
        steps = [self.scratch.upload(steps_table(batches, self.number, self.layout))] if batches else []

        uses, batch, unrun = Counter(need for step in large for need in step.needs), 0, {*small, *large}
        try:
            for index, statement in enumerate(statements):
                description, ours = self._describe(statement), statement.steps
                if budget.doubtful or not statement.small:
                    # What the next large steps read is measured with what this one does.
                    soon = [
                        step
                        for later in statements[index : index + 50]
                        if not later.small
                        for step in later.steps
                    ]
                    self._measure_pooled(ours, soon, unrun)
                budget.before(index, description)
                start, estimate = time.perf_counter(), sum([step.rows for step in ours])
                if statement.small:
                    lists = sum([step.work for step in ours]) < self.tuning.list_rows
                    query = pool.results(steps[0], batch, statement.levels, lists)
                    rows, batch = (
                        self.scratch.append(pool.cells, query, description),
                        batch + len(statement.levels),
                    )
                else:
                    rows = self._run_step(step := ours[0], description)
                    uses.subtract(step.needs)
                    spent = [
                        need for need in step.needs if not uses[need] and need not in kept and need in large
                    ]
                    self._release(step, spent)
                unrun.difference_update(ours)
                self.timings.append(Timing(description, estimate, rows, time.perf_counter() - start))
                yield statement, self.timings[-1], budget
        finally:
            for step in unrun:
                self.number.pop(step, None)
            self.scratch.drop(steps)

    def done(self) -> set[Relation]:
        """The relations that can be read."""
        return {*self.number, *self._views}

    def _describe(self, statement: Statement) -> str:
        if statement.small:
            return f"a batch of {len(statement.steps):,} small steps"
        (step,) = statement.steps
        gone = step.cluster - (step.on if isinstance(step, Pick) else step.scope)
        action = "choosing" if isinstance(step, Pick) else "eliminating" if gone else "joining on"
        return f"{action} {listing(self.network.named(gone or step.cluster), 6)}"

    def _measure_pooled(self, now: list[Step], soon: list[Step], unrun: Collection[Relation]) -> None:
        def unmeasured(steps: list[Step]) -> dict[Relation, View]:
            ready = (r for step in steps if not isinstance(step, Pick) for r in step.inputs if r not in unrun)
            return {r: view for r in ready if r in self.number and not (view := self.view(r)).measured}

        if needed := unmeasured(now):
            self.pool.measure(needed | unmeasured(soon))

    def _run_step(self, step: Step, description: str) -> int:
        needs = [self.view(need) for need in step.needs]
        forms, numbers = self._forms(step, needs[: len(step.inputs)])
        view = lower_step(step, needs, forms, numbers, self.layout)
        if step in self.number:
            rows = self.pool.add(step, view, description)
        elif step.inline:
            self._views[step], self._tables[step] = replace(view, rows=min(view.rows, step.rows)), []
            return 0
        else:
            rows = self.keep(step, view, description)
        step.rows = min(rows, self.network.cells(step.scope))
        return rows

    def keep(self, relation: Relation, view: View, description: str) -> int:
        """Store a relation in a table of its own, and count its values."""
        table = self.scratch.create(view.query, description)
        keys = self.scratch.sizes[table.name]
        self._views[relation], self._tables[relation] = replace(view, query=table, rows=keys), [table]
        return keys * int(self.network.cells(view.lanes))

    def _forms(self, step: Step, inputs: Sequence[View]) -> tuple[list[Numbers], Numbers]:
        """Fast forms if the inputs' bounds allow. Their values are read only if the bounds are too loose."""
        safe = [self.numbers] * len(inputs), self.numbers
        if isinstance(step, Pick):
            return safe
        if step.op is Op.RESTRICT:  # the values stay as they are
            numbers = inputs[0].numbers if isinstance(step.inputs[0], Step) else self.numbers
            return [numbers] * 2, numbers
        terms = terms_summed(step.cluster - step.scope, self.layout)
        for view in sorted(inputs, key=lambda view: view.rows):
            if fit := self.arithmetic.fit(step.op, inputs, terms):
                return fit
            self.measure(view)
        return self.arithmetic.fit(step.op, inputs, terms) or safe

    def measure(self, view: View) -> None:
        if not view.measured:
            ((low, high),) = self.engine.run(value_range(view, self.layout), "finding the range of a table")
            view.low, view.high, view.measured = low or 0.0, high or 0.0, True

    def _release(self, reader: Step, relations: Sequence[Relation]) -> None:
        """Drop tables after their last use. An inline step has not read its inputs yet, so it holds them."""
        tables = [table for relation in dict.fromkeys(relations) for table in self._tables.pop(relation, [])]
        for relation in relations:
            self._views.pop(relation, None)
        if reader.inline:
            self._tables[reader] += tables
        else:
            self.scratch.drop(tables)

    def retain(self, relations: Collection[Relation]) -> None:
        """Forget all but these relations."""
        self.scratch.drop([t for r in list(self._tables) if r not in relations for t in self._tables.pop(r)])
        self._views = {relation: view for relation, view in self._views.items() if relation in relations}
        self.pool.retain(relations)

    def alias(self, relation: Relation, computed: Relation) -> None:
        """Let a relation be read from the rows of another."""
        self._views[relation] = self.view(computed)
        if computed in self.number:
            self.number[relation] = self.number[computed]

    def view(self, relation: Relation) -> View:
        if relation not in self._views:
            if relation in self.number:
                self._views[relation] = self.pool.view(self.number[relation], relation.scope, relation.rows)
            else:
                assert isinstance(relation, Leaf)
                self._views[relation] = self.catalog.view(relation, self.layout)
        return self._views[relation]

    def store(self, query: Expr, name: str, comment: str) -> Expr:
        return self.scratch.create(query, comment[0].lower() + comment[1:])

    def append(self, table: Expr, query: Expr, comment: str) -> None:
        self.scratch.append(table, query, comment[0].lower() + comment[1:])

    def discard(self, tables: Sequence[Expr]) -> None:
        self.scratch.drop(tables)

    def has_rows(self, query: Expr) -> bool:
        return bool(self.engine.run(select({"one": literal(1)}, query, limit=1), "checking the answer"))

    def require_rows(self, query: Expr) -> None:
        if not self.has_rows(query):
            raise Empty

    def refuse(self, query: Expr, message: str) -> None:
        if self.has_rows(query):
            raise InputError(message)

    def integer_type(self, view: View) -> str:
        self.measure(view := replace(view, measured=False))
        if view.high < log(2**62):
            return "BIGINT"
        return "HUGEINT" if view.high < log(Digits.BASE**3) else "VARCHAR"

    def value(self, query: Expr) -> Any:
        return self.engine.run(query, "reading the answer")[0][0]
