"""What is to be fitted: each variable's family, the states that are known, and the tables that are shared."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlve.errors import InputError, listing, unknown
from sqlve.model import Factor, Kind, Model, State
from sqlve.model.arguments import as_text, as_tuple
from sqlve.model.labels import plain
from sqlve.model.variable import declared_states
from sqlve.storage.copies import identity

Family = tuple[str, ...]
States = dict[str, tuple[State, ...]]


@dataclass(frozen=True)
class Structure:
    families: dict[str, Family]
    """Each variable's parents, and then itself."""
    tables: list[tuple[str, ...]]
    """The children that each table serves."""

    def with_shared_states(self, states: States) -> States:
        """Variables that meet in a column of a shared table have the states of them all."""
        alike: dict[str, dict[str, None]] = {name: {name: None} for name in self.families}
        for first, *others in self.tables:
            for child in others:
                for one, other in zip(self.families[first], self.families[child]):
                    if alike[one] is not alike[other]:
                        small, large = sorted((alike[other], alike[one]), key=len)
                        large |= small
                        alike |= dict.fromkeys(small, large)
        shared: States = {}
        for names in {id(names): names for names in alike.values()}.values():
            listed = list(dict.fromkeys(states[name] for name in names if states.get(name)))
            if len(listed) > 1:
                every = dict.fromkeys(state for found in listed for state in found)
                listed = [declared_states(f"{listing(names, 3)}, which share a table,", every)]
            shared |= dict.fromkeys(names, listed[0]) if listed else {}
        return shared


def structure_of(parents: Mapping[str, Iterable[str]] | Model) -> Structure:
    """A name that is only a parent is a root."""
    shared: list[tuple[str, ...]] = []
    if isinstance(parents, Model):
        if any(factor.child is None for factor in parents.factors):
            raise InputError("only a Bayesian network has parents to fit; every factor must have a child")
        shared = _sharing(parents.factors)
        parents = {factor.child or "": factor.parents for factor in parents.factors}
    if not isinstance(parents, Mapping) or not parents:
        raise InputError(f"parents maps each variable to its parents, as in {{'b': ['a']}}, not {parents!r}")
    families: dict[str, Family] = {}
    for name, listed in by_name(parents, "parents").items():
        own = [as_name(parent) for parent in as_tuple(listed, f"the parents of {name}")]
        families[name] = (*(sorted(own) if isinstance(listed, set | frozenset) else own), name)
    families |= {name: (name,) for family in families.values() for name in family if name not in families}
    # A model refuses a cycle or a repeated parent, and had better do so before any row is read.
    Model(Factor.weights("rows", _once(family), value=1, child=family[-1]) for family in families.values())
    tables = {name: (name,) for name in families} | {name: names for names in shared for name in names}
    return Structure(families, list({names[0]: names for names in tables.values()}.values()))


def _sharing(factors: Sequence[Factor]) -> list[tuple[str, ...]]:
    """The children of the factors that read one table in the same way."""
    users: dict[object, list[str]] = {}
    for child, factor in {factor.child or "": factor for factor in factors}.items():
        if factor.kind is Kind.WEIGHTS:
            users.setdefault((identity(factor), factor.scope.index(child)), []).append(child)
    return list(map(tuple, users.values()))


def as_name(label: object) -> str:
    """A frame's columns may have integers for labels."""
    return str(label) if type(plain(label)) is int else as_text(label, "the names of variables")


def by_name(mapping: Any, what: str, known: Iterable[str] | None = None) -> dict[str, Any]:
    """An argument that maps variables to something. If given, `known` are all the variables."""
    if mapping is not None and not hasattr(mapping, "items"):
        raise InputError(f"{what} must be a mapping from variables, not {mapping!r}")
    found = {} if mapping is None else {as_name(label): value for label, value in mapping.items()}
    for name in found:
        if known is not None and name not in known:
            raise unknown("variable", name, known, "parents")
    return found


def _once(family: Family) -> Family:
    if len(set(family)) < len(family):
        raise InputError(f"the parents of {family[-1]} name it or another twice: {listing(family[:-1])}")
    return family
