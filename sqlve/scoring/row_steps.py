"""Evaluate a batch with the row as one more variable, for a model that lanes alone cannot hold.

The ordinary steps run on it, so stored tables, predicates and wide clusters all work. Equal rows are
evaluated once, and a chunk at a time, which bounds the size of every message.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil

from sqlve.circuits.batch import Batch
from sqlve.circuits.projections import code_column, completion_column, probability_column
from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.export.script import Script
from sqlve.compiler.sql.syntax import (
    Expr,
    call,
    column,
    columns,
    equal,
    fill,
    join,
    literal,
    select,
    union_all,
)
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.run import Run
from sqlve.compiler.steps.views import UNIT, View
from sqlve.compiler.walk.extend_assignments import Choose
from sqlve.compiler.walk.walker import walk
from sqlve.model import State
from sqlve.planning.blocks import blocks
from sqlve.planning.passes import Downward
from sqlve.planning.steps import Leaf, Op, Relation, postorder, steps_of
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Problem, Task, ordered, pose
from sqlve.runtime.runs import live_run, script_run
from sqlve.scoring.patterns import Patterns, is_gap
from sqlve.sources.live_catalog import LiveCatalog

TRIAL_ROWS = 256
LARGEST_MESSAGE, ALL_MESSAGES = 8e6, 6e7  # values in one chunk
USUAL_GAPS = 0.2


class RowSteps:
    """A task for each row. Beliefs can be had on the row and any of `targets`."""

    def __init__(
        self, batch: Batch, task: Task, count: int, gaps: Mapping[int, float], targets: Sequence[int] = ()
    ) -> None:
        self.batch, elimination = batch, batch.elimination(task)
        self.network = network = elimination.network
        self.row = network.add_auxiliary("row", range(1), ())
        self._states = {v: 1 + gaps.get(v, USUAL_GAPS) * (network.sizes[v] - 1) for v in batch.observed}
        self._states |= {variable: network.sizes[variable] for variable in targets}
        self.leaves = {
            v: Leaf(f"the column of {network.names[v]}", (self.row, v), None) for v in self._states
        }
        self.every_row = Leaf("the rows", (self.row,), None)
        network.leaves += self.leaves.values() or [self.every_row]
        self._resize(min(max(count, 1), TRIAL_ROWS))
        task = replace(task, passes=task.passes * max(count / self.chunk, 1))
        order, self.root = ordered(batch.binding.model, elimination, task, batch.order)
        self.problem = Problem(batch.binding, batch.evidence, elimination, Weights(), order, self.root)
        steps = steps_of(postorder([self.root]))
        sizes = [step.rows / self.chunk for step in steps if self.row in step.scope] or [1.0]
        most = max(1, int(min(LARGEST_MESSAGE / max(*sizes, 1), ALL_MESSAGES / max(sum(sizes), 1))))
        chunks = max(1, ceil(count / most))
        self._resize(max(1, ceil(count / chunks)))  # of equal size
        for step in steps:
            network.estimate(step)

    def _resize(self, chunk: int) -> None:
        domain = self.network.domains[self.row]
        self.chunk = self.every_row.rows = self.network.sizes[self.row] = domain.size = chunk
        domain.labels = range(chunk)
        for variable, leaf in self.leaves.items():
            leaf.rows = chunk * self._states[variable]

    def runs(self, patterns: Patterns, catalog: LiveCatalog | None = None) -> Iterator[tuple[LiveRun, Expr]]:
        """A run for each chunk, and its rows, which `r` numbers from 0. Its tables go before the next."""
        catalog = catalog or self.batch.binding.catalog
        names = ["pattern", *catalog.engine.describe(select({}, patterns.table), "reading rows")]
        for start in range(0, max(patterns.count, 1), self.chunk):
            within = fill("t.pattern >= :start AND t.pattern < :end", start=start, end=start + self.chunk)
            cells = {"r": fill("t.pattern - :start", start=start), **columns(names, "t")}
            run = live_run(self.problem, catalog)
            rows = catalog.scratch.create(select(cells, patterns.table, where=[within]), "reading rows")
            for leaf, view in self._views(run, rows).items():
                run.supply(leaf, view)
            yield run, rows
            run.close()
            catalog.scratch.drop([rows])

    def scripted(self, script: Script, patterns: Expr) -> tuple[Run, Expr]:
        """One run for all rows, since a SELECT has no loop."""
        run, self.root = script_run(self.problem, script)
        rows = select({"r": column("pattern", "t")}, patterns)
        rows.append("expressions", column("*", "t"))
        for leaf, view in self._views(run, rows).items():
            run.supply(leaf, view)
        return run, rows

    def _views(self, run: Run, rows: Expr) -> dict[Leaf, View]:
        row = {self.row: column("r", "t")}
        views: dict[Leaf, View] = {}

        def view(leaf: Leaf, query: Expr) -> View:
            sparse = leaf.rows < self.network.cells(leaf.scope)
            return View(query, leaf.scope, UNIT, leaf.rows, (), 0, 0, True, sparse)

        for variable, leaf in self.leaves.items():
            domain, own = self.network.domains[variable], column(code_column(variable), "t")
            cell = column("code" if run.catalog.coded(domain) else "label", "s")
            keys, states = run.layout.pack({**row, variable: cell}), run.catalog.states(domain)
            gap = [is_gap(self.batch, variable)] if variable in self.batch.observed else []
            parts = [select(keys, rows, joins=[join(states, "s", [])], where=gap)]
            if gap:
                same = equal(column("label", "s") if domain.columns else fill("s.code + 1"), own)
                parts.append(select(keys, rows, joins=[join(states, "s", [same])]))
            views[leaf] = view(leaf, union_all(parts))
        return {**views, self.every_row: view(self.every_row, select(run.layout.pack(row), rows))}

    def by_row(self, run: Run, relation: Relation, cells: Callable[[Expr], dict[str, Expr]]) -> Expr:
        """For each `r`, aggregates of a relation's logarithms."""
        row = run.layout.cell(self.row, "t")
        values = cells(column(run.layout.value, "t"))
        return select({"r": row, **values}, run.rows(relation).query, group=[literal(1)])

    def posteriors(self, run: Run, rows: Expr, targets: Mapping[int, Sequence[State]], total: Expr) -> Expr:
        """For each possible pattern, `log_p` and the targets' probabilities. The first target is kept."""
        network, down = self.network, Downward(self.root, self.network, Op.SUM)
        beliefs: dict[int, Relation] = {
            v: down.belief(self.leaves[v], self.leaves[v].scope) if v in self.leaves else self.root
            for v in targets
        }
        whole = network.step(Op.SUM, (self.root,), frozenset([self.row]))
        run.compute([whole, *beliefs.values()])
        on_row = self.by_row(run, whole, lambda value: {"log_z": call("MAX", value)})
        joins = [join(on_row, "z", [fill("z.r = t.r")])]
        cells = {"pattern": column("pattern", "t"), "log_p": fill("z.log_z - :total", total=total)}
        for variable, states in targets.items():
            alias, pivot = f"b{variable}", _pivot(run.layout, variable, states)
            on_row = self.by_row(run, beliefs[variable], pivot)
            joins.append(join(on_row, alias, [equal(column("r", alias), column("r", "t"))]))
            for name in pivot(literal(0)):
                template = "CASE WHEN :v IS NULL THEN 0e0 ELSE EXP(LEAST(:v - z.log_z, 0)) END"
                cells[name] = fill(template, v=column(name, alias))
        return select(cells, rows, joins=joins)

    def completions(self, run: Run, rows: Expr, completed: Sequence[int]) -> Expr:
        """For each possible pattern, the labels of its best assignment."""
        steps = blocks(self.root, Op.MAX, self.network, 0)
        run.compute([self.root, *(found for step in steps for found in step.inputs)])
        tuning = self.batch.binding.engine.tuning
        chosen, layout = walk(run, steps, Choose(None), tuning, run.rows(self.root))
        cells, joins = answers.labelled(run, chosen, layout, {v: completion_column(v) for v in completed})
        joins.append(join(rows, "p", [equal(column("r", "p"), layout.cell(self.row, "t"))]))
        return select({"pattern": column("pattern", "p"), **cells}, chosen.query, joins=joins)


def _pivot(layout: Layout, variable: int, states: Sequence[State]) -> Callable[[Expr], dict[str, Expr]]:
    def cells(value: Expr) -> dict[str, Expr]:
        return {
            probability_column(variable, code): fill(
                "MAX(CASE WHEN :cell = :state THEN :v END)",
                cell=layout.cell(variable, "t"),
                state=literal(state if variable in layout.labelled else code),
                v=value,
            )
            for code, state in enumerate(states)
        }

    return cells


def log_total(batch: Batch, script: Script | None) -> Expr:
    """The logarithm of the weight of a row that observes nothing."""
    problem = pose(batch.binding, Task(Op.SUM, Weights(), needed=()), batch.evidence, "auto")
    run, root = script_run(problem, script) if script else (live_run(problem), problem.root)
    run.compute([root])
    return answers.scalar(run.rows(root), run.layout, literal(0.0))
