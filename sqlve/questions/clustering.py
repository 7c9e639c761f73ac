"""Cluster-tree elimination as steps, which `calibrate` runs and `explain` shows and exports."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlve.compiler.algebra.semirings import Semiring
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.run import Run
from sqlve.errors import InputError, listing
from sqlve.model import Model
from sqlve.model.evidence import Observation
from sqlve.model.model import check_model
from sqlve.planning.decomposition import Decomposition
from sqlve.planning.messages import Messages, with_relays
from sqlve.planning.network import unit
from sqlve.planning.steps import Leaf, Op, Relation, Step
from sqlve.questions.beliefs import Beliefs
from sqlve.questions.decompositions import along_order
from sqlve.questions.named_semirings import meaning_of
from sqlve.questions.question import Solved
from sqlve.runtime.problem import Order, Problem, Task, guarded, ordered, simplified
from sqlve.runtime.structured import require_choices
from sqlve.sources.binding import Binding


def checked_task(
    model: Model, task: Semiring | str, variables: Iterable[str] | None
) -> tuple[Task, Reading | None]:
    check_model(model)
    meaning = meaning_of(task, model, chosen=None if variables is None else model.names(variables))
    if variables is not None and task != "map":
        raise InputError("variables= goes with the task map, which needs it")
    return meaning.task, meaning.reading


class Clustering:
    """A model's factors, each in a cluster of a decomposition. `unsent` has no evidence and no messages."""

    def __init__(self, binding: Binding, task: Task, order: Order, max_separator: int | None) -> None:
        self.model, self.task = binding.model, task
        tuning = binding.engine.tuning
        unobserved = replace(task, leaves_choices=True)
        self.elimination, self.arithmetic = simplified(binding, unobserved, [], propagate=False)
        self.network = self.elimination.network

        def try_out(_: Relation) -> None:
            """The tree is planned on scopes alone, so what is tried is a plan on the tables themselves."""
            ordered(
                self.model, guarded(binding, self.elimination, self.arithmetic, "min_fill"), task, "min_fill"
            )

        if isinstance(order, Decomposition):
            order.check_covers(self.model)
            tree = order
        else:
            tree = along_order(self.model, binding.domains, tuning, order, task.outer, try_out).maximal()
        self.decomposition = tree if max_separator is None else tree.merged(max_separator)
        self.clusters = [frozenset(self.model.positions(names)) for names in self.decomposition.clusters]
        separators, carriers = with_relays(self.clusters, self.decomposition.edges)
        self.unsent = Messages(
            self.network, tuning, task.op, self.elimination.inner, task.inner_op, max_separator,
            separators, carriers, held=self._placed(len(separators)), sent={},
        )  # fmt: skip

    def _placed(self, nodes: int) -> list[list[Leaf]]:
        network = self.network
        held: list[list[Leaf]] = [[] for _ in range(nodes)]
        for leaf in network.leaves:
            # The pieces of a long factor stay together, since no separator has their auxiliary variables.
            if leaf.factor is not None:
                names: Sequence[str] = leaf.factor.scope
            else:
                names = network.named(v for v in leaf.scope if v not in network.auxiliary)
            held[next(iter(self.decomposition.containing(names)))].append(leaf)
        return held

    def layout(self) -> Layout:
        with_auxiliary = [
            self.clusters[index].union(*(leaf.scope for leaf in self.unsent.held[index]))
            for index, _ in self.decomposition.rooted()
        ]
        return Layout.packed(self.network, with_auxiliary, self.elimination.tuning.word_bits)

    def observing(
        self, messages: Messages, evidence: Mapping[Observation, Leaf], changed: Iterable[Observation]
    ) -> Messages:
        """The messages under some evidence, given those under evidence that differs in `changed`."""
        require_choices(self.model.factors, evidence)
        holders = self.decomposition.holders
        nodes = [holders[observation.variable][0] for observation in changed]
        held = {node: list(self.unsent.held[node]) for node in nodes}
        for observation, leaf in evidence.items():
            leaf.weighted &= self.task.weighted
            if (node := holders[observation.variable][0]) in held:
                held[node].append(leaf)
        return messages.with_held(held)

    def belief(self, messages: Messages, names: Sequence[str]) -> Relation:
        keep = frozenset(self.model.positions(names))
        if inner := listing(self.network.named(keep & messages.inner)):
            how = "sums out" if messages.inner_op is Op.SUM else "projects away"
            raise InputError(f"this tree {how} {inner}, so it has no belief on them")
        for cluster in self.decomposition.containing(names):
            if (belief := messages.belief(cluster, keep)) is not None:
                return belief
        if not names:
            slip = "maximizes before it sums" if messages.inner_op is Op.SUM else "sums before it projects"
            raise InputError(f"the decomposition {slip}; give an order, or let sqlve choose")
        raise InputError(f"no cluster holds {listing(names)} together; use query for such a question")

    def outline(self, messages: Messages) -> list[Step]:
        """For a plan's reader: a step for each cluster, from the leaves to the root."""
        inputs = [list(messages.held[index]) for index in range(len(self.clusters))]
        steps = []
        for index, parent in reversed(self.decomposition.rooted()):
            cluster = self.clusters[index]
            separator = frozenset() if parent is None else cluster & self.clusters[parent]
            tables_first = sorted(inputs[index], key=lambda relation: relation.is_filter)
            steps.append(step := Step(self.task.op, tuple(tables_first or [unit()]), cluster, separator))
            self.network.estimate(step)
            if parent is not None:
                inputs[parent].append(step)
        return steps


@dataclass(kw_only=True)
class _TreeProblem(Problem):
    clustering: Clustering
    outline: Step

    def buckets(self) -> Relation:
        return self.outline

    def layout(self) -> Layout:
        return self.clustering.layout()


class Calibration(Beliefs):
    """Every message of a cluster tree, and then the belief in each state of each variable."""

    def __init__(
        self,
        model: Model,
        task: Semiring | str = "probability",
        max_separator: int | None = None,
        *,
        variables: Iterable[str] | None = None,
    ) -> None:
        chosen, reading = checked_task(model, task, variables)
        super().__init__(model, chosen, reading or Reading.LOG_VALUE)
        self.max_separator = max_separator

    def pose(self, binding: Binding, evidence: Sequence[Observation], order: Order) -> list[Problem]:
        self._clustering = tree = Clustering(binding, self.task, order, self.max_separator)
        leaves = {observation: binding.observe(observation) for observation in evidence}
        self._messages = tree.observing(tree.unsent, leaves, evidence)
        self._total = tree.belief(self._messages, ())
        outline = tree.outline(self._messages)
        eliminated = [variable for step in outline for variable in sorted(step.cluster - step.scope)]
        problem = _TreeProblem(
            binding, evidence, tree.elimination, tree.arithmetic, eliminated, self._total,
            clustering=tree, outline=outline[-1],
        )  # fmt: skip
        return [problem]

    def answer(self, problems: Sequence[Solved]) -> Expr:
        """A script is given the outline as its root, but is to hold the steps that really run."""
        ((run, _),) = problems
        return super().answer([(run, self._total)])

    def beliefs(self, run: Run, root: Relation, asked: Sequence[int]) -> dict[int, Relation]:
        found = {v: self._clustering.belief(self._messages, [run.network.names[v]]) for v in asked}
        run.compute([*self._messages.relations(), root, *found.values()])
        run.require(root)
        return found
