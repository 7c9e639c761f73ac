"""A run that changes course when a plan meets the real rows, or the real memory."""

from collections.abc import Iterable
from itertools import product
from typing import TYPE_CHECKING, Any

from sqlve.compiler.algebra.user_semiring import Custom
from sqlve.compiler.steps import probes
from sqlve.compiler.steps.lowering import added_up
from sqlve.errors import TooLarge
from sqlve.planning.conditioning import choose_cutset, conditioned
from sqlve.planning.rewrites.sparse import streamed_total
from sqlve.planning.schedule import BYTES_PER_ROW
from sqlve.planning.steps import Leaf, Op, Pick, Relation, Step, postorder, steps_of
from sqlve.runtime.dispatch import Dispatch
from sqlve.runtime.live_run import LiveRun
from sqlve.sources.live_catalog import LiveCatalog

if TYPE_CHECKING:
    from sqlve.runtime.problem import Problem

SURPRISE = 16
GROUPING_BYTES = 24  # of memory for each value that a step groups, with some spilling
WORTH_REPLANNING = 0.1  # seconds of work left


class AdaptiveRun(LiveRun):
    def __init__(self, catalog: LiveCatalog, problem: "Problem") -> None:
        super().__init__(catalog, problem.layout(), problem.arithmetic)
        self.problem = problem

    def compute(self, targets: Iterable[Relation]) -> None:
        wanted = list(targets)
        try:
            if wanted == [self.problem.root] and self.problem.searched and isinstance(wanted[0], Step):
                self._replanning(wanted[0])
            else:
                super().compute(wanted)
        except TooLarge as error:
            if not error.for_room or self.scratch.has_lost_snapshot:
                raise
            steps = steps_of(postorder(wanted))
            largest = max((self.size(step) for step in steps if not isinstance(step, Pick)), default=0)
            room = min(self.engine.memory / GROUPING_BYTES, self.engine.max_disk / (8 * BYTES_PER_ROW))
            self._in_slices(wanted, min(largest / 2, room), error)

    def _replanning(self, root: Relation) -> None:
        """The upward pass alone, with the rest planned afresh after a message far from its estimate."""
        current, finished = streamed_total(root, self.network), set[Relation]()
        while current not in self.done():
            dispatch = Dispatch(self, [current])
            budget, statements = dispatch.budget, dispatch.run()
            for statement, timing in statements:
                finished.update(statement.steps)
                few, many = sorted((timing.estimated_rows, timing.rows))
                if statement.small or many < max(SURPRISE * few, 5 * self.tuning.small_work):
                    continue
                if better := self._better(current, finished, budget.total - budget.done):
                    current = better
                    break
            statements.close()
        self.alias(root, current)

    def _better(self, root: Relation, finished: set[Relation], seconds: float) -> Relation | None:
        waiting = steps_of(postorder([root], finished))
        if seconds < WORTH_REPLANNING or len(waiting) < 2:
            return None
        if not self.layout.suits_any_order(waiting, self.tuning.max_lanes):
            return None
        frontier = [r for step in waiting for r in step.inputs if r in finished or not isinstance(r, Step)]
        measured = [self.estimates.of(relation) for relation in frontier]
        rest = self.problem.elimination.of(measured)
        for step in waiting:
            self.estimates.revise(step, self.network)
        _, tree = rest.search(1)
        if rest.price(tree) >= 0.7 * rest.price(self.estimates.of(root)):
            return None
        for relation, stand_in in dict(zip(frontier, measured)).items():
            if stand_in is not relation:
                self.hand_over(relation, stand_in)
                finished.add(stand_in)
        return tree

    def _in_slices(self, targets: list[Relation], most_rows: float, error: TooLarge) -> None:
        """Run the whole DAG once for each assignment of a cutset, and with a larger one if that fails too."""
        relations = postorder(targets)
        picks = [target for target in targets if isinstance(target, Pick)]
        elimination = self.problem.elimination
        outer = {
            v
            for v in range(len(self.network.names))
            if v not in elimination.inner and self.network.domains[v].coded
        }
        # Only answers on the whole model add up across slices. The messages that a walk reads do not.
        whole = set(postorder([self.problem.root])[:-1]).isdisjoint(targets)
        while whole and most_rows >= 1:
            self.retain(())
            steps = [self.estimates.of(step) for step in steps_of(relations)]
            cutset = choose_cutset(steps, frozenset(outer), self.network, most_rows)
            if not cutset or sum(step.work for step in steps) > self.max_work:
                break
            slices = [
                dict(zip(cutset, codes))
                for codes in product(*(self.network.codes(v).tolist() for v in cutset))
            ]
            try:
                return self._decode_best(targets, slices) if picks else self._add_up(targets, slices)
            except TooLarge as again:
                most_rows = most_rows / 4 if again.for_room else 0
        raise error

    def _slice(self, targets: list[Relation], codes: dict[int, int], held: list[Relation]) -> list[Relation]:
        """Compute one slice of the targets, as plain rows, and free all else but what is `held`."""
        whole = self.network
        network, copies = conditioned(postorder(targets), codes, whole)
        for relation, part in copies.items():
            if isinstance(part, Leaf) and (view := self.supplied(relation)):
                self.supply(part, probes.sliced(view, codes, self.layout))
        found = [copies[target] for target in targets]
        self.choose_lanes = not isinstance(self.numbers, Custom)
        self.network = self.layout.network = network
        try:
            super().compute(found)
            for part in dict.fromkeys(found):
                self.flatten(part)
        finally:
            self.network = self.layout.network = whole
        self.retain({*held, *found})
        return found

    def _add_up(self, targets: list[Relation], slices: list[dict[int, int]]) -> None:
        targets = list(dict.fromkeys(targets))
        held: list[Relation] = []
        for codes in slices:
            held += self._slice(targets, codes, held)
        parts = {target: held[index :: len(targets)] for index, target in enumerate(targets)}
        pooled = {
            target: found for target, found in parts.items() if all(part in self.number for part in found)
        }
        op = self.problem.elimination.last
        for target in targets:
            self.forget(target)
            if target not in pooled:
                self.keep(
                    target,
                    added_up(op, [self.rows(part) for part in parts[target]], self.layout),
                    "adding up the slices",
                )
        if pooled:
            self.pool.add_up(pooled, op)

    def _decode_best(self, targets: list[Relation], slices: list[dict[int, int]]) -> None:
        root, values = self.problem.root, {}
        for index, codes in enumerate(slices):
            (part,) = self._slice([root], codes, [])
            for value, *_ in self.engine.run(self.rows(part).query, "reading a slice"):
                values[index] = value
        choose: Any = min if self.problem.elimination.last is Op.MIN else max
        best = slices[choose(values, key=values.__getitem__, default=0)]
        for target, part in zip(targets, self._slice(targets, best, [])):
            self.alias(target, part)
