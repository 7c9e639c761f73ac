"""Orders that sweep a graph from one end to the other, behind a single front.

Greedy heuristics start everywhere at once, and on a grid their fronts are wide by the time they meet.
"""

import heapq
from collections.abc import Mapping

from sqlve.planning.orders.heuristics import Graph


def sweep_order(graph: Graph, phase: Mapping[int, int], patience: float) -> list[int]:
    """Order the variables that have a `phase`, lower phases first, as Sloan orders a sparse matrix.

    The next is far from the end, and brings few others into the front. One of those counts as much as
    `patience` edges of distance.
    """
    ahead: dict[int, int] = {}
    order: list[int] = []
    for variable in graph:
        if variable not in ahead:
            start, distances = _ends(graph, variable)
            ahead |= distances
            order += _swept(graph, start, distances, patience)
    return sorted((variable for variable in order if variable in phase), key=phase.__getitem__)


def _swept(graph: Graph, start: int, ahead: Mapping[int, int], patience: float) -> list[int]:
    """The component of `start`."""
    strangers = {variable: len(graph[variable]) for variable in ahead}  # neighbors that the front has not met
    met: set[int] = set()
    done: dict[int, None] = {}
    heap: list[tuple[float, int]] = []

    def meet(variable: int) -> None:
        met.add(variable)
        for other in graph[variable]:
            strangers[other] -= 1
        for other in (variable, *graph[variable]):
            if other in met and other not in done:
                heapq.heappush(heap, (patience * strangers[other] - ahead[other], other))

    meet(start)
    while heap:
        _, variable = heapq.heappop(heap)
        if variable not in done:
            done[variable] = None
            for other in graph[variable] - met:
                meet(other)
    return list(done)


def _ends(graph: Graph, variable: int) -> tuple[int, dict[int, int]]:
    """One of two variables of a component that are far apart, and each one's distance from the other."""
    distances = _distances(graph, variable)
    for _ in range(2):
        distances = _distances(graph, _farthest(graph, distances))
    return _farthest(graph, distances), distances


def _farthest(graph: Graph, distances: Mapping[int, int]) -> int:
    return min(distances, key=lambda variable: (-distances[variable], len(graph[variable]), variable))


def _distances(graph: Graph, start: int) -> dict[int, int]:
    distances, reached = {start: 0}, [start]
    for variable in reached:
        for other in graph[variable]:
            if other not in distances:
                distances[other] = distances[variable] + 1
                reached.append(other)
    return distances
