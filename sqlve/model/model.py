"""A model: factors and the domains of their variables."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from types import MappingProxyType
from typing import Any

from sqlve.errors import InputError, unknown
from sqlve.model.alignment import align
from sqlve.model.arguments import as_text, as_tuple, by_variable
from sqlve.model.bins import Bins, check_use_of_bins
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.factor import Factor, Kind, finite_number
from sqlve.model.interventions import imposed
from sqlve.model.kinds.rules import Definition
from sqlve.model.kinds.structure import Structure
from sqlve.model.labels import State, type_class, united
from sqlve.model.numbering import by_number, either_way, on_names
from sqlve.model.rows import Number, Rows
from sqlve.model.sources import Stored
from sqlve.model.variable import Variable, declared_states, mixed_type_classes, no_such_state


class Model:
    """An immutable multiset of factors.

    `domains` declares states, and is needed for variables that no table lists. With `over`, solutions
    are counted, listed and drawn on those variables alone. `upper_bound` forbids the assignments whose
    total cost reaches it.

    >>> coin = Factor.weights({"coin": ["heads", "tails"], "p": [1, 3]}, ["coin"])
    >>> Model([coin]).variables["coin"].states
    ('heads', 'tails')
    """

    factors: tuple[Factor, ...]
    variables: Mapping[str, Variable]
    index: Mapping[str, int]
    domains: Mapping[str, tuple[State, ...]]
    over: tuple[str, ...] | None
    upper_bound: Number | None
    has_costs: bool
    open: frozenset[str]
    """The variables that take states from tables in an engine, or from a definition."""
    aligned: tuple[Rows | None, ...]
    """For each factor that needs no engine to be checked, its rows coded by the variables' states."""

    def __init__(
        self,
        factors: Iterable[Factor],
        domains: Mapping[str, Iterable[State]] | None = None,
        over: Iterable[str] | None = None,
        upper_bound: Number | None = None,
    ) -> None:
        factors = _checked_factors(factors)
        kinds = {factor.kind for factor in factors}
        has_costs = Kind.COSTS in kinds or upper_bound is not None
        if has_costs and any(factor.has_weights for factor in factors):
            raise InputError("a model has weights or costs, not both; turn weights into costs with -log")
        domains = {} if domains is None else by_variable(domains, "domains")
        if names := by_number(domains):
            factors = tuple(on_names(factor, names) for factor in factors)
        _check_acyclic(factors)
        declared = {name: declared_states(name, states) for name, states in domains.items()}
        variables, open_ = _variables(factors, declared)
        if fixed := _fixed_states(factors, open_):
            declared |= fixed
            variables, open_ = _variables(factors, declared)
        closed = {name: v.states or () for name, v in variables.items() if name not in open_}
        _check_spelling(factors, closed)
        for factor in factors:
            if isinstance(factor.source, Structure):
                factor.source.check(factor, {name: closed.get(name) for name in factor.scope})
        vars(self).update(
            factors=factors,
            variables=MappingProxyType(either_way(variables)),
            index=MappingProxyType({name: position for position, name in enumerate(variables)}),
            domains=MappingProxyType(declared),
            upper_bound=None if upper_bound is None else finite_number(upper_bound, "upper_bound"),
            has_costs=has_costs,
            open=open_,
        )
        vars(self).update(over=None if over is None else self.names(over), aligned=self._align())

    def names(self, variables: Iterable[str]) -> tuple[str, ...]:
        """Check that these are variables of the model, each named once. A lone name is a list of one."""
        names = as_tuple(variables, "the variables")
        seen: dict[str, None] = {}
        for name in names:
            if not isinstance(name, str) or name not in self.variables:
                raise unknown("variable", name, self.variables)
            if (name := self.variables[name].name) in seen:
                raise InputError(f"{name} is named twice")
            seen[name] = None
        return tuple(seen)

    def positions(self, names: Iterable[str]) -> list[int]:
        """Where some variables are in `variables`."""
        return [self.index[name] for name in names]

    def do(self, interventions: Mapping[str, Any]) -> "Model":
        """The model in which each variable is cut from its parents and set to a state or a distribution.

        >>> rain = Factor.from_array({"rain": ["yes", "no"]}, [0.2, 0.8], child="rain")
        >>> Model([rain]).do({"rain": "yes"}).factors
        (<Factor do(rain = yes)>,)
        >>> Model([rain]).do({"rain": {"yes": 0.5, "no": 0.5}}).factors
        (<Factor do(rain ~ yes: 0.5, no: 0.5)>,)
        """
        given = by_variable(interventions, "the interventions")
        settings = dict(zip(self.names(given), given.values()))
        factors = [factor for factor in self.factors if factor.child not in settings]
        for name, setting in settings.items():
            if not (replaced := [factor for factor in self.factors if factor.child == name]):
                raise InputError(f"{name} has no conditional table for an intervention to replace")
            factors += imposed(self.variables[name], setting, replaced, name in self.open)
        return Model(factors, self.closed_domains, self.over, self.upper_bound)

    @property
    def bins(self) -> dict[str, list[float]]:
        """The edges of each variable whose states are bins, as `fit` takes them."""
        return {name: list(bins.edges) for name, v in self.variables.items() if (bins := Bins.of(v.states))}

    @property
    def closed_domains(self) -> dict[str, tuple[State, ...]]:
        """The states of each variable that takes none from an engine."""
        return {name: v.states for name, v in self.variables.items() if v.states and name not in self.open}

    def factor(self, name: str) -> Factor:
        """The conditional table of a variable, or else the factor that errors and plans call `name`.

        >>> rain.factor("wet")
        <Factor P(wet | rain)>
        """
        return self.factors[self._place(name, as_text(name, "the name of a factor"))]

    def replace(self, *factors: Factor) -> "Model":
        """The model in which each factor takes the place of the one with the same child, or else name.

        The other factors stay, and the variables keep their states.

        >>> drought = Factor.from_array({"rain": ["yes", "no"]}, [0.01, 0.99], child="rain")
        >>> rain.replace(drought).factor("rain") is drought
        True
        """
        new: dict[int, Factor] = {}
        for factor in _checked_factors(factors):
            if (place := self._place(factor.child, factor.title)) in new:
                raise InputError(f"{new[place]} and {factor} would both replace {self.factors[place]}")
            new[place] = factor
        changed = [new.get(place, factor) for place, factor in enumerate(self.factors)]
        used = set(self.domains).union(*(factor.scope for factor in changed))
        domains = {name: states for name, states in self.closed_domains.items() if name in used}
        return Model(changed, domains, self.over, self.upper_bound)

    def add(self, *factors: Factor) -> "Model":
        """The model with these factors as well.

        >>> rain.add(Factor.where("rain = wet"))
        <Model of 2 variables and 3 factors>
        """
        return Model([*self.factors, *factors], self.domains, self.over, self.upper_bound)

    def _place(self, child: str | None, name: str) -> int:
        """The position of the one factor that has this child, or failing that this name."""
        places = [at for at, factor in enumerate(self.factors) if child is not None and factor.child == child]
        places = places or [at for at, factor in enumerate(self.factors) if factor.title == name]
        if not places:
            raise unknown("factor", child or name, (factor.child or factor.title for factor in self.factors))
        if len(places) > 1:
            raise InputError(f"the model has {len(places)} factors for {child or name!r}, not one")
        return places[0]

    def _align(self) -> tuple[Rows | None, ...]:
        done: dict[object, Rows] = {}  # a table that serves many factors is aligned once
        aligned: list[Rows | None] = []
        for factor in self.factors:
            if not isinstance(factor.source, Rows) or not self.open.isdisjoint(factor.scope):
                aligned.append(None)
                continue
            states = tuple(self.variables[name].states or () for name in factor.scope)
            child = None if factor.child is None else factor.scope.index(factor.child)
            key = (factor.source, child, *map(id, states))
            if key not in done:
                done[key] = align(factor, factor.source, states, self.domains)
            aligned.append(done[key])
        return tuple(aligned)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Model is immutable; build another one")

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.factors, dict(self.domains), self.over, self.upper_bound)

    def __repr__(self) -> str:
        return f"<Model of {len(self.variables)} variables and {len(self.factors)} factors>"


def check_model(model: object) -> None:
    if not isinstance(model, Model):
        raise InputError(f"expected a Model, not a {type(model).__name__}; use sqlve.read for a file")


def _checked_factors(factors: Iterable[Factor]) -> tuple[Factor, ...]:
    listed = (factors,) if isinstance(factors, Factor) else as_tuple(factors, "the factors")
    for factor in listed:
        if not isinstance(factor, Factor):
            raise InputError(f"a model is made of Factor objects, not of {type(factor).__name__}")
    return listed


def _check_acyclic(factors: tuple[Factor, ...]) -> None:
    graph: TopologicalSorter[str] = TopologicalSorter()
    for factor in factors:
        if factor.child is not None:
            graph.add(factor.child, *factor.parents)
    try:
        graph.prepare()
    except CycleError as error:
        cycle = error.args[1]
        decides = any(factor.kind is Kind.DECISION and factor.child in cycle for factor in factors)
        what = "decisions and what they know" if decides else "conditional tables"
        raise InputError(f"the {what} form a cycle: {' -> '.join(cycle)}") from None


def _check_spelling(factors: tuple[Factor, ...], states: Mapping[str, tuple[State, ...]]) -> None:
    """A predicate may name a state that does not exist, but one that nearly exists is a slip."""
    for factor in factors:
        written = factor.source.expression if isinstance(factor.source, Definition) else factor.source
        if isinstance(written, Predicate):
            check_use_of_bins(written, states)
        for name, text in written.compared_texts() if isinstance(written, Predicate) else ():
            known = states.get(name, ())
            if text not in known and text.strip().casefold() in (
                str(state).casefold() for state in known if isinstance(state, str)
            ):
                raise no_such_state(name, text, known)


def _fixed_states(factors: tuple[Factor, ...], open_: frozenset[str]) -> dict[str, tuple[State, ...]]:
    """A factor with no table lists all of a variable's states, so a table in an engine can add none."""
    return {
        name: states
        for factor in (factors if open_ else ())
        if isinstance(factor.source, Structure)
        for column, name in enumerate(factor.scope)
        if name in open_ and (states := factor.source.listed(column))
    }


def _labels(factor: Factor, column: int) -> tuple[State, ...]:
    if isinstance(factor.source, Structure):
        return factor.source.listed(column)
    return factor.source.labels[column] if isinstance(factor.source, Rows) else ()


def _variables(
    factors: tuple[Factor, ...], declared: dict[str, tuple[State, ...]]
) -> tuple[dict[str, Variable], frozenset[str]]:
    listed: dict[str, dict[int, tuple[State, ...]]] = {name: {} for name in declared}
    classes: dict[str, tuple[str, object]] = {
        name: (type_class(states[0]), "domains") for name, states in declared.items()
    }
    open_ = set()
    for factor in factors:
        source, lists_states = factor.source, factor.lists_states
        for column, name in enumerate(factor.scope):
            lists = listed.setdefault(name, {})
            if isinstance(source, Stored) and lists_states and name not in declared:
                open_.add(name)
            elif labels := _labels(factor, column):
                kind = type_class(labels[0])
                known, place = classes.setdefault(name, (kind, factor))
                if kind != known:
                    raise mixed_type_classes(name, {known: f"{place}", kind: factor.title})
                if lists_states or isinstance(source, Structure):
                    lists[id(labels)] = labels

    # A definition's values are all the states that its variable needs, but only an engine can find them.
    definitions = {f.scope[-1]: f.source for f in factors if isinstance(f.source, Definition)}
    open_ -= definitions.keys()
    open_ |= {name for name, found in definitions.items() if not found.values and name not in declared}

    unions: dict[tuple[int, ...], tuple[State, ...]] = {}
    shared: dict[object, tuple[State, ...]] = {}  # equal domains become one object, which callers key on
    variables = {}
    for name, lists in listed.items():
        key = (id(declared[name]),) if name in declared else tuple(lists)
        if key not in unions:
            every = (label for found in lists.values() for label in found)
            states = declared.get(name) or tuple(dict.fromkeys(united(every, name)))
            unions[key] = shared.setdefault((type(states[0]), states), states) if states else ()
        if not unions[key] and name not in open_:
            user = next(factor for factor in factors if name in factor.scope)
            raise InputError(f"{user} uses {name}, but no table lists its states; declare them in domains=")
        variables[name] = Variable(name, unions[key] or None)
    return variables, frozenset(open_)
