"""Small factors that only the engine has, each as one row with a column for every cell."""

import numpy as np

from sqlve.circuits.unroll import Overgrown, StoredCells
from sqlve.compiler.algebra.semirings import LOG_RANGE, Weights
from sqlve.compiler.sql.syntax import all_of, column, equal, fill, literal, select
from sqlve.compiler.steps.layout import Layout
from sqlve.model import Rows
from sqlve.planning.network import Network
from sqlve.planning.steps import Leaf, Op
from sqlve.runtime.runs import fixed_run
from sqlve.sources.binding import Binding

MOST_CELLS = 900  # a row of PostgreSQL holds about 1,000 doubles


def as_constants(leaves: list[Leaf], network: Network, binding: Binding) -> list[Leaf]:
    """The weights stay in the engine. The planner learns which cells are not zero, and about how large."""
    if any(network.cells(leaf.scope) > MOST_CELLS for leaf in leaves):
        raise Overgrown
    steps = [network.step(Op.SUM, (leaf,)) for leaf in leaves]
    everything = frozenset[int]().union(*(step.cluster for step in steps))
    layout = Layout.packed(network, [everything], binding.engine.tuning.word_bits)
    run = fixed_run(binding.catalog, layout, Weights())
    run.compute(steps)
    held: list[Leaf] = []
    for leaf, step in zip(leaves, steps):
        variables, rows = tuple(sorted(step.scope)), run.rows(step).query
        cells = {f"c{variable}": layout.cell(variable, "t") for variable in variables}
        listed = select({**cells, "v": column(layout.value, "t")}, rows)
        keys = [column(name, "t") for name in cells]
        outline = select({**dict(zip(cells, keys)), "size": fill("FLOOR(t.v)")}, listed, order=keys)
        found = np.array(binding.engine.run(outline, f"reading {leaf.origin}")).reshape(-1, len(cells) + 1)
        if not len(found) or np.abs(found[:, -1]).max() >= LOG_RANGE:
            raise Overgrown
        codes = found[:, :-1].astype(np.int32)
        matches = (
            all_of([equal(key, literal(code)) for key, code in zip(keys, row)]) for row in codes.tolist()
        )
        row = {f"v{at}": fill("EXP(MAX(CASE WHEN :m THEN t.v END))", m=m) for at, m in enumerate(matches)}
        table = binding.scratch.create(select(row, listed), f"reading {leaf.origin}")
        held.append(StoredCells(leaf.origin, variables, Rows((), codes, found[:, -1]), table))
    return held
