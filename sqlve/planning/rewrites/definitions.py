"""Widen a projection by the variables that clauses define as functions of it.

Such a variable has at most one state for each assignment of the projection, so summing it out and asking
whether it has a state come to the same. Summed, it need not be eliminated first, which can make a
circuit's tables exponentially smaller.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from sqlve.model import Rows
from sqlve.planning.network import Network

Cube: TypeAlias = dict[int, int]  # a code for each of some two-state variables

MOST_BRANCHES = 512  # in a proof that one variable is defined
MOST_CUBES = 256  # in a table that is read as clauses


def defined_by(projection: set[int], network: Network) -> set[int]:
    """The variables that are worth adding to a projection.

    Each connected part outside it is added whole or not at all. The rest of a part would have to go before
    the variables that were added, and that can be dearer than the order that the part had.
    """
    forbidden = _forbidden_cubes(network)
    added: set[int] = set()
    known = set(projection)
    for part in _parts_outside(projection, network):
        waiting = set(part)
        while waiting:
            variable = waiting.pop()
            if _is_defined(variable, forbidden[variable], known):
                known.add(variable)
                waiting |= {other for cube in forbidden[variable] for other in cube if other not in known}
        if part <= known:
            added |= part
    return added


def _forbidden_cubes(network: Network) -> dict[int, list[Cube]]:
    """The forbidden rows that each variable is in. A clause is one such row."""
    cubes: dict[int, list[Cube]] = defaultdict(list)
    for leaf in network.leaves:
        domains = [network.domains[variable] for variable in leaf.variables]
        is_boolean = all(domain.size == 2 and not domain.columns for domain in domains)
        forbids = leaf.measure is None and leaf.absent is not None
        if is_boolean and forbids and isinstance(leaf.table, Rows) and len(leaf.table) <= MOST_CUBES:
            for codes in leaf.table.codes.tolist():
                cube = dict(zip(leaf.variables, codes))
                for variable in cube:
                    cubes[variable].append(cube)
    return cubes


def _parts_outside(projection: set[int], network: Network) -> Iterator[set[int]]:
    """The connected components that are left when the projection is taken out."""
    neighbors: dict[int, list[int]] = defaultdict(list)
    for leaf in network.leaves:
        outside = [variable for variable in leaf.variables if variable not in projection]
        for variable in outside:
            neighbors[variable].append(outside[0])
            neighbors[outside[0]].append(variable)
    while neighbors:
        part, reached = set[int](), [next(iter(neighbors))]
        while reached:
            part.add(variable := reached.pop())
            reached += neighbors.pop(variable, ())
        yield part


def _is_defined(variable: int, forbidden: Sequence[Cube], known: set[int]) -> bool:
    """Whether every assignment of the known variables forbids at least one of the variable's two states."""
    conditions = [_without(variable, cube) for cube in forbidden]
    branches = [[cube for cube in conditions if known.issuperset(cube)]]
    for _ in range(MOST_BRANCHES):
        cubes = branches.pop()
        if not cubes:
            return False
        if shortest := min(cubes, key=len):
            split = next(iter(shortest))
            branches += [_given(split, code, cubes) for code in (0, 1)]
        elif not branches:
            return True
    return False


def _given(variable: int, code: int, cubes: Sequence[Cube]) -> list[Cube]:
    return [_without(variable, cube) for cube in cubes if cube.get(variable, code) == code]


def _without(variable: int, cube: Cube) -> Cube:
    return {other: code for other, code in cube.items() if other != variable}
