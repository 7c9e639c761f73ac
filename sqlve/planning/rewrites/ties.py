"""Leaves that change no weight, but make some variables meet, so that the tree has their joint belief."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product

import numpy as np

from sqlve.model import Rows
from sqlve.model.expressions.predicate import Predicate
from sqlve.planning.network import Network
from sqlve.planning.steps import Leaf, Scope

LISTED_CELLS = 1024


def tie(network: Network, scopes: Iterable[Scope]) -> None:
    """Add a leaf of ones on each scope that no leaf covers."""
    covered: dict[int, list[Scope]] = defaultdict(list)
    for leaf in network.leaves:
        for variable in leaf.scope:
            covered[variable].append(leaf.scope)
    for scope in sorted(scopes, key=len, reverse=True):
        if scope and not any(scope <= other for other in covered[min(scope)]):
            network.leaves.append(_ones(network, tuple(sorted(scope))))
            for variable in scope:
                covered[variable].append(scope)


def _ones(network: Network, variables: tuple[int, ...]) -> Leaf:
    """A few rows can be joined with other small tables in one statement. A filter adds no rows."""
    origin = f"the term on {', '.join(network.named(variables))}"
    if network.cells(variables) > LISTED_CELLS or any(network.domains[v].columns for v in variables):
        return Leaf(origin, variables, Predicate.parse("TRUE"))
    return Leaf(
        origin, variables, Rows((), np.array(list(product(*map(network.codes, variables))), np.int32))
    )
