"""Refine a tree of two-way joins by simulated annealing on rotations."""

from math import log2

import numpy as np

from sqlve.planning import costs
from sqlve.planning.network import Network
from sqlve.planning.steps import Relation, Scope, Step, postorder, steps_of
from sqlve.planning.trees import is_plain_join

SECONDS_PER_MOVE = 0.9e-6


class Annealer:
    """Holds the part of a tree where tables grow, with scopes as bit masks.

    A variable has bits in proportion to the logarithm of its size, so a scope's size is a function of
    its bit count. A rotation turns ((a b) c) into ((a c) b), and changes only the inner join's scope.
    """

    def __init__(self, root: Relation, network: Network, tuning: costs.Tuning) -> None:
        self.root, self.network = root, network
        self.steps = steps_of(postorder([root]))
        self.joins: dict[Relation, Step] = {}
        for step in self.steps:
            if is_plain_join(step, step.op):
                grows = network.cells(step.scope) > max(network.cells(r.scope) for r in step.inputs)
                if grows or any(relation in self.joins for relation in step.inputs):
                    self.joins[step] = step
        below = [r for step in self.joins.values() for r in step.inputs if r not in self.joins]
        self.nodes, self.size = [*self.joins, *below], len(self.joins)
        index = {node: position for position, node in enumerate(self.nodes)}
        self.left = [index[step.inputs[0]] for step in self.joins.values()]
        self.right = [index[step.inputs[1]] for step in self.joins.values()]
        self.ops = [*(step.op for step in self.joins.values()), *(None for _ in below)]

        variables = sorted({variable for node in self.nodes for variable in node.scope})
        logs = [log2(network.sizes[variable]) for variable in variables]
        unit = _bit_value(logs)
        masks, total = {}, 0
        for variable, log in zip(variables, logs):
            width = max(1, round(log / unit))
            masks[variable] = ((1 << width) - 1) << total
            total += width
        self.masks = [sum(masks[variable] for variable in node.scope) for node in self.nodes]
        cells = 2.0 ** np.minimum(np.arange(total + 1) * unit, 400)
        alone = 2 * tuning.statement + cells * costs.LANED_CELL
        self.join_price: list[float] = np.minimum(cells * costs.SMALL_ROW, alone).tolist()
        self.result_price: list[float] = (cells * costs.GROUP_CELL).tolist()
        self.build_price: list[float] = (cells * costs.BUILT_CELL).tolist()

    def run(self, sweeps: int, hot: float, cold: float, seed: int) -> None:
        """Try a rotation at each join, `sweeps` times. A move may raise its two joins' price by a ratio."""
        left, right, ops, masks = self.left, self.right, self.ops, self.masks
        join, result, build = self.join_price, self.result_price, self.build_price
        bits = [mask.bit_count() for mask in masks]
        prices = [
            join[(masks[a] | masks[b]).bit_count()] + build[min(bits[a], bits[b])]
            for a, b in zip(left, right)
        ]
        random, size = np.random.default_rng(seed), len(left)
        for temperature in np.geomspace(hot, cold, sweeps):
            ratios = np.exp(temperature * random.standard_exponential(size)).tolist()
            for top, choice, ratio in zip(range(size), random.integers(0, 4, size).tolist(), ratios):
                if choice & 1:
                    inner, c = left[top], right[top]
                else:
                    c, inner = left[top], right[top]
                if ops[inner] is not ops[top]:
                    inner, c = c, inner
                    if ops[inner] is not ops[top]:
                        continue
                if choice & 2:
                    a, b = left[inner], right[inner]
                else:
                    b, a = left[inner], right[inner]
                cluster, mask_b = masks[a] | masks[c], masks[b]
                scope = cluster & (mask_b | masks[top])
                width, bits_a, bits_b, bits_c = scope.bit_count(), bits[a], bits[b], bits[c]
                lower = join[cluster.bit_count()] + build[bits_a if bits_a < bits_c else bits_c]
                upper = join[(scope | mask_b).bit_count()] + build[width if width < bits_b else bits_b]
                if (
                    lower + upper + result[width]
                    <= (prices[inner] + prices[top] + result[bits[inner]]) * ratio
                ):
                    left[inner], right[inner], left[top], right[top] = a, c, inner, b
                    masks[inner], bits[inner], prices[inner], prices[top] = scope, width, lower, upper

    def tree(self) -> Relation:
        """The current tree, as new steps."""
        children = enumerate(zip(self.left, self.right))
        moved = {child for top, pair in children for child in pair if self.ops[child] is self.ops[top]}
        index = {node: position for position, node in enumerate(self.nodes)}
        rebuilt: dict[Relation, Relation] = {}
        for step in self.steps:
            if step not in self.joins:
                inputs = tuple(rebuilt.get(relation, relation) for relation in step.inputs)
                if inputs != step.inputs:
                    rebuilt[step] = self.network.step(step.op, inputs, step.scope)
            elif index[step] not in moved:
                rebuilt[step] = self._region(index[step], moved, rebuilt)
        return rebuilt.get(self.root, self.root)

    def _region(self, top: int, moved: set[int], rebuilt: dict[Relation, Relation]) -> Relation:
        """The joins that hang together under `top`. A variable stays while something outside has it."""
        head, left, right = self.joins[self.nodes[top]], self.left, self.right
        inner = [top]
        for node in inner:
            inner += [child for child in (left[node], right[node]) if child in moved]
        made = {
            child: rebuilt.get(self.nodes[child], self.nodes[child])
            for node in inner
            for child in (left[node], right[node])
            if child not in moved
        }
        total: dict[int, int] = dict.fromkeys(head.scope, 1)
        for relation in made.values():
            for variable in relation.scope:
                total[variable] = total.get(variable, 0) + 1
        seen = {child: dict.fromkeys(relation.scope, 1) for child, relation in made.items()}
        for node in reversed(inner):
            counts = seen.pop(left[node])
            for variable, uses in seen.pop(right[node]).items():
                counts[variable] = counts.get(variable, 0) + uses
            seen[node] = {variable: uses for variable, uses in counts.items() if uses < total[variable]}
            scope: Scope = frozenset(seen[node])
            made[node] = self.network.step(head.op, (made[left[node]], made[right[node]]), scope)
        return made[top]


def _bit_value(logs: list[float]) -> float:
    """The binary logarithm that one bit of a mask stands for: the coarsest that fits the sizes well."""
    least = max(min(logs, default=1.0), 1.0)
    for unit in least, least / 2, least / 3:
        if all(abs(log - unit * round(log / unit)) <= 0.06 * log for log in logs):
            return unit
    return least / 4
