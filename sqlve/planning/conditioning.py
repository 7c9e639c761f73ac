"""Cut work that does not fit into slices, by fixing a few variables in turn."""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from sqlve.model import Rows
from sqlve.planning.network import Network
from sqlve.planning.steps import Leaf, Relation, Scope, Step

MAX_SLICES = 1024


def choose_cutset(
    steps: Sequence[Step], candidates: Scope, network: Network, most_rows: float
) -> list[int] | None:
    """Variables to fix so that no step keeps more than `most_rows`, or None if that takes too many slices.

    Each is the one that most shrinks the tables that are too large. Ties go to the variable that is
    in most of the work, since steps without it are run again for each slice.
    """
    rows = {step: step.rows for step in steps if step.rows > most_rows and not step.inline}
    cutset: list[int] = []
    while rows:
        covered: dict[int, float] = {}
        for step, size in rows.items():
            for variable in step.scope & candidates:
                covered[variable] = covered.get(variable, 0) + size
        room = MAX_SLICES / network.cells(cutset)
        options = [
            variable
            for variable in sorted(covered)
            if variable not in cutset and 1 < network.sizes[variable] <= room
        ]
        if not options:
            return None
        cutset.append(max(options, key=lambda v: (covered[v], sum(s.work for s in steps if v in s.cluster))))
        shrunk = {
            s: size / (network.sizes[cutset[-1]] if cutset[-1] in s.scope else 1) for s, size in rows.items()
        }
        rows = {step: size for step, size in shrunk.items() if size > most_rows}
    return cutset


def conditioned(
    relations: Sequence[Relation], codes: Mapping[int, int], whole: Network
) -> tuple[Network, dict[Relation, Relation]]:
    """One slice: a network that has only those codes left, and a copy of each relation for it."""
    network = copy(whole)
    network.live = whole.live | {variable: np.array([code], np.int32) for variable, code in codes.items()}
    network.sizes = [1.0 if variable in codes else size for variable, size in enumerate(whole.sizes)]
    leaves = {leaf: _cut(leaf, codes, whole.sizes) for leaf in relations if isinstance(leaf, Leaf)}
    return network, network.rebuilt(relations, leaves)


def _cut(whole: Leaf, codes: Mapping[int, int], sizes: Sequence[float]) -> Leaf:
    leaf = copy(whole)
    for column, variable in enumerate(leaf.variables):
        if variable in codes and leaf.in_place:  # the engine filters it by the live codes
            leaf.rows /= sizes[variable]
        elif variable in codes and isinstance(leaf.table, Rows):
            leaf.table = leaf.table.take(leaf.table.codes[:, column] == codes[variable])
            leaf.rows = len(leaf.table)
    return leaf
