"""A join as a graphical model: a factor for each table, and a variable for each class of equal columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from sqlve.compiler.aggregates import expressions
from sqlve.compiler.aggregates.expressions import bare, nodes, tables_of
from sqlve.compiler.aggregates.joins import FromItem, Join, reading
from sqlve.compiler.aggregates.statement import Unsuited
from sqlve.compiler.sql.dialects import DUCKDB, POSTGRES
from sqlve.compiler.sql.syntax import Expr, column, distinct_names
from sqlve.planning.steps import Scope

# Equal values of these types cannot be told apart, unlike 1.0 and 1.00, or 0.0 and -0.0.
_PLAIN = (
    *exp.DataType.INTEGER_TYPES,
    *exp.DataType.TEXT_TYPES,
    *exp.DataType.TEMPORAL_TYPES,
    exp.DType.BOOLEAN,
)
# These give equal results for equal values.
_BLIND = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Paren, exp.Add, exp.Sub, exp.Mul, exp.Neg),
    *(exp.Not, exp.Predicate, exp.Connector, exp.Case, exp.If),
)


@dataclass(eq=False)
class JoinFactor:
    """A table, filtered and grouped by its `variables`, with a term in some measures.

    The right side of a LEFT JOIN is joined, `on` some conditions, to the distinct values of its `parent`
    that they read. That gives it a row of NULLs for each value without a match, so the join turns inner.
    """

    table: FromItem
    variables: dict[int, Expr] = field(default_factory=dict)
    filters: list[Expr] = field(default_factory=list)
    terms: dict[str, Expr] = field(default_factory=dict)
    parent: "JoinFactor | None" = None
    links: Scope = frozenset()
    on: list[Expr] = field(default_factory=list)

    @property
    def scope(self) -> Scope:
        return self.links.union(self.variables)


class JoinModel:
    """Variables are positions in `names`. The `keys` among them join tables and are never NULL.

    Each other one is the value of an expression on one table, which a later expression reads by name.
    `conditions` are tested as soon as their tables meet, and `last_conditions` on the whole join.
    """

    def __init__(self, join: Join) -> None:
        self.join, self.dialect = join, join.statement.dialect
        self.factors = {table.alias: JoinFactor(table) for table in join.tables}
        self.names: list[str] = []
        self.keys: set[int] = set()
        self.conditions: list[Expr] = []
        self.last_conditions: list[Expr] = []
        self._values: dict[Expr, int] = {}
        self._texts: dict[int, int] = {}  # the variable that holds another as text
        self._types: dict[Expr, exp.DataType] = {}
        equalities = [found for found in join.conditions if _is_equality(found)]
        self._add_keys([(bare(found.this), bare(found.expression)) for found in equalities])
        for condition in join.conditions:
            if not _is_equality(condition):
                self._add_condition(condition)
        for factor in self.factors.values():
            if factor.table.left_on is not None:
                self._link(factor, factor.table.left_on)

    def types(self, wanted: Sequence[Expr]) -> list[exp.DataType]:
        """The engine is asked once for all that are new."""
        self._types |= {found: found.type for found in wanted if isinstance(found, exp.Column) and found.type}
        if new := [found for found in dict.fromkeys(wanted) if found not in self._types]:
            read = frozenset[str]().union(*map(tables_of, new))
            query = reading(new, [table for table in self.join.tables if table.alias in read])
            self._types |= zip(new, (kind for _, kind in self.join.describer.columns(query)))
        return [self._types[found] for found in wanted]

    def may_fail(self, expression: Expr) -> bool:
        return expressions.may_fail(expression, divides_by_zero=self.dialect is DUCKDB)

    def home(self, expression: Expr) -> JoinFactor | None:
        """The one table on which an expression can be computed before any join, if there is one."""
        read = tables_of(expression)
        return self.factors[min(read)] if len(read) == 1 and not self.may_fail(expression) else None

    def deferred(self, expression: Expr, but: str = "") -> Expr:
        """An expression on variables, each a part that one table computes. The table `but` keeps its own."""
        parts: list[Expr] = []

        def replaced(node: Expr) -> Expr:
            is_value = not isinstance(node, exp.Query | exp.Interval | exp.Any) and not _is_branch(node)
            if is_value and (factor := self.home(node)) and factor.table.alias != but:
                parts.append(bare(node).copy())
                return column(self.names[self._value(factor, parts[-1])])
            if isinstance(node, exp.Query):
                if tables_of(node) - {but}:
                    raise Unsuited("a correlated subquery would have to run after the join")
                return node.copy()
            return node

        found = bare(expression).transform(replaced)
        is_blind = all(isinstance(node, _BLIND) for node in nodes(found))
        self._keep_apart(parts, is_blind)
        return found

    def scope_of(self, deferred: Iterable[Expr]) -> Scope:
        read = (node for found in deferred for node in nodes(found) if isinstance(node, exp.Column))
        names = {node.name for node in read if not node.table}
        scope = frozenset(variable for variable, name in enumerate(self.names) if name in names)
        return scope.union(self._texts[variable] for variable in scope & self._texts.keys())

    def _keep_apart(self, parts: Sequence[Expr], is_blind: bool) -> None:
        """Grouping would merge equal values that a function tells apart, unless their text is a key too."""
        for part, kind in zip(parts, self.types(parts) if len(parts) > 1 or not is_blind else ()):
            is_fixed = kind.is_type("decimal") and (kind.expressions or self.dialect is not POSTGRES)
            if not (is_fixed or kind.is_type(*_PLAIN) or (is_blind and not kind.is_type("interval"))):
                factor = self.factors[min(tables_of(part))]
                self._texts[self._value(factor, part)] = self._value(factor, exp.cast(part, "text"))

    def _value(self, factor: JoinFactor, expression: Expr) -> int:
        if expression not in self._values:
            self._values[expression] = variable = self._variable(expression)
            factor.variables[variable] = expression
        return self._values[expression]

    def _variable(self, expression: Expr) -> int:
        """Its name is a plain word with an underscore, which no engine reserves."""
        read = next((node for node in nodes(expression) if isinstance(node, exp.Column)), expression)
        words = re.findall("[a-z0-9]+", f"{min(tables_of(expression))} {read.name}".lower())
        name = "_".join(words)[:40]
        if len(words) < 2 or re.match(r"\d|current_|session_|system_|sqlve_", name):
            name = f"key_{name}"
        self.names.append(str(distinct_names([name], self.names)[name]))
        return len(self.names) - 1

    def _add_keys(self, pairs: Sequence[tuple[Expr, Expr]]) -> None:
        """Equality is transitive only within a type. Across types, two sides are a class of their own."""
        sides = [side for pair in pairs for side in pair]
        kinds = {side: _family(kind) for side, kind in zip(sides, self.types(sides))}
        classes: list[list[Expr]] = []
        for one, other in (pair for pair in pairs if kinds[pair[0]] == kinds[pair[1]]):
            touched = [found for found in classes if one in found or other in found]
            merged = dict.fromkeys([*(side for found in touched for side in found), one, other])
            classes = [*(found for found in classes if found not in touched), list(merged)]
        classes += [list(pair) for pair in pairs if kinds[pair[0]] != kinds[pair[1]]]
        for members in classes:
            self.keys.add(variable := self._variable(members[0]))
            for side in members:
                factor = self.factors[min(tables_of(side))]
                if (first := factor.variables.setdefault(variable, side)) is not side:
                    factor.filters.append(exp.EQ(this=exp.paren(first), expression=exp.paren(side)))

    def _add_condition(self, condition: Expr) -> None:
        read = tables_of(condition)
        if len(read) <= 1:
            self.factors[min(read, default=self.join.tables[0].alias)].filters.append(condition)
        else:
            later = self.last_conditions if self.may_fail(condition) else self.conditions
            later.append(self.deferred(condition))

    def _link(self, factor: JoinFactor, on: Sequence[Expr]) -> None:
        alias = factor.table.alias
        others = frozenset[str]().union(*map(tables_of, on)) - {alias}
        if len(others) > 1:
            raise Unsuited(f"the LEFT JOIN of {alias} reads two other tables, so the joins form no tree")
        if any(self.may_fail(found) and tables_of(found) - {alias} for found in on):
            raise Unsuited(
                f"the condition of the LEFT JOIN of {alias} could fail on a row that it never meets"
            )
        factor.parent = self.factors[min(others, default=self.join.tables[0].alias)]
        factor.on = [self.deferred(found, but=alias) for found in on]
        factor.links = self.scope_of(factor.on)


def _is_branch(node: Expr) -> bool:
    return isinstance(node, exp.If) and isinstance(node.parent, exp.Case) and node.arg_key == "ifs"


def _is_equality(condition: Expr) -> bool:
    if not isinstance(condition, exp.EQ) or condition.find(exp.Any, exp.All):
        return False
    one, other = tables_of(condition.left), tables_of(condition.right)
    return len(one) == len(other) == 1 and one != other


def _family(kind: exp.DataType) -> object:
    return "integer" if kind.is_type("tinyint", "smallint", "int", "bigint") else kind
