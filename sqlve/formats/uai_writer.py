"""Writing UAI, which knows variables and states only by position."""

import re
from collections.abc import Iterator, Mapping

from sqlve.errors import InputError, listing
from sqlve.formats.dense import dense_states, dense_tables, number_rows, why_not_bayesian
from sqlve.model import Factor, Model, State
from sqlve.model.labels import type_class
from sqlve.model.numbering import number_of


def lines(model: Model) -> Iterator[str]:
    model = _numbered(model)
    states = dense_states(model, "UAI")
    number = {name: position for position, name in enumerate(states)}
    tables = dense_tables(model)
    if bayesian := why_not_bayesian(model) is None:
        tables.sort(key=lambda table: number[table.scope[-1]])
    yield "BAYES" if bayesian else "MARKOV"
    yield str(len(states))
    yield " ".join(str(len(labels)) for labels in states.values())
    yield str(len(tables))
    for table in tables:
        yield " ".join(map(str, [len(table.scope), *(number[name] for name in table.scope)]))
    for table in tables:
        yield f"\n{len(table.values)}"
        yield from number_rows(table, states)


def _numbered(model: Model) -> Model:
    """The model in an order that makes a name or a state that is a number its own position."""
    domains, factors = numbered_states(dense_states(model, "UAI")), list(model.factors)
    if why_not_bayesian(model) is None:
        gaps = [name for name in domains if name not in model.variables]
        factors += [Factor.from_array({name: [0]}, [1], name) for name in gaps]
    return Model(factors, domains)


def numbered_states(listed: Mapping[str, tuple[State, ...]]) -> dict[str, tuple[State, ...]]:
    """The variables and their states, each at the position that is its number in a UAI file."""
    domains = {name: _by_number(name, states) for name, states in listed.items()}
    names = {number_of(name): name for name in domains}
    if domains and all(re.fullmatch(r"0|[1-9][0-9]{0,5}", number) for number in names):
        # A variable of one state fills a gap, such as a CNF's variable 0, and changes no answer.
        ordered = (names.get(number, number) for number in map(str, range(max(map(int, names)) + 1)))
        domains = {name: domains.get(name, (0,)) for name in ordered}
    return domains


def _by_number(name: str, states: tuple[State, ...]) -> tuple[State, ...]:
    positions = range(len(states))
    if set(states) == set(positions):
        return tuple(sorted(states))
    if set(states) == set(map(str, positions)):
        return tuple(sorted(states, key=int))
    if type_class(states[0]) in ("number", "boolean"):
        raise InputError(
            f"UAI would renumber the states {listing(states)} of {name} as 0 to {len(states) - 1}; "
            "number them from 0, or write a format with labels"
        )
    return states
