"""From a bound model and a task to a simplified network, an order and a tree."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import TypeAlias

from sqlve.compiler.algebra.numbers import Additive
from sqlve.compiler.algebra.semirings import Arithmetic
from sqlve.compiler.algebra.user_semiring import Custom
from sqlve.compiler.steps.layout import Layout
from sqlve.errors import InputError, TooLarge
from sqlve.model import Kind, Model, Rows
from sqlve.model.evidence import Observation
from sqlve.planning.decomposition import Decomposition
from sqlve.planning.network import Network
from sqlve.planning.orders.heuristics import Restarts
from sqlve.planning.orders.search import Elimination
from sqlve.planning.rewrites.definitions import defined_by
from sqlve.planning.rewrites.simplify import prune_barren, simplify, value_range
from sqlve.planning.rewrites.sparse import add_semi_joins, sweep
from sqlve.planning.steps import Bound, Leaf, Op, Relation, postorder, steps_of
from sqlve.planning.trees import bucket_steps
from sqlve.runtime.runs import fixed_run, live_run
from sqlve.runtime.structured import require_choices, spell_out_noisy
from sqlve.sources.binding import Binding

Order: TypeAlias = str | Sequence[str] | Restarts | Decomposition
SLOW = 20.0  # seconds
MANY_LEAVES = 1000  # with fewer, even a hopeless plan is quickly made and refused


@dataclass(frozen=True)
class Task:
    """What to do with each variable.

    Those in `keep` stay. If `outer` is given, the variables outside it go first, by `inner_op`. All
    others go by `op`. `arithmetic` is None for costs, whose type depends on the tables.
    """

    op: Op
    arithmetic: Arithmetic | None
    keep: tuple[str, ...] = ()
    outer: tuple[str, ...] | None = None
    inner_op: Op = Op.SUM
    weighted: bool = True
    needed: tuple[str, ...] | None = None
    """If given, the answer depends only on these variables, the observed ones, and their ancestors."""
    honours_bound: bool = False
    passes: float = 1
    """The work of the whole task, in upward passes."""
    leaves_choices: bool = False
    """Whether a decision may be missing from the evidence."""
    has_utilities: bool = False

    def projected(self, over: tuple[str, ...] | None) -> "Task":
        """The task on these variables and the kept ones. Of the others it asks only that they have states."""
        if over is None:
            return self
        outer = tuple(dict.fromkeys([*over, *self.keep]))
        return replace(self, outer=outer, inner_op=Op.MAX, needed=None)


@dataclass
class Problem:
    binding: Binding
    evidence: Sequence[Observation]
    elimination: Elimination
    arithmetic: Arithmetic
    order: list[int]
    root: Relation
    searched: bool = False
    """Whether the order is sqlve's own, and so may change."""
    on_trial: bool = False
    """Whether to give up after `TRIAL_ROWS`."""
    carried: frozenset[int] = frozenset()
    """The variables that a pass down the tree takes into every cluster."""

    def trial(self) -> "Problem | None":
        """Another plan that is worth a moment, if this one is slow and zeros might make the other quick."""
        if not self.searched or not self._suits_sweep() or self.elimination.price(self.root) < SLOW:
            return None
        root = sweep(self.network, self.root.scope, self.elimination.last)
        return replace(self, root=root, searched=False, on_trial=True)

    def _suits_sweep(self) -> bool:
        leaves, few = self.network.leaves, self.elimination.tuning.small_work
        if self.elimination.inner or any(leaf.in_place and leaf.rows > few for leaf in leaves):
            return False
        return any(leaf.is_filter or leaf.rows < self.network.cells(leaf.scope) for leaf in leaves)

    def refuse_if_hopeless(self) -> None:
        """`root` is the start of a plan. Raise if neither it nor the start of a sweep is within budget."""
        if self.searched and self._suits_sweep():
            kept = frozenset(range(len(self.network.names))).difference(self.elimination.ops)
            start = sweep(self.network, kept, self.elimination.last, until_vast=True)
            if _refusal(replace(self, root=start, on_trial=True)) is None:
                return
        refusal = _refusal(self)
        if refusal is not None and not refusal.for_room:  # slices may yet make room
            raise refusal

    @property
    def network(self) -> Network:
        return self.elimination.network

    def with_leaves(self, leaves: Mapping[Leaf, Leaf], network: Network | None = None) -> "Problem":
        """The same tree with some leaves replaced, and perhaps with other domains."""
        network = copy(network or self.network)
        network.leaves = [leaves.get(leaf, leaf) for leaf in network.leaves]
        root = network.rebuilt(postorder([self.root]), leaves)[self.root]
        return replace(self, elimination=replace(self.elimination, network=network), root=root)

    def buckets(self) -> Relation:
        """The same elimination with a step for each bucket."""
        return bucket_steps(self.network, self.order, self.elimination.ops, self.elimination.last)

    def layout(self) -> Layout:
        clusters = [step.cluster for step in reversed(steps_of(postorder([self.root])))]
        if self.carried:
            clusters = [cluster | self.carried for cluster in clusters]
        clusters.insert(0, self.root.scope)
        word_bits, variables = self.elimination.tuning.word_bits, frozenset[int]().union(*clusters)
        if sum(self.network.domains[variable].size.bit_length() for variable in variables) <= word_bits:
            clusters = [
                variables
            ]  # with bits to spare none are shared, which leaves the order free to change
        return Layout.packed(self.network, clusters, word_bits)


def _refusal(start: Problem) -> TooLarge | None:
    """Try the start of a plan, which is not worth slicing or replanning."""
    run = (
        live_run(start)
        if start.on_trial
        else fixed_run(start.binding.catalog, start.layout(), start.arithmetic)
    )
    try:
        run.compute([start.root])
    except TooLarge as refusal:
        return refusal
    finally:
        run.retain(())
    return None


def simplified(
    binding: Binding,
    task: Task,
    evidence: Sequence[Observation],
    factors: Iterable[int] | None = None,
    propagate: bool = True,
    chooses_order: bool = False,
) -> tuple[Elimination, Arithmetic]:
    model, tuning = binding.model, binding.engine.tuning
    network = binding.network(evidence, factors, task.has_utilities, task.outer or ())
    outer = set(range(len(binding.names)) if task.outer is None else model.positions(task.outer))
    projects = task.outer is not None and task.inner_op is Op.MAX
    for leaf in network.leaves:
        leaf.weighted &= task.weighted and not (projects and not outer.issuperset(leaf.variables))
    if task.needed is not None:
        prune_barren(network, set(model.positions(task.needed)))
    if not task.leaves_choices:
        require_choices((leaf.factor for leaf in network.leaves), evidence)
    arithmetic = task.arithmetic or _cost_arithmetic(network)
    spell_out_noisy(network, binding, can_sum=not isinstance(arithmetic.safe, Custom))
    if projects and chooses_order:  # a user's order was made for the projection as it is
        outer |= defined_by(outer, network)
    if task.op is Op.SUM:
        outer |= network.chance
    # Dropping the rows that reach the bound is right only for the model as a whole.
    simplify(network, tuning, outer, model.upper_bound if factors is None else None, propagate)
    if model.upper_bound is not None and factors is None and not task.honours_bound:
        _check_bound_is_idle(network, model.upper_bound)
    kept = set(model.positions(task.keep))
    ops = {
        variable: task.op if variable in outer else task.inner_op
        for leaf in network.leaves
        for variable in leaf.scope
        if variable not in kept
    }
    return Elimination(network, ops, frozenset(ops.keys() - outer), task.op, tuning), arithmetic


def pose(
    binding: Binding,
    task: Task,
    evidence: Sequence[Observation],
    order: Order,
    factors: Iterable[int] | None = None,
) -> Problem:
    chooses_order = isinstance(order, str | Restarts)
    elimination, arithmetic = simplified(binding, task, evidence, factors, chooses_order=chooses_order)
    chosen, root = ordered(binding.model, guarded(binding, elimination, arithmetic, order), task, order)
    add_semi_joins(root, elimination.network, elimination.tuning)
    return Problem(binding, evidence, elimination, arithmetic, chosen, root, is_auto(order))


def is_auto(order: Order) -> bool:
    return isinstance(order, str) and order == "auto"


def guarded(binding: Binding, elimination: Elimination, arithmetic: Arithmetic, order: Order) -> Elimination:
    """To plan a hopeless model in full would take far longer than to try the start of its plan."""

    def try_out(start: Relation) -> None:
        Problem(binding, [], elimination, arithmetic, [], start, is_auto(order)).refuse_if_hopeless()

    return replace(elimination, on_vast=try_out) if len(elimination.leaves) > MANY_LEAVES else elimination


def ordered(model: Model, elimination: Elimination, task: Task, order: Order) -> tuple[list[int], Relation]:
    if is_auto(order):
        return elimination.search(task.passes)
    if isinstance(order, str | Restarts):
        chosen = elimination.restart(Restarts(order, trials=1) if isinstance(order, str) else order)
    else:
        if isinstance(order, Decomposition):
            order.check_covers(model)
            order = order.elimination_order({*task.keep, *(task.outer or ())})
        chosen = elimination.follow(model.positions(model.names(order)))
    return chosen, elimination.tree(chosen)


def _cost_arithmetic(network: Network) -> Arithmetic:
    """The narrowest type that holds every sum of the costs exactly, or doubles if any cost is one."""
    places: list[int | None] = [0]
    total = Fraction(0)
    for leaf in network.leaves:
        if leaf.measure is Kind.COSTS:
            total += max(abs(Fraction(end)) for end in value_range(leaf))
            costs = [leaf.absent or 0]
            if isinstance(leaf.table, Bound):
                places.append(leaf.table.decimals)
            elif isinstance(leaf.table, Rows) and leaf.table.values is not None:
                costs += (
                    leaf.table.values.tolist()
                    if leaf.table.values.dtype == object
                    else leaf.table.values[:1].tolist()
                )
            places += [_places(cost) for cost in costs]
    if None in places:
        if total > 8e307:
            raise InputError("the costs can add up to more than a double holds; scale them down")
        kind = "DOUBLE"
    else:
        scale = max(place or 0 for place in places)
        if 2 * total * 10**scale >= 10**38:
            raise InputError("the costs can add up to more than the 38 digits that the engine holds exactly")
        whole = "BIGINT" if total < 2**61 else "HUGEINT"
        kind = f"DECIMAL(38, {scale})" if scale else whole
    return Arithmetic(Additive(kind), Additive(kind))


def _places(cost: object) -> int | None:
    if isinstance(cost, Decimal):
        return max(0, -int(cost.as_tuple().exponent))
    return None if isinstance(cost, float) else 0


def _check_bound_is_idle(network: Network, upper_bound: int | float | Decimal) -> None:
    most = sum(Fraction(value_range(leaf)[1]) for leaf in network.leaves if leaf.measure is Kind.COSTS)
    if network.wiped_out is None and most >= Fraction(upper_bound):
        raise InputError(
            f"the model forbids a total cost of {upper_bound} or more, which only minimize and best can "
            "honour; build the model without upper_bound to ignore it"
        )
