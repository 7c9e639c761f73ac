"""The expectations of `score`. Each term is a helper variable, whose posterior weighs its states."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

from sqlve.circuits.row_circuit import MOST_STATES
from sqlve.errors import InputError, TooLarge
from sqlve.model import Model
from sqlve.model.arguments import as_text
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.expressions.summands import parse_expression
from sqlve.sources.binding import Binding
from sqlve.sources.helper_variables import WithHelpers
from sqlve.sources.terms import Terms

Amounts = dict[int, Sequence[Any]]  # the states of each helper variable of one column


def expressions(model: Model, expect: Any) -> dict[str, Predicate]:
    if expect is None:
        return {}
    if not isinstance(expect, Mapping):
        raise InputError(f"expect maps the name of each column to a SQL expression, not {expect!r}")
    return {as_text(name, "a name in expect"): parse_expression(model, text) for name, text in expect.items()}


def with_terms(binding: Binding, expected: Mapping[str, Predicate]) -> tuple[WithHelpers, dict[str, Amounts]]:
    reader = Terms(binding)
    terms = [(name, term) for name, expression in expected.items() for term in reader.split(expression)]
    helped = WithHelpers(binding, [term for _, term in terms])
    amounts: dict[str, Amounts] = {name: {} for name in expected}
    for (name, term), helper in zip(terms, helped.helpers):
        amounts[name][helped.index[helper]] = states = helped.states(helper, MOST_STATES + 1)
        if len(states) > MOST_STATES:
            raise TooLarge(
                f"a term of {name} has over {MOST_STATES:,} values, each of which takes a column; round it",
                list(term.variables),
            )
        if not all(isinstance(state, float) and isfinite(state) for state in states):
            raise InputError(f"{name} is not finite for some states; give it a value in every case")
    return helped, amounts
