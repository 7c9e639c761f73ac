"""The upward pass of an order, as buckets and as a tree of two-way joins."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count

from sqlve.planning.network import Network, unit
from sqlve.planning.steps import Op, Relation, Scope, Step, postorder

MAX_JOIN = 8  # engines plan a join of many tables slowly
VAST_WIDTH, VAST_ROWS = 150, 1e30


def is_vast(relation: Relation) -> bool:
    """Whether a relation is slow even to plan with, and can be had only if its estimate is wildly off."""
    return len(relation.scope) > VAST_WIDTH and relation.rows > VAST_ROWS


class _Buckets:
    """Each relation waits in the bucket of its first variable. The last bucket is for the answer."""

    def __init__(self, order: Sequence[int], relations: Iterable[Relation]) -> None:
        self.position = {variable: index for index, variable in enumerate(order)}
        self.waiting: list[list[Relation]] = [[] for _ in range(len(order) + 1)]
        for relation in relations:
            self.place(relation)

    def place(self, relation: Relation) -> None:
        last, position = len(self.waiting) - 1, self.position
        self.waiting[min([position.get(v, last) for v in relation.scope], default=last)].append(relation)


def bucket_steps(network: Network, order: Sequence[int], ops: Mapping[int, Op], last: Op) -> Step:
    """The textbook form: a step for each bucket, and a last one that joins what is left."""
    buckets = _Buckets(order, network.leaves)
    for variable, inputs in zip(order, buckets.waiting):
        step = join_all(network, ops[variable], inputs)
        step.scope = step.cluster - {variable}
        network.estimate(step)
        buckets.place(step)
    return join_all(network, last, buckets.waiting[-1] or [unit()])


def join_all(network: Network, op: Op, inputs: Sequence[Relation]) -> Step:
    """One join, but for the small inputs of a crowded bucket, which meet each other first."""
    tables = sorted((relation for relation in inputs if not relation.is_filter), key=lambda r: r.rows)
    heap = [(relation.rows, index, relation) for index, relation in enumerate(tables)]
    ticket = count(len(heap))
    while len(heap) > MAX_JOIN:
        group = tuple(heapq.heappop(heap)[-1] for _ in range(min(MAX_JOIN, len(heap) - MAX_JOIN + 1)))
        step = network.step(op, group)
        heapq.heappush(heap, (step.rows, next(ticket), step))
    joined = [relation for *_, relation in sorted(heap)]
    return network.step(op, (*joined, *(relation for relation in inputs if relation.is_filter)))


def contraction_tree(
    network: Network,
    relations: Sequence[Relation],
    order: Sequence[int],
    ops: Mapping[int, Op],
    last: Op,
    eager: bool,
    on_vast: Callable[[Relation], None] | None = None,
) -> Relation:
    """The buckets as two-way joins. If `eager`, a variable goes as soon as all its factors have met.

    `on_vast` is shown the first message that is vast, before the rest of the tree is built.
    """
    buckets, given = _Buckets(order, relations), set(relations)
    uses = Counter(variable for relation in relations for variable in relation.scope)
    depth: dict[Relation, int] = {}

    def joiner(op: Op) -> Callable[[Relation, Relation], Step]:
        def join(one: Relation, other: Relation) -> Step:
            shared = one.scope & other.scope
            for variable in shared:
                uses[variable] -= 1
            scope = one.scope | other.scope
            if eager:
                scope = scope.difference([v for v in shared if uses[v] == 1 and ops.get(v) is op])
            return network.step(op, (one, other), scope)

        return join

    joins = {op: joiner(op) for op in Op}
    for variable, inputs in zip(order, buckets.waiting):
        if not inputs:
            continue
        op = ops[variable]
        message = combine(network, inputs, joins[op], depth)
        if variable in message.scope:
            if isinstance(message, Step) and message.op is op and message not in given:
                message.scope -= {variable}
                network.estimate(message)
            else:
                message = network.step(op, (message,), message.scope - {variable})
        if on_vast is not None and is_vast(message):
            on_vast(message)
            on_vast = None
        buckets.place(message)
    root = combine(network, buckets.waiting[-1] or [unit()], joins[last], depth)
    return network.step(last, (root,)) if root.is_filter else root


def combine(
    network: Network,
    inputs: Sequence[Relation],
    join: Callable[[Relation, Relation], Step],
    depth: dict[Relation, int],
) -> Relation:
    """Join relations two at a time: small with small, shallow with shallow, and filters once covered."""
    if len(inputs) == 1:
        return inputs[0]
    filters = [relation for relation in inputs if relation.is_filter]
    heap = [(r.rows, depth.get(r, 0), index, r) for index, r in enumerate(inputs) if not r.is_filter]
    heapq.heapify(heap)
    ticket = count(len(inputs))
    while len(heap) > 1:
        one = heapq.heappop(heap)
        if len(heap) == 1:
            other = heap.pop()
        else:
            nearest = [heapq.heappop(heap) for _ in range(min(len(heap), 6))]
            other = min(nearest, key=lambda entry: network.joined(one[-1].scope, one[0], entry[-1]))
            for entry in nearest:
                if entry is not other:
                    heapq.heappush(heap, entry)
        step = join(one[-1], other[-1])
        for covered in [found for found in filters if found.scope <= step.scope]:
            filters.remove(covered)
            step = join(step, covered)
        depth[step] = max(one[1], other[1]) + 1
        heapq.heappush(heap, (step.rows, depth[step], next(ticket), step))
    result = heap[0][-1] if heap else filters.pop()
    for remaining in filters:
        result = join(result, remaining)
    return result


def order_of(root: Relation, network: Network, inner: Scope) -> list[int]:
    """The order in which a tree eliminates its variables, the `inner` ones first."""
    order = [
        variable
        for step in postorder([root])
        if isinstance(step, Step)
        for variable in sorted(step.cluster - step.scope, key=network.sizes.__getitem__, reverse=True)
    ]
    return sorted(order, key=lambda variable: variable not in inner)


def is_plain_join(relation: Relation, op: Op) -> bool:
    """Whether a relation is a two-way join of tables that may be regrouped with others of `op`."""
    return (
        isinstance(relation, Step)
        and relation.op is op
        and len(relation.inputs) == 2
        and not relation.inputs[1].is_filter
    )
