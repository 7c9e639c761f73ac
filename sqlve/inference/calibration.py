"""Calibrated cluster trees."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakSet

from sqlve.compiler import answers
from sqlve.compiler.answers import Reading
from sqlve.compiler.layout import Layout
from sqlve.compiler.semirings import Counts, Weights
from sqlve.engines import Scratch, engine_for
from sqlve.errors import InputError, listing
from sqlve.inference.assignments import MarginalMap
from sqlve.inference.binding import Binding
from sqlve.inference.conflicts import explain_impossible
from sqlve.inference.decompositions import along_order
from sqlve.inference.execution import LiveRun
from sqlve.inference.problem import Order, Task, simplified
from sqlve.inference.questions import Beliefs, Question, column_names, need_costs, need_weights, table_of
from sqlve.inference.table import Table, exact
from sqlve.model import Factor, Model
from sqlve.model.evidence import Evidence, Observation, observations
from sqlve.model.model import check_model
from sqlve.planning.decomposition import Decomposition, Edge
from sqlve.planning.messages import Messages, with_relays
from sqlve.planning.steps import Leaf, Op, Relation

TASKS: dict[str, tuple[Task, Reading | None]] = {
    "probability": (Task(Op.SUM, Weights()), Reading.PROBABILITY),
    "max": (Task(Op.MAX, Weights()), Reading.LOG_VALUE),
    "map": (Task(Op.MAX, Weights()), Reading.LOG_VALUE),
    "cost": (Task(Op.MIN, None), Reading.COST),
    "count": (Task(Op.SUM, Counts(), weighted=False), Reading.COUNT),
    "consistency": (Task(Op.MAX, Weights(), weighted=False), None),
}


def _checked(model: Model, task: str, variables: Iterable[str] | None) -> tuple[Task, Reading | None]:
    check_model(model)
    if task not in TASKS:
        raise InputError(f"there is no task {task!r}; use {listing(TASKS)}")
    if (task == "map") != (variables is not None):
        raise InputError("variables= goes with the task map, which needs it")
    chosen, reading = TASKS[task]
    if chosen.weighted:
        (need_costs if task == "cost" else need_weights)(model)
    return replace(chosen, outer=None if variables is None else model.names(variables)), reading


def calibration(
    model: Model, task: str = "probability", *, variables: Iterable[str] | None = None
) -> Question:
    """The question that `explain` shows and exports for `calibrate`."""
    chosen, reading = _checked(model, task, variables)
    if chosen.outer is not None:
        return MarginalMap(model, chosen.outer)
    return Beliefs(model, chosen, reading or Reading.LOG_VALUE)


@dataclass
class _Family:
    """What the trees that differ only in their evidence share."""

    binding: Binding
    decomposition: Decomposition
    task: Task
    reading: Reading | None
    run: LiveRun
    factors: Sequence[Sequence[Leaf]]
    trees: "WeakSet[ClusterTree]" = field(default_factory=WeakSet)


class ClusterTree:
    """A tree decomposition whose messages have been passed both ways. Make one with `calibrate`.

    Its messages stay in the engine until it and the trees made from it are dropped.
    """

    def __init__(
        self,
        family: _Family,
        messages: Messages,
        known: Mapping[Observation, Leaf],
        evidence: Evidence | None,
    ) -> None:
        binding, decomposition, run = family.binding, family.decomposition, family.run
        self._family = family
        self.clusters, self.separators = decomposition.clusters, decomposition.separators
        observed = observations(binding.model, evidence)
        self._observed = {found: known.get(found) or binding.observe(found) for found in observed}
        changed = self._observed.keys() ^ known.keys()
        changes: dict[int, list[Leaf]] = {decomposition.holders[found.variable][0]: [] for found in changed}
        for observation, leaf in self._observed.items():
            leaf.weighted &= family.task.weighted
            changes.get(decomposition.holders[observation.variable][0], []).append(leaf)
        self._messages = messages.with_held(
            {node: [*family.factors[node], *new] for node, new in changes.items()}
        )
        sent = self._messages.sent
        self.recomputed = {
            edge
            for edge, carrier in messages.carriers.items()
            if sent[carrier] is not messages.sent.get(carrier)
        }
        """The messages that were computed for this tree, and not taken over from the one before."""
        self._total = self._belief(())
        self._kept = {m.relation for m in sent.values() if m.relation} | {self._total}
        self._kept.update(relation for held in self._messages.held for relation in held)
        family.trees.add(self)
        self._compute([message.relation for message in sent.values() if message.relation] + [self._total])
        if not run.has_rows(run.rows(self._total).query):
            raise explain_impossible(binding, observed, range(len(binding.model.factors)))

    @property
    def total(self) -> Any:
        """What every cluster agrees on: log Z, the best log value, the least cost, the count, or True."""
        run, reading = self._family.run, self._family.reading
        if reading is Reading.COUNT:
            return exact(run.value(answers.joint(run, self._total, {}, reading)))
        return True if reading is None else run.value(run.rows(self._total).query)

    @property
    def messages(self) -> Mapping[Edge, Table]:
        """The message from each cluster to each neighbor, on their separator. Probabilities sum to one."""
        return _MessageTables(self)

    def belief(self, variables: Iterable[str]) -> Table:
        """The answer on any variables that one cluster holds. No message is computed again."""
        names = self._family.binding.model.names(variables)
        return self._table(self._belief(names), names)

    def with_evidence(self, evidence: Evidence | None) -> "ClusterTree":
        """The tree under this evidence instead. Only the messages that the change reaches are redone."""
        return ClusterTree(self._family, self._messages, self._observed, evidence)

    def _belief(self, names: Sequence[str]) -> Relation:
        family = self._family
        keep = frozenset(family.binding.model.positions(names))
        if summed := keep & self._messages.inner:
            raise InputError(
                f"this tree sums out {listing(family.run.network.named(summed))}, so it has no belief on them"
            )
        clusters = list(family.decomposition.holding(names))
        for cluster in clusters:
            if (belief := self._messages.belief(cluster, keep)) is not None:
                return belief
        if not names:
            raise InputError("the decomposition maximizes before it sums; give an order, or let sqlve choose")
        raise InputError(f"no cluster holds {listing(names)} together; use query for such a question")

    def _compute(self, targets: Sequence[Relation]) -> None:
        run = self._family.run
        run.engine.refuse_transaction()
        run.retain({relation for tree in self._family.trees for relation in tree._kept})
        run.compute(targets)

    def _table(self, relation: Relation, names: Sequence[str]) -> Table:
        family, run = self._family, self._family.run
        variables = family.binding.model.positions(names)
        for variable in set(variables) - relation.scope:  # a message is constant along these
            relation = run.network.step(family.task.op, (relation, run.network.states_of(variable)))
        self._compute([relation])
        columns = dict(zip(variables, column_names(names, family.reading).values()))
        return table_of(run, answers.joint(run, relation, columns, family.reading), names, family.reading)

    def __repr__(self) -> str:
        return f"<ClusterTree of {len(self.clusters)} clusters and width {self._family.decomposition.width}>"


class _MessageTables(Mapping[Edge, Table]):
    def __init__(self, tree: ClusterTree) -> None:
        self.tree, messages = tree, tree._messages
        carried = {edge: messages.sent[carrier].relation for edge, carrier in messages.carriers.items()}
        self.relations = {edge: relation for edge, relation in carried.items() if relation is not None}

    def __getitem__(self, edge: Edge) -> Table:
        relation, (source, target) = self.relations[edge], edge
        shared = self.tree.clusters[source] & self.tree.clusters[target]
        return self.tree._table(relation, sorted(shared, key=self.tree._family.binding.index.__getitem__))

    def __iter__(self) -> Iterator[Edge]:
        return iter(self.relations)

    def __len__(self) -> int:
        return len(self.relations)


def calibrate(
    model: Model,
    task: str = "probability",
    max_separator: int | None = None,
    *,
    variables: Iterable[str] | None = None,
    evidence: Evidence | None = None,
    engine: Any = None,
    order: Order = "auto",
) -> ClusterTree:
    """Pass messages both ways along a join tree, or along the decomposition given as `order`.

    `task` is `probability`, `max`, `map` (over `variables`), `cost`, `count` or `consistency`.
    Clusters that share more than `max_separator` variables are merged.

    >>> tree = calibrate(rain, "probability").with_evidence({"wet": "yes"})
    >>> tree.belief(["rain"])
    rain  probability
    yes      0.692308
    no       0.307692
    """
    chosen, reading = _checked(model, task, variables)
    scratch = Scratch(engine_for(engine))
    with ExitStack() as on_failure:
        binding = Binding(model, on_failure.enter_context(scratch))
        if isinstance(order, Decomposition):
            order.check_covers(model)
            decomposition = order
        else:
            decomposition = along_order(
                model, binding.domains, binding.engine.tuning, order, chosen.outer
            ).maximal()
        if max_separator is not None:
            decomposition = decomposition.merged(max_separator)
        tree = ClusterTree(
            *_uncalibrated(binding, decomposition, chosen, reading, max_separator), {}, evidence
        )
        on_failure.pop_all()
    return tree


def _uncalibrated(
    binding: Binding,
    decomposition: Decomposition,
    task: Task,
    reading: Reading | None,
    max_separator: int | None,
) -> tuple[_Family, Messages]:
    elimination, arithmetic = simplified(binding, task, [], propagate=False)
    network, tuning = elimination.network, elimination.tuning
    clusters = [frozenset(binding.model.positions(cluster)) for cluster in decomposition.clusters]
    separators, carriers = with_relays(clusters, decomposition.edges)
    held: list[list[Leaf]] = [[] for _ in separators]
    for leaf in network.leaves:
        # The pieces of a long factor stay together, since no separator has their auxiliary variables.
        names = leaf.origin.scope if isinstance(leaf.origin, Factor) else network.named(leaf.scope)
        held[next(iter(decomposition.holding(names)))].append(leaf)
    with_auxiliary = [clusters[i].union(*(leaf.scope for leaf in held[i])) for i, _ in decomposition.rooted()]
    run = LiveRun(binding.catalog, Layout.packed(network, with_auxiliary, tuning.word_bits), arithmetic)
    messages = Messages(
        network, tuning, task.op, elimination.inner, max_separator, separators, carriers, held, {}
    )
    return _Family(binding, decomposition, task, reading, run, held), messages
