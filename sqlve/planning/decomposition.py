"""Tree decompositions, by the names of their variables."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral

from sqlve.errors import InputError, listing
from sqlve.model import Model
from sqlve.model.arguments import as_names, as_tuple

Edge = tuple[int, int]


class Decomposition:
    """A tree of clusters in which the clusters that hold any one variable are connected.

    `edges` are pairs of positions in `clusters`. The trees of a forest are linked by empty separators.

    >>> tree = Decomposition([["a", "b"], ["b", "c"]], [(0, 1)])
    >>> tree.separators, tree.width
    ({(0, 1): frozenset({'b'})}, 1)
    """

    def __init__(self, clusters: Iterable[Iterable[str]], edges: Iterable[Sequence[int]]) -> None:
        listed = [frozenset(as_names(cluster, "a cluster")) for cluster in as_tuple(clusters, "the clusters")]
        self.clusters = tuple(listed) or (frozenset(),)
        parts, linked = _Parts(len(self.clusters)), []
        for given in as_tuple(edges, "the edges"):
            edge = as_tuple(given, "an edge")
            ends = [end for end in edge if isinstance(end, Integral) and 0 <= int(end) < len(self.clusters)]
            if not len(ends) == len(edge) == 2:
                raise InputError(
                    f"the edge {edge} is not a pair of clusters from 0 to {len(self.clusters) - 1}"
                )
            if not parts.unite(*edge):
                raise InputError(f"the edge {tuple(edge)} closes a cycle; a decomposition is a tree")
            linked.append((int(edge[0]), int(edge[1])))
        linked += [(0, index) for index in range(len(self.clusters)) if parts.unite(0, index)]
        self.edges: tuple[Edge, ...] = tuple(linked)
        self._check_running_intersection()

    @cached_property
    def separators(self) -> Mapping[Edge, frozenset[str]]:
        return {(one, other): self.clusters[one] & self.clusters[other] for one, other in self.edges}

    @property
    def width(self) -> int:
        return max(0, max(map(len, self.clusters)) - 1)

    @cached_property
    def holders(self) -> Mapping[str, list[int]]:
        """The clusters that hold each variable, smallest first."""
        holders: dict[str, list[int]] = {}
        for index in sorted(range(len(self.clusters)), key=lambda index: len(self.clusters[index])):
            for name in sorted(self.clusters[index], key=str):
                holders.setdefault(name, []).append(index)
        return holders

    def containing(self, names: Collection[str]) -> Iterable[int]:
        """The clusters that hold all the variables, smallest first."""
        fewest = min(
            (self.holders.get(name, []) for name in names), key=len, default=range(len(self.clusters))
        )
        return (index for index in fewest if self.clusters[index].issuperset(names))

    def rooted(self, root: int = 0) -> list[tuple[int, int | None]]:
        """Each cluster and its parent, parents first."""
        neighbors: list[list[int]] = [[] for _ in self.clusters]
        for one, other in self.edges:
            neighbors[one].append(other)
            neighbors[other].append(one)
        walk: list[tuple[int, int | None]] = [(root, None)]
        for index, parent in walk:
            walk += [(child, index) for child in neighbors[index] if child != parent]
        return walk

    def merged(self, max_separator: int) -> "Decomposition":
        """Merge the neighbors that share more than `max_separator` variables: less space, more time."""
        if not isinstance(max_separator, int) or max_separator < 0:
            raise InputError(f"max_separator counts variables, so it cannot be {max_separator!r}")
        return self._contracted(
            [edge for edge, shared in self.separators.items() if len(shared) > max_separator]
        )

    def maximal(self) -> "Decomposition":
        """Merge each cluster that lies within a neighbor into it."""
        parts, clusters, absorbed = _Parts(len(self.clusters)), list(self.clusters), []
        for edge in self.edges:
            one, other = (clusters[parts.find(end)] for end in edge)
            if one <= other or other <= one:
                parts.unite(*edge)
                clusters[parts.find(edge[0])] = max(one, other, key=len)
                absorbed.append(edge)
        return self._contracted(absorbed).maximal() if absorbed else self

    def check_covers(self, model: Model) -> None:
        model.names(self.holders)
        if missing := [name for name in model.variables if name not in self.holders]:
            raise InputError(f"no cluster of the decomposition holds {listing(missing)}")
        for factor in model.factors:
            if next(iter(self.containing(factor.scope)), None) is None:
                raise InputError(f"no cluster holds {listing(factor.scope)} together, as {factor} needs")

    def elimination_order(self, last: Collection[str]) -> list[str]:
        """From the leaves towards the cluster that has most of the variables that go `last`."""
        root = max(
            range(len(self.clusters)), key=lambda index: sum(name in last for name in self.clusters[index])
        )
        order = [
            name
            for index, parent in reversed(self.rooted(root))
            for name in sorted(self.clusters[index] - (set() if parent is None else self.clusters[parent]))
        ]
        return sorted(order, key=lambda name: name in last)

    def _contracted(self, edges: Iterable[Edge]) -> "Decomposition":
        parts = _Parts(len(self.clusters))
        for edge in edges:
            parts.unite(*edge)
        merged: dict[int, set[str]] = {}
        for index, cluster in enumerate(self.clusters):
            merged.setdefault(parts.find(index), set()).update(cluster)
        position = {part: index for index, part in enumerate(merged)}
        ends = [(position[parts.find(one)], position[parts.find(other)]) for one, other in self.edges]
        return Decomposition(merged.values(), [(one, other) for one, other in ends if one != other])

    def _check_running_intersection(self) -> None:
        top: dict[str, int] = {}
        for index, parent in self.rooted():
            for name in sorted(
                self.clusters[index] - (set() if parent is None else self.clusters[parent]), key=str
            ):
                if top.setdefault(name, index) != index:
                    ends = " and ".join(
                        f"{{{listing(sorted(self.clusters[i]))}}}" for i in (top[name], index)
                    )
                    raise InputError(f"{name} is in the clusters {ends} but not in all those between them")

    def __repr__(self) -> str:
        return f"<Decomposition of {len(self.clusters)} clusters and width {self.width}>"


def buckets_of(scopes: Iterable[Collection[str]], order: Sequence[str]) -> Decomposition:
    """The bucket tree: cluster i holds the i-th variable of the order and its neighbors at that time."""
    position = {name: index for index, name in enumerate(order)}
    clusters, edges = [{name} for name in order], []
    for scope in scopes:
        if scope:
            clusters[min(map(position.__getitem__, scope))].update(scope)
    for index, name in enumerate(order):
        if message := clusters[index] - {name}:
            edges.append((index, min(map(position.__getitem__, message))))
            clusters[edges[-1][1]] |= message
        elif index < len(order) - 1:  # a component's total goes to the last bucket
            edges.append((index, len(order) - 1))
    return Decomposition(clusters, edges)


class _Parts:
    """Disjoint sets of clusters."""

    def __init__(self, size: int) -> None:
        self.above = list(range(size))

    def find(self, index: int) -> int:
        while self.above[index] != index:
            self.above[index] = index = self.above[self.above[index]]
        return index

    def unite(self, one: int, other: int) -> bool:
        one, other = self.find(one), self.find(other)
        self.above[other] = one
        return one != other
