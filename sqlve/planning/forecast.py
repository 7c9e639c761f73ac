"""What a whole question is expected to take."""

from dataclasses import dataclass

from sqlve.planning import costs
from sqlve.planning.orders.search import Elimination
from sqlve.planning.passes import Downward
from sqlve.planning.schedule import peak_bytes, schedule
from sqlve.planning.steps import Relation, postorder, steps_of


@dataclass(frozen=True)
class Forecast:
    statements: int
    rows: float
    """The rows that all steps join."""
    memory: float
    disk: float
    """At their peak, the tables take `memory` bytes within the engine's limit and `disk` bytes beyond it."""
    seconds: float


def forecast(elimination: Elimination, root: Relation, passes: float, memory_limit: float) -> Forecast:
    """A second pass holds on to the messages of the first, and one of `passes` 3 sends its own."""
    network, tuning, upward = elimination.network, elimination.tuning, postorder([root])
    beliefs = Downward(root, network, elimination.last).marginals(elimination.ops) if passes >= 3 else {}
    steps = steps_of(postorder([root, *beliefs.values()]))
    statements = schedule(steps, network, tuning)
    peak = peak_bytes(statements, set(upward) if 1 < passes < 3 else ())
    seconds = len(statements) * tuning.statement + sum(costs.price(step, network, tuning) for step in steps)
    memory = min(peak, memory_limit)
    return Forecast(len(statements), sum(step.work for step in steps), memory, peak - memory, seconds)
