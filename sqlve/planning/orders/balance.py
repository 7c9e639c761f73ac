"""Regroup chains of small steps so that a tree's depth, and so its number of statements, is logarithmic."""

from sqlve.planning.costs import Tuning
from sqlve.planning.network import Network
from sqlve.planning.steps import Op, Relation, Scope, Step, postorder, steps_of
from sqlve.planning.trees import is_plain_join


def balance(root: Relation, network: Network, tuning: Tuning) -> Relation:
    """Split the tree into heavy paths, and join the relations along each with their neighbors first."""
    steps = steps_of(postorder([root]))
    weight: dict[Relation, int] = {}
    below: dict[Relation, Step] = {}
    for step in steps:
        weight[step] = 1 + sum([weight.get(relation, 0) for relation in step.inputs])
        if step.work <= tuning.small_work and is_plain_join(step, step.op):
            one, other = step.inputs
            heavy = one if weight.get(one, 0) >= weight.get(other, 0) else other
            if isinstance(heavy, Step) and heavy.work <= tuning.small_work and is_plain_join(heavy, step.op):
                below[step] = heavy

    inside = set(below.values())
    rebuilt: dict[Relation, Relation] = {}
    depth: dict[Relation, int] = {}
    for step in steps:
        if step in inside:
            continue
        path = [step]
        while path[-1] in below:
            path.append(below[path[-1]])
        if len(path) == 1:
            step.inputs = tuple([rebuilt.get(relation, relation) for relation in step.inputs])
            depth[step] = 1 + max([depth.get(relation, 0) for relation in step.inputs])
            continue
        start, side = path[-1].inputs
        links = [(rebuilt.get(start, start), start.scope), (rebuilt.get(side, side), path[-1].scope)]
        for above in reversed(path[:-1]):
            side = above.inputs[above.inputs[0] is below[above]]
            links.append((rebuilt.get(side, side), above.scope))
        # A level saved is worth many rows, but only on a path that is a good part of the tree.
        limit = min(tuning.small_work / 3, tuning.small_work * (1 / 80 + 2 * len(path) / len(steps)))
        rebuilt[step] = _regroup(links, step.op, network, depth, limit)
    return rebuilt.get(root, root)


def _regroup(
    links: list[tuple[Relation, Scope]], op: Op, network: Network, depth: dict[Relation, int], limit: float
) -> Relation:
    """Each link is a relation and the scope of the product of all the links up to it."""

    def join(one: Relation, other: Relation, scope: Scope) -> Step:
        step = network.step(op, (one, other), scope)
        depth[step] = 1 + max(depth.get(one, 0), depth.get(other, 0))
        return step

    level = 0
    while len(links) > 2:
        level = level + 1 if level < 48 else 2 * level
        merged: list[tuple[Relation, Scope]] = []
        index, promising = 0, False
        while index + 1 < len(links):
            (one, _), (other, after) = links[index : index + 2]
            before = merged[-1][1] if merged else frozenset()
            if depth.get(one, 0) >= level or depth.get(other, 0) >= level:
                promising |= index > 0
            else:
                cluster = one.scope | other.scope
                scope = cluster & (before | after)
                if not merged or max(network.cells(cluster), network.cells(before | scope)) <= limit:
                    promising |= index > 0
                    merged.append((join(one, other, scope), after))
                    index += 2
                    continue
            merged.append(links[index])
            index += 1
        links = merged + links[index:]
        if not promising:
            break
    result = links[0][0]
    for relation, after in links[1:]:
        result = join(result, relation, after)
    return result
