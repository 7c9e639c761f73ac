"""Evaluate a batch with the row as one more variable, for a model that lanes alone cannot hold.

The ordinary steps run on it, so stored tables, predicates and wide clusters all work. Equal rows are
evaluated once, and a chunk at a time, which bounds the size of every message.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil

from sqlve.circuits import patterns
from sqlve.circuits.batch import Batch
from sqlve.circuits.chunk_queries import Chunk
from sqlve.circuits.patterns import Patterns
from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.export.script import Script
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps import readouts
from sqlve.compiler.walk.extend_assignments import Choose
from sqlve.compiler.walk.walker import walk
from sqlve.model import State
from sqlve.planning.blocks import blocks
from sqlve.planning.passes import Downward
from sqlve.planning.steps import Leaf, Op, Relation, postorder, steps_of
from sqlve.runtime.problem import Problem, Task, ordered, pose
from sqlve.runtime.runs import live_run, script_run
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
        network, trial = elimination.network, min(max(count, 1), TRIAL_ROWS)
        self.row = network.add_auxiliary("row", range(trial), ())
        self._states = {v: 1 + gaps.get(v, USUAL_GAPS) * (network.sizes[v] - 1) for v in batch.observed}
        self._states |= {variable: network.sizes[variable] for variable in targets}
        tried = self._leaves(trial)
        network.leaves += tried.values()
        task = replace(task, passes=task.passes * max(count / trial, 1))
        order, root = ordered(batch.binding.model, elimination, task, batch.order)
        self.chunk = self._chunk_size(root, trial, count)
        self.leaves = self._leaves(self.chunk)
        problem = Problem(batch.binding, batch.evidence, elimination, batch.arithmetic, order, root)
        replaced = dict(zip(tried.values(), self.leaves.values()))
        self.problem = problem.with_leaves(replaced, network.resized(self.row, self.chunk))

    def _leaves(self, rows: int) -> dict[int, Leaf]:
        """The leaf of each variable's column. With no columns, there is one on the row alone."""
        names, leaves = self.batch.binding.names, {}
        for variable, states in self._states.items():
            leaves[variable] = Leaf(f"the column of {names[variable]}", (self.row, variable), None)
            leaves[variable].rows = rows * states
        if not leaves:
            leaves[self.row] = Leaf("the rows", (self.row,), None)
            leaves[self.row].rows = rows
        return leaves

    def _chunk_size(self, root: Relation, trial: int, count: int) -> int:
        """The chunks are as large as their messages allow, and of equal size."""
        sizes = [step.rows / trial for step in steps_of(postorder([root])) if self.row in step.scope]
        most = min(LARGEST_MESSAGE / max([*sizes, 1]), ALL_MESSAGES / max(sum(sizes), 1))
        chunks = max(1, ceil(count / max(1, int(most))))
        return max(1, ceil(count / chunks))

    def runs(
        self, each: Patterns, problem: Problem | None = None, catalog: LiveCatalog | None = None
    ) -> Iterator[tuple[Chunk, Relation]]:
        """Each chunk, and the root of its tree. Its tables go before the next."""
        problem, catalog = problem or self.problem, catalog or self.batch.binding.catalog
        names = patterns.column_names(self.batch, each.table)
        for start in range(0, max(each.count, 1), self.chunk):
            run = live_run(problem, catalog)
            rows = catalog.scratch.create(
                patterns.chunk(each.table, names, start, self.chunk), "reading rows"
            )
            yield self._supplied(Chunk(run, rows, self.row)), problem.root
            run.close()
            catalog.scratch.drop([rows])

    def scripted(self, script: Script, table: Expr) -> tuple[Chunk, Relation]:
        """One chunk for all rows, since a SELECT has no loop."""
        run, root = script_run(self.problem, script)
        return self._supplied(Chunk(run, patterns.one_chunk(table), self.row)), root

    def _supplied(self, chunk: Chunk) -> Chunk:
        for variable, leaf in self.leaves.items():
            view = (
                chunk.every_row(leaf) if variable == self.row else chunk.evidence(self.batch, variable, leaf)
            )
            chunk.run.supply(leaf, view)
        return chunk

    def posteriors(
        self, chunk: Chunk, root: Relation, targets: Mapping[int, Sequence[State]], total: Expr | None
    ) -> Expr:
        """For each possible pattern, `log_p` and the targets' probabilities. The first target is kept."""
        network = self.problem.network
        down = Downward(root, network, Op.SUM)
        beliefs: dict[int, Relation] = {
            v: down.belief(self.leaves[v], self.leaves[v].scope) if v in self.leaves else root
            for v in targets
        }
        whole = network.step(Op.SUM, (root,), frozenset([self.row]))
        chunk.run.compute([whole, *beliefs.values()])
        return chunk.posteriors(whole, beliefs, targets, total)

    def completions(self, chunk: Chunk, root: Relation, completed: Sequence[int]) -> Expr:
        """For each possible pattern, the labels of its best assignment."""
        run, tuning = chunk.run, self.batch.binding.engine.tuning
        steps = blocks(root, Op.MAX, self.problem.network, 0)
        run.compute([root, *(found for step in steps for found in step.inputs)])
        chosen, layout = walk(run, steps, Choose(None), tuning, run.rows(root))
        return chunk.completions(chosen, layout, completed)


def log_total(batch: Batch, script: Script | None) -> Expr | None:
    """The logarithm of the weight of a row that observes nothing, if the answers are divided by it."""
    if not batch.is_normalized:
        return None
    problem = pose(batch.binding, Task(Op.SUM, Weights(), needed=()), batch.evidence, "auto")
    run, root = script_run(problem, script) if script else (live_run(problem), problem.root)
    run.compute([root])
    return readouts.log_total(run, root, otherwise=0.0)
