"""Exact draws: down the tree for what the evidence bears on, and from parents to children for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from secrets import randbits
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.run import Run
from sqlve.compiler.walk.extend_assignments import Draw
from sqlve.compiler.walk.listings import Listing
from sqlve.model import Model
from sqlve.model.arguments import as_whole_number
from sqlve.model.evidence import Evidence, Observation
from sqlve.planning.blocks import ancestral_blocks, detach_descendants
from sqlve.planning.orders.heuristics import Restarts
from sqlve.planning.rewrites.simplify import prune_barren
from sqlve.planning.rewrites.sparse import add_semi_joins
from sqlve.planning.steps import Leaf, Op, Relation, Step, postorder, steps_of
from sqlve.questions.ask import ask
from sqlve.questions.walk import Walking, listed_variables
from sqlve.results.table import Table
from sqlve.runtime.problem import Order, Problem, Task, guarded, is_auto, ordered, simplified
from sqlve.sources.binding import Binding


@dataclass
class _Problem(Problem):
    descendants: Sequence[tuple[int, Leaf]] = ()

    def layout(self) -> Layout:
        """The descendants meet in no tree, so they and their parents share bits with nothing they meet."""
        apart = frozenset[int]().union(*(leaf.scope for _, leaf in self.descendants))
        parents = apart.difference(child for child, _ in self.descendants)
        clusters = [step.cluster | parents for step in reversed(steps_of(postorder([self.root])))]
        return Layout.packed(self.network, [apart, *clusters], self.elimination.tuning.word_bits)


class Sample(Walking):
    def __init__(self, model: Model, n: int, seed: int | None = None) -> None:
        super().__init__(model)
        self.variables = listed_variables(model)
        self.task = Task(Op.SUM, Weights(), weighted=not model.has_costs).projected(model.over)
        self.policy = Draw(
            as_whole_number(n, "n"), randbits(62) if seed is None else as_whole_number(seed, "seed")
        )

    def pose(self, binding: Binding, evidence: Sequence[Observation], order: Order) -> list[Problem]:
        chooses_order = isinstance(order, str | Restarts)
        elimination, arithmetic = simplified(binding, self.task, evidence, chooses_order=chooses_order)
        whole = binding.network(evidence)
        if self.model.over is None:  # a table that is projected no longer sums to one
            prune_barren(whole, ())
        network = elimination.network
        self._descendants = detach_descendants(network, whole.pruned)
        drawn = {child for child, _ in self._descendants}
        elimination = replace(elimination, ops={v: op for v, op in elimination.ops.items() if v not in drawn})
        found = ordered(self.model, guarded(binding, elimination, arithmetic, order), self.task, order)
        add_semi_joins(found[1], network, elimination.tuning)
        return [
            _Problem(
                binding,
                evidence,
                elimination,
                arithmetic,
                *found,
                is_auto(order),
                descendants=self._descendants,
            )
        ]

    def steps(self, run: Run, root: Relation, cells: float) -> list[Step]:
        return [*super().steps(run, root, cells), *ancestral_blocks(self._descendants, run.network, cells)]

    def finish(self, listing: Listing, root: Relation) -> Expr:
        return listing.in_draw_order()


def sample(
    model: Model,
    n: int,
    seed: int | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> Table:
    """Exact, independent draws given the evidence. Without weights they are uniform over the solutions.

    >>> len(sample(rain, 1000, seed=1))
    1000
    """
    return cast(Table, ask(Sample(model, n, seed), evidence, engine, order))
