"""The factors that take the place of a variable's conditional table in an intervention."""

from typing import Any

from sqlve.errors import InputError, listing
from sqlve.model.bins import Bins
from sqlve.model.factor import Factor, finite_number
from sqlve.model.labels import State, plain, positions, type_class
from sqlve.model.sources import Stored
from sqlve.model.variable import Variable, no_such_state


def imposed(variable: Variable, setting: Any, replaced: list[Factor], is_open: bool) -> list[Factor]:
    """`setting` is a state, or maps states to probabilities. An open variable has states in an engine."""
    name, is_distribution = variable.name, hasattr(setting, "items")
    chances: dict[State, float] = {}
    for label, chance in setting.items() if is_distribution else [(setting, 1)]:
        if (state := _meant(variable, plain(label), is_open)) in chances:
            raise InputError(f"the intervention gives {name} = {state} twice")
        chances[state] = float(finite_number(chance, f"the probability of {name} = {state}"))
    if not any(chances.values()):
        raise InputError(f"the intervention gives no state of {name} any probability")
    if is_distribution:
        title = f"do({name} ~ {listing(f'{state}: {chance:g}' for state, chance in chances.items())})"
    else:
        title = f"do({name} = {state})"
    listed = dict.fromkeys(variable.states or (), 0.0) | chances
    table = Factor.from_array({name: list(listed)}, list(listed.values()), name, name=title)
    # The engine's list would drop a misspelt state of a distribution, and leave its share to the others.
    keeps_states = is_open and sum(map(bool, chances.values())) == 1
    return [table, *(states_alone(replaced, name) if keeps_states else ())]


def states_alone(factors: list[Factor], name: str) -> list[Factor]:
    """Constraints that give a variable the states that these factors have for it in an engine."""
    return [
        Factor.allowed(f.source, {name: f.columns[f.scope.index(name)]}, name=f"the states of {name}")
        for f in factors
        if isinstance(f.source, Stored) and f.lists_states and name in f.scope
    ]


def _meant(variable: Variable, state: State, is_open: bool) -> State:
    type_class(state)
    if bins := Bins.of(variable.states):
        state = bins.state_of(state)
    if variable.states and (code := positions(variable.states, [state])[0]) >= 0:
        return variable.states[code]
    if not is_open:
        raise no_such_state(variable.name, state, variable.states or ())
    return state
