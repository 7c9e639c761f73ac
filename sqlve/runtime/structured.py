"""What a task makes of noisy factors and of decisions."""

from collections.abc import Iterable

from sqlve.errors import InputError, listing
from sqlve.model import Factor, Kind
from sqlve.model.evidence import Observation
from sqlve.model.kinds.noisy import NoisyMax
from sqlve.planning.network import Network
from sqlve.sources.binding import Binding
from sqlve.sources.noisy_causes import causes_of


def spell_out_noisy(network: Network, binding: Binding, can_sum: bool) -> None:
    """Give rows to the noisy factors that are left. `can_sum` is whether the task can add up weights."""
    leaves, network.leaves = network.leaves, []
    for leaf in leaves:
        if leaf.factor is None or not isinstance(leaf.factor.source, NoisyMax):
            network.leaves.append(leaf)
            continue
        causes = causes_of(leaf.factor, binding, network)
        if not leaf.weighted:
            network.leaves += causes.possible_levels(network)
        else:
            network.leaves += causes.running_maximum(network) if can_sum else [causes.table(network)]


def open_choices(factors: Iterable[Factor | None], evidence: Iterable[Observation]) -> list[str]:
    """The decisions among some factors, but for those that the evidence makes."""
    made = {observation.variable for observation in evidence if observation.is_one_state}
    decisions = (f.scope[-1] for f in factors if f is not None and f.kind is Kind.DECISION)
    return [name for name in decisions if name not in made]


def require_choices(factors: Iterable[Factor | None], evidence: Iterable[Observation]) -> None:
    if unmade := open_choices(factors, evidence):
        raise InputError(
            f"the answer depends on what is decided for {listing(unmade)}; "
            "give each such decision one state in the evidence, or use decide"
        )
