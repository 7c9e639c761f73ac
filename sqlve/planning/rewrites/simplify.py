"""Make a network smaller before its order is chosen: prune, slice and propagate."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from math import prod

import numpy as np
from numpy.typing import NDArray

from sqlve.model import Kind, Rows
from sqlve.model.rows import Number
from sqlve.planning.costs import Tuning
from sqlve.planning.network import Network, nothing
from sqlve.planning.rewrites import defaults
from sqlve.planning.steps import Bound, Leaf


class WipeOut(Exception):
    """Propagation left a factor with no rows."""


def prune_barren(network: Network, needed: Collection[int]) -> None:
    """Drop each variable that is not `needed` and is in no factor but its own conditional table.

    Valid only if such variables are summed, and before any state is ruled out.
    """
    uses = Counter(variable for leaf in network.leaves for variable in leaf.variables)
    own = {leaf.child: leaf for leaf in network.leaves if leaf.child is not None}
    candidates, dropped = list(own), set()
    while candidates:
        variable = candidates.pop()
        if uses[variable] == 1 and variable in own and variable not in needed:
            dropped.add(own[variable])
            network.pruned.add(variable)
            uses.subtract(own[variable].variables)
            candidates += own[variable].variables
    network.leaves = [leaf for leaf in network.leaves if leaf not in dropped]


def simplify(
    network: Network,
    tuning: Tuning,
    outer: set[int],
    upper_bound: Number | None = None,
    propagate: bool = True,
) -> None:
    """Leave leaves that cover exactly the variables that are neither observed nor pruned.

    `outer` are the variables to be eliminated last; auxiliary variables that depend on them alone
    are added to it. Without `propagate` no state is ruled out, so evidence can be added later.
    """
    _leave_large_tables(network, tuning)
    run = _Propagation(network, tuning, upper_bound, propagate)
    try:
        run.to_fixed_point(network.leaves)
        _extend(outer, network)
        run.to_fixed_point(run.break_up_defaults(outer))
        leaves = run.result()
    except WipeOut as wiped:
        network.wiped_out = wiped.args[0]
        leaves = [nothing()]
        network.live.clear()
        network.observed.clear()
        network.sizes = [float(max(domain.size, 1)) for domain in network.domains]
    _extend(outer, network)
    # A table that is read in place still has the states that were ruled out.
    covered = {variable for leaf in leaves if not leaf.in_place for variable in leaf.scope}
    covered |= {v for leaf in leaves if not leaf.is_filter for v in leaf.scope if v not in network.live}
    covered |= network.observed.keys() | network.pruned
    network.leaves = leaves + [network.states_of(v) for v in range(len(network.names)) if v not in covered]


def _extend(outer: set[int], network: Network) -> None:
    for variable, determinants in network.auxiliary.items():
        if all(other in outer or other in network.observed for other in determinants):
            outer.add(variable)


def value_range(leaf: Leaf) -> tuple[Number, Number]:
    """The least and the greatest value of a leaf's rows, listed or absent."""
    values = [] if leaf.absent is None else [leaf.absent]
    if isinstance(leaf.table, Bound) and leaf.table.rows:
        values += [leaf.table.least, leaf.table.most]
    elif isinstance(leaf.table, Rows) and leaf.table.values is not None and len(leaf.table):
        listed = leaf.table.values
        values += listed[[listed.argmin(), listed.argmax()]].tolist()
    return min(values, default=0), max(values, default=0)


def _leave_large_tables(network: Network, tuning: Tuning) -> None:
    """Mark the tables in memory that are better loaded once and sliced by the engine."""
    uses = Counter(leaf.table for leaf in network.leaves)
    for index, leaf in enumerate(network.leaves):
        if not isinstance(leaf.table, Rows):
            continue
        size = len(leaf.table)
        by_parents = leaf.absent is not None and leaf.child is not None
        if by_parents:
            size *= network.domains[leaf.child or 0].size
        shared = size > tuning.slice_rows / 256 and size * uses[leaf.table] > 16 * tuning.slice_rows
        if (size > tuning.slice_rows or shared) and leaf.table.labels:
            leaf.in_place = True
        elif by_parents:
            network.leaves[index] = defaults.fill_children(leaf, leaf.table, network)


class _Propagation:
    """Arc consistency on the tables in memory. On clauses it is unit resolution."""

    def __init__(self, network: Network, tuning: Tuning, upper_bound: Number | None, propagate: bool) -> None:
        self.network, self.tuning, self.propagate = network, tuning, propagate
        self.is_bounded = upper_bound is not None
        self.leaves: list[Leaf | None] = []
        self.users: dict[int, list[int]] = defaultdict(list)
        self.alive: dict[int, NDArray[np.bool_]] = {}
        self.limits: dict[object, Number] = {}
        if upper_bound is not None:
            self._limit_costs(upper_bound)

    def _limit_costs(self, upper_bound: Number) -> None:
        """A row is out if it reaches the bound even with the cheapest rows of all other factors."""
        least = [(leaf, value_range(leaf)[0]) for leaf in self.network.leaves if leaf.measure is Kind.COSTS]
        if isinstance(upper_bound, int) and all(isinstance(cost, int) for _, cost in least):
            slack = upper_bound - sum(int(cost) for _, cost in least)
            self.limits = {leaf.origin: cost + slack for leaf, cost in least}

    def to_fixed_point(self, added: Iterable[Leaf]) -> None:
        start = len(self.leaves)
        self.leaves += added
        queue: deque[int] = deque()
        for index, leaf in enumerate(self.leaves[start:], start):
            if leaf is not None and not leaf.in_place:
                queue.append(index)
                for variable in leaf.variables:
                    self.users[variable].append(index)
        waiting = set(queue)
        while queue:
            index = queue.popleft()
            for variable in self._revise(index):
                again = [other for other in self.users[variable] if other not in waiting]
                queue += again
                waiting.update(again)
            waiting.remove(index)

    def _revise(self, index: int) -> list[int]:
        """Drop a leaf's dead rows, then the states that it no longer supports. Returns their variables."""
        leaf, network = self.leaves[index], self.network
        if leaf is None or leaf.in_place:
            return []
        if not self.alive.keys().isdisjoint(leaf.variables):
            leaf = self._without_dead_rows(leaf)
        rows = leaf.table
        assert isinstance(rows, Rows)
        if leaf.absent is not None:
            leaf = self._sliced(leaf) if len(rows) else leaf.with_rows((), _no_columns(rows), leaf.absent)
            if leaf.variables and not self._worth_tabulating(leaf):
                self.leaves[index] = leaf
                return []
            assert isinstance(leaf.table, Rows)
            leaf = defaults.tabulate(leaf, leaf.table, network)
            rows = leaf.table
            assert isinstance(rows, Rows)
        if rows.values is not None and (limit := self.limits.get(leaf.origin)) is not None:
            rows = rows.take(rows.values < limit)
            leaf = leaf.with_rows(leaf.variables, rows)
        self.leaves[index] = leaf
        if not len(rows):
            raise WipeOut(leaf)
        if not self.propagate or (len(rows) > 1 and self._is_full(leaf) and self._all_plural(leaf)):
            return []
        return [v for column, v in enumerate(leaf.variables) if self._restrict(v, rows.codes[:, column])]

    def _all_plural(self, leaf: Leaf) -> bool:
        return all(self.network.sizes[v] > 1 or v in self.network.observed for v in leaf.variables)

    def _is_full(self, leaf: Leaf) -> bool:
        network = self.network
        exact = all(not network.domains[v].columns or v in network.live for v in leaf.variables)
        return exact and leaf.rows == network.cells(leaf.variables)

    def _restrict(self, variable: int, supported: NDArray[np.int32]) -> bool:
        network = self.network
        domain = network.domains[variable]
        alive = np.zeros(domain.span, bool)
        alive[supported] = True
        count = np.count_nonzero(alive)
        # An open domain is restricted even by all its states: it may have more when a script is run.
        if count == network.sizes[variable] and (
            variable in self.alive or (count > 1 and not domain.columns)
        ):
            return False
        self.alive[variable] = alive
        network.live[variable] = np.flatnonzero(alive).astype(np.int32)
        network.sizes[variable] = float(count)
        if count == 1:
            network.observed[variable] = int(supported[0])
        return True

    def _without_dead_rows(self, leaf: Leaf) -> Leaf:
        rows = leaf.table
        assert isinstance(rows, Rows)
        keep = np.ones(len(rows), bool)
        for column, variable in enumerate(leaf.variables):
            if variable in self.alive:
                keep &= self.alive[variable][rows.codes[:, column]]
        return leaf if keep.all() else leaf.with_rows(leaf.variables, rows.take(keep), leaf.absent)

    def _sliced(self, leaf: Leaf) -> Leaf:
        observed = self.network.observed
        if observed.keys().isdisjoint(leaf.variables):
            return leaf
        if leaf.in_place:
            leaf.scope = frozenset(variable for variable in leaf.variables if variable not in observed)
            leaf.rows /= prod(max(self.network.domains[v].size, 1) for v in leaf.variables if v in observed)
            return leaf
        assert isinstance(leaf.table, Rows)
        columns = [column for column, variable in enumerate(leaf.variables) if variable not in observed]
        rows = Rows((), leaf.table.codes[:, columns], leaf.table.values)
        return leaf.with_rows(tuple(leaf.variables[column] for column in columns), rows, leaf.absent)

    def _chain_size(self, leaf: Leaf) -> float:
        return (leaf.rows + 1) * sum(self.network.sizes[variable] for variable in leaf.variables)

    def _worth_tabulating(self, leaf: Leaf) -> bool:
        limit = self.tuning.tabulate_cells
        return self.network.cells(leaf.variables) <= max(limit, min(self._chain_size(leaf), 1024 * limit))

    def break_up_defaults(self, outer: set[int]) -> list[Leaf]:
        """Turn the tables that still have a default into chains, or else leave them as filters."""
        links = []
        for index, leaf in enumerate(self.leaves):
            if leaf is None or leaf.in_place or leaf.absent is None:
                continue
            assert isinstance(leaf.table, Rows)
            if self._chain_size(leaf) <= 4096 * self.tuning.tabulate_cells:
                links += defaults.chain(leaf, leaf.table, self.network, outer)
                self.leaves[index] = None
            else:
                leaf.in_place = True
        return links

    def result(self) -> list[Leaf]:
        sliced = [self._sliced(leaf) for leaf in self.leaves if leaf is not None]
        return [leaf for leaf in sliced if leaf.weighted or leaf.in_place or not self._says_nothing(leaf)]

    def _says_nothing(self, leaf: Leaf) -> bool:
        # Costs that are otherwise ignored still count towards an upper bound.
        counts_towards_bound = self.is_bounded and leaf.measure is Kind.COSTS
        return self.propagate and not counts_towards_bound and self._is_full(leaf)


def _no_columns(rows: Rows) -> Rows:
    return Rows((), rows.codes[:, :0], rows.values)
