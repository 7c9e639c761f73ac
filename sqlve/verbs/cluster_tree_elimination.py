"""Calibrated cluster trees."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from sqlve.compiler.algebra.semirings import Semiring
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.engines import Scratch, engine_for
from sqlve.errors import TooLarge
from sqlve.model import Model
from sqlve.model.evidence import Evidence, Observation, observations
from sqlve.planning.decomposition import Edge
from sqlve.planning.messages import Messages
from sqlve.planning.steps import Leaf, Relation
from sqlve.questions.clustering import Clustering, checked_task
from sqlve.questions.conflicts import explain_impossible
from sqlve.questions.question import column_names, table_of
from sqlve.results.table import Table, exact
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Order, Problem
from sqlve.runtime.runs import fixed_run, live_run
from sqlve.sources.binding import Binding
from sqlve.sources.live_catalog import LiveCatalog


@dataclass
class _Shared:
    """What the trees that differ only in their evidence share."""

    binding: Binding
    clustering: Clustering
    reading: Reading | None
    run: LiveRun
    kept: "WeakKeyDictionary[ClusterTree, set[Relation]]" = field(default_factory=WeakKeyDictionary)
    """What each living tree needs the engine to hold."""


class ClusterTree:
    """A tree decomposition whose messages have been passed both ways. Make one with `calibrate`.

    Its messages stay in the engine until it and the trees made from it are dropped. If there is no
    room for them, each answer is computed from the factors, in slices.
    """

    def __init__(
        self,
        shared: _Shared,
        messages: Messages,
        known: Mapping[Observation, Leaf],
        evidence: Evidence | None,
    ) -> None:
        binding, decomposition = shared.binding, shared.clustering.decomposition
        self._shared = shared
        self.clusters, self.separators = decomposition.clusters, decomposition.separators
        observed = observations(binding.model, evidence)
        self._observed = {found: known.get(found) or binding.observe(found) for found in observed}
        changed = self._observed.keys() ^ known.keys()
        self._messages = shared.clustering.observing(messages, self._observed, changed)
        sent = self._messages.sent
        self.recomputed = {
            edge
            for edge, carrier in messages.carriers.items()
            if sent[carrier] is not messages.sent.get(carrier)
        }
        """The messages that were computed for this tree, and not taken over from the one before."""
        self._total = self._belief(())
        held = (relation for relations in self._messages.held for relation in relations)
        shared.kept[self] = {*self._messages.relations(), self._total, *held}
        if not self._fits([*self._messages.relations(), self._total]):
            del shared.kept[self]
        with self._computed(self._total) as run:
            is_possible = run.has_rows(run.rows(self._total).query)
        if not is_possible:
            raise explain_impossible(binding, observed, range(len(binding.model.factors)))

    @property
    def total(self) -> Any:
        """What every cluster agrees on: the belief on no variables, or log Z for probabilities."""
        reading = self._shared.reading
        if reading is None:
            return True
        reading = Reading.LOG_VALUE if reading is Reading.PROBABILITY else reading
        with self._computed(self._total) as run:
            total = run.value(answers.joint(run, self._total, {}, reading))
        return exact(total) if reading is Reading.COUNT else total

    @property
    def messages(self) -> Mapping[Edge, Table]:
        """The message from each cluster to each neighbor, on their separator. Probabilities sum to one."""
        sent, carriers = self._messages.sent, self._messages.carriers
        carried = {edge: sent[carrier].relation for edge, carrier in carriers.items()}
        return _MessageTables({edge: found for edge, found in carried.items() if found}, self._message)

    def belief(self, variables: Iterable[str]) -> Table:
        """The answer on any variables that one cluster holds. No message is computed again."""
        names = self._shared.binding.model.names(variables)
        return self._table(self._belief(names), names)

    def with_evidence(self, evidence: Evidence | None) -> "ClusterTree":
        """The tree under this evidence instead. Only the messages that the change reaches are redone."""
        return ClusterTree(self._shared, self._messages, self._observed, evidence)

    def _message(self, edge: Edge, relation: Relation) -> Table:
        separator = self.clusters[edge[0]] & self.clusters[edge[1]]
        return self._table(relation, sorted(separator, key=self._shared.binding.index.__getitem__))

    def _belief(self, names: Sequence[str]) -> Relation:
        return self._shared.clustering.belief(self._messages, names)

    def _fits(self, targets: Sequence[Relation]) -> bool:
        """Compute the targets beside the messages, unless there is no room."""
        run = self._shared.run
        self._free_unused()
        try:
            run.compute(targets)
        except TooLarge as refusal:
            if not refusal.for_room:
                raise
            return False
        return True

    def _free_unused(self) -> None:
        run = self._shared.run
        run.engine.refuse_transaction()
        run.retain({relation for kept in self._shared.kept.values() for relation in kept})

    @contextmanager
    def _computed(self, relation: Relation) -> Iterator[LiveRun]:
        """A run that has the relation: from the messages, or else from the factors, in slices."""
        shared, tree = self._shared, self._shared.clustering
        if self in shared.kept and (relation is self._total or self._fits([relation])):
            yield shared.run
            return
        self._free_unused()
        problem = Problem(shared.binding, [], tree.elimination, tree.arithmetic, [], relation)
        with closing(live_run(problem)) as run:
            run.compute([relation])
            yield run

    def _table(self, relation: Relation, names: Sequence[str]) -> Table:
        shared, run = self._shared, self._shared.run
        variables = shared.binding.model.positions(names)
        for variable in set(variables) - relation.scope:  # a message is constant along these
            relation = run.network.step(
                shared.clustering.task.op, (relation, run.network.states_of(variable))
            )
        columns = dict(zip(variables, column_names(names, shared.reading).values()))
        with self._computed(relation) as run:
            return table_of(run, answers.joint(run, relation, columns, shared.reading), names, shared.reading)

    def __repr__(self) -> str:
        width = self._shared.clustering.decomposition.width
        return f"<ClusterTree of {len(self.clusters)} clusters and width {width}>"


class _MessageTables(Mapping[Edge, Table]):
    """A message is read only when it is looked up."""

    def __init__(self, relations: Mapping[Edge, Relation], read: Callable[[Edge, Relation], Table]) -> None:
        self.relations, self.read = relations, read

    def __getitem__(self, edge: Edge) -> Table:
        return self.read(edge, self.relations[edge])

    def __iter__(self) -> Iterator[Edge]:
        return iter(self.relations)

    def __len__(self) -> int:
        return len(self.relations)


def calibrate(
    model: Model,
    task: Semiring | str = "probability",
    max_separator: int | None = None,
    *,
    variables: Iterable[str] | None = None,
    evidence: Evidence | None = None,
    engine: Any = None,
    order: Order = "auto",
) -> ClusterTree:
    """Pass messages both ways along a join tree, or along the decomposition given as `order`.

    `task` is `probability`, `max`, `map` (over `variables`), `cost`, `count`, `consistency`,
    or any semiring that `eliminate` takes.
    Clusters that share more than `max_separator` variables are merged.

    >>> tree = calibrate(rain, "probability").with_evidence({"wet": "yes"})
    >>> tree.belief(["rain"])
    rain  probability
    yes      0.692308
    no       0.307692
    """
    chosen, reading = checked_task(model, task, variables)
    scratch = Scratch(engine_for(engine))
    scratch.engine.require_rows()
    with ExitStack() as on_failure:
        # A belief reads the factors again, perhaps after the user's tables have changed.
        catalog = LiveCatalog(on_failure.enter_context(scratch), model.factors, copies_all=True)
        binding = Binding(model, scratch, catalog)
        clustering = Clustering(binding, chosen, order, max_separator)
        scratch.unpin()  # the copies need no snapshot, so none can be lost
        run = fixed_run(binding.catalog, clustering.layout(), clustering.arithmetic)
        tree = ClusterTree(_Shared(binding, clustering, reading, run), clustering.unsent, {}, evidence)
        on_failure.pop_all()
    return tree
