"""The E step of EM by elimination: the expected count of every key of every family."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from sqlve.circuits import row_circuit
from sqlve.circuits.batch import Batch
from sqlve.circuits.gates import Circuit
from sqlve.circuits.limits import most_columns, row_prices
from sqlve.circuits.patterns import Patterns, profiled
from sqlve.circuits.projections import Stack
from sqlve.circuits.score_queries import expected_totals
from sqlve.circuits.unroll import Overgrown, Sums
from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.sql.syntax import Expr
from sqlve.engines import Scratch
from sqlve.model import Rows
from sqlve.model.rows import Values
from sqlve.planning.passes import Downward
from sqlve.planning.steps import Leaf, Op, postorder, steps_of
from sqlve.runtime.problem import Problem, Task
from sqlve.scoring import row_steps
from sqlve.sources.live_catalog import LiveCatalog

_TASK = Task(Op.SUM, Weights(), passes=60)  # the tree serves every iteration


class Expectation:
    """The batch's model has a dense table for each family. Only their values change from call to call."""

    def __init__(self, batch: Batch, patterns: Expr) -> None:
        """`patterns` is a table of the distinct rows of codes, each with its weight `w`."""
        self.scratch, self.engine = batch.binding.scratch, batch.binding.engine
        self.table = patterns
        # Not live, since the tables change: none may be held in the engine.
        self.batch = replace(batch, rows=self.scratch.sizes[self.table.name], live=False)
        # The pass down needs every message, so none could be replaced by a look-up.
        self._prices = replace(row_prices(self.engine, self.batch), look_up_columns=0)
        self._circuit: tuple[Problem, dict[Leaf, int]] | None = None
        self._keyed: tuple[row_steps.RowSteps, Patterns] | None = None

    def __call__(self, tables: Sequence[Rows]) -> tuple[float, list[Values]]:
        """The log-likelihood of the rows under these tables, and the counts, in the tables' shapes."""
        if self._keyed is None:
            try:
                self._circuit = self._circuit or row_circuit.pose(self.batch, _TASK, self._prices)
                return self._as_circuit(*self._circuit, tables)
            except Overgrown:
                patterns = profiled(self.batch, self.table)
                self._keyed = row_steps.RowSteps(self.batch, _TASK, patterns.count, patterns.gaps), patterns
        with Scratch(self.engine) as scratch:  # a catalog keeps the tables that it loads, and these change
            return self._in_chunks(*self._keyed, tables, LiveCatalog(scratch))

    def _with_tables(self, problem: Problem, tables: Sequence[Rows]) -> tuple[Problem, list[Leaf]]:
        """The problem with new values, and the leaf of each family in it."""
        by_origin = {leaf.origin: leaf for leaf in problem.network.leaves}
        leaves: dict[Leaf, Leaf] = {}
        for factor, rows in zip(self.batch.binding.model.factors, tables):
            assert rows.values is not None
            leaves[by_origin[factor]] = leaf = copy(by_origin[factor])
            leaf.table = rows.take(rows.values > 0)
        return problem.with_leaves(leaves), list(leaves.values())

    def _as_circuit(
        self, problem: Problem, observed: dict[Leaf, int], tables: Sequence[Rows]
    ) -> tuple[float, list[Values]]:
        problem, leaves = self._with_tables(problem, tables)
        network, circuit = problem.network, Circuit(Weights())
        sums, down = Sums(circuit, network, observed, self._prices), Downward(problem.root, network, Op.SUM)
        total = sums.total(problem.root)
        outputs = {"log_z": circuit.made_safe(total)}
        places: list[tuple[int, tuple[int, ...]]] = []
        for family, leaf in enumerate(leaves):
            axes = [sorted(leaf.scope).index(variable) for variable in leaf.variables]
            for key, gate in sums.of(down.belief(leaf, leaf.scope)).items():
                outputs[f"share{len(places)}"] = circuit.share(gate, total)
                places.append((family, tuple(key[axis] for axis in axes)))
        stack = Stack(most_columns(self.engine.dialect))
        rows = stack.evaluate(outputs, self.table, ["w"], network)
        ((likelihood, *found),) = self.engine.run(expected_totals(stack, rows, outputs), "expecting counts")
        counts = [np.zeros(rows.shape) for rows in tables]
        for (family, key), count in zip(places, found):
            counts[family][key] = count or 0.0
        return likelihood, counts

    def _in_chunks(
        self, plan: row_steps.RowSteps, patterns: Patterns, tables: Sequence[Rows], catalog: LiveCatalog
    ) -> tuple[float, list[Values]]:
        """The message into the root is each row's weight over its probability, so beliefs are counts."""
        problem, leaves = self._with_tables(plan.problem, tables)
        network, root, row = problem.network, problem.root, plan.row
        down, scale = Downward(root, network, Op.SUM), Leaf("the weights of the rows", (row,), None)
        down.messages[root], scale.rows = scale, plan.chunk
        beliefs = [down.belief(leaf, leaf.scope) for leaf in leaves]
        upward = steps_of(postorder([root]))
        likelihood, counts = 0.0, [np.zeros(rows.shape) for rows in tables]
        for chunk, _ in plan.runs(patterns, problem, catalog):
            chunk.run.compute([root, *upward])
            likelihood += self.engine.run(chunk.log_likelihood(root), "adding")[0][0]
            chunk.run.supply(scale, chunk.weights_over(root))
            chunk.run.compute(beliefs)
            for leaf, belief, counted in zip(leaves, beliefs, counts):
                found = self.engine.arrow(chunk.counts(belief, leaf.variables), "expecting counts").columns
                counted[tuple(codes.to_numpy() for codes in found[:-1])] += found[-1].to_numpy()
        return likelihood, counts
