"""The statements that some targets need, and where the result of each will be."""

from collections.abc import Collection, Iterable
from itertools import accumulate

from sqlve.planning.costs import Tuning
from sqlve.planning.lanes import choose_lanes
from sqlve.planning.schedule import nestable, schedule
from sqlve.planning.steps import Leaf, Pick, Relation, Scope, Step, postorder, steps_of
from sqlve.runtime.live_pool import LivePool


class Workload:
    """It does not change as the statements run."""

    def __init__(
        self, targets: Iterable[Relation], done: Collection[Relation], pool: LivePool, tuning: Tuning
    ) -> None:
        self._network, self._tuning = pool.layout.network, tuning
        self.kept = dict.fromkeys(targets)
        relations = postorder(self.kept, done)
        steps = steps_of(relations)
        self.in_memory = [leaf for leaf in relations if isinstance(leaf, Leaf) and not leaf.in_place]
        self.statements = statements = schedule(steps, self._network, tuning)
        self.first_levels = [0, *accumulate(len(s.levels) if s.small else 0 for s in statements)]
        levels = [level for statement in statements if statement.small for level in statement.levels]
        batches = {step: batch for batch, level in enumerate(levels) for step in level}
        # In the order in which they were made, many steps are far quicker to go through than by level.
        self.small = small = {step: batches[step] for step in steps if step in batches}
        self.large = dict.fromkeys(s.steps[0] for s in statements if not s.small)
        self.wanted = dict.fromkeys(need for step in small for need in step.needs if need not in small)
        """What the small steps read, apart from each other."""
        self.pooled = {step for step in self.large if self._suits_pool(step) and pool.accepts(step.scope)}
        """The large steps whose rows go into the pool."""

    def _suits_pool(self, step: Step) -> bool:
        is_small_target = step in self.kept and step.rows <= max(self._tuning.small_work, 1)
        return is_small_target or step in self.wanted

    def lanes(self) -> Scope:
        joins = [step for step in self.large if not isinstance(step, Pick)]
        return choose_lanes(joins, self.large.keys() - self.pooled, self._network, self._tuning)

    def readers(self) -> dict[Relation, Step]:
        """The one reader of each step that could be its subquery."""
        return nestable(list(self.large), {*self.kept, *self.wanted}, self._network)
