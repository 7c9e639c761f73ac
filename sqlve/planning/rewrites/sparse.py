"""Plans for tables with many rows absent: semi-joins, streamed totals, and a sweep for very wide models."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from sqlve.planning.costs import Tuning
from sqlve.planning.network import Network
from sqlve.planning.steps import Leaf, Op, Relation, Step, postorder, steps_of
from sqlve.planning.trees import is_plain_join, is_vast

SELECTIVE = 1 / 4
BUNDLE_CELLS = 1024


def add_semi_joins(root: Relation, network: Network, tuning: Tuning) -> None:
    """Where a large step's result meets a small table that matches little of it, filter the step's inputs."""
    steps = steps_of(postorder([root]))
    costly = {step for step in steps if step.work > 4 * tuning.small_work}
    for parent in steps:
        if costly.isdisjoint(parent.inputs) or len(parent.inputs) != 2 or parent.inputs[1].is_filter:
            continue
        small, large = sorted(parent.inputs, key=lambda r: r.work if isinstance(r, Step) else r.rows)
        shared = small.scope & large.scope
        if isinstance(large, Step) and large in costly and shared:
            large.within = small if small.rows < SELECTIVE * min(network.cells(shared), large.rows) else None


def streamed_total(root: Relation, network: Network) -> Relation:
    """The same total, with the largest table joined as it is scanned. Grouping it costs four times that."""
    if root.scope or not isinstance(root, Step) or not is_plain_join(root, root.op):
        return root
    for summed, other in root.inputs, root.inputs[::-1]:
        if isinstance(summed, Step) and summed.op is root.op and len(summed.inputs) == 1:
            (table,) = summed.inputs
            is_largest = table.rows >= max(leaf.rows for leaf in postorder([other]))
            if isinstance(table, Leaf) and table.in_place and is_largest:
                shared = other.scope & summed.scope
                rest = other if shared == other.scope else network.step(root.op, (other,), shared)
                return network.step(root.op, (table, rest), root.scope)
    return root


def sweep(network: Network, keep: frozenset[int], op: Op, until_vast: bool = False) -> Relation:
    """One growing table, which takes a variable at a time and every factor as soon as it can.

    A bucket sees only the constraints on its own variable, so its message lists rows that other
    constraints rule out. Here no row outlives a constraint that it breaks.
    """
    uses = Counter(variable for leaf in network.leaves for variable in leaf.scope)
    result: Relation | None = None
    for ready in _along_line(network) if network.line else _by_pull(network):
        for bundle, members in _bundles(ready, network, op):
            uses.subtract(variable for member in members for variable in member.scope)
            inputs = (bundle,) if result is None else (result, bundle)
            cluster = inputs[0].scope | bundle.scope
            result = network.step(op, inputs, frozenset(v for v in cluster if uses[v] or v in keep))
            result.swept = True
            if until_vast and is_vast(result):
                return result
    assert result is not None
    return result


def _by_pull(network: Network) -> Iterator[list[Relation]]:
    """The leaves that each variable completes. The next is the one that does most to complete others."""
    users: dict[int, list[Relation]] = {}
    for leaf in network.leaves:
        for variable in leaf.scope:
            users.setdefault(variable, []).append(leaf)
    missing: dict[Relation, int] = {leaf: len(leaf.scope) for leaf in network.leaves}
    pull = dict.fromkeys(users, 0.0)
    heap = [(0.0, variable) for variable in sorted(users)]
    ready: list[Relation] = [leaf for leaf in network.leaves if not leaf.scope]
    while pull or ready:
        if pull and (variable := heapq.heappop(heap)[1]) in pull:
            del pull[variable]
            for user in users[variable]:
                missing[user] -= 1
                ready += [] if missing[user] else [user]
                for other in user.scope & pull.keys():
                    pull[other] += 1 / missing[user]
                    heapq.heappush(heap, (-pull[other], other))
        yield ready
        ready = []


def _along_line(network: Network) -> Iterator[list[Relation]]:
    """The leaves that each variable of the line completes, those that rule out the most first."""
    rank = dict(network.line)
    for variable, determinants in network.auxiliary.items():
        rank[variable] = max((rank.get(other, 0) for other in determinants), default=0)

    def last(leaf: Relation) -> int:
        return max((rank[variable] for variable in leaf.scope), default=0)

    def share_kept(leaf: Relation) -> float:
        results = {v for v in leaf.scope if leaf.scope.issuperset(network.auxiliary.get(v, (None,)))}
        return leaf.rows / network.cells(leaf.scope - results)

    for _, leaves in groupby(sorted(network.leaves, key=last), last):
        yield sorted(leaves, key=share_kept)


def _bundles(leaves: list[Relation], network: Network, op: Op) -> list[tuple[Relation, list[Relation]]]:
    """Small tables joined with each other, so that the large one is read fewer times."""
    bundles: list[tuple[Relation, list[Relation]]] = []
    for leaf in sorted(leaves, key=lambda leaf: leaf.is_filter):
        if (
            bundles
            and not leaf.is_filter
            and network.cells(bundles[-1][0].scope | leaf.scope) <= BUNDLE_CELLS
        ):
            bundle, members = bundles.pop()
            bundles.append((network.step(op, (bundle, leaf)), [*members, leaf]))
        else:
            bundles.append((leaf, [leaf]))
    return bundles
