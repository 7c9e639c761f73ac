"""The questions that read many small beliefs, each joint with the variables that the task keeps."""

from collections.abc import Iterable, Sequence

from sqlve.compiler.steps.run import Run
from sqlve.model.evidence import Observation
from sqlve.planning.network import Network
from sqlve.planning.passes import Downward
from sqlve.planning.rewrites.sparse import add_semi_joins
from sqlve.planning.rewrites.ties import tie
from sqlve.planning.steps import Op, Relation, Scope, Step
from sqlve.runtime.problem import Order, Problem, Task, guarded, is_auto, ordered, simplified
from sqlve.sources.binding import Binding


def pose_joints(
    binding: Binding, task: Task, evidence: Sequence[Observation], order: Order, scopes: Iterable[Scope] = ()
) -> Problem:
    """A problem whose tree has a belief on each variable, and on each of the scopes."""
    elimination, arithmetic = simplified(binding, task, evidence)
    network, kept = elimination.network, frozenset(binding.model.positions(task.keep))
    tie(network, (_unobserved(scope - kept, network) for scope in scopes))
    chosen, root = ordered(binding.model, guarded(binding, elimination, arithmetic, order), task, order)
    add_semi_joins(root, network, elimination.tuning)
    return Problem(
        binding, evidence, elimination, arithmetic, chosen, root, is_auto(order), carried=root.scope
    )


def joint_beliefs(run: Run, root: Relation, scopes: Iterable[Scope]) -> list[Step]:
    """Compute the root, and the belief on its variables together with those of each scope."""
    down = Downward(root, run.network, Op.SUM, carried=root.scope)
    beliefs = down.joints(_unobserved(scope, run.network) for scope in scopes)
    run.compute([root, *beliefs])
    run.require(root)
    return beliefs


def _unobserved(scope: Scope, network: Network) -> Scope:
    return frozenset(variable for variable in scope if variable not in network.observed)
