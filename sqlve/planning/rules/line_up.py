"""One order of the variables for all long rules to follow, so that they run side by side."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

LONG = 12  # a factor on more variables says little about which of them belong together
EFFORT = 4000  # variables placed, over all the starts that are tried

Scope = tuple[str, ...]


def line_up(sizes: Mapping[str, float], scopes: Iterable[Scope]) -> dict[str, int]:
    """A rank for each variable, such that few short factors span any point of the line.

    >>> list(line_up(dict.fromkeys("abcd", 2), [("a", "c"), ("d", "a"), ("b", "d")]))
    ['b', 'd', 'a', 'c']
    """
    users: dict[str, list[Scope]] = {name: [] for name in sizes}
    for scope in dict.fromkeys(scope for scope in scopes if 1 < len(scope) <= LONG):
        for name in scope:
            users[name].append(scope)
    position = {name: at for at, name in enumerate(sizes)}
    ranks: dict[str, int] = {}
    for name in sizes:
        if name not in ranks:
            connected = sorted(_grown(name, users), key=lambda other: (len(users[other]), position[other]))
            lines = (_grown(start, users) for start in connected[: 1 + EFFORT // len(sizes)])
            ranks.update(zip(min(lines, key=lambda line: _cells(line, users, sizes)), count(len(ranks))))
    return ranks


def _grown(start: str, users: Mapping[str, Sequence[Scope]]) -> list[str]:
    """Take next the variable that does most to finish the factors that were begun, and begins fewest."""
    placed: dict[str, None] = {}
    missing: dict[Scope, int] = {}
    pull: dict[str, float] = {}
    heap, clock = [(0.0, 0, start)], count(1)
    while heap:
        if (name := heapq.heappop(heap)[2]) in placed:
            continue
        placed[name] = None
        for scope in users[name]:
            is_new = scope not in missing
            missing[scope] = missing.get(scope, len(scope)) - 1
            for other in (other for other in reversed(scope) if other not in placed):
                gain = 1 / missing[scope] + is_new / 2
                pull[other] = pull.get(other, -len(users[other]) / 2) + gain
                heapq.heappush(heap, (-pull[other], -next(clock), other))
    return list(placed)


def _cells(line: Sequence[str], users: Mapping[str, Sequence[Scope]], sizes: Mapping[str, float]) -> int:
    """The total size of the tables that a pass along the line holds."""
    placed, finished = Counter[Scope](), Counter[str]()
    cells, total = 1, 0
    for name in line:
        total += (cells := cells * int(sizes[name]))
        placed.update(users[name])
        for other in (other for scope in users[name] if placed[scope] == len(scope) for other in scope):
            finished[other] += 1
            cells //= int(sizes[other]) if finished[other] == len(users[other]) else 1
    return total
