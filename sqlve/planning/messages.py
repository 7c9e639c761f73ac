"""Cluster-tree elimination: the message along each edge, in each direction, as steps."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlve.planning.costs import Tuning
from sqlve.planning.network import Network, unit
from sqlve.planning.orders import heuristics
from sqlve.planning.propagation import propagate
from sqlve.planning.steps import Op, Relation, Scope
from sqlve.planning.trees import contraction_tree

Edge = tuple[int, int]
MAX_DEGREE = 6
MAX_INLINE = 24


@dataclass(frozen=True)
class Message:
    """`relation` is None where a message would eliminate an inner variable after an outer one."""

    relation: Relation | None
    past_inner: bool


@dataclass(frozen=True)
class Messages:
    """The `inner` variables go first, by `inner_op`, and the others by `op`.

    Nodes past the clusters are relays: a cluster with many neighbors hears from them through a tree
    of relays, so that its messages do not cost the square of its degree.
    """

    network: Network
    tuning: Tuning
    op: Op
    inner: Scope
    inner_op: Op
    max_separator: int | None
    separators: Sequence[Mapping[int, Scope]]
    """For each node, what it shares with each neighbor."""
    carriers: Mapping[Edge, Edge]
    """For each edge between clusters, the edge between nodes that carries its message."""
    held: Sequence[Sequence[Relation]]
    sent: Mapping[Edge, Message]

    def with_held(self, changes: Mapping[int, Sequence[Relation]]) -> "Messages":
        """Replace what some clusters hold, and send again the messages that lead away from them."""
        held = [changes.get(node, relations) for node, relations in enumerate(self.held)]
        sent = dict(self.sent)
        stale = [(node, other) for node in changes for other in self.separators[node]]
        for source, target in stale:
            if sent.pop((source, target), None):
                stale += [(target, other) for other in self.separators[target] if other != source]
        changed = replace(self, held=held, sent=sent)
        for source, near in enumerate(self.separators):
            for target in near:
                propagate((source, target), sent, self._heard, changed.along)
        return changed

    def _heard(self, edge: Edge) -> list[Edge]:
        source, target = edge
        return [(other, source) for other in self.separators[source] if other != target]

    def along(self, edge: Edge) -> Message:
        """A new message, from what its sender holds and has heard."""
        source, target = edge
        return self._message(source, self._heard(edge), self.separators[source][target])

    def relations(self) -> list[Relation]:
        return [message.relation for message in self.sent.values() if message.relation]

    def belief(self, cluster: int, keep: Scope) -> Relation | None:
        return self._message(cluster, [(other, cluster) for other in self.separators[cluster]], keep).relation

    def _message(self, node: int, heard: list[Edge], keep: Scope) -> Message:
        messages = [self.sent[edge] for edge in heard]
        relations = [*self.held[node], *(message.relation for message in messages if message.relation)]
        gone = {variable for relation in relations for variable in relation.scope} - keep
        # A variable that others determine may go at any time.
        free = {v for v in gone if v not in self.network.auxiliary or v in self.network.chance}
        past_inner = any(message.past_inner for message in messages) or not self.inner.issuperset(free)
        if any(message.relation is None for message in messages) or (past_inner and self.inner & keep):
            return Message(None, past_inner)
        ops = {variable: self.inner_op if variable in self.inner else self.op for variable in gone}
        if self.max_separator is not None and not self.inner:
            return Message(self._streamed(relations, keep), past_inner)
        network, phases = self.network, {variable: int(variable not in self.inner) for variable in gone}
        order, rest = heuristics.remove_ears(
            [r.scope for r in relations], ((gone & self.inner) or gone).__contains__
        )
        if len(order) < len(gone):
            order += heuristics.heuristic_order(
                "weighted_min_fill", heuristics.primal_graph(rest), network.sizes, phases
            )
        last = self.inner_op if self.inner & keep else self.op
        return Message(contraction_tree(network, relations, order, ops, last, eager=True), past_inner)

    def _streamed(self, relations: list[Relation], keep: Scope) -> Relation:
        """One pipeline of joins, which groups only where the result is no wider than a separator may be."""
        network, waiting = self.network, list(relations or [unit()])
        widest = max(self.max_separator or 0, len(keep))
        result = max(waiting, key=lambda relation: (not relation.is_filter, relation.rows))
        waiting.remove(result)
        depth = 0
        while waiting or not result.scope <= keep or result.is_filter:
            so_far = result
            nearest = sorted(waiting, key=lambda other: network.cells(other.scope - so_far.scope))[:1]
            waiting = [relation for relation in waiting if relation not in nearest]
            cluster = result.scope.union(*(relation.scope for relation in nearest))
            needed = cluster & keep.union(*(relation.scope for relation in waiting))
            result = network.step(self.op, (result, *nearest), needed if len(needed) <= widest else cluster)
            result.inline = (
                len(needed) > widest and result.work > self.tuning.small_work and depth < MAX_INLINE
            )
            depth = depth + 1 if result.inline else 0
        return result


def with_relays(
    clusters: Sequence[Scope], edges: Collection[Edge]
) -> tuple[list[dict[int, Scope]], dict[Edge, Edge]]:
    """The separators of each node and the carrier of each edge, for `Messages`."""
    separators: list[dict[int, Scope]] = [{} for _ in clusters]
    for one, other in edges:
        separators[one][other] = separators[other][one] = clusters[one] & clusters[other]
    # A cluster's neighbor may itself have put relays in between, so note who stands for whom.
    owner = list(range(len(clusters)))
    for cluster in range(len(clusters)):
        near = separators[cluster]
        while len(near) > MAX_DEGREE:
            ranked = sorted(near, key=lambda node: (len(near[node]), sorted(near[node])))
            pairs = list(zip(ranked[::2], ranked[1::2]))
            for pair in [p for p in pairs if near[p[0]] == near[p[1]]] or pairs[: len(near) - MAX_DEGREE]:
                relay = len(separators)
                owner.append(cluster)
                separators.append({node: near.pop(node) for node in pair})
                for node in pair:
                    separators[node][relay] = separators[node].pop(cluster)
                near[relay] = separators[relay][cluster] = _union(separators[relay].values())
    crossings = ((node, other) for node, near in enumerate(separators) for other in near)
    return separators, {(owner[a], owner[b]): (a, b) for a, b in crossings if owner[a] != owner[b]}


def _union(scopes: Iterable[Scope]) -> Scope:
    return frozenset[int]().union(*scopes)
