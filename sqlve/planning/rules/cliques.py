"""Find the groups of variables that rules on pairs make all different."""

from collections import defaultdict
from collections.abc import Iterable, Iterator


def cliques(pairs: Iterable[tuple[str, ...]], fewest: int) -> Iterator[list[str]]:
    """Disjoint cliques, found greedily, with more edges inside them than out of them."""
    neighbors: dict[str, dict[str, None]] = defaultdict(dict)
    for one, other in pairs:
        neighbors[one][other] = neighbors[other][one] = None
    free = {name for name, near in neighbors.items() if len(near) >= fewest - 1}
    for start in sorted(neighbors, key=lambda name: len(neighbors[name])):
        if start not in free:
            continue
        clique = [start]
        for name in neighbors[start]:
            if name in free and all(member in neighbors[name] for member in clique):
                clique.append(name)
        inside = len(clique) * (len(clique) - 1)
        if len(clique) >= fewest and sum(len(neighbors[name]) for name in clique) <= 2 * inside:
            free.difference_update(clique)
            yield clique
