"""Searches for the arcs of a network. Variables go by number."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

from sqlve.learning.arcs.gains import Gains, Link
from sqlve.planning.orders.heuristics import heuristic_order, primal_graph

Arc = tuple[int, int]  # a parent and its child
Parents = tuple[frozenset[int], ...]

MOST_BUCKET_CELLS = 300_000  # in all the buckets of an elimination, which is what a row can cost to score
DIGITS = 3  # gains that agree so far tie, whatever order the engine summed in
BLOCK = 4
SIDESTEPS = 30


@dataclass(frozen=True)
class Rules:
    max_parents: int
    required: frozenset[Arc]
    forbidden: frozenset[Arc]


def with_arcs(parents: Parents, added: Iterable[Arc] = (), removed: Iterable[Arc] = ()) -> Parents:
    changed = list(parents)
    for parent, child in removed:
        changed[child] -= {parent}
    for parent, child in added:
        changed[child] |= {parent}
    return tuple(changed)


def _is_above(parents: Parents, upper: int, lower: int) -> bool:
    seen, waiting = {lower}, [lower]
    while waiting and upper not in seen:
        new = parents[waiting.pop()] - seen
        seen |= new
        waiting += new
    return upper in seen


def _bucket_cells(parents: Parents, sizes: Sequence[int]) -> int:
    graph, total = primal_graph({child, *own} for child, own in enumerate(parents)), 0
    for variable in heuristic_order("weighted_min_fill", graph, sizes, dict.fromkeys(graph, 0)):
        neighbors = graph.pop(variable)
        total += sizes[variable] * prod(sizes[other] for other in neighbors)
        for other in neighbors:
            graph[other] = (graph[other] | neighbors) - {other, variable}
    return total


def _pairs(variables: Iterable[int]) -> list[Arc]:
    """In blocks, so that many pairs lie among few variables."""
    return sorted(combinations(variables, 2), key=lambda pair: (pair[0] // BLOCK, pair[1] // BLOCK))


@dataclass(frozen=True)
class _Move:
    gain: float
    added: tuple[Arc, ...] = ()
    removed: tuple[Arc, ...] = ()


class HillClimb:
    """Adds, removes or reverses the arc that gains most, and keeps the network narrow."""

    def __init__(self, gains: Gains, rules: Rules) -> None:
        self._gains, self._rules, self._variables = gains, rules, range(len(gains.sizes))
        self.parents = with_arcs(tuple(frozenset() for _ in self._variables), rules.required)
        self._most_cells = MOST_BUCKET_CELLS + _bucket_cells(self.parents, gains.sizes)
        self._visited = {self.parents}  # with gaps, arcs are judged on different rows, so gains can go round
        self._too_wide: set[Arc] = set()
        self._options: dict[tuple[int, frozenset[int]], dict[int, float]] = {}

    def run(self, target: int | None) -> Parents:
        links = (Link.of(*pair, ()) for pair in _pairs(self._variables))
        self._gains.measure(filter(self._gains.could_pay, links))
        while target is not None and self._step(self._additions(target)):
            pass
        while self._step(self._moves()) or self._sidestep():
            pass
        return self.parents

    def _step(self, moves: Iterable[_Move]) -> bool:
        for move in sorted(moves, key=lambda move: -round(move.gain, DIGITS)):
            if round(move.gain, DIGITS) <= 0:
                break
            if (changed := self._after(move)) is not None:
                self.parents = changed
                self._visited.add(changed)
                if not move.added:
                    self._too_wide.clear()
                return True
        return False

    def _after(self, move: _Move) -> Parents | None:
        """The network after a move, if it may be made."""
        without = with_arcs(self.parents, removed=move.removed)
        if any(arc in self._too_wide or _is_above(without, arc[1], arc[0]) for arc in move.added):
            return None
        changed = with_arcs(without, move.added)
        if changed in self._visited:
            return None
        if move.added and _bucket_cells(changed, self._gains.sizes) > self._most_cells:
            self._too_wide.update(move.added)
            return None
        return changed

    def _sidestep(self) -> bool:
        """Try for a step from the networks nearby that have the same score."""
        equals = [self.parents]
        for parents in equals:
            for other in self._reversals(parents):
                if other not in self._visited and len(equals) <= SIDESTEPS:
                    self.parents = other
                    self._visited.add(other)
                    equals.append(other)
                    if self._step(self._moves()):
                        return True
        self.parents = equals[0]
        return False

    def _reversals(self, parents: Parents) -> Iterator[Parents]:
        """Reversing an arc changes no score if its ends have the same other parents."""
        for child, own in enumerate(parents):
            for parent in sorted(own):
                arc, back = (parent, child), (child, parent)
                is_free = arc not in self._rules.required and back not in self._rules.forbidden
                if is_free and own - {parent} == parents[parent]:
                    yield with_arcs(parents, [back], [arc])

    def _moves(self) -> Iterator[_Move]:
        self._measure(self._variables)
        for child, own in enumerate(self.parents):
            yield from self._additions(child)
            for parent in sorted(own):
                if (arc := (parent, child)) not in self._rules.required:
                    loss = self._options[child, own][parent]
                    yield _Move(-loss, removed=(arc,))
                    if (gain := self._options[parent, self.parents[parent]].get(child)) is not None:
                        yield _Move(gain - loss, ((child, parent),), (arc,))

    def _additions(self, child: int) -> Iterator[_Move]:
        self._measure([child])
        own = self.parents[child]
        for parent, gain in self._options[child, own].items():
            if parent not in own and gain > 0:
                yield _Move(gain, ((parent, child),))

    def _measure(self, children: Iterable[int]) -> None:
        """The worth of each parent that these have or could get, in as few scans as can be."""
        wanted = {c: self._links(c) for c in children if (c, self.parents[c]) not in self._options}
        self._gains.measure(link for links in wanted.values() for link in links.values())
        for child, links in wanted.items():
            self._options[child, self.parents[child]] = {v: self._gains[link] for v, link in links.items()}

    def _links(self, child: int) -> dict[int, Link]:
        own, rules = self.parents[child], self._rules
        links = {v: Link.of(v, child, own - {v}) for v in sorted(own) if (v, child) not in rules.required}
        for other in self._variables if len(own) < rules.max_parents else ():
            is_new = other != child and other not in own and (other, child) not in rules.forbidden
            if is_new and self._gains.could_pay(link := Link.of(other, child, own)):
                links[other] = link
        return links


def tree(gains: Gains, rules: Rules, target: int | None) -> Parents:
    """Chow and Liu's spanning tree of greatest information. A target is a parent of all the others too."""
    variables = [variable for variable in range(len(gains.sizes)) if variable != target]
    given = [] if target is None else [target]
    arcs = {(t, v) for t in given for v in variables if rules.max_parents} - rules.forbidden | rules.required
    parents = with_arcs(tuple(frozenset() for _ in gains.sizes), arcs)
    links = {pair: link for pair in _pairs(variables) if gains.fits(link := Link.of(*pair, given))}
    gains.measure(links.values())
    worth = {pair: round(gains.information(link), DIGITS) for pair, link in links.items()}
    worth |= {(other, one): found for (one, other), found in worth.items()}
    # As Prim does, grow from what has been reached, so that arcs point away from the root.
    reached = {v for arc in rules.required if target not in arc for v in arc}
    while waiting := [variable for variable in variables if variable not in reached]:
        options = [
            (parent, child)
            for child in waiting
            for parent in sorted(reached)
            if len(parents[child]) < rules.max_parents and (parent, child) not in rules.forbidden
        ]
        best = max((arc for arc in options if arc in worth), key=worth.__getitem__, default=None)
        parents = with_arcs(parents, [best] if best else [])
        reached.add(best[1] if best else waiting[0])
    return parents
