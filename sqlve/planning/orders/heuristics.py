"""Elimination orders from the graph alone."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import log2
from random import Random
from typing import TypeAlias

from sqlve.errors import InputError, listing

Graph: TypeAlias = dict[int, set[int]]
HEURISTICS = ("min_fill", "weighted_min_fill", "min_neighbors", "min_weight", "max_cardinality")
WIDE = 64  # neighbors; a bucket with more can run only if nearly all its rows are absent
WIDE_EFFORT = 5e6  # members of sets that a heuristic may look at for such buckets


@dataclass(frozen=True)
class Restarts:
    """An order: the cheapest of `trials` runs of a heuristic, all but the first with seeded noise.

    >>> Restarts("min_fill", trials=32, seed=1).trials
    32
    """

    heuristic: str = "min_fill"
    trials: int = 16
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.heuristic, str) or self.heuristic not in HEURISTICS:
            raise InputError(f"there is no order {self.heuristic!r}; use auto, {listing(HEURISTICS)}")
        if not isinstance(self.trials, int) or self.trials < 1:
            raise InputError(f"trials must be at least 1, not {self.trials!r}")
        if not isinstance(self.seed, int):
            raise InputError(f"seed must be a whole number, not {self.seed!r}")


def primal_graph(scopes: Iterable[Iterable[int]]) -> Graph:
    graph: Graph = {}
    for scope in scopes:
        for variable in scope:
            graph.setdefault(variable, set()).update(scope)
    for variable, neighbors in graph.items():
        neighbors.remove(variable)
    return graph


def remove_ears(
    scopes: Iterable[frozenset[int]], removable: Callable[[int], bool]
) -> tuple[list[int], list[set[int]]]:
    """The GYO reduction: eliminate variables that are in one scope, and drop scopes that lie in another.

    This adds no fill. Returns the order and the scopes that are left: none if the model is acyclic.
    """
    edges = {index: set(scope) for index, scope in enumerate(dict.fromkeys(scopes)) if scope}
    users: dict[int, dict[int, None]] = {}
    for index, edge in edges.items():
        for variable in edge:
            users.setdefault(variable, {})[index] = None
    removed: dict[int, list[int]] = {index: [] for index in edges}
    absorbed: dict[int | None, list[int]] = {}
    queue = deque(edges)
    while queue:
        index = queue.popleft()
        if index not in edges:
            continue
        edge = edges[index]
        ears = sorted(variable for variable in edge if len(users[variable]) == 1 and removable(variable))
        removed[index] += ears
        edge.difference_update(ears)
        others = min((users[variable] for variable in edge), key=len, default={})
        host = next((other for other in reversed(others) if other != index and edge <= edges[other]), None)
        if not edge or host is not None:
            absorbed.setdefault(host, []).append(index)
            for variable in edges.pop(index):
                del users[variable][index]
                if len(users[variable]) == 1:
                    queue += users[variable]
    # Depth first, so that the steps of a subtree lie together in memory for every later pass.
    order: list[int] = []
    stack = [*absorbed.get(None, ()), *edges]
    while stack:
        order += reversed(removed[index := stack.pop()])
        stack += absorbed.get(index, ())
    return order[::-1], list(edges.values())


def heuristic_order(
    heuristic: str,
    graph: Graph,
    sizes: Sequence[float],
    phase: Mapping[int, int],
    random: Random | None = None,
) -> list[int]:
    """Order the graph's variables that have a `phase`, lower phases first. The others are kept.

    A bucket costs up to the cube of its width to keep track of. Once wide ones have taken too long,
    maximum cardinality search orders the rest.
    """
    if heuristic == "max_cardinality":
        return _max_cardinality(graph, phase, random)
    graph = {variable: set(neighbors) for variable, neighbors in graph.items()}
    bits = {variable: round(1024 * log2(sizes[variable])) for variable in graph}
    weight = {v: bits[v] + sum(map(bits.__getitem__, neighbors)) for v, neighbors in graph.items()}
    fill = _Fill(graph, sizes if heuristic == "weighted_min_fill" else None) if "fill" in heuristic else None
    spread = 0.0 if random is None else random.choice([0.0, 0.1, 0.3, 0.6])
    noise = {variable: 0.0 if random is None else random.random() for variable in graph}

    def entry(v: int) -> tuple[int, float, float, int]:
        score = fill.of[v] if fill else weight[v] if heuristic == "min_weight" else len(graph[v])
        return phase[v], score * (1 + spread * noise[v]), weight[v] if random is None else noise[v], v

    current = {variable: entry(variable) for variable in graph if variable in phase}
    heap, effort = sorted(current.values()), 0
    order: list[int] = []
    while current:
        if effort > WIDE_EFFORT:
            return order + _max_cardinality(graph, phase, random)
        best = heapq.heappop(heap)
        variable = best[-1]
        if current.get(variable) is not best:
            continue
        del current[variable]
        order.append(variable)
        neighbors = graph[variable]
        changed = set(neighbors)
        for one in neighbors:
            strangers = neighbors - graph[one] - {one}
            if len(neighbors) > WIDE:
                effort += len(neighbors) + len(strangers) * (len(graph[one]) if fill else 10)
            for other in strangers:
                if fill:
                    changed |= fill.before_edge(one, other)
                graph[one].add(other)
                graph[other].add(one)
                weight[one] += bits[other]
                weight[other] += bits[one]
        if fill:
            fill.before_removal(variable)
        for one in graph.pop(variable):
            graph[one].remove(variable)
            weight[one] -= bits[variable]
        for one in changed:
            if one in current:
                current[one] = entry(one)
                heapq.heappush(heap, current[one])
    return order


class _Fill:
    """The weight of the edges that eliminating each variable would add, kept up to date edge by edge.

    Counting afresh would cost the square of a hub's degree for each of its neighbors.
    """

    def __init__(self, graph: Graph, sizes: Sequence[float] | None) -> None:
        self.graph = graph
        self.size = size = {variable: int(sizes[variable]) if sizes else 1 for variable in graph}
        self.mass: Callable[[set[int]], int] = (
            (lambda found: sum(map(size.__getitem__, found))) if sizes else len
        )
        self.around = {variable: self.mass(neighbors) for variable, neighbors in graph.items()}
        self.of = {
            v: sum(size[u] * (self.around[v] - size[u] - self.mass(near & graph[u])) for u in near) // 2
            for v, near in graph.items()
        }

    def before_edge(self, one: int, other: int) -> set[int]:
        common = self.graph[one] & self.graph[other]
        of, size, shared = self.of, self.size, self.mass(common)
        edge = size[one] * size[other]
        for variable in common:
            of[variable] -= edge
        for a, b in (one, other), (other, one):
            of[a] += size[b] * (self.around[a] - shared)
            self.around[a] += size[b]
        return common

    def before_removal(self, variable: int) -> None:
        """The variable's neighbors are a clique by now."""
        size, clique = self.size[variable], self.around[variable]
        for one in self.graph[variable]:
            self.around[one] -= size
            self.of[one] -= size * (self.around[one] - (clique - self.size[one]))


def _max_cardinality(graph: Graph, phase: Mapping[int, int], random: Random | None) -> list[int]:
    """Number next the variable with the most numbered neighbors, and eliminate in reverse."""
    numbered = dict.fromkeys(graph, 0)
    rank = {variable: -phase.get(variable, len(graph) + 2) for variable in graph}
    # Ties go to the variable that was reached first or last, so that the front moves as a whole.
    direction = 1 if random is None else random.choice([1, -1])
    heap = sorted((rank[v], 0, len(graph[v]) + (random.random() if random else 0), v) for v in graph)
    visited, clock = [], 0
    while numbered:
        variable = heapq.heappop(heap)[-1]
        if numbered.pop(variable, None) is None:
            continue
        visited.append(variable)
        for other in graph[variable]:
            if other in numbered:
                numbered[other] += 1
                clock += direction
                heapq.heappush(heap, (rank[other], -numbered[other], clock, other))
    return [variable for variable in reversed(visited) if variable in phase]
