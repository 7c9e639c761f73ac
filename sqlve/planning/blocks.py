"""The steps that a walk takes down a tree, merged so that each assigns several variables at once."""

from collections import Counter
from collections.abc import Collection, Sequence
from math import ceil

from sqlve.planning.network import Network
from sqlve.planning.steps import Leaf, Op, Relation, Scope, Stage, Step, postorder, steps_of
from sqlve.planning.trees import MAX_JOIN

NEAREST = 40  # of the tables that are ready, those that are tried for a block


def blocks(root: Relation, op: Op, network: Network, cells: float) -> list[Step]:
    """The steps that eliminate something by `op`, each before those below it.

    A step takes over the inputs of the steps below it for as long as its cluster has at most `cells`.
    """
    eliminates: dict[Relation, bool] = {}
    for step in steps_of(postorder([root])):
        drops_variables = step.op is op and step.cluster != step.scope
        eliminates[step] = drops_variables or any(map(eliminates.get, step.inputs))
    found, waiting = [], [root]
    while waiting:
        if not isinstance(top := waiting.pop(), Step) or not eliminates[top]:
            continue
        inputs, cluster = list(top.inputs), top.cluster
        while below := [
            step
            for step in steps_of(inputs)
            if eliminates[step]
            and not any(relation.is_filter for relation in (*inputs, *step.inputs))
            and len(inputs) + len(step.inputs) <= MAX_JOIN + 1
            and network.cells(cluster | step.cluster) <= cells
        ]:
            step = min(below, key=lambda step: network.cells(cluster | step.cluster))
            inputs.remove(step)
            inputs, cluster = [*inputs, *step.inputs], cluster | step.cluster
        if cluster != top.scope:
            merged = tuple(inputs)
            found.append(top if merged == top.inputs else network.step(top.op, merged, top.scope))
        waiting += inputs
    return found


def strides(steps: Sequence[Step], small: Collection[Step], fewest: int, most: int) -> list[list[Step]]:
    """A walk's steps in groups: from `fewest` to `most` of the `small` ones, or else one alone."""
    ready: dict[int, int] = {}
    rounds: dict[tuple[int, bool], list[Step]] = {}
    for step in steps:
        round_, is_large = (
            max([ready.get(variable, 0) for variable in step.scope], default=0),
            step not in small,
        )
        ready |= dict.fromkeys(step.cluster - step.scope, round_ + is_large)
        rounds.setdefault((round_, is_large), []).append(step)
    groups: list[list[Step]] = []
    for (_, is_large), found in sorted(rounds.items()):
        if is_large or len(found) < fewest:
            groups += [[step] for step in found]
        else:
            length = ceil(len(found) / ceil(len(found) / most))
            groups += [found[start : start + length] for start in range(0, len(found), length)]
    return groups


def detach_descendants(network: Network, barren: Collection[int]) -> list[tuple[int, Leaf]]:
    """Take out the conditional tables that need no elimination to be drawn from, parents first.

    `barren` are the variables that no evidence lies below, so each of their tables sums to one.
    """
    uses = Counter(variable for leaf in network.leaves for variable in leaf.scope)
    parts = Counter(id(leaf.origin) for leaf in network.leaves)
    index = {network.names[variable]: variable for variable in barren}
    own = {}
    for leaf in network.leaves:
        if (factor := leaf.factor) and factor.child in index and parts[id(leaf.origin)] == 1:
            child = leaf.origin.child if isinstance(leaf.origin, Stage) else index[factor.child]
            if not leaf.is_filter and (child in leaf.scope or child in network.observed):
                own[child] = leaf
    candidates, taken = list(own), {}
    while candidates:
        variable = candidates.pop()
        is_last = uses[variable] == 1 or variable in network.observed
        if is_last and variable in own and variable not in taken:
            taken[variable] = own[variable]
            uses.subtract(own[variable].scope)
            candidates += own[variable].scope
    gone = set(taken.values())
    left = [leaf for leaf in network.leaves if leaf not in gone]
    covered = {variable for leaf in left if not leaf.in_place for variable in leaf.scope}
    parents = {variable for leaf in gone for variable in leaf.scope} - taken.keys()
    network.leaves = left + [network.states_of(variable) for variable in sorted(parents - covered)]
    return [(variable, leaf) for variable, leaf in reversed(taken.items()) if variable in leaf.scope]


def ancestral_blocks(tables: Sequence[tuple[int, Leaf]], network: Network, cells: float) -> list[Step]:
    """Steps that draw each child given its parents. A product of conditional tables is one itself."""
    leaves = dict(tables)
    lacks = {child: len(leaf.scope & leaves.keys()) - 1 for child, leaf in tables}
    children: dict[int, list[int]] = {child: [] for child in leaves}
    for child, leaf in tables:
        for parent in (leaf.scope - {child}) & leaves.keys():
            children[parent].append(child)
    ready, found = [child for child in reversed(leaves) if not lacks[child]], []
    while ready:
        drawn: list[int] = []
        cluster: Scope = frozenset()
        while ready and len(drawn) < MAX_JOIN:
            child = min(reversed(ready[-NEAREST:]), key=lambda v: network.cells(leaves[v].scope - cluster))
            if drawn and network.cells(cluster | leaves[child].scope) > cells:
                break
            ready.remove(child)
            drawn, cluster = [*drawn, child], cluster | leaves[child].scope
            for later in children[child]:
                lacks[later] -= 1
                ready += [] if lacks[later] else [later]
        found.append(network.step(Op.SUM, tuple(leaves[child] for child in drawn), cluster.difference(drawn)))
    return found
