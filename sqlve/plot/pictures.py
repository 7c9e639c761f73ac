"""The three pictures."""

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import combinations
from typing import Any, NamedTuple

from sqlve.errors import InputError, listing
from sqlve.explaining.plan import Plan
from sqlve.model import Factor, Kind, Model, State
from sqlve.model.evidence import Evidence, observations
from sqlve.model.model import check_model
from sqlve.planning.decomposition import Decomposition
from sqlve.plot.canvas import BLUE, FAINT, INK, ORANGE, PALE_BLUE, Picture, Point, label
from sqlve.plot.layers import MARGIN, Layers, layers
from sqlve.questions.decompositions import join_tree
from sqlve.runtime.problem import Order
from sqlve.verbs.cluster_tree_elimination import ClusterTree
from sqlve.verbs.cte_bel import marginals

MOST_BOXES, MOST_STATES, MOST_STEPS, MOST_NAMES = 250, 8, 60, 8
LINE, CHARACTER, TOP = 14, 6.6, 40
PALE_GREEN, PALE_VIOLET = "#cdebd3", "#e9ddf5"

Bars = Sequence[tuple[str, float | None]]


class _Colors(NamedTuple):
    heading: str
    bar: str
    edge: str


_CHANCE, _DECISION = _Colors(PALE_BLUE, BLUE, FAINT), _Colors(PALE_GREEN, BLUE, INK)
_OBSERVED = _Colors(ORANGE, ORANGE, INK)


def plot_network(
    model: Model,
    variables: Iterable[str] | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> Picture:
    """Each variable's posterior as bars, with the evidence marked. Arrows go from parent to child.

    In an influence diagram, chance is rounded, a decision is a rectangle and a utility is a diamond.

    >>> ">69.2%<" in plot_network(rain, evidence={"wet": "yes"})._repr_svg_()
    True
    """
    check_model(model)
    names = tuple(model.variables) if variables is None else model.names(variables)
    utilities = [
        factor
        for factor in model.factors
        if factor.kind is Kind.UTILITIES and (variables is None or not set(names).isdisjoint(factor.scope))
    ]
    if (count := len(names) + len(utilities)) > MOST_BOXES:
        raise InputError(f"a picture holds {MOST_BOXES} variables, not {count:,}; name those to draw")
    known = observations(model, evidence)
    decisions = {factor.child for factor in model.factors if factor.kind is Kind.DECISION}
    waiting = _descendants(model, decisions - {found.variable for found in known if found.is_one_state})
    asked = [name for name in names if name not in waiting]
    posterior = marginals(model, asked, evidence, engine=engine, order=order)
    bars = [_states(model, name) if name in waiting else _bars(posterior[name]) for name in names]
    headings = [label(factor.name or "utility", 24) for factor in utilities]
    boxes = [_box(label(name, 24), [state for state, _ in rows]) for name, rows in zip(names, bars)]
    boxes += [(len(heading) * 10 + 44, 48) for heading in headings]
    links = _links(model, names, utilities)
    title = "Posterior marginals; evidence in orange" if known else "Marginals"
    title += "; no bars where a decision is still open" if waiting.intersection(names) else ""
    picture, placed = _graph(title, boxes, list(links), list(links.values()), pointed=len(utilities))
    observed = {found.variable for found in known}
    for name, rows, size, corner in zip(names, bars, boxes, placed.corners):
        is_round = bool(decisions or utilities) and name not in decisions
        colors = _OBSERVED if name in observed else _DECISION if name in decisions else _CHANCE
        _draw_variable(picture, label(name, 24), rows, corner, size, colors, is_round)
    for heading, (width, height), (x, y) in zip(headings, boxes[len(names) :], placed.corners[len(names) :]):
        picture.diamond((x, y), width, height, PALE_VIOLET, FAINT)
        picture.text((x + width / 2, y + height / 2), heading, "center", weight="bold")
    return picture


def _descendants(model: Model, roots: Iterable[str | None]) -> set[str]:
    """The roots, and all that they lead to."""
    children: dict[str, list[str | None]] = {}
    for factor in model.factors:
        for parent in factor.parents:
            children.setdefault(parent, []).append(factor.child)
    found: set[str] = set()
    reached = list(roots)
    for name in reached:
        if name is not None and name not in found:
            found.add(name)
            reached += children.get(name, ())
    return found


def _draw_variable(
    picture: Picture, heading: str, rows: Bars, corner: Point, size: Point, colors: _Colors, is_round: bool
) -> None:
    (x, y), (width, height), radius = corner, size, 9 if is_round else 0
    picture.box(corner, width, height, "white", radius=radius)
    picture.box(corner, width, 17, colors.heading, radius=radius)
    picture.text((x + width / 2, y + 9), heading, "center", weight="bold")
    for row, (state, p) in enumerate(rows):
        top = y + 20 + LINE * row
        picture.text((x + 6, top + 6.5), state)
        if p is not None:
            picture.box((x + 3, top), (width - 6) * p, LINE - 2, f"{colors.bar}88")
            picture.text((x + width - 5, top + 6.5), f"{p:.1%}", "right")
    picture.box(corner, width, height, "none", colors.edge, radius)


def _states(model: Model, name: str) -> Bars:
    """The rows of a variable that has no posterior yet."""
    states = [label(state, 18) for state in model.variables[name].states or ()]
    if len(states) > MOST_STATES:
        states[MOST_STATES - 1 :] = [f"({len(states) - MOST_STATES + 1:,} others)"]
    return [(state, None) for state in states]


def _box(title: str, states: Sequence[str]) -> Point:
    """The width and height that a variable needs."""
    widths = [len(title) * 7.2 + 12, *(len(state) * CHARACTER + 58 for state in states)]
    return max(96, *widths), LINE * len(states) + 22


def _bars(posterior: Mapping[State, float]) -> Bars:
    rows = [(label(state, 18), p) for state, p in posterior.items()]
    if len(rows) <= MOST_STATES:
        return rows
    rows.sort(key=lambda row: -row[1])
    rest = rows[MOST_STATES - 1 :]
    return [*rows[: MOST_STATES - 1], (f"({len(rest):,} others)", sum(p for _, p in rest))]


def _links(model: Model, names: Sequence[str], utilities: Sequence[Factor]) -> dict[tuple[int, int], bool]:
    """Whether each link is an arrow. The others join the variables of a factor that has no child.

    The utilities are numbered after the variables.
    """
    number = {name: position for position, name in enumerate(names)}
    arrows = {
        (number[parent], number[factor.child]): True
        for factor in model.factors
        if factor.child in number
        for parent in factor.parents
        if parent in number
    }
    ranked = layers([(0, 0)] * len(names), list(arrows), 0).corners  # so that no line closes a cycle
    lines: dict[tuple[int, int], bool] = {}
    for factor in model.factors:
        if factor.child is None and factor.kind is not Kind.UTILITIES:
            drawn = [number[name] for name in factor.scope if name in number]
            downwards = sorted(drawn, key=lambda at: (ranked[at][1], at))
            lines |= dict.fromkeys(combinations(downwards, 2), False)
    for node, factor in enumerate(utilities, len(names)):
        arrows |= {(number[name], node): True for name in factor.scope if name in number}
    return lines | arrows


def _graph(
    title: str,
    boxes: Sequence[Point],
    edges: Sequence[tuple[int, int]],
    arrows: Sequence[bool],
    pointed: int = 0,
) -> tuple[Picture, Layers]:
    placed = layers(boxes, edges, TOP, pointed)
    picture = Picture(max(placed.width, len(title) * 6.4 + 2 * MARGIN), placed.height)
    picture.text((MARGIN, 18), title, size=11)
    for route, arrow in zip(placed.routes, arrows):
        picture.link(route, arrow)
    return picture, placed


def plot_tree(model: Model, tree: ClusterTree | Decomposition | None = None) -> Picture:
    """A cluster tree, by default the join tree, with the number of assignments of each cluster.

    >>> ">4 cells<" in plot_tree(rain)._repr_svg_()
    True
    """
    check_model(model)
    if not isinstance(tree, ClusterTree | Decomposition | None):
        raise InputError(f"tree must be a ClusterTree or a Decomposition, not {tree!r}")
    whole = join_tree(model) if tree is None else Decomposition(tree.clusters, tree.separators)
    whole.check_covers(model)
    if len(whole.clusters) > MOST_BOXES:
        raise InputError(f"a picture holds {MOST_BOXES} clusters, not {len(whole.clusters):,}")
    largest = max(range(len(whole.clusters)), key=lambda index: _cells(model, whole.clusters[index]))
    parents = dict(whole.rooted(largest))
    shared = {
        index: whole.clusters[index] & whole.clusters[up] for index, up in parents.items() if up is not None
    }
    texts = []
    for index, cluster in enumerate(whole.clusters):
        names = sorted(cluster, key=lambda name: (name not in shared.get(index, ()), model.index[name]))
        lines = [(label(name, 24), name in shared.get(index, ())) for name in names[:MOST_NAMES]]
        if len(names) > MOST_NAMES:
            lines.append((f"({len(names) - MOST_NAMES} more)", False))
        texts.append(lines)
    boxes = [
        (max([84, *(len(t) * CHARACTER + 16 for t, _ in lines)]), LINE * len(lines) + 22) for lines in texts
    ]
    edges = [(up, index) for index, up in parents.items() if up is not None]
    title = f"Cluster tree of width {whole.width}; the separator with the parent is grey"
    picture, placed = _graph(title, boxes, edges, [False] * len(edges))
    for index, (lines, (width, height), (x, y)) in enumerate(zip(texts, boxes, placed.corners)):
        picture.box((x, y), width, 17, ORANGE if index == largest else PALE_BLUE)
        picture.box((x, y), width, height, "none", FAINT)
        cells = _cells(model, whole.clusters[index])
        size = f"{_amount(cells)} cells" if cells else "in the engine"
        picture.text((x + width / 2, y + 9), size, "center", weight="bold")
        for row, (name, is_shared) in enumerate(lines):
            picture.text((x + width / 2, y + 26.5 + LINE * row), name, "center", FAINT if is_shared else INK)
    return picture


def _cells(model: Model, cluster: Iterable[str]) -> int:
    """Zero if only an engine knows."""
    return math.prod(0 if name in model.open else len(model.variables[name].states or ()) for name in cluster)


def _amount(number: float) -> str:
    return f"{number:,.0f}" if number < 10**7 else f"{Decimal(number):.1e}"


def plot_plan(plan: Plan) -> Picture:
    """The estimated rows that each bucket joins and that it keeps, in the order of elimination.

    >>> import sqlve
    >>> ">rain<" in plot_plan(sqlve.explain(rain, "query", ["wet"]))._repr_svg_()
    True
    """
    if not isinstance(plan, Plan):
        raise InputError(f"expected a Plan, as explain makes, not a {type(plan).__name__}")
    buckets = list(enumerate(plan.buckets, 1))
    steps = sorted(sorted(buckets, key=lambda numbered: -numbered[1].joined)[:MOST_STEPS])
    left, span, most = 190, 300, max(1, *(max(step.joined, step.kept) for _, step in steps))
    picture = Picture(left + span + 130, 64 + 16 * len(steps) + MARGIN)
    picture.text((MARGIN, 18), label(plan.title, 90), size=11)
    some = (
        f"the costliest {len(steps)} of {len(buckets):,} steps" if len(steps) < len(buckets) else "each step"
    )
    legend = f"Induced width {plan.width}. Estimated rows of {some}: joined (pale) and kept (dark)"
    picture.text((MARGIN, 38), legend, color=FAINT)
    for row, (number, step) in enumerate(steps):
        y = 64 + 16 * row
        picture.text((MARGIN + 20, y), str(number), "right", FAINT)
        picture.text((left - 8, y), label(listing(step.variables) or "(answer)", 22), "right")
        picture.box((left, y - 6), span * step.joined / most, 12, f"{BLUE}66")
        picture.box((left, y - 6), span * step.kept / most, 12, BLUE)
        end = left + span * max(step.joined, step.kept) / most
        picture.text((end + 6, y), f"{_amount(step.joined)} → {_amount(step.kept)}")
    return picture
