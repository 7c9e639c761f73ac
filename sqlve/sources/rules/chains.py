"""The long rules of one model as chains of small tables, all in one order."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from math import prod

import numpy as np
from sqlglot import exp

from sqlve.compiler.sql.syntax import Expr
from sqlve.errors import TooLarge
from sqlve.model import Factor, Model, State
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.kinds.rules import Definition
from sqlve.model.labels import positions
from sqlve.model.rows import Codes
from sqlve.planning.costs import Tuning
from sqlve.planning.network import Domain
from sqlve.planning.rules import totals
from sqlve.planning.rules.line_up import line_up
from sqlve.planning.rules.parts import MOST_CELLS, RULED_OUT, Link, Part, Unfit, links
from sqlve.sources.rules.defined_states import defining_part, states_of
from sqlve.sources.rules.evaluate import Evaluator, listed
from sqlve.sources.rules.sums import exact_places
from sqlve.sources.rules.take_apart import ARITHMETIC, Expression

FEWEST_DIFFERENT = 5  # fewer variables that all differ are as cheap with a rule for each pair
MOST_STATES = 1 << 16  # of a variable whose predicates are worth taking apart


class Chains:
    """`fetch` gives the code of each state of a variable whose states are in the engine.

    Chains read the `outer` variables first. What they carry then stands for all of those together.
    """

    def __init__(
        self,
        model: Model,
        domains: Sequence[Domain],
        tuning: Tuning,
        fetch: Callable[[str], Mapping[State, int]],
        outer: Collection[str],
    ) -> None:
        self.model, self.tuning, self.fetch, self.outer = model, tuning, fetch, set(outer)
        self.domains = dict(zip(model.variables, domains))
        self.evaluator = Evaluator()
        self._states: dict[Domain, tuple[State, ...]] = {}
        self._made: dict[object, list[Link] | None] = {}

    @cached_property
    def ranks(self) -> dict[str, int]:
        line = line_up({name: max(domain.size, 1) for name, domain in self.domains.items()}, self._scopes)
        return {name: rank + len(line) * (name not in self.outer) for name, rank in line.items()}

    def of_predicate(self, predicate: Predicate, as_truth: bool = False) -> list[Link] | None:
        """None if it is better left whole, or must be. `as_truth`, the last result is 1 where it holds."""
        names = predicate.variables
        is_long = len(names) > 2 or (len(names) == 2 and _equation(predicate.condition) is not None)
        if not is_long or not self._is_worth_listing(names) or self._has_table_on(names):
            return None
        return self._once((str(predicate), as_truth), lambda: self._satisfying(predicate, as_truth))

    def of_different(self, names: Sequence[str]) -> list[Link] | None:
        """None if a rule for each pair is better, as it is when other factors tie most pairs anyway."""
        if len(names) < FEWEST_DIFFERENT or not self._is_worth_listing(names):
            return None
        pairs = list(map(frozenset, combinations(names, 2)))
        if 2 * len(self._tied_pairs.intersection(pairs)) > len(pairs):
            return None
        return self._once(frozenset(names), lambda: self._different(names))

    def of_definition(self, factor: Factor, definition: Definition) -> list[Link]:
        def make() -> list[Link]:
            if any(self.domains[name].size > MOST_CELLS for name in factor.parents):
                raise TooLarge(f"the variables of {factor} have too many states", list(factor.parents))
            parents, child = self._variables(factor.parents), factor.scope[-1]
            root = defining_part(factor, parents, self.ranks, self.evaluator, self.tuning)
            codes = positions(self.model.variables[child].states or (), states_of(root, factor))
            return links(root, np.array(codes, np.int32), child)

        return self._once(factor, make) or []

    def _once(self, key: object, make: Callable[[], list[Link]]) -> list[Link] | None:
        if key not in self._made:
            try:
                self._made[key] = list(map(self._recoded, make()))
            except Unfit:
                self._made[key] = None
        return self._made[key]

    def _is_worth_listing(self, names: Sequence[str]) -> bool:
        """An export is tied to the states that are fetched from the engine, so that is put off longer."""
        domains = [self.domains[name] for name in names]
        few = self.tuning.tabulate_cells * (1024 if any(domain.columns for domain in domains) else 16)
        sizes = [domain.size for domain in domains]
        return prod(sizes) > few and max(sizes) <= MOST_STATES

    def _has_table_on(self, names: Sequence[str]) -> bool:
        """Then the predicate need only filter that table's rows."""
        return any(scope.issuperset(names) for scope in self._tables[names[0]])

    @cached_property
    def _tables(self) -> Mapping[str, list[frozenset[str]]]:
        found = defaultdict(list)
        for scope in {frozenset(factor.scope) for factor in self.model.factors if factor.lists_states}:
            for name in scope:
                found[name].append(scope)
        return found

    @cached_property
    def _scopes(self) -> dict[tuple[str, ...], bool]:
        """The scope of each factor or conjunct, and whether more is said of it than that a pair differs."""
        found: dict[tuple[str, ...], bool] = defaultdict(bool)
        for factor in self.model.factors:
            if isinstance(factor.source, Predicate):
                for part in factor.source.conjuncts():
                    found[part.variables] |= not part.is_disequality
            else:
                found[factor.scope] = True
        return found

    @cached_property
    def _tied_pairs(self) -> set[frozenset[str]]:
        return {frozenset(scope) for scope, is_tied in self._scopes.items() if is_tied and len(scope) == 2}

    def _variables(self, names: Collection[str]) -> dict[str, Part]:
        for name in names:
            if (domain := self.domains[name]) not in self._states:
                self._states[domain] = tuple(self.fetch(name) if domain.columns else domain.labels)
        return {name: Part(self._states[self.domains[name]], variable=name) for name in names}

    def _recoded(self, link: Link) -> Link:
        """A link holds positions among the states, which the engine may have coded otherwise."""
        for column, name in enumerate(link.scope):
            if isinstance(name, str) and self.domains[name].columns:
                link.rows[:, column] = np.array(list(self.fetch(name).values()))[link.rows[:, column]]
        return link

    def _satisfying(self, predicate: Predicate, as_truth: bool) -> list[Link]:
        variables = self._variables(predicate.variables)

        def expression(node: Expr) -> Expression:
            return Expression(node, variables, self.ranks, self.evaluator, self.tuning.tabulate_cells / 4)

        if not as_truth and (equation := _equation(predicate.condition)):
            name, other = equation
            if found := _computed(variables[name], expression(other)):
                return found
        if len(variables) <= 2:
            raise Unfit
        root = expression(predicate.condition).root()
        return links(root, _truths(root), 0) if as_truth else _where_true(root)

    def _different(self, names: Sequence[str]) -> list[Link]:
        variables = list(self._variables(sorted(names, key=self.ranks.__getitem__)).values())
        if len({type(state) for variable in variables for state in variable.values}) != 1:
            raise Unfit  # only SQL can say which of them are equal
        return _where_true(totals.all_different(variables))


def _equation(condition: Expr) -> tuple[str, Expr] | None:
    """The variable that stands alone on one side of an equation, and the other side."""
    if not isinstance(node := condition.unnest(), exp.EQ):
        return None
    for side, other in (node.this, node.expression), (node.expression, node.this):
        if isinstance(side, exp.Column) and isinstance(other, (*ARITHMETIC, exp.Paren, exp.Func)):
            return side.name, other
    return None


def _computed(variable: Part, expression: Expression) -> list[Link] | None:
    """Links that compute a variable of exact numbers, so that its states are not tried one by one."""
    states = variable.values
    if exact_places(states) is None:
        return None
    root = expression.root((Fraction(min(states)), Fraction(max(states))))
    values = listed(root)
    if exact_places([value for value in values if value is not None]) is None:
        return None
    code = {state: position for position, state in enumerate(states)}
    outcomes = np.array([code.get(value, RULED_OUT) for value in values], np.int32)
    return links(root, outcomes, variable.variable)


def _where_true(root: Part) -> list[Link]:
    return links(root, np.where(_truths(root), 0, RULED_OUT).astype(np.int32))


def _truths(root: Part) -> Codes:
    truths = listed(root)
    if not all(isinstance(truth, bool | None) for truth in truths):
        raise Unfit
    return np.array(list(map(bool, truths)), np.int32)
