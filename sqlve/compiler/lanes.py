"""Choose the variables whose states become value columns."""

import heapq
from collections.abc import Collection, Sequence

from sqlve.planning import costs
from sqlve.planning.costs import Tuning
from sqlve.planning.network import Network
from sqlve.planning.steps import Relation, Step


class _Priced:
    """A step's time as a function of the lanes of its cluster, its result and its inputs."""

    def __init__(self, step: Step, network: Network, tuning: Tuning, pivoted: Sequence[bool]) -> None:
        self.tuning, self.pivoted = tuning, pivoted
        self.scopes = [step.cluster, step.scope, *(relation.scope for relation in step.inputs)]
        self.cells = [network.cells(scope) for scope in self.scopes]
        self.rows = [step.work, step.rows, *(relation.rows for relation in step.inputs)]
        self.lanes = [1.0] * len(self.scopes)
        self.now = self.price(self.lanes)

    def with_lane(self, variable: int, size: float) -> list[float]:
        return [lanes * size if variable in scope else lanes for lanes, scope in zip(self.lanes, self.scopes)]

    def price(self, lanes: list[float]) -> float:
        terms, width, *widths = lanes
        if max(width, *widths) > self.tuning.max_lanes or terms > 8 * self.tuning.max_lanes:
            return float("inf")
        if not self.tuning.lane_price:
            return -terms
        # With zeros, spreading a variable over lanes leaves as many rows, each of them wider.
        joined, kept, *rows = map(_occupied, self.cells, self.rows, lanes)
        seconds = (terms + 2 * width) * self.tuning.lane_price + joined * (
            costs.JOINED_ROW + terms * costs.JOINED_CELL
        )
        if self.cells[0] / terms > 1.001 * self.cells[1] / width:
            seconds += joined * (costs.GROUPED_ROW + width * costs.GROUPED_CELL)
            seconds += kept * (costs.GROUP + width * costs.GROUP_CELL)
        else:
            seconds += kept * (1 + width) * costs.WRITTEN_CELL
        if len(rows) > 1:
            built, across = min(zip(rows, widths))
            seconds += built * (costs.BUILT_ROW + across * costs.BUILT_CELL)
        for pivoted, plain, across in zip(self.pivoted, self.rows[2:], widths):
            if pivoted and across > 1:
                seconds += across * 3 * self.tuning.lane_price + plain * (
                    costs.GROUP + across * costs.WRITTEN_CELL
                )
        return seconds


def _occupied(cells: float, rows: float, lanes: float) -> float:
    """The keys that have a nonzero value in some lane."""
    return min(cells / lanes, rows / (1 + (lanes - 1) * max(rows / cells, 0.05)))


def choose_lanes(
    steps: Sequence[Step], laned: Collection[Relation], network: Network, tuning: Tuning
) -> frozenset[int]:
    """Add the variable that saves most time until none does. Inputs not held `laned` need a pivot."""
    users: dict[int, list[_Priced]] = {}
    barred = {v for step in steps for relation in step.inputs if relation.is_filter for v in relation.scope}
    for step in steps:
        priced = _Priced(step, network, tuning, [relation not in laned for relation in step.inputs])
        for variable in step.cluster - barred:
            if network.domains[variable].coded and 1 < network.sizes[variable] <= tuning.max_lanes:
                users.setdefault(variable, []).append(priced)

    def loss(variable: int) -> float:
        size = network.sizes[variable]
        return sum(
            [priced.price(priced.with_lane(variable, size)) - priced.now for priced in users[variable]]
        )

    heap = sorted((loss(variable), variable) for variable in users)
    lanes = set()
    while heap:
        _, variable = heapq.heappop(heap)
        change = loss(variable)
        if change >= 0:
            continue
        if heap and change > heap[0][0]:
            heapq.heappush(heap, (change, variable))
        else:
            lanes.add(variable)
            for priced in users[variable]:
                priced.lanes = priced.with_lane(variable, network.sizes[variable])
                priced.now = priced.price(priced.lanes)
    return frozenset(lanes)
