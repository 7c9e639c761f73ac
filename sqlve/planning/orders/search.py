"""Choose the order, and the tree of joins that carries it out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from random import Random

from sqlve.errors import InputError, listing
from sqlve.planning import costs
from sqlve.planning.costs import Tuning
from sqlve.planning.network import Network
from sqlve.planning.orders import heuristics
from sqlve.planning.orders.anneal import SECONDS_PER_MOVE, Annealer
from sqlve.planning.orders.balance import balance
from sqlve.planning.orders.heuristics import Restarts
from sqlve.planning.steps import Op, Relation, Scope, postorder, steps_of
from sqlve.planning.trees import contraction_tree, order_of

# Budgets count operations at these nominal prices, never the clock, so that plans repeat.
SECONDS_PER_LEAF = 40e-6
LONGEST_SEARCH = 20.0
HOPELESS = 1e6  # seconds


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
        network, phases = self.network, self.phases
        first = self.inner or self.ops
        ears, rest = heuristics.remove_ears([leaf.scope for leaf in self.leaves], first.__contains__)
        graph = heuristics.primal_graph(rest) if len(ears) < len(self.ops) else {}
        random = Random(0)

        def attempt(heuristic: str, noise: Random | None = None) -> tuple[float, list[int], Relation]:
            order = ears + heuristics.heuristic_order(heuristic, graph, network.sizes, phases, noise)
            root = self.tree(order, eager=True)
            return self.price(root) if graph else 0.0, order, root  # an acyclic model has no rival order

        def affords(seconds: float) -> bool:
            longest = LONGEST_SEARCH if price < HOPELESS else LONGEST_SEARCH / 10
            # Later passes count half, since their steps can run side by side.
            return seconds <= min(self.tuning.search_share * (1 + passes) / 2 * price, longest)

        price, order, root = attempt("min_fill")
        trial = spent = SECONDS_PER_LEAF * (len(self.leaves) + len(graph) + 10)
        others = ["weighted_min_fill", "min_weight", "max_cardinality"]
        for heuristic in [*others, *["weighted_min_fill"] * 12] if graph else ():
            if not affords(4 * (spent + trial)):
                break
            spent += trial
            found = attempt(heuristic, None if others and others.pop() else random)
            price, order, root = min((price, order, root), found, key=lambda result: result[0])

        if self.relations is not None:  # the passes below would rebuild the steps that have been run
            return order, root
        sweeps, annealed, stalls = 60, False, 0
        while graph and stalls < 3 and affords(spent + 2 * trial):
            annealer = Annealer(root, network, self.tuning)
            sweep = SECONDS_PER_MOVE * (annealer.size + 10)
            while sweeps > 30 and not affords(spent + trial + sweeps * sweep):
                sweeps = sweeps * 2 // 3
            if sweeps <= 30 or annealer.size < 2:
                break
            annealer.run(sweeps, 0.15 if sweeps < 200 else 0.3, 0.05, random.getrandbits(32))
            annealer.run(sweeps // 10, 0.02, 0.001, random.getrandbits(32))
            spent += trial + sweeps * sweep
            refined = annealer.tree()
            found_price = self.price(refined)
            stalls = stalls + 1 if found_price > 0.9 * price else 0
            if found_price < price:
                price, root, annealed = found_price, refined, True
            sweeps = min(3 * sweeps, 30 * annealer.size)
        if annealed:
            order = order_of(root, network, self.inner)
        return order, balance(root, network, self.tuning)
