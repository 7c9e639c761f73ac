"""The steps that eliminate a join's variables, and what they and the engine's own join would cost."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from random import Random

from sqlve.aggregates.estimates import Size, join_rows
from sqlve.compiler.aggregates.factors import JoinFactor, JoinModel
from sqlve.planning import costs
from sqlve.planning.costs import Tuning
from sqlve.planning.network import Domain, Network
from sqlve.planning.orders import heuristics
from sqlve.planning.orders.search import Elimination
from sqlve.planning.steps import Leaf, Op, Relation, Scope, Step

MOST_INPUTS = 4
RIVAL_ORDERS = 12
QUICK = 0.05  # seconds, below which no rival order could repay its price


@dataclass(frozen=True)
class Tree:
    network: Network
    root: Relation
    seconds: float


def as_written(model: JoinModel, sizes: Mapping[JoinFactor, Size]) -> tuple[float, float]:
    """The most rows that one of the engine's joins would give, and the seconds for all of them."""
    inner = [size for factor, size in sizes.items() if factor.parent not in sizes]
    outer = [size for factor, size in sizes.items() if factor.parent in sizes]
    rows = join_rows(inner, outer, [model.scope_of([found]) for found in model.conditions]) or [0]
    built = sorted(size.rows for size in sizes.values())[:-1]
    last = costs.GROUPED_ROW if model.join.keys else costs.JOINED_ROW
    return max(rows), sum(built) * costs.BUILT_ROW + sum(rows) * 2 * costs.JOINED_ROW + rows[-1] * last


def best_tree(model: JoinModel, kept: Scope, sizes: Mapping[JoinFactor, Size]) -> Tree:
    """The planner orders the variables that join tables. Each other one goes once nothing reads it."""
    states = [1.0] * len(model.names)
    for size in sizes.values():
        for scope, spread in size.spreads.items():
            for variable in scope:
                states[variable] = max(states[variable], spread.distinct ** (1 / len(scope)))
    network = Network(model.names, [Domain(round(count), {}, coded=False) for count in states])
    for factor, size in sizes.items():
        network.leaves.append(leaf := Leaf(factor, tuple(factor.scope), None))
        leaf.rows = size.grouped(factor.scope).rows
    uses = Counter(variable for leaf in network.leaves for variable in leaf.scope)
    ops = {variable: Op.SUM for variable, count in uses.items() if count > 1}
    tuning = replace(Tuning(), search_share=0)
    elimination = Elimination(network, ops, frozenset(ops), Op.SUM, tuning, network.leaves)
    best = _Placing(model, network, kept, sizes).tree(elimination.search(1)[1])
    graph, random = heuristics.primal_graph(leaf.scope for leaf in network.leaves), Random(0)
    for _ in range(RIVAL_ORDERS if best.seconds > QUICK and len(ops) > 1 else 0):
        order = heuristics.heuristic_order("min_weight", graph, network.sizes, elimination.phases, random)
        rival = _Placing(model, network, kept, sizes).tree(elimination.tree(order, eager=True))
        best = min(best, rival, key=lambda tree: tree.seconds)
    return best


class _Placing:
    """Puts each condition in the first step that has its variables, and prices the steps."""

    def __init__(
        self, model: JoinModel, network: Network, kept: Scope, sizes: Mapping[JoinFactor, Size]
    ) -> None:
        self._network, self._kept, self._sizes = network, kept, sizes
        self._waiting = [Leaf(found, tuple(model.scope_of([found])), None) for found in model.conditions]
        self._seconds = 0.0

    def tree(self, root: Relation) -> Tree:
        placed, _, _ = self._placed(root)
        return Tree(self._network, placed, self._seconds)

    def _grouped(self, size: Size, scope: Scope) -> Size:
        groups = size.grouped(scope)
        self._seconds += size.rows * costs.GROUPED_ROW + groups.rows * (costs.GROUP + costs.GROUP_CELL)
        return groups

    def _placed(self, relation: Relation) -> tuple[Relation, Size, set[Relation]]:
        """Also gives the leaves beneath it."""
        if isinstance(relation, Leaf):
            factor = relation.origin
            assert isinstance(factor, JoinFactor)
            size = self._sizes[factor]
            if factor.parent:
                size = self._sizes[factor.parent].grouped(factor.links).joined(size)
            return relation, self._grouped(size, relation.scope), {relation}
        if len(relation.inputs) == 1:
            return self._placed(relation.inputs[0])
        (one, size, below), (other, other_size, more) = map(self._placed, relation.inputs)
        cluster, below = one.scope | other.scope, below | more
        tested = [leaf for leaf in self._waiting if leaf.scope <= cluster]
        self._waiting = [leaf for leaf in self._waiting if leaf not in tested]
        outside = [leaf.scope for leaf in (*self._network.leaves, *self._waiting) if leaf not in below]
        inputs = _merged(one, other)
        step = Step(Op.SUM, (*inputs, *tested), cluster, cluster & self._kept.union(*outside))
        joined = size.joined(other_size)
        self._seconds += (
            min(size.rows, other_size.rows) * costs.BUILT_ROW + joined.rows * 2 * costs.JOINED_ROW
        )
        size = joined.filtered(len(tested))
        size = size if step.scope == cluster else self._grouped(size, step.scope)
        step.work, step.rows = joined.rows, size.rows
        return step, size, below


def _merged(*inputs: Relation) -> list[Relation]:
    """A join that groups and tests nothing is written as part of its reader."""
    found: list[Relation] = []
    for relation in inputs:
        tests = any(isinstance(p, Leaf) and not isinstance(p.origin, JoinFactor) for p in relation.inputs)
        is_plain = isinstance(relation, Step) and relation.scope == relation.cluster and not tests
        found += relation.inputs if is_plain else [relation]
    return found if len(found) <= MOST_INPUTS else list(inputs)
