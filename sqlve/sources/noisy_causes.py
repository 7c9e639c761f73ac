"""A noisy-MAX in terms of the codes that its variables have in one call."""

from collections.abc import Sequence

import numpy as np

from sqlve.compiler.queries.states import is_at_position
from sqlve.model import Factor, State
from sqlve.model.evidence import Spelled
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.kinds.noisy import NoisyMax, normalized
from sqlve.model.labels import positions
from sqlve.planning.network import Network
from sqlve.planning.rewrites.noisy import Causes
from sqlve.planning.steps import Leaf
from sqlve.sources.binding import Binding


def causes_of(factor: Factor, binding: Binding, network: Network) -> Causes:
    """A parent whose states stay in the engine acts through a variable that says which listed one it has."""
    noisy = factor.source
    assert isinstance(noisy, NoisyMax)
    effects = {}
    causes = dict(zip(factor.parents, noisy.causes))
    for name in sorted(causes, key=binding.ranks().__getitem__):
        cause = causes[name]
        parent, states = binding.index[name], binding.model.variables[name].states or ()
        if name not in binding.model.open:
            effects[parent] = cause.on(states)
        elif cause.labels:
            given = (Spelled(label) if isinstance(label, str) else label for label in cause.labels)
            labels = [network.label(parent, code) for code in binding.codes(name, given)]
            effects[_position(factor, parent, labels, network)] = cause.and_no_effect()
    child = factor.scope[-1]
    codes = positions(binding.model.variables[child].states or (), noisy.states)
    return Causes(factor, effects, normalized(noisy.leak), binding.index[child], np.array(codes, np.int32))


def _position(factor: Factor, parent: int, labels: Sequence[State], network: Network) -> int:
    name = f"cause {len(network.auxiliary) + 1}"
    position = network.add_auxiliary(name, range(len(labels) + 1), (parent,))
    test = Predicate(is_at_position(labels))
    by_name = {"label": parent, "code": position}
    network.leaves.append(Leaf(factor, tuple(by_name[name] for name in test.variables), test))
    return position
