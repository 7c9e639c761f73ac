"""Calibrated cluster trees."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from sqlve.circuits.prepared_circuit import Posteriors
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
from sqlve.questions import circuit_answers, repeats
from sqlve.questions.clustering import Clustering, checked_task
from sqlve.questions.conflicts import explain_impossible
from sqlve.questions.question import column_names, table_of
from sqlve.results.table import Table, exact
from sqlve.runtime.live_run import LiveRun
from sqlve.runtime.problem import Order, Problem
from sqlve.runtime.runs import fixed_run, live_run
from sqlve.sources.binding import Binding
from sqlve.sources.live_catalog import LiveCatalog


@dataclass(frozen=True)
class _Passed:
    """The messages under some evidence, and those among them that are new."""

    messages: Messages
    observed: Mapping[Observation, Leaf]
    recomputed: set[Edge]


@dataclass
class _Shared:
    """What the trees that differ only in their evidence share."""

    binding: Binding
    clustering: Clustering
    reading: Reading | None
    run: LiveRun
    order: Order
    kept: "WeakKeyDictionary[ClusterTree, set[Relation]]" = field(default_factory=WeakKeyDictionary)
    """What each living tree needs the engine to hold."""

    def observing(self, before: _Passed, evidence: Sequence[Observation]) -> _Passed:
        known, old = before.observed, before.messages
        observed = {found: known.get(found) or self.binding.observe(found) for found in evidence}
        new = self.clustering.observing(old, observed, observed.keys() ^ known.keys())
        changed = {edge for edge, at in old.carriers.items() if new.sent[at] is not old.sent.get(at)}
        return _Passed(new, observed, changed)


class ClusterTree:
    """A tree decomposition whose messages have been passed both ways. Make one with `calibrate`.

    Its messages stay in the engine until it and the trees made from it are dropped. If there is no
    room for them, each answer is computed from the factors, in slices.
    """

    def __init__(
        self, shared: _Shared, start: _Passed, before: Sequence[Observation] | None, evidence: Evidence | None
    ) -> None:
        """`before` is the evidence of the tree that this is made from. `start` may lie further back."""
        decomposition = shared.clustering.decomposition
        self.clusters, self.separators = decomposition.clusters, decomposition.separators
        self._shared, self._latest, self._before = shared, start, before or ()
        self._evidence = observations(shared.binding.model, evidence)
        self._has_passed = False
        self._posteriors = None if before is None else self._from_circuit(())
        if self._posteriors is None:
            self._pass_messages()

    def _from_circuit(self, joint: Sequence[str]) -> Posteriors | None:
        shared = self._shared
        if shared.reading is not Reading.PROBABILITY:
            return None
        return repeats.posteriors(
            shared.binding.model, joint, self._evidence, shared.run.engine, shared.order
        )

    def _pass_messages(self) -> _Passed:
        """A circuit may answer all that the tree is asked, so this waits until it is needed."""
        if self._has_passed:
            return self._latest
        shared, before = self._shared, self._latest
        if list(before.observed) != list(self._before):
            before = shared.observing(before, self._before)
        passed = shared.observing(before, self._evidence)
        self._total = shared.clustering.belief(passed.messages, ())
        needed = [*passed.messages.relations(), self._total]
        shared.kept[self] = {*needed, *(relation for held in passed.messages.held for relation in held)}
        if not self._fits(needed):
            del shared.kept[self]
        with self._computed(self._total) as run:
            is_possible = run.has_rows(run.rows(self._total).query)
        if not is_possible:
            raise explain_impossible(shared.binding, self._evidence, range(len(shared.binding.model.factors)))
        self._latest, self._has_passed = passed, True
        return passed

    @property
    def recomputed(self) -> set[Edge]:
        """The messages that are computed for this tree, and not taken over from the one before."""
        return self._pass_messages().recomputed

    @property
    def total(self) -> Any:
        """What every cluster agrees on: the belief on no variables, or log Z for probabilities."""
        reading = self._shared.reading
        if reading is None:
            return True
        self._pass_messages()
        reading = Reading.LOG_VALUE if reading is Reading.PROBABILITY else reading
        with self._computed(self._total) as run:
            total = run.value(answers.joint(run, self._total, {}, reading))
        return exact(total) if reading is Reading.COUNT else total

    @property
    def messages(self) -> Mapping[Edge, Table]:
        """The message from each cluster to each neighbor, on their separator. Probabilities sum to one."""
        messages = self._pass_messages().messages
        carried = {edge: messages.sent[carrier].relation for edge, carrier in messages.carriers.items()}
        return _MessageTables({edge: found for edge, found in carried.items() if found}, self._message)

    def belief(self, variables: Iterable[str]) -> Table:
        """The answer on any variables that one cluster holds. No message is computed again."""
        model, clustering = self._shared.binding.model, self._shared.clustering
        names = model.names(variables)
        is_held = any(True for _ in clustering.decomposition.containing(names))
        if self._posteriors and is_held and circuit_answers.has_plain_labels(model, names):
            found = self._posteriors if len(names) == 1 else self._from_circuit(names)
            if found is not None:
                return circuit_answers.joint(found, model, names, self._shared.run.engine)
        return self._table(clustering.belief(self._pass_messages().messages, names), names)

    def with_evidence(self, evidence: Evidence | None) -> "ClusterTree":
        """The tree under this evidence instead. Only the messages that the change reaches are redone."""
        return ClusterTree(self._shared, self._latest, self._evidence, evidence)

    def _message(self, edge: Edge, relation: Relation) -> Table:
        separator = self.clusters[edge[0]] & self.clusters[edge[1]]
        return self._table(relation, sorted(separator, key=self._shared.binding.index.__getitem__))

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
        shared = _Shared(binding, clustering, reading, run, order)
        tree = ClusterTree(shared, _Passed(clustering.unsent, {}, set()), None, evidence)
        on_failure.pop_all()
    return tree
