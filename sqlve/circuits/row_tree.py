"""Choose a tree by the arithmetic that it costs each row, when every variable is a lane.

A subtree that few columns reach is listed once for all their codes, and a row only fetches it. So the
best tree gathers columns into as few such look-ups as their size allows.
"""

from collections.abc import Collection
from dataclasses import dataclass
from math import prod

import numpy as np

from sqlve.planning.orders import heuristics
from sqlve.planning.orders.search import Elimination
from sqlve.planning.steps import Leaf, Relation, Scope, Step, postorder

# In nanoseconds of one core, which is also about what one operation on one row takes.
COMPILED_OPERATION = 110_000
COMPILED_LOOK_UP = 6_000_000
MOVE = 3_000
JOIN, FETCHED_CELL, LISTED_CELL = 8.0, 1.0, 20.0
CACHED_CELLS = 2**19  # fetching from a look-up of this size costs twice as much
MOST_PATTERNS, LARGEST_LOOK_UP = 2**16, 2**22
SEARCH_SHARE = 0.08


@dataclass(frozen=True)
class RowPrices:
    """Nanoseconds a row, with what is done once shared among the `rows`."""

    rows: float
    most_gates: int = 60_000
    """The engine holds a vector of 16 kB for each gate, on each thread."""
    look_up_columns: int = 1600

    def lists(self, patterns: float, cells: float) -> bool:
        """Whether a table of `cells` may be listed for each pattern of its columns."""
        fits = 0 < cells <= self.look_up_columns and patterns * cells <= LARGEST_LOOK_UP
        return fits and patterns <= MOST_PATTERNS and self.rows >= max(16 * patterns, 10_000)

    def fetch(self, patterns: float, cells: float) -> float:
        if patterns == 1:
            return 0.0
        size = patterns * cells
        once = COMPILED_LOOK_UP + COMPILED_OPERATION * cells + LISTED_CELL * size
        return JOIN + FETCHED_CELL * cells * (1 + min(size / CACHED_CELLS, 3)) + once / self.rows


def row_tree(elimination: Elimination, observed: Collection[Leaf], prices: RowPrices) -> Relation:
    """Anneal the better of two heuristic trees, for as long as that could pay for itself."""
    network = elimination.network
    graph = heuristics.primal_graph(leaf.scope for leaf in network.leaves)
    starts = [
        elimination.tree(
            heuristics.heuristic_order(name, graph, network.sizes, elimination.phases), eager=True
        )
        for name in ("min_fill", "weighted_min_fill")
    ]
    tree = min((_Tree(root, elimination, observed, prices) for root in starts), key=_Tree.price)
    best, sweeps, spent, rounds = tree.state(), 50, 0.0, 0
    random = np.random.default_rng(0)
    while len(tree.joins) > 1 and rounds < 8 and tree.operations() < 50 * prices.most_gates:
        allowed = min(SEARCH_SHARE * best[0] * prices.rows, 4e9) - spent
        sweeps = min(sweeps, int(allowed / (MOVE * len(tree.joins))), 600)
        if sweeps < 30:
            break
        tree.anneal(np.geomspace(0.35, 0.02, sweeps).tolist(), random)
        spent += MOVE * len(tree.joins) * sweeps
        best = min(best, tree.state(), key=lambda state: state[0])
        sweeps, rounds = 4 * sweeps, rounds + 1
    return tree.steps(*best[1:])


class _Cells(dict[int, float]):
    """The cells of a scope that is given as a bit mask."""

    def __init__(self, sizes: list[float]) -> None:
        self.by_size: dict[float, int] = {}
        for variable, size in enumerate(sizes):
            self.by_size[size] = self.by_size.get(size, 0) | 1 << variable

    def __missing__(self, mask: int) -> float:
        counts = [(size, (mask & same).bit_count()) for size, same in self.by_size.items()]
        self[mask] = cells = min(prod([size ** min(count, 20) for size, count in counts]), 1e100)
        return cells


class _Tree:
    """Two-way joins over the leaves, with scopes as bit masks. A rotation turns ((a b) c) into ((a c) b)."""

    def __init__(
        self, root: Relation, elimination: Elimination, observed: Collection[Leaf], prices: RowPrices
    ) -> None:
        self.network, self.op, self.prices = elimination.network, elimination.last, prices
        self.cells = _Cells(self.network.sizes)
        self.leaves: dict[int, Relation] = {}
        self.left: list[int] = []
        self.right: list[int] = []
        self.masks: list[int] = []
        self.patterns: list[float] = []
        self.fetches: list[float] = []
        index: dict[Relation, int] = {}
        for node in postorder([root]):
            if isinstance(node, Step) and len(node.inputs) == 1:
                index[node] = index[node.inputs[0]]
                self.masks[index[node]] = _mask(node.scope)
                continue
            index[node] = len(self.masks)
            left, right = [index[relation] for relation in node.inputs] or (-1, -1)
            cells = self.network.cells(node.scope) if node in observed else 0.0
            if left < 0:
                self.leaves[index[node]] = node
            self.left.append(left)
            self.right.append(right)
            self.masks.append(_mask(node.scope))
            self.patterns.append(cells + 1 if left < 0 else self.patterns[left] * self.patterns[right])
            self.fetches.append(2 * cells)
        self.root = index[root]
        self.joins = [node for node, left in enumerate(self.left) if left >= 0]
        self.costs = [0.0] * len(self.masks)
        self.compiled = COMPILED_OPERATION / prices.rows
        self._price_joins()

    def _price_joins(self) -> None:
        for node in self.joins:
            a, b = self.left[node], self.right[node]
            cluster, fetched = self.masks[a] | self.masks[b], self.fetches[a] + self.fetches[b]
            found = self._join(cluster, self.masks[node], self.patterns[node], fetched)
            self.costs[node], self.fetches[node] = found

    def _join(self, cluster: int, scope: int, patterns: float, fetched: float) -> tuple[float, float]:
        """What a join costs, and what fetching its result costs a join above it that is not listed."""
        cells, prices = self.cells[scope], self.prices
        operations = 2 * self.cells[cluster] - cells
        if prices.lists(patterns, cells):
            return operations * (self.compiled + patterns / prices.rows), prices.fetch(patterns, cells)
        return operations * (self.compiled + 1) + fetched, 0.0

    def price(self) -> float:
        return sum(self.costs)

    def operations(self) -> float:
        return sum(self.cells[self.masks[self.left[n]] | self.masks[self.right[n]]] for n in self.joins)

    def state(self) -> tuple[float, list[int], list[int], list[int]]:
        return self.price(), self.left.copy(), self.right.copy(), self.masks.copy()

    def anneal(self, temperatures: list[float], random: np.random.Generator) -> None:
        left, right, masks, join = self.left, self.right, self.masks, self._join
        patterns, fetches, costs, size = self.patterns, self.fetches, self.costs, len(self.joins)
        for temperature in temperatures:
            ratios = np.exp(temperature * random.standard_exponential(size)).tolist()
            for top, choice, ratio in zip(self.joins, random.integers(0, 4, size).tolist(), ratios):
                inner, c = (left[top], right[top]) if choice & 1 else (right[top], left[top])
                if left[inner] < 0:
                    inner, c = c, inner
                    if left[inner] < 0:
                        continue
                a, b = (left[inner], right[inner]) if choice & 2 else (right[inner], left[inner])
                cluster, both = masks[a] | masks[c], patterns[a] * patterns[c]
                scope = cluster & (masks[b] | masks[top])
                lower, fetch = join(cluster, scope, both, fetches[a] + fetches[c])
                allowed = (costs[inner] + costs[top] + 2) * ratio - 2
                if lower > allowed:
                    continue
                upper, _ = join(scope | masks[b], masks[top], patterns[top], fetch + fetches[b])
                if lower + upper <= allowed:
                    left[inner], right[inner], left[top], right[top] = a, c, inner, b
                    masks[inner], patterns[inner], fetches[inner] = scope, both, fetch
                    costs[inner], costs[top] = lower, upper

    def steps(self, left: list[int], right: list[int], masks: list[int]) -> Relation:
        nodes = [self.root]
        made: dict[int, Relation] = {}
        for node in nodes:
            nodes += [left[node], right[node]] if left[node] >= 0 else []
        for node in reversed(nodes):
            inputs = (self.leaves[node],) if left[node] < 0 else (made[left[node]], made[right[node]])
            scope = frozenset(v for relation in inputs for v in relation.scope if masks[node] >> v & 1)
            as_it_is = left[node] < 0 and scope == inputs[0].scope
            made[node] = inputs[0] if as_it_is else self.network.step(self.op, inputs, scope)
        return made[self.root]


def _mask(scope: Scope) -> int:
    return sum(1 << variable for variable in scope)
