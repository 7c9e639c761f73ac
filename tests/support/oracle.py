"""Every task by brute force in exact arithmetic. Shares no code with sqlve.

Evidence maps a variable to a state, a set of states, or a dict from state to likelihood.
"""

import math
import operator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import combinations, product

COMPARISONS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}


@dataclass(frozen=True)
class Table:
    """Rows of (key, number), whose numbers add up when a key repeats. A constraint's numbers are None."""

    kind: str
    scope: tuple
    rows: tuple
    default: object = None  # a number, or in a conditional table a dict from the parents' states to one
    child: str | None = None
    uniform: bool = False

    @cached_property
    def cells(self):
        cells = {}
        for key, number in self.rows:
            cells[key] = cells.get(key, 0) + Fraction(number or 0)
        return cells

    def parents(self, key):
        return tuple(state for name, state in zip(self.scope, key) if name != self.child)

    def value(self, key, domains):
        """The weight or cost of a key, True where a constraint permits it, None where it is ruled out."""
        if self.kind in ("allowed", "forbidden"):
            return (key in self.cells) == (self.kind == "allowed") or None
        if self.kind == "costs":
            return self.cells.get(key, None if self.default is None else Fraction(self.default))
        if self.child is None:
            return self.cells.get(key, Fraction(self.default or 0)) or None
        at = self.scope.index(self.child)
        siblings = [(*key[:at], state, *key[at + 1 :]) for state in domains[self.child]]
        if not any(sibling in self.cells for sibling in siblings):
            return Fraction(1, len(siblings))
        default = self.default[self.parents(key)] if isinstance(self.default, dict) else self.default
        default = Fraction(default or 0)
        return self.cells.get(key, default) / sum(self.cells.get(s, default) for s in siblings) or None


@dataclass(frozen=True)
class Noisy:
    """The child is the greatest of the leak and its parents' effects, each a distribution over `levels`."""

    kind: str
    child: str
    levels: tuple
    causes: dict  # by parent, and then by state
    leak: list

    @property
    def scope(self):
        return (*self.causes, self.child)

    def value(self, key, domains):
        acting = [self.leak, *(by[state] for by, state in zip(self.causes.values(), key) if state in by)]
        rows = [list(map(Fraction, row)) for row in acting]

        def below(level):
            return math.prod(sum(row[:level]) / sum(row) for row in rows)

        level = self.levels.index(key[-1])
        return below(level + 1) - below(level) or None


@dataclass(frozen=True)
class Where:
    """A formula: ("AND" | "OR", part, ...), ("NOT", part), ("IN", name, states),
    ("state", comparison, name, state), ("pair", comparison, name, name), or
    ("sum", comparison, number, (weight, part), ...), which adds the weights of the parts that hold.
    """

    formula: tuple
    kind = "where"

    @cached_property
    def scope(self):
        return tuple(dict.fromkeys(mentioned(self.formula)))

    def value(self, key, domains):
        return holds(self.formula, dict(zip(self.scope, key))) or None


@dataclass(frozen=True)
class Define:
    """The child is the sum of the weights of the formulas that hold."""

    child: str
    terms: tuple
    kind = "define"

    @cached_property
    def scope(self):
        return (*dict.fromkeys(name for _, part in self.terms for name in mentioned(part)), self.child)

    def value(self, key, domains):
        return total(self.terms, dict(zip(self.scope, key))) == key[-1] or None


@dataclass(frozen=True)
class AllDifferent:
    scope: tuple
    kind = "all_different"

    def value(self, key, domains):
        return len(set(key)) == len(key) or None


def total(terms, assignment):
    return sum(weight for weight, part in terms if holds(part, assignment))


def mentioned(formula):
    match formula:
        case ("IN", name, _) | ("state", _, name, _):
            return [name]
        case ("pair", _, *names):
            return names
        case ("sum", _, _, *terms):
            return [name for _, part in terms for name in mentioned(part)]
    return [name for part in formula[1:] for name in mentioned(part)]


def holds(formula, assignment):
    match formula:
        case ("IN", name, states):
            return assignment[name] in states
        case ("state", comparison, name, state):
            return COMPARISONS[comparison](assignment[name], state)
        case ("pair", comparison, left, right):
            return COMPARISONS[comparison](assignment[left], assignment[right])
        case ("sum", comparison, number, *terms):
            return COMPARISONS[comparison](total(terms, assignment), number)
    truths = [holds(part, assignment) for part in formula[1:]]
    return {"AND": all(truths), "OR": any(truths), "NOT": not truths[0]}[formula[0]]


@dataclass(frozen=True)
class Network:
    domains: dict
    factors: tuple
    upper_bound: object = None

    @property
    def has_costs(self):
        return any(factor.kind == "costs" for factor in self.factors)

    def can_reach_bound(self):
        """Whether the dearest rows of the cost tables add up to the upper bound."""
        dearest = (
            max([*f.cells.values(), *([] if f.default is None else [Fraction(f.default)])], default=0)
            for f in self.factors
            if f.kind == "costs"
        )
        return self.upper_bound is not None and sum(dearest) >= Fraction(self.upper_bound)


@dataclass(frozen=True)
class Solution:
    assignment: dict
    terms: list  # (scope, number) for each weight, cost or likelihood

    def key(self, names):
        return tuple(self.assignment[name] for name in names)

    @property
    def numbers(self):
        return [number for _, number in self.terms]

    @property
    def weight(self):
        return math.prod(self.numbers, start=Fraction(1))

    @property
    def cost(self):
        return sum(self.numbers, Fraction(0))


def as_factor(name, observed):
    if isinstance(observed, dict):
        return Table("weights", (name,), tuple(((state,), p) for state, p in observed.items()))
    states = observed if isinstance(observed, set) else [observed]
    return Table("allowed", (name,), tuple(((state,), None) for state in states))


def solutions(network, evidence=None):
    """The assignments that no factor, observation or bound rules out."""
    domains = network.domains
    factors = [*network.factors, *(as_factor(*item) for item in (evidence or {}).items())]
    tables = [{key: f.value(key, domains) for key in product(*map(domains.get, f.scope))} for f in factors]
    found = []
    for states in product(*domains.values()):
        assignment = dict(zip(domains, states))
        terms = [(f.scope, table[tuple(map(assignment.get, f.scope))]) for f, table in zip(factors, tables)]
        if all(value is not None for _, value in terms):
            found.append(Solution(assignment, [term for term in terms if term[1] is not True]))
    bound = network.upper_bound
    return [solution for solution in found if bound is None or solution.cost < Fraction(bound)]


SEMIRINGS = {
    "sum_product": (sum, lambda solution: solution.weight),
    "max_product": (max, lambda solution: solution.weight),
    "min_sum": (min, lambda solution: solution.cost),
    "max_sum": (max, lambda solution: solution.cost),
    "max_min": (max, lambda solution: min(solution.numbers, default=1000)),
    "count": (sum, lambda solution: 1),
    "boolean": (any, lambda solution: True),
}


def collapse(pairs, marginalize):
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return {key: marginalize(values) for key, values in groups.items()}


def eliminate(found, keep, semiring):
    marginalize, score = SEMIRINGS[semiring]
    return collapse(((solution.key(keep), score(solution)) for solution in found), marginalize)


def partition(found, over=None):
    if over is None:
        return sum(solution.weight for solution in found)
    weights = {s.key(over): math.prod(n for scope, n in s.terms if set(scope) <= set(over)) for s in found}
    return sum(weights.values())


def posterior(found, names):
    total = partition(found)
    return {key: weight / total for key, weight in eliminate(found, names, "sum_product").items()}


def count(found, over=None):
    return len(found if over is None else {solution.key(over) for solution in found})


def log(number):
    """The natural logarithm of a fraction that may lie far outside the range of a double."""
    number = Fraction(number)
    return math.log(number.numerator) - math.log(number.denominator) if number else -math.inf


def with_factors(network, factors):
    return replace(network, factors=(*network.factors, *factors))


def intervene(network, name, state):
    kept = [factor for factor in network.factors if getattr(factor, "child", None) != name]
    return replace(network, factors=(*kept, as_factor(name, state)))


def bucket_tree(network, order):
    """The cluster of each variable of the order, and edges that join them into one tree."""
    links = {frozenset(pair) for factor in network.factors for pair in combinations(factor.scope, 2)}
    clusters, edges = [], []
    for at, name in enumerate(order):
        later = [other for other in order[at + 1 :] if frozenset((name, other)) in links]
        links |= set(map(frozenset, combinations(later, 2)))
        clusters.append([name, *later])
        if at + 1 < len(order):
            edges.append((at, order.index(later[0]) if later else at + 1))
    return clusters, edges
