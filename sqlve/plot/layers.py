"""Place the boxes of an acyclic graph in rows, so that links point down and seldom cross."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from statistics import fmean

from sqlve.plot.canvas import Point

GAP, ROW_GAP, MARGIN, SWEEPS = 14, 42, 14, 12


@dataclass
class Layers:
    """`corners` are the top left of each box. Each edge's route starts and ends on a box's border."""

    corners: list[Point]
    routes: list[list[Point]]
    width: float
    height: float


def layers(boxes: Sequence[Point], edges: Sequence[tuple[int, int]], top: float, pointed: int = 0) -> Layers:
    """`boxes` are widths and heights, and `edges` pairs of positions among them.

    The last `pointed` boxes hold diamonds, on whose upper sides the routes end.

    >>> layers([(20, 10), (20, 10)], [(0, 1)], top=0).routes
    [[(24.0, 10), (24.0, 52)]]
    """
    rank, sizes, paths = _ranks(len(boxes), edges), list(boxes), []
    for start, end in edges:  # a long edge gets a gap of its own in each row that it passes
        passed = range(rank[start] + 1, rank[end])
        paths.append([start, *range(len(rank), len(rank) + len(passed)), end])
        rank += passed
        sizes += [(0, 0)] * len(passed)
    above: dict[int, list[int]] = {node: [] for node in range(len(rank))}
    below: dict[int, list[int]] = {node: [] for node in range(len(rank))}
    for upper, lower in (pair for path in paths for pair in pairwise(path)):
        above[lower].append(upper)
        below[upper].append(lower)
    rows: list[list[int]] = [[] for _ in range(max(rank, default=0) + 1)]
    for node, row in enumerate(rank):
        rows[row].append(node)

    x = _centres(rows, [width for width, _ in sizes], above, below)
    heights = [max((sizes[node][1] for node in row), default=0) for row in rows]
    y = list(accumulate((height + ROW_GAP for height in heights), initial=top))

    def port(node: int, other: int, others: list[int]) -> float:
        share = (sorted(others, key=x.__getitem__).index(other) + 1) / (len(others) + 1)
        return x[node] + (share - 0.5) * sizes[node][0]

    routes = []
    for start, *between, end in paths:
        route = [(port(start, [*between, end][0], below[start]), y[rank[start]] + sizes[start][1])]
        if sizes[start][1] < heights[rank[start]]:
            route.append((route[0][0], y[rank[start]] + heights[rank[start]]))
        route += [(x[node], y[rank[node]] + down) for node in between for down in (0, heights[rank[node]])]
        across, down = port(end, [start, *between][-1], above[end]), y[rank[end]]
        if end >= len(boxes) - pointed:
            down += abs(across - x[end]) * sizes[end][1] / sizes[end][0]
        routes.append([*route, (across, down)])
    corners = [(x[node] - width / 2, y[rank[node]]) for node, (width, _) in enumerate(boxes)]
    right = max((x[node] + width / 2 for node, (width, _) in enumerate(sizes)), default=0)
    return Layers(corners, routes, right + MARGIN, y[-1] - ROW_GAP + MARGIN)


def _ranks(count: int, edges: Sequence[tuple[int, int]]) -> list[int]:
    parents: dict[int, list[int]] = {node: [] for node in range(count)}
    children: dict[int, list[int]] = {node: [] for node in range(count)}
    for start, end in edges:
        parents[end].append(start)
        children[start].append(end)
    order, rank = list(TopologicalSorter(parents).static_order()), [0] * count
    for node in order:
        rank[node] = max((rank[parent] + 1 for parent in parents[node]), default=0)
    for node in reversed(order):  # moving these down shortens more edges than it stretches
        if children[node] and len(children[node]) >= len(parents[node]):
            rank[node] = min(rank[child] for child in children[node]) - 1
    return rank


def _centres(
    rows: list[list[int]],
    widths: Sequence[float],
    above: Mapping[int, list[int]],
    below: Mapping[int, list[int]],
) -> list[float]:
    """Sweep down and up, and move each box towards the mean of its neighbors."""
    x = [0.0] * len(widths)
    for sweep in range(SWEEPS):
        for row in rows[:: -1 if sweep % 2 else 1]:
            wanted = {}
            for node in row:
                near = (
                    (below if sweep % 2 else above)[node] if sweep < SWEEPS - 4 else above[node] + below[node]
                )
                wanted[node] = fmean(x[other] for other in near) if near else x[node]
            row.sort(key=wanted.__getitem__)
            for node, centre in zip(row, _spread([wanted[n] for n in row], [widths[n] for n in row])):
                x[node] = centre
    left = min((centre - width / 2 for centre, width in zip(x, widths)), default=0)
    return [centre - left + MARGIN for centre in x]


def _spread(wanted: Sequence[float], widths: Sequence[float]) -> list[float]:
    """The nearest centres at which the boxes keep their order and a gap, by pooling those that collide."""
    packed = list(accumulate(((one + other) / 2 + GAP for one, other in pairwise(widths)), initial=0.0))
    pools: list[list[float]] = []
    for centre, offset in zip(wanted, packed):
        pools.append([centre - offset])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    shifts = [mean for pool in pools for mean in [fmean(pool)] * len(pool)]
    return [shift + offset for shift, offset in zip(shifts, packed)]
