"""The relations of a run in an engine: where each one is, and in what form."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from math import log
from typing import Any

from sqlve.compiler.algebra.digits import Digits
from sqlve.compiler.algebra.numbers import Numbers
from sqlve.compiler.algebra.semirings import Arithmetic
from sqlve.compiler.algebra.user_semiring import Custom
from sqlve.compiler.sql.dialects import DUCKDB
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps import probes
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.lowering import lower_step, terms_summed
from sqlve.compiler.steps.run import Run
from sqlve.compiler.steps.views import View, value_range
from sqlve.errors import InputError
from sqlve.model import Rows
from sqlve.planning.steps import Leaf, Op, Pick, Relation, Step
from sqlve.runtime.dispatch import Dispatch, Timing
from sqlve.runtime.estimates import Estimates
from sqlve.runtime.live_pool import LivePool
from sqlve.sources.live_catalog import LiveCatalog

__all__ = ["Empty", "LiveRun", "Timing"]


class Empty(Exception):
    """No assignment is left. Whoever asked the question finds out why."""


class LiveRun(Run):
    """Small relations live in the pool, under a `number`. Each large one has a table of its own."""

    def __init__(self, catalog: LiveCatalog, layout: Layout, arithmetic: Arithmetic) -> None:
        super().__init__(catalog, layout, arithmetic.safe)
        self.scratch, self.engine, self.tuning = catalog.scratch, catalog.engine, catalog.engine.tuning
        self.arithmetic = arithmetic
        self.pool = LivePool(catalog, layout, self.numbers)
        self.number = self.pool.number
        self.estimates = Estimates()
        self.timings: list[Timing] = []
        self.keeps_order = self.engine.dialect is DUCKDB
        self._supplied: dict[Relation, View] = {}
        self._stored: list[Expr] = []
        self._views: dict[Relation, View] = {}
        self._tables: dict[Relation, list[Expr]] = {}
        self._nested: dict[Relation, tuple[int, bool]] = {}
        """For each step with no table: the steps that its query nests, and whether it is `in_scratch`."""
        self.nesting, self.max_work = self.tuning.nesting, self.engine.max_work
        self.choose_lanes = not isinstance(self.numbers, Custom)
        """Whether lanes are still to be chosen. They cannot change while laned tables are in use."""

    def supply(self, leaf: Leaf, view: View) -> None:
        self._supplied[leaf] = view

    def supplied(self, relation: Relation) -> View | None:
        return self._supplied.get(relation)

    def compute(self, targets: Iterable[Relation]) -> None:
        for _ in Dispatch(self, targets).run():
            pass

    def done(self) -> set[Relation]:
        """The relations that can be read."""
        return {*self.number, *self._views}

    def lowered(self, step: Step) -> View:
        """A large step as a query on what has been computed."""
        needs = [self.view(need) for need in step.needs]
        forms, numbers = self._forms(step, needs[: len(step.inputs)])
        return lower_step(step, needs, forms, numbers, self.layout)

    def record(self, relation: Relation, view: View, table: Expr | None) -> int:
        """Note that a table of its own now has the view's rows, and count its values. None is for inline."""
        keys = (
            min(view.rows, self.estimates.rows(relation)) if table is None else self.scratch.sizes[table.name]
        )
        self._views[relation] = replace(view, query=table or view.query, rows=keys)
        self._tables[relation] = [] if table is None else [table]
        self._nested.pop(relation, None)
        if table is None and isinstance(relation, Step):
            self._nested[relation] = self._depth(relation), all(map(self.in_scratch, relation.needs))
        return int(keys * self.network.cells(view.lanes))

    def _depth(self, step: Step) -> int:
        return 1 + sum(self._nested[need][0] for need in step.needs if need in self._nested)

    def nested(self, step: Step, view: View, reader: Step) -> View | None:
        """The step as a subquery of its reader, unless it has to be stored."""
        if view.numbers.spans_rows or self._depth(step) >= self.nesting or self.layout.lanes & reader.cluster:
            return None
        inputs = [view if relation is step else self.view(relation) for relation in reader.inputs]
        if not self.arithmetic.fit(
            reader.op, inputs, terms_summed(reader.cluster - reader.scope, self.layout)
        ):
            return None  # its values would be measured, and so computed twice
        return probes.with_known_size(view, self.layout)

    def in_scratch(self, relation: Relation) -> bool:
        """Whether reading a relation needs none of the user's tables."""
        if relation in self._supplied:
            return False
        if isinstance(relation, Leaf) and relation.in_place:
            coded = all(self.network.domains[variable].coded for variable in relation.variables)
            return not relation.is_filter and (coded or isinstance(relation.table, Rows))
        return relation not in self._nested or self._nested[relation][1]

    def keep(self, relation: Relation, view: View, description: str) -> None:
        self.record(relation, view, self.scratch.create(view.query, description))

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

    def release(self, reader: Step, relations: Sequence[Relation]) -> None:
        """Drop tables after their last use. A step with no table has not read its inputs yet."""
        tables = [table for relation in dict.fromkeys(relations) for table in self._tables.pop(relation, [])]
        for relation in relations:
            self._views.pop(relation, None)
            self._nested.pop(relation, None)
        if reader in self._nested:
            self._tables[reader] += tables
        else:
            self.scratch.drop(tables)

    def retain(self, relations: Collection[Relation]) -> None:
        """Forget all but these relations."""
        self.scratch.drop([t for r in list(self._tables) if r not in relations for t in self._tables.pop(r)])
        self._views = {relation: view for relation, view in self._views.items() if relation in relations}
        self._nested = {relation: found for relation, found in self._nested.items() if relation in relations}
        self.pool.retain(relations)

    def flatten(self, relation: Relation) -> None:
        """Store a relation as plain rows, which can still be read when other lanes are chosen."""
        if relation not in self.number:
            rows, previous = self.rows(relation), self._tables.get(relation, [])
            self.keep(relation, rows, "storing a slice")
            self.scratch.drop(previous)

    def forget(self, relation: Relation) -> None:
        """Its view is about to go out of date."""
        self._views.pop(relation, None)

    def alias(self, relation: Relation, computed: Relation) -> None:
        """Let a relation be read from the rows of another."""
        self._views[relation] = self.view(computed)
        if computed in self.number:
            self.number[relation] = self.number[computed]

    def hand_over(self, computed: Relation, successor: Relation) -> None:
        """Let another relation take the place of one, and its tables."""
        self.alias(successor, computed)
        self._tables[successor] = self._tables.pop(computed, [])
        if computed in self._nested:
            self._nested[successor] = self._nested.pop(computed)

    def size(self, relation: Relation) -> float:
        return self.estimates.rows(relation)

    def view(self, relation: Relation) -> View:
        if relation not in self._views:
            if relation in self.number:
                rows = self.estimates.rows(relation)
                self._views[relation] = self.pool.view(self.number[relation], relation.scope, rows)
            elif relation in self._supplied:
                return self._supplied[relation]
            else:
                assert isinstance(relation, Leaf)
                self._views[relation] = self.catalog.view(relation, self.layout)
        return self._views[relation]

    def store(self, query: Expr, name: str, comment: str) -> Expr:
        self._stored.append(self.scratch.create(query, self._announced(comment)))
        return self._stored[-1]

    def append(self, table: Expr, query: Expr, comment: str) -> None:
        self.scratch.append(table, query, self._announced(comment))

    def _announced(self, comment: str) -> str:
        """These statements have no price, so they count as the start of another pass."""
        description = comment[0].lower() + comment[1:]
        if self.engine.progress is not None:
            self.engine.progress(0, description)
        return description

    def discard(self, tables: Sequence[Expr]) -> None:
        self.scratch.drop(tables)

    def close(self) -> None:
        """Drop every table that the run has made."""
        self.retain(())
        self.discard(
            [table for table in (*self._stored, self.pool.cells) if table.name in self.scratch.sizes]
        )

    def has_rows(self, query: Expr) -> bool:
        return bool(self.engine.run(probes.any_row(query), "checking the answer"))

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
