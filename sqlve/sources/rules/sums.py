"""Sums of integers and decimals. Unlike those of doubles, they are the same in any order."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from math import ceil, floor
from typing import Any

from sqlglot import exp

from sqlve.compiler.sql.syntax import Expr
from sqlve.model.labels import places
from sqlve.planning.rules.parts import Part
from sqlve.planning.rules.totals import running_total
from sqlve.sources.rules.evaluate import listed


@dataclass(frozen=True)
class Weight:
    """An exact number, and the decimal places of its type."""

    value: Fraction = Fraction(1)
    places: int = 0

    def __mul__(self, other: "Weight") -> "Weight":
        return Weight(self.value * other.value, self.places + other.places)


MINUS = Weight(Fraction(-1))


def written_number(node: Expr) -> Weight | None:
    """The integer or decimal that a literal spells. With an exponent, it is a double."""
    node = node.unnest()
    if isinstance(node, exp.Neg):
        return (found := written_number(node.this)) and found * MINUS
    if isinstance(node, exp.Literal) and node.is_number and re.fullmatch(r"\d{1,18}(\.\d{1,18})?", node.name):
        return Weight(Fraction(node.name), places(Decimal(node.name)))
    return None


def weighted_terms(node: Expr, stays_whole: Callable[[Expr], bool]) -> Iterator[tuple[Expr, Weight]]:
    """What a sum adds up, with written multipliers taken out.

    >>> terms = weighted_terms(exp.condition("a - 2 * (b + 1)"), lambda _: False)
    >>> [(term.sql(), int(weight.value)) for term, weight in terms]
    [('a', 1), ('b', -2), ('1', -2)]
    """
    waiting = [(node, Weight())]
    while waiting:
        node, weight = waiting.pop()
        if stays_whole(node):
            yield node, weight
        elif isinstance(node, exp.Paren | exp.Neg):
            waiting.append((node.this, weight * MINUS if isinstance(node, exp.Neg) else weight))
        elif isinstance(node, exp.Add | exp.Sub):
            waiting.append((node.expression, weight * MINUS if isinstance(node, exp.Sub) else weight))
            waiting.append((node.this, weight))
        elif isinstance(node, exp.Mul) and (multiplier := written_number(node.this)):
            waiting.append((node.expression, weight * multiplier))
        elif isinstance(node, exp.Mul) and (multiplier := written_number(node.expression)):
            waiting.append((node.this, weight * multiplier))
        else:
            yield node, weight


def exact_places(values: Sequence[Any]) -> int | None:
    """The decimal places of integers, or of decimals that have some. None for all else, and for NULL."""
    types = set(map(type, values))
    if types == {int}:
        return 0
    return (max(map(places, values)) or None) if types and types <= {int, Decimal} else None


class Sum:
    """Terms, each added in units of the last decimal place that any of them has."""

    def __init__(self) -> None:
        self.constant, self.places = Fraction(0), 0
        self.terms: list[tuple[Part, Fraction]] = []

    def add(self, term: Part | Weight, weight: Weight) -> bool:
        """Whether the term is exact, and so could be added."""
        found = term.places if isinstance(term, Weight) else exact_places(listed(term))
        if found is None:
            return False
        self.places = max(self.places, found + weight.places)
        if isinstance(term, Weight):
            self.constant += term.value * weight.value
        else:
            self.terms.append((term, weight.value))
        return True

    def total(self, low: Fraction | None = None, high: Fraction | None = None) -> Part:
        """The sum as SQL types it. Given two ends, one that lies beyond an end is only known to do so."""
        unit = 10**self.places
        terms = [
            (part, [int(Fraction(value) * weight * unit) for value in listed(part)])
            for part, weight in self.terms
        ]
        window = None if low is None or high is None else (floor(low * unit), ceil(high * unit))
        found = running_total(terms, int(self.constant * unit), window)
        if not self.places:
            return found
        return replace(found, values=[Decimal(f"{units}e-{self.places}") for units in listed(found)])
