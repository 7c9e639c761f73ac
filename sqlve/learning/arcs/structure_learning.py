"""`learn`: a network's arcs, and then its tables, from a raw table."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlve.errors import InputError, listing, unknown
from sqlve.learning import counting
from sqlve.learning.arcs import search
from sqlve.learning.arcs.columns import profiled
from sqlve.learning.arcs.gains import Gains
from sqlve.learning.families import as_name, by_name, structure_of
from sqlve.learning.fitting import Fitted, Settings, amount
from sqlve.learning.observed import Observed
from sqlve.learning.quantiles import bin_states, checked_bins
from sqlve.learning.report import FittedModel
from sqlve.model.arguments import as_choice, as_tuple, as_whole_number
from sqlve.model.bins import Bins
from sqlve.runtime.calls import Attempt, attempt
from sqlve.sources.records import Records, rereadable

NamedArc = tuple[str, str]


def learn(
    source: Any,
    target: str | None = None,
    variables: Iterable[str] | None = None,
    method: str = "hill_climb",
    bins: Mapping[str, int | Iterable[float]] | None = None,
    max_parents: int = 4,
    require: Iterable[NamedArc] = (),
    forbid: Iterable[NamedArc] = (),
    *,
    prior: float = 0.5,
    max_iterations: int = 200,
    tolerance: float = 1e-4,
    engine: Any = None,
) -> FittedModel:
    """A Bayesian network whose arcs come from the rows, by BIC, and which is narrow enough to score.

    `variables` are the columns to use. By default they are all but the identifiers and the like, which
    `report.left_out` lists. A numeric column with many values is cut into quantiles, unless it has `bins`.
    `require` and `forbid` list arcs as (parent, child). The `target` chooses its parents first. The method
    "tree" is Chow-Liu, or with a target the tree-augmented classifier. The tables come from `fit`.

    >>> learn({"id": range(40), "rain": [0, 1] * 20, "wet": [0, 1] * 20}, "wet").parents
    {'rain': [], 'wet': ['rain']}
    """
    as_choice(method, "method", ("hill_climb", "tree"))
    max_parents = as_whole_number(max_parents, "max_parents")
    iterations = as_whole_number(max_iterations, "max_iterations")
    settings = Settings(amount(prior, "prior"), iterations, amount(tolerance, "tolerance"))
    listed = None if variables is None else list(map(as_name, as_tuple(variables, "variables")))
    targets = [] if target is None else [as_name(target)]
    cuts = checked_bins(by_name(bins, "bins"))
    required, forbidden = _arcs(require, "require"), _arcs(forbid, "forbid")
    insisted = [*targets, *cuts, *(name for arc in required for name in arc)]
    source = rereadable(source)

    def work(call: Attempt) -> tuple[Fitted, dict[str, str]]:
        records = Records(source, call.scratch, [*(listed or ()), *insisted])
        find = records.find
        names = records.names if listed is None else list(dict.fromkeys(map(find, [*listed, *targets])))
        for name in map(find, insisted):
            if name not in names:
                raise unknown("variable", name, names, "variables")
        arcs = [[(find(parent), find(child)) for parent, child in given] for given in (required, forbidden)]
        _check_arcs(*arcs, max_parents=max_parents)
        call.open(records, names)
        call.let_go()
        records.settle()
        kept = set(map(find, insisted)) if listed is None else names
        observed, left_out = _observed(records, names, kept, {find(name): own for name, own in cuts.items()})
        parents = _search(observed, method, find(*targets) if targets else None, max_parents, *arcs)
        return Fitted(observed, structure_of(parents), settings), left_out

    fitted, left_out = attempt(engine, work)
    return fitted.model(left_out)


def _arcs(arcs: Any, what: str) -> list[NamedArc]:
    listed = as_tuple(arcs, what)
    if not all(isinstance(arc, tuple | list) and len(arc) == 2 for arc in listed):
        raise InputError(f"{what} lists arcs as (parent, child), as in [('rain', 'wet')], not {arcs!r}")
    return [(as_name(parent), as_name(child)) for parent, child in listed]


def _check_arcs(required: Sequence[NamedArc], forbidden: Sequence[NamedArc], *, max_parents: int) -> None:
    parents: dict[str, set[str]] = {}
    for parent, child in required:
        if (parent, child) in forbidden:
            raise InputError(f"the arc from {parent} to {child} is both required and forbidden")
        parents.setdefault(child, set()).add(parent)
        if len(parents[child]) > max_parents:
            raise InputError(f"{child} is required to have more parents than max_parents, {max_parents}")
    if parents:
        structure_of(parents)  # refuses a cycle


def _observed(
    records: Records, names: Sequence[str], kept: Collection[str], cuts: dict[str, Bins | int]
) -> tuple[Observed, dict[str, str]]:
    """The variables with their bins, and why each other column is left out."""
    used, left_out = {}, {}
    for profile in profiled(records, names):
        name = profile.name
        if name in kept and not profile.labels:
            raise InputError(f"no row of {records} has a label for {name}")
        if name not in kept and profile.objection:
            left_out[name] = profile.objection
            continue
        used[name] = name
        if profile.bins:
            cuts.setdefault(name, profile.bins)
    if not used:
        reasons = listing(f"{name} is {reason}" for name, reason in left_out.items())
        raise InputError(f"{records} has no column to learn from{reasons and f': {reasons}'}")
    observed = Observed(records, used, None, {})
    return replace(observed, declared=bin_states(observed, cuts)), left_out


def _search(
    observed: Observed,
    method: str,
    target: str | None,
    max_parents: int,
    required: Sequence[NamedArc],
    forbidden: Sequence[NamedArc],
) -> dict[str, list[str]]:
    counts = counting.count(observed, [(name,) for name in observed.columns])
    names = list(observed.columns)
    number = {name: at for at, name in enumerate(names)}

    def numbered(arcs: Sequence[NamedArc]) -> frozenset[search.Arc]:
        return frozenset((number[a], number[b]) for a, b in arcs if a in number and b in number)

    gains = Gains(observed, replace(counts, states={name: counts.states[name] for name in names}))
    rules = search.Rules(max_parents, numbered(required), numbered(forbidden))
    goal = None if target is None else number[target]
    found = search.tree(gains, rules, goal) if method == "tree" else search.HillClimb(gains, rules).run(goal)
    return {name: [names[parent] for parent in sorted(own)] for name, own in zip(names, found)}
