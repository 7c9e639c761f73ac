"""What a run has learnt about the sizes of a plan's relations. The plan itself never changes."""

from copy import copy
from typing import TypeVar, cast

from sqlve.planning.network import Network
from sqlve.planning.steps import Relation, Step

R = TypeVar("R", bound=Relation)


class Estimates:
    """A relation that was measured or estimated again has a stand-in, which the planner can work with."""

    def __init__(self) -> None:
        self._stand_ins: dict[Relation, Relation] = {}

    def of(self, relation: R) -> R:
        """The relation with its latest `rows` and `work`. The stand-in of a pick is a plain step."""
        return cast(R, self._stand_ins.get(relation, relation))

    def rows(self, relation: Relation) -> float:
        return self._stand_ins.get(relation, relation).rows

    def work(self, step: Step) -> float:
        return self.of(step).work if step in self._stand_ins else step.work

    def measure(self, relation: Relation, rows: float) -> None:
        self._own(relation).rows = rows

    def revise(self, step: Step, network: Network) -> None:
        """Estimate a step again, from the latest rows of its inputs."""
        stand_in = self._own(step)
        stand_in.inputs = tuple(map(self.of, step.inputs))
        network.estimate(stand_in)

    def _own(self, relation: R) -> R:
        if relation not in self._stand_ins:
            self._stand_ins[relation] = _twin(relation) if isinstance(relation, Step) else copy(relation)
        return self.of(relation)


def _twin(step: Step) -> Step:
    twin = Step(step.op, step.inputs, step.cluster, step.scope)  # far quicker than `copy`
    twin.rows, twin.work, twin.inline, twin.swept = step.rows, step.work, step.inline, step.swept
    return twin
