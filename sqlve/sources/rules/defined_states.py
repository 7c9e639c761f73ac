"""Find the states of the variables that `Factor.define` makes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter

from sqlve.errors import InputError, TooLarge, listing
from sqlve.model import Factor, Model, State, Stored
from sqlve.model.expressions.guards import guarded
from sqlve.model.kinds.rules import Definition
from sqlve.model.labels import plain, positions
from sqlve.planning.costs import Tuning
from sqlve.planning.rules.parts import Part, Unfit
from sqlve.sources.rules.evaluate import Evaluator, listed
from sqlve.sources.rules.take_apart import Expression


def with_defined_states(model: Model, tuning: Tuning, fetch: Callable[[Model], Sequence[State]]) -> Model:
    """The model in which each definition has its values. `fetch` gives the states of a lone variable."""
    waiting = [f for f in model.factors if isinstance(f.source, Definition) and not f.source.values]
    if not waiting:
        return model
    defined = {factor.child for factor in waiting}
    states = {name: variable.states or () for name, variable in model.variables.items()}
    for name in (model.open - defined).intersection(name for factor in waiting for name in factor.parents):
        states[name] = tuple(fetch(_listing_states(name, model)))
    order = TopologicalSorter({factor.scope[-1]: factor.parents for factor in waiting}).static_order()
    ranks = {name: rank for rank, name in enumerate(order)}
    found: dict[Factor, Factor] = {}
    with Evaluator() as evaluator:
        for factor in sorted(waiting, key=lambda factor: ranks[factor.scope[-1]]):
            assert isinstance(factor.source, Definition)
            parents = {name: Part(states[name], variable=name) for name in factor.parents}
            values = sorted(set(states_of(defining_part(factor, parents, ranks, evaluator, tuning), factor)))
            found[factor] = replace(factor, source=replace(factor.source, values=tuple(values)))
            child = factor.scope[-1]
            others = [value for value, code in zip(values, positions(states[child], values)) if code < 0]
            if others and child in model.domains:
                raise InputError(f"{factor} can make {child} {listing(others)}, which its domain lacks")
            states[child] = (*states[child], *others)
    factors = [found.get(factor, factor) for factor in model.factors]
    return Model(factors, model.domains, model.over, model.upper_bound)


def defining_part(
    factor: Factor,
    parents: Mapping[str, Part],
    ranks: Mapping[str, int],
    evaluator: Evaluator,
    tuning: Tuning,
) -> Part:
    assert isinstance(factor.source, Definition)
    node = guarded(factor.source.expression.condition)
    try:
        return Expression(node, parents, ranks, evaluator, 16 * tuning.tabulate_cells).root()
    except Unfit as unfit:
        if unfit.args:
            raise InputError(f"cannot evaluate {factor}: {unfit.args[0]}") from None
        raise TooLarge(f"{factor} has too many intermediate values", list(factor.parents)) from None


def states_of(root: Part, factor: Factor) -> list[State]:
    """The values of a definition, as labels."""
    values = listed(root)
    if any(value is None or value != value for value in values):
        raise InputError(f"{factor} can be NULL or NaN, which is no state; give it a value in every case")
    return list(map(plain, values))


def _listing_states(name: str, model: Model) -> Model:
    """A model of one variable that has the same states."""
    known = model.variables[name].states
    factors = [Factor.allowed({name: list(known)}, [name])] if known else []
    for factor in model.factors:
        if name in factor.scope and factor.lists_states and isinstance(factor.source, Stored):
            column = factor.columns[factor.scope.index(name)]
            factors.append(Factor.allowed(factor.source, {name: column}, name=factor.title))
    return Model(factors)
