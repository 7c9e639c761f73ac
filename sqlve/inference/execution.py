"""Run a DAG of steps in an engine."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from math import log
from typing import Any

from sqlve.compiler import levels
from sqlve.compiler.catalog import RAW_COSTS, value_form
from sqlve.compiler.lanes import choose_lanes
from sqlve.compiler.layout import Layout
from sqlve.compiler.levels import ONE, Pool
from sqlve.compiler.lowering import lower_step, terms_summed
from sqlve.compiler.numbers import Custom, Digits, Numbers, Scaled
from sqlve.compiler.run import Run
from sqlve.compiler.semirings import Arithmetic
from sqlve.compiler.syntax import Expr, column, fill, literal, select
from sqlve.compiler.views import UNIT, View, value_range
from sqlve.errors import InputError, listing
from sqlve.inference.budget import Budget
from sqlve.inference.stored import LiveCatalog
from sqlve.model import Kind
from sqlve.planning.network import unit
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
        self.pool = Pool(literal(None), layout, self.numbers)
        self.number: dict[Relation, int] = {}
        self.timings: list[Timing] = []
        self._numbers = count(ONE)
        self._views: dict[Relation, View] = {}
        self._tables: dict[Relation, list[Expr]] = {}

    def compute(self, targets: Iterable[Relation]) -> None:
        kept = dict.fromkeys(targets)
        relations = postorder(kept, [*self.number, *self._views])
        statements = schedule(steps_of(relations), self.network, self.tuning)
        small = {step: None for statement in statements if statement.small for step in statement.steps}
        wanted = {need: None for step in small for need in step.needs if need not in small}
        large = {statement.steps[0]: None for statement in statements if not statement.small}
        pooled = wanted.keys() | {
            r for r in kept if r.rows <= max(self.tuning.small_work, 1) and self._is_coded(r)
        }
        if not self.number:
            own = large.keys() - pooled
            joins = [
                step for step in large if not isinstance(step, Pick) and not isinstance(self.numbers, Custom)
            ]
            self.layout.lanes = choose_lanes(
                joins, lambda relation: relation not in own, self.network, self.tuning
            )

        budget = Budget(statements, kept, self.network, self.engine, self._count_pooled_rows)
        self._load(
            [
                leaf
                for leaf in relations
                if isinstance(leaf, Leaf) and not leaf.in_place and self._is_coded(leaf)
            ]
        )
        self._copy_to_pool([need for need in wanted if need not in self.number and need not in large])
        self.number |= {
            step: next(self._numbers) for s in statements for step in s.steps if s.small or step in pooled
        }
        batches = [(index, statement.steps) for index, statement in enumerate(statements) if statement.small]
        steps = (
            [self.scratch.upload(levels.steps_table(batches, self.number, self.layout))] if batches else []
        )

        uses = Counter(need for step in large for need in step.needs)
        for index, statement in enumerate(statements):
            description = self._describe(statement)
            budget.before(index, description)
            start, estimate = time.perf_counter(), sum([step.rows for step in statement.steps])
            if statement.small:
                rows = self._run_batch(statement.steps, steps[0], index, description)
            else:
                rows = self._run_step(step := statement.steps[0], description)
                uses.subtract(step.needs)
                self._release(step, [n for n in step.needs if not uses[n] and n not in kept and n in large])
            self.timings.append(Timing(description, estimate, rows, time.perf_counter() - start))
        self.scratch.drop(steps)

    def _is_coded(self, relation: Relation) -> bool:
        return not self.layout.labelled or self.layout.labelled.keys().isdisjoint(relation.scope)

    def _describe(self, statement: Statement) -> str:
        if statement.small:
            return f"a batch of {len(statement.steps)} small steps"
        (step,) = statement.steps
        gone = step.cluster - (step.on if isinstance(step, Pick) else step.scope)
        action = "choosing" if isinstance(step, Pick) else "eliminating" if gone else "joining on"
        return f"{action} {listing(self.network.named(gone or step.cluster), 6)}"

    def _load(self, leaves: list[Leaf]) -> None:
        first = not self.number
        leaves = [unit(), *leaves] if first else leaves
        if not leaves:
            return
        self.number |= {leaf: next(self._numbers) for leaf in leaves}
        raw = RAW_COSTS if any(leaf.measure is Kind.COSTS and leaf.weighted for leaf in leaves) else Scaled()
        with self.scratch.exposing(levels.cells_table(leaves, self.number, self.layout)) as cells:
            if first:
                self.pool.cells = self.scratch.create(self.pool.loaded(cells, raw), "loading the factors")
            else:
                self.scratch.append(self.pool.cells, self.pool.loaded(cells, raw), "loading the factors")

    def _copy_to_pool(self, relations: list[Relation]) -> None:
        """Leaves that read the same table in the same way are copied by one statement."""
        groups: dict[object, list[Relation]] = {}
        for relation in relations:
            key: object = relation
            if (
                isinstance(relation, Leaf)
                and relation.table
                and self.layout.labelled.keys().isdisjoint(relation.variables)
            ):
                key = (relation.table, relation.weighted, *(v in relation.scope for v in relation.variables))
            groups.setdefault(key, []).append(relation)
        for group in groups.values():
            view = self.view(leaf := group[0])
            self.number |= {relation: next(self._numbers) for relation in group}
            if len(group) == 1:
                self.scratch.append(
                    self.pool.cells, self.pool.rows_of(self.number[leaf], view), "loading a table"
                )
                continue
            assert isinstance(leaf, Leaf)
            rows = self.catalog.table(
                leaf, self.network, [*(f"c{i}" for i in range(len(leaf.variables))), "v"]
            )
            leaves = [relation for relation in group if isinstance(relation, Leaf)]
            with self.scratch.exposing(levels.uses_table(leaves, self.number, self.layout)) as uses:
                query = self.pool.shared(leaf, rows, uses, value_form(leaf)[0])
                self.scratch.append(self.pool.cells, query, "loading a table")

    def _run_batch(self, batch: list[Step], steps: Expr, index: int, description: str) -> int:
        if isinstance(batch[0], Pick):
            return self.scratch.append(
                self.pool.cells, self.pool.picks(steps, index, batch[0].op), description
            )
        few = sum([step.work for step in batch]) < self.tuning.list_rows
        return self.scratch.append(
            self.pool.cells, self.pool.batch(steps, index, batch[0].op, few), description
        )

    def _run_step(self, step: Step, description: str) -> int:
        needs = [self.view(need) for need in step.needs]
        forms, numbers = self._forms(step, needs[: len(step.inputs)])
        view = lower_step(step, needs, forms, numbers, self.layout)
        if step in self.number:
            rows = self.scratch.append(
                self.pool.cells, self.pool.rows_of(self.number[step], view), description
            )
        elif step.inline:
            self._views[step], self._tables[step] = replace(view, rows=min(view.rows, step.rows)), []
            return 0
        else:
            table = self.scratch.create(view.query, description)
            keys = self.scratch.sizes[table.name]
            self._views[step], self._tables[step] = replace(view, query=table, rows=keys), [table]
            rows = keys * int(self.network.cells(view.lanes))
        step.rows = min(rows, self.network.cells(step.scope))
        return rows

    def _forms(self, step: Step, inputs: Sequence[View]) -> tuple[list[Numbers], Numbers]:
        """Fast forms if the inputs' bounds allow. Their values are read only if the bounds are too loose."""
        safe = [self.numbers] * len(inputs), self.numbers
        if isinstance(step, Pick):
            return safe
        if step.op is Op.RESTRICT:  # the values stay as they are
            numbers = self.numbers if inputs[0].numbers in (UNIT, RAW_COSTS, Scaled()) else inputs[0].numbers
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

    def _release(self, reader: Step, relations: list[Relation]) -> None:
        """Drop tables after their last use. An inline step has not read its inputs yet, so it holds them."""
        tables = [table for relation in dict.fromkeys(relations) for table in self._tables.pop(relation, [])]
        for relation in relations:
            self._views.pop(relation, None)
        if reader.inline:
            self._tables[reader] += tables
        else:
            self.scratch.drop(tables)

    def _count_pooled_rows(self) -> None:
        query = select({"f": column("f"), "n": fill("COUNT(*)")}, self.pool.cells, group=[column("f")])
        counts = dict(self.engine.run(query, "counting rows"))
        for relation, number in self.number.items():
            relation.rows = counts.get(number, relation.rows)

    def retain(self, relations: Collection[Relation]) -> None:
        """Forget all but these relations."""
        self.scratch.drop([t for r in list(self._tables) if r not in relations for t in self._tables.pop(r)])
        self._views = {relation: view for relation, view in self._views.items() if relation in relations}
        kept = {r: number for r, number in self.number.items() if r in relations or number == ONE}
        if len(kept) < len(self.number) / 2:
            with self.scratch.exposing({"f": list(kept.values())}) as numbers:
                self.engine.run(self.pool.cut_to(numbers), "freeing old messages")
            self.number = kept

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
        return (
            "BIGINT"
            if view.high < log(2**62)
            else "HUGEINT"
            if view.high < log(Digits.BASE**3)
            else "VARCHAR"
        )

    def value(self, query: Expr) -> Any:
        return self.engine.run(query, "reading the answer")[0][0]
