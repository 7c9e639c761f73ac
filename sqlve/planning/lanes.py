"""Choose the variables whose states become value columns."""

import heapq
from collections.abc import Collection, Iterable, Mapping, Sequence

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

    def toggled(self, factors: Mapping[int, float]) -> list[float]:
        """The lanes if some variables' sizes were multiplied in."""
        lanes = self.lanes
        for variable, factor in factors.items():
            lanes = [
                width * factor if variable in scope else width for width, scope in zip(lanes, self.scopes)
            ]
        return lanes

    def price(self, lanes: list[float]) -> float:
        terms, width, *widths = lanes
        if max(width, *widths) > 1.001 * self.tuning.max_lanes or terms > 8.001 * self.tuning.max_lanes:
            return float("inf")
        if not self.tuning.lane_price:
            return -terms
        # With zeros, spreading a variable over lanes leaves as many rows, each of them wider.
        joined, kept, *rows = map(_occupied, self.cells, self.rows, lanes)
        seconds = terms * self.tuning.lane_price + joined * (costs.JOINED_ROW + terms * costs.JOINED_CELL)
        if self.cells[0] / terms > 1.001 * self.cells[1] / width:
            seconds += joined * (costs.GROUPED_ROW + width * costs.GROUPED_CELL)
            seconds += kept * (costs.GROUP + width * costs.GROUP_CELL)
        else:
            seconds += kept * (1 + width) * costs.WRITTEN_CELL
        if len(rows) > 1:
            built, across = min(zip(rows, widths))
            seconds += (
                built * (costs.BUILT_ROW + across * costs.BUILT_CELL) + joined * across * costs.JOINED_CELL
            )
        for pivoted, plain, across in zip(self.pivoted, self.rows[2:], widths):
            if pivoted and across > 1:
                seconds += across * 3 * self.tuning.lane_price + plain * costs.PIVOTED_ROW
        return seconds


def _occupied(cells: float, rows: float, lanes: float) -> float:
    """The keys that have a nonzero value in some lane."""
    return min(cells / lanes, rows / (1 + (lanes - 1) * max(rows / cells, 0.05)))


def choose_lanes(
    steps: Sequence[Step], laned: Collection[Relation], network: Network, tuning: Tuning
) -> frozenset[int]:
    """Add the lanes that save most time until none does. Inputs not held `laned` need a pivot."""
    users: dict[int, list[_Priced]] = {}
    barred = {v for step in steps for relation in step.inputs if relation.is_filter for v in relation.scope}
    for step in steps:
        priced = _Priced(step, network, tuning, [relation not in laned for relation in step.inputs])
        for variable in step.cluster - barred:
            if network.domains[variable].coded and 1 < network.sizes[variable] <= tuning.max_lanes:
                users.setdefault(variable, []).append(priced)

    # A step needs no GROUP BY only once all that it eliminates is a lane, so those come as one move too.
    gone = (step.cluster - step.scope for step in steps)
    groups = dict.fromkeys(
        tuple(sorted(group)) for group in gone if 1 < len(group) <= 6 and users.keys() >= group
    )
    moves = [*((variable,) for variable in users), *groups]
    lanes: set[int] = set()

    def changes(move: Iterable[int], adding: bool) -> dict[_Priced, list[float]]:
        factors = {
            v: network.sizes[v] if adding else 1 / network.sizes[v] for v in move if (v in lanes) != adding
        }
        affected = dict.fromkeys(priced for variable in factors for priced in users[variable])
        return {priced: priced.toggled(factors) for priced in affected}

    def loss(move: Iterable[int], adding: bool) -> float:
        return sum([priced.price(widths) - priced.now for priced, widths in changes(move, adding).items()])

    def make(move: Iterable[int], adding: bool) -> None:
        for priced, widths in changes(move, adding).items():
            priced.lanes, priced.now = widths, priced.price(widths)
        (lanes.update if adding else lanes.difference_update)(move)

    for _ in range(2):
        heap = sorted((loss(move, True), move) for move in moves)
        while heap and heap[0][0] < 0:
            _, move = heapq.heappop(heap)
            change = loss(move, True)
            if heap and change > heap[0][0]:
                heapq.heappush(heap, (change, move))
            elif change < 0:
                make(move, True)
        before = len(lanes)
        for variable in sorted(lanes):
            if loss([variable], False) < 0:
                make([variable], False)
        if len(lanes) == before:
            break
    return frozenset(lanes)
