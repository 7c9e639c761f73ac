"""Variables that a file gives both a name and a number. Answers show the name, and either finds it."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from sqlglot import exp

from sqlve.model.expressions.predicate import Predicate
from sqlve.model.factor import Factor
from sqlve.model.kinds.rules import Definition

Item = TypeVar("Item")


class Numbered(str):
    """A name that carries its number into every model and answer that is made from it."""

    number: str

    def __new__(cls, name: str, number: str) -> "Numbered":
        made = super().__new__(cls, name)
        made.number = number
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Numbered, (str(self), self.number)


def number_of(name: str) -> str:
    """A variable's number, if it has one besides its name, and otherwise the name."""
    return name.number if isinstance(name, Numbered) else name


def by_number(names: Iterable[str]) -> dict[str, str]:
    return {name.number: name for name in names if isinstance(name, Numbered)}


def either_way(by_name: dict[str, Item]) -> dict[str, Item]:
    """The same items, which the numbers of their variables find too.

    >>> either_way({Numbered("USB", "12"): True})["12"]
    True
    """
    return _EitherWay(by_name) if any(isinstance(name, Numbered) for name in by_name) else by_name


class _EitherWay(dict[str, Item]):
    def __init__(self, by_name: Mapping[str, Item]) -> None:
        super().__init__(by_name)
        self._names = by_number(by_name)

    def __missing__(self, number: str) -> Item:
        return self[self._names[number]]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self._names

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


def on_names(factor: Factor, names: Mapping[str, str]) -> Factor:
    """The factor with a name in the place of each number. `names` are by number."""
    if names.keys().isdisjoint(factor.scope):
        return factor
    if isinstance(factor.source, Predicate):
        return Factor.where(_renamed(factor.source, names), name=factor.name)
    scope = [names.get(variable, variable) for variable in factor.scope]
    if isinstance(factor.source, Definition):
        return Factor.define(scope[-1], _renamed(factor.source.expression, names), name=factor.name)
    return factor.on(*scope)


def _renamed(predicate: Predicate, names: Mapping[str, str]) -> str:
    condition = predicate.condition.copy()
    for column in condition.find_all(exp.Column):
        if column.name in names:
            column.set("this", exp.to_identifier(str(names[column.name]), quoted=True))
    return str(Predicate(condition))
