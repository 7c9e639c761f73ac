"""The E step of EM: the expected count of every key of every family, over rows with gaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sqlve.circuits import row_circuit
from sqlve.circuits.batch import Batch
from sqlve.circuits.gates import Circuit
from sqlve.circuits.limits import most_columns, row_prices
from sqlve.circuits.projections import Stack, code_column
from sqlve.circuits.unroll import Overgrown, Sums
from sqlve.compiler.algebra.numbers import Logs
from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.sql.syntax import Expr, call, column, columns, fill, join, select
from sqlve.compiler.steps.views import View
from sqlve.engines import Scratch
from sqlve.model import Rows
from sqlve.model.rows import Values
from sqlve.planning.passes import Downward
from sqlve.planning.steps import Leaf, Op, postorder, steps_of
from sqlve.runtime.problem import Problem, Task
from sqlve.scoring import row_steps
from sqlve.scoring.patterns import Patterns, numbered, profiled
from sqlve.sources.live_catalog import LiveCatalog

_TASK = Task(Op.SUM, Weights(), passes=60)  # the tree serves every iteration


class Expectation:
    """The batch's model has a dense table for each family. Only their values change from call to call."""

    def __init__(self, batch: Batch, coded: Expr) -> None:
        """`coded` has each row's codes and its weight `w`."""
        self.scratch, self.engine = batch.binding.scratch, batch.binding.engine
        codes = columns(map(code_column, batch.observed), "t")
        merged = select({**codes, "w": fill("SUM(t.w)")}, coded, group=list(codes.values()))
        self.table = self.scratch.create(numbered(batch, merged, ["w"]), "merging equal rows")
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

    def _leaves(self, problem: Problem, tables: Sequence[Rows]) -> list[Leaf]:
        """The leaf of each family, with its new values."""
        by_origin = {leaf.origin: leaf for leaf in problem.network.leaves}
        leaves = [by_origin[factor] for factor in self.batch.binding.model.factors]
        for leaf, rows in zip(leaves, tables):
            assert rows.values is not None
            leaf.table = rows.take(rows.values > 0)
        return leaves

    def _as_circuit(
        self, problem: Problem, observed: dict[Leaf, int], tables: Sequence[Rows]
    ) -> tuple[float, list[Values]]:
        network, circuit = problem.network, Circuit(Weights())
        leaves = self._leaves(problem, tables)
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
        totals = {name: fill("SUM(t.w * :cell)", cell=column(name, "t")) for name in outputs}
        totals["log_z"] = fill("SUM(t.w * COALESCE(t.log_z, :never))", never=-np.inf)
        ((likelihood, *found),) = self.engine.run(stack.statement(select(totals, rows)), "expecting counts")
        counts = [np.zeros(rows.shape) for rows in tables]
        for (family, key), count in zip(places, found):
            counts[family][key] = count or 0.0
        return likelihood, counts

    def _in_chunks(
        self, plan: row_steps.RowSteps, patterns: Patterns, tables: Sequence[Rows], catalog: LiveCatalog
    ) -> tuple[float, list[Values]]:
        """The message into the root is each row's weight over its probability, so beliefs are counts."""
        network, root, row = plan.network, plan.root, plan.row
        leaves = self._leaves(plan.problem, tables)
        down, scale = Downward(root, network, Op.SUM), Leaf("the weights of the rows", (row,), None)
        down.messages[root], scale.rows = scale, plan.chunk
        beliefs = [down.belief(leaf, leaf.scope) for leaf in leaves]
        upward = steps_of(postorder([root]))
        likelihood, counts = 0.0, [np.zeros(rows.shape) for rows in tables]
        for run, rows in plan.runs(patterns, catalog):
            run.compute([root, *upward])
            totals = plan.by_row(run, root, lambda value: {"log_z": call("MAX", value)})
            joins, layout = [join(totals, "z", [fill("z.r = t.r")])], run.layout
            ((part,),) = self.engine.run(
                select({"n": fill("SUM(t.w * z.log_z)")}, rows, joins=joins), "adding"
            )
            likelihood += part
            cells = layout.pack({row: column("r", "t")}) | {layout.value: fill("LN(t.w) - z.log_z")}
            # Stored, since slices would drop the root's table.
            weights = run.store(select(cells, rows, joins=joins), "weights", "Weighing the rows")
            run.supply(scale, View(weights, scale.scope, Logs(), plan.chunk))
            run.compute(beliefs)
            for leaf, belief, counted in zip(leaves, beliefs, counts):
                cells = {f"c{variable}": layout.cell(variable, "t") for variable in leaf.variables}
                cells["n"] = fill("EXP(:v)", v=column(layout.value, "t"))
                found = self.engine.arrow(select(cells, run.rows(belief).query), "expecting counts").columns
                counted[tuple(codes.to_numpy() for codes in found[:-1])] += found[-1].to_numpy()
        return likelihood, counts
