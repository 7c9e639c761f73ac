"""An answer with a value for each state of each variable."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from sqlve.compiler.queries.answers import of_variable
from sqlve.errors import InputError, unknown
from sqlve.model import State
from sqlve.model.labels import LabelType, plain, positions, state_text
from sqlve.model.numbering import by_number, either_way
from sqlve.model.variable import no_such_state
from sqlve.results.table import Table, exact


class ByState(Table):
    """A table of `variable`, `state` and a value. `table[name][state]` gives a value."""

    FETCHED_AT_ONCE = 1_000_000

    def index_by(self, states: Mapping[str, tuple[State, ...] | LabelType]) -> "ByState":
        """`states` has each variable's states, or their type if they are only in the engine."""
        self._states = either_way(dict(states))
        self._names = by_number(states)
        self._cache: dict[str, dict[str, Any]] = {}
        return self

    def __contains__(self, name: object) -> bool:
        return name in self._states

    def __getitem__(self, name: str) -> Mapping[State, Any]:
        if name not in self._states:
            raise unknown("variable", name, self._states, "the answer")
        name = self._names.get(name, name)
        if len(self) > self.FETCHED_AT_ONCE:
            return _InEngine(partial(self._where, name))
        if not self._cache:
            table = self.to_arrow()
            for variable, state, value in zip(*(found.to_pylist() for found in table.columns)):
                self._cache.setdefault(variable, {})[state] = value
        return self._typed(name, self._cache[name])

    def _typed(self, name: str, by_text: Mapping[str, Any]) -> "_States":
        states = self._states[name]
        if isinstance(states, LabelType):
            pairs = [(states.read(text), value) for text, value in by_text.items()]
        elif all(state_text(state) in by_text for state in states):
            pairs = [(state, by_text[state_text(state)]) for state in states]
        else:  # the engine spells them in its own way
            codes = positions(states, map(LabelType.of(states).read, by_text))
            pairs = [(states[code], value) for code, value in zip(codes, by_text.values())]
        return _States(name, {state: exact(value) if self._counts else value for state, value in pairs})

    def _where(self, name: str, state: State = None) -> "_States":
        query = of_variable(self._query, name, None if state is None else state_text(state))
        rows = self.engine.run(query, "reading the answer")
        return self._typed(name, {text: value for _, text, value in rows})


class _NoSuchState(InputError, KeyError):
    __str__ = Exception.__str__


class _States(dict[State, Any]):
    def __init__(self, name: str, values: Mapping[State, Any]) -> None:
        super().__init__(values)
        self.name = name

    def __missing__(self, state: State) -> Any:
        states = list(self)
        with suppress(InputError):
            if (code := positions(states, [plain(state)])[0]) >= 0:
                return self[states[code]]
        raise _NoSuchState(str(no_such_state(self.name, state, self)))


class _InEngine(Mapping[State, Any]):
    """One variable of a large answer. Looking up a state fetches that state alone."""

    def __init__(self, fetch: Callable[[State], _States]) -> None:
        """`fetch` gives one state, or all for None."""
        self._fetch = fetch

    @cached_property
    def _all(self) -> _States:
        return self._fetch(None)

    def __getitem__(self, state: State) -> Any:
        with suppress(KeyError):  # the engine may spell the state in another way
            if "_all" not in vars(self):
                return self._fetch(state)[state]
        return self._all[state]

    def __iter__(self) -> Iterator[State]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)
