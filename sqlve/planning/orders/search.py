"""Choose the order, and the tree of joins that carries it out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from random import Random
from typing import NamedTuple

from sqlve.errors import InputError, listing
from sqlve.planning import costs
from sqlve.planning.costs import Tuning
from sqlve.planning.network import Network
from sqlve.planning.orders import heuristics
from sqlve.planning.orders.anneal import SECONDS_PER_MOVE, Annealer
from sqlve.planning.orders.balance import balance
from sqlve.planning.orders.heuristics import Restarts
from sqlve.planning.orders.sweeps import sweep_order
from sqlve.planning.steps import Op, Relation, Scope, postorder, steps_of
from sqlve.planning.trees import contraction_tree, order_of

# Budgets count operations at these nominal prices, never the clock, so that plans repeat.
SECONDS_PER_LEAF = 40e-6
LONGEST_SEARCH = 20.0
DOUBTFUL, HOPELESS = 1e4, 1e6  # seconds
PATIENCES = 1000.0, 2.0  # of the sweeps that are tried


@dataclass
class Elimination:
    """What to eliminate: first the `inner` variables, then the rest of `ops`, each by its own operation."""

    network: Network
    ops: Mapping[int, Op]
    inner: Scope
    last: Op
    tuning: Tuning
    relations: Sequence[Relation] | None = None
    """What to combine, if not the network's leaves."""
    on_vast: Callable[[Relation], None] | None = None
    """Is shown the first vast message of the first tree, and may raise rather than have planning go on."""

    @property
    def leaves(self) -> Sequence[Relation]:
        return self.network.leaves if self.relations is None else self.relations

    def of(self, relations: Sequence[Relation]) -> "Elimination":
        """What is left to do once these relations stand for the model."""
        ops = {v: self.ops[v] for relation in relations for v in relation.scope if v in self.ops}
        return replace(self, ops=ops, inner=self.inner.intersection(ops), relations=relations)

    @property
    def phases(self) -> dict[int, int]:
        return {variable: int(variable not in self.inner) for variable in self.ops}

    def tree(self, order: Sequence[int], eager: bool = False) -> Relation:
        on_vast, self.on_vast = self.on_vast, None
        return contraction_tree(self.network, self.leaves, order, self.ops, self.last, eager, on_vast)

    def price(self, root: Relation) -> float:
        steps = steps_of(postorder([root], self.relations or ()))
        return sum([costs.price(step, self.network, self.tuning) for step in steps])

    def follow(self, given: Sequence[int]) -> list[int]:
        """A user's order without the variables that need no bucket, and with the auxiliary ones."""
        network = self.network
        order = [variable for variable in given if variable in self.ops]
        if missing := self.ops.keys() - order - network.auxiliary.keys():
            raise InputError(f"the order leaves out {listing(network.named(missing))}")
        for early, late in pairwise(order):
            if early not in self.inner and late in self.inner:
                one, other = network.names[early], network.names[late]
                how = "summed out" if self.ops[late] is Op.SUM else "projected away"
                raise InputError(f"the order puts {one} before {other}, which must be {how} first")
        # An auxiliary variable goes right after the last of its neighbors.
        place = {variable: float(position) for position, variable in enumerate(order)}
        for leaf in network.leaves if network.auxiliary else ():
            after = max([place.get(v, -1) for v in leaf.scope if v not in network.auxiliary], default=-1)
            for variable in leaf.scope & network.auxiliary.keys():
                place[variable] = max(place.get(variable, -1), after + 0.5)
        return sorted(self.ops, key=lambda variable: (variable not in self.inner, place[variable], variable))

    def restart(self, restarts: Restarts) -> list[int]:
        graph = heuristics.primal_graph(leaf.scope for leaf in self.network.leaves)
        random = Random(restarts.seed)
        tried = (
            heuristics.heuristic_order(
                restarts.heuristic, graph, self.network.sizes, self.phases, random if trial else None
            )
            for trial in range(restarts.trials)
        )
        if restarts.trials == 1:
            return next(tried)
        return min(tried, key=lambda order: self.price(self.tree(order)))

    def search(self, passes: float) -> tuple[list[int], Relation]:
        """Try heuristics, then anneal the best tree, for as long as that could pay for itself."""
        search = _Search(self, passes)
        greedy = search.greedy()
        swept = search.swept(greedy)
        if self.relations is not None:  # the passes below would rebuild the steps that have been run
            best = _cheapest(greedy, swept)
            return best.order or [], best.root
        best = search.annealed(greedy, swept)
        order = order_of(best.root, self.network, self.inner) if best.order is None else best.order
        return order, balance(best.root, self.network, self.tuning)


class _Plan(NamedTuple):
    price: float
    root: Relation
    order: list[int] | None = None
    """None once the tree has been annealed."""


def _cheapest(*plans: _Plan) -> _Plan:
    return min(plans, key=lambda plan: plan.price)


class _Search:
    """One search, and the nominal seconds that it has `spent`."""

    def __init__(self, elimination: Elimination, passes: float) -> None:
        self.elimination, self.network, self.phases = elimination, elimination.network, elimination.phases
        first, leaves = elimination.inner or elimination.ops, elimination.leaves
        self.ears, rest = heuristics.remove_ears([leaf.scope for leaf in leaves], first.__contains__)
        self.graph = heuristics.primal_graph(rest) if len(self.ears) < len(elimination.ops) else {}
        self.random = Random(0)
        # Later passes count half, since their steps can run side by side.
        self.share = elimination.tuning.search_share * (1 + passes) / 2
        self.trial = self.spent = SECONDS_PER_LEAF * (len(leaves) + len(self.graph) + 10)

    def _affords(self, seconds: float, best: _Plan) -> bool:
        """An acyclic model has no rival order."""
        longest = LONGEST_SEARCH if best.price < HOPELESS else LONGEST_SEARCH / 10
        return bool(self.graph) and seconds <= min(self.share * best.price, longest)

    def _plan(self, order: list[int]) -> _Plan:
        root = self.elimination.tree(self.ears + order, eager=True)
        return _Plan(self.elimination.price(root) if self.graph else 0.0, root, self.ears + order)

    def greedy(self) -> _Plan:
        def attempt(heuristic: str, noise: Random | None = None) -> _Plan:
            sizes = self.network.sizes
            return self._plan(heuristics.heuristic_order(heuristic, self.graph, sizes, self.phases, noise))

        best = attempt("min_fill")
        plain = [(name, None) for name in ("weighted_min_fill", "min_weight", "max_cardinality")]
        for heuristic, noise in [*plain, *[("weighted_min_fill", self.random)] * 12]:
            if not self._affords(4 * (self.spent + self.trial), best):
                break
            self.spent += self.trial
            best = _cheapest(best, attempt(heuristic, noise))
        return best

    def swept(self, best: _Plan) -> _Plan:
        """Sweeps have a small allowance of their own, since where they win, they win by far."""
        for patience in PATIENCES:
            if self._affords(8 * self.trial, best):
                best = _cheapest(best, self._plan(sweep_order(self.graph, self.phases, patience)))
        return best

    def annealed(self, best: _Plan, rival: _Plan) -> _Plan:
        """A sweep gains little by annealing, so a greedy tree gets two rounds to beat that `rival`."""
        sweeps, stalls, rounds = 60, 0, 0
        while stalls < (3 if best.price < DOUBTFUL else 2) and self._affords(
            self.spent + 2 * self.trial, best
        ):
            annealer = Annealer(best.root, self.network, self.elimination.tuning)
            sweep = SECONDS_PER_MOVE * (annealer.size + 10)
            while sweeps > 30 and not self._affords(self.spent + self.trial + sweeps * sweep, best):
                sweeps = sweeps * 2 // 3
            if sweeps <= 30 or annealer.size < 2:
                break
            annealer.run(sweeps, 0.15 if sweeps < 200 else 0.3, 0.05, self.random.getrandbits(32))
            annealer.run(sweeps // 10, 0.02, 0.001, self.random.getrandbits(32))
            self.spent += self.trial + sweeps * sweep
            refined = annealer.tree()
            found = _Plan(self.elimination.price(refined), refined)
            stalls = stalls + 1 if found.price > 0.9 * best.price else 0
            best, rounds = _cheapest(best, found), rounds + 1
            if rounds == 2:
                best = _cheapest(best, rival)
            sweeps = min(3 * sweeps, 30 * annealer.size)
        return _cheapest(best, rival)
