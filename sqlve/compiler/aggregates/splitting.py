"""Split each aggregate into terms of one table each, and say how their totals make its value.

What cannot be split is deferred: its parts become variables, and it is computed after the join, once for
each combination of them. So is whatever could fail on a row that the join drops.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from sqlglot import exp

from sqlve.compiler.aggregates.expressions import bare, conjuncts, is_aggregate, nodes, tables_of
from sqlve.compiler.aggregates.factors import JoinFactor, JoinModel
from sqlve.compiler.aggregates.joins import AFTER_GROUPING, outputs_of
from sqlve.compiler.aggregates.statement import Unsuited
from sqlve.compiler.aggregates.totals import COUNT, Measure
from sqlve.compiler.sql.syntax import Expr, add, all_of, cast, column, fill, literal, multiply, operand
from sqlve.planning.steps import Op

MOST_PRODUCTS = 32
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Paren)
_MINUS_ONE = literal(-1)


class NumberKind(Enum):
    INTEGER = auto()
    DECIMAL = auto()
    FLOAT = auto()
    OTHER = auto()

    @classmethod
    def of(cls, kind: exp.DataType) -> "NumberKind":
        if kind.is_type(
            "tinyint", "smallint", "int", "bigint", "int128", "utinyint", "usmallint", "uint", "ubigint"
        ):
            return cls.INTEGER
        if kind.is_type("decimal", "bigdecimal"):
            return cls.DECIMAL
        return cls.FLOAT if kind.is_type("float", "double") else cls.OTHER


@dataclass(frozen=True)
class Call:
    """An aggregate of the statement. Over the last relation, `value` is its sum or extreme.

    `count` is the number of rows that it counts or averages, and `kind` is its argument's type.
    """

    function: type[Expr]
    kind: exp.DataType | None
    value: Expr | None = None
    count: Expr | None = None
    is_combined: bool = False
    """Whether an extreme has terms from several tables, in a wider type than its own."""


class Splitter:
    """Adds the aggregates' terms and variables to a model. `answer` is the SELECT over the last relation.

    In it, each aggregate is a placeholder for a position in `calls`. `wide` marks where exact integers go.
    """

    def __init__(self, model: JoinModel, splits_floats: bool = True) -> None:
        self.model, self._splits_floats = model, splits_floats
        self.measures: list[Measure] = []
        self.calls: list[Call] = []
        self.is_counted = False
        self.float_terms: list[Expr] = []
        """The floats that multiply another table's sum, which holds only if they are finite."""
        self.compared: list[Expr] = []
        """The terms of which a table takes the least or greatest."""
        self._named: dict[object, str] = {}
        select = model.join.select
        called = [node for part in outputs_of(select) for node in nodes(part) if is_aggregate(node)]
        model.types([part for node in called for part in _typed_parts(_parts(node)[1])])
        self._keys = {key: model.deferred(key) for key in model.join.keys}
        self.answer = exp.Select(expressions=[self._output(found.unalias()) for found in select.expressions])
        for key in AFTER_GROUPING:
            self.answer.set(key, select.args.get(key) and self._output(select.args[key]))
        for key in "distinct", "limit", "offset":
            self.answer.set(key, select.args.get(key) and select.args[key].copy())
        if self._keys:
            self.answer.set("group", exp.Group(expressions=[key.copy() for key in self._keys.values()]))
        if model.last_conditions:
            self.answer.set("where", exp.Where(this=exp.and_(*model.last_conditions)))
        cells = [cell for found in self.calls for cell in (found.value, found.count) if cell]
        self.kept = model.scope_of([*self._keys.values(), *model.last_conditions, *cells])

    def _output(self, expression: Expr) -> Expr:
        def replaced(node: Expr) -> Expr:
            if node in self._keys:
                return operand(self._keys[node].copy())
            if is_aggregate(node):
                self.calls.append(self._call(node))
                return exp.Placeholder(this=f"call{len(self.calls) - 1}")
            if isinstance(node, exp.Column | exp.Query) and tables_of(node):
                raise Unsuited(f"{node.sql(self.model.dialect.name)} is neither grouped nor aggregated")
            return node.copy() if isinstance(node, exp.Query) else node

        return expression.transform(replaced)

    def _call(self, node: Expr) -> Call:
        function, argument, guards = _parts(node)
        call = node.this if isinstance(node, exp.Filter) else node
        if isinstance(call.this, exp.Distinct) and function not in (exp.Min, exp.Max):
            assert argument is not None
            distinct = exp.Distinct(expressions=[self._when(guards, self.model.deferred(argument))])
            return Call(exp.Distinct, None, function(this=distinct))
        if argument is None:
            return Call(function, None, count=self._product([], guards, NumberKind.INTEGER))
        (kind,) = self.model.types([argument])
        if kind.is_type("null"):
            raise Unsuited("it aggregates NULL")
        if function in (exp.Min, exp.Max):
            extreme = self._extreme(Op[function.__name__.upper()], argument, guards)
            return Call(function, kind, extreme, is_combined=self._is_divisible(argument))
        if (
            function is not exp.Count
            and self._kind(argument) is NumberKind.OTHER
            and not kind.is_type("unknown")
        ):
            raise Unsuited(f"it adds up values of the type {kind.sql(self.model.dialect.name)}")
        value = None if function is exp.Count else self._sum(argument, guards, self._kind(argument))
        return Call(function, kind, value, None if function is exp.Sum else self._sum(argument, guards, None))

    def _kind(self, expression: Expr) -> NumberKind:
        return NumberKind.of(self.model.types([expression])[0])

    def _when(self, guards: Sequence[Expr], value: Expr) -> Expr:
        return _only_if([self.model.deferred(guard) for guard in guards], value)

    def _is_divisible(self, expression: Expr) -> bool:
        return len(tables_of(expression)) > 1 and not self.model.may_fail(expression)

    def _is_choice(self, expression: Expr) -> bool:
        return isinstance(expression, exp.Case) and not expression.this and self._is_divisible(expression)

    def _chosen(self, case: Expr, total: Callable[[Expr], Expr]) -> Expr:
        """A CASE whose conditions are deferred, and whose branches are totals."""
        ifs = [exp.If(this=self.model.deferred(b.this), true=total(b.args["true"])) for b in case.args["ifs"]]
        return exp.Case(ifs=ifs, default=case.args.get("default") and total(case.args["default"]))

    def _sum(self, argument: Expr, guards: list[Expr], kind: NumberKind | None) -> Expr:
        """The argument's sum over the rows behind one last row, or with no `kind` its count. NULL if none."""
        argument = bare(argument)
        if self._is_choice(argument):
            first, *others = argument.args["ifs"]
            if not others and not argument.args.get("default"):
                return self._sum(first.args["true"], [*guards, *conjuncts(first.this)], kind)
            return self._chosen(argument, lambda branch: self._sum(branch, guards, kind))
        if isinstance(argument, exp.Null):
            return argument.copy()
        if self.model.may_fail(argument) or any(map(self.model.may_fail, guards)):
            value = self.model.deferred(argument)
            value = (
                _only_if([_is_known(value)], literal(1))
                if kind is None
                else self._widened(value, argument, kind)
            )
            return self._when(guards, multiply([value, self._product([], [], NumberKind.INTEGER)]))
        products = self._products(argument)
        terms = [term for term in dict.fromkeys(t for found in products for t in found) if not term.is_number]
        if kind is None:
            return self._product([], [*guards, *map(_is_known, terms)], NumberKind.INTEGER)
        # A NULL in any term takes its row out of every product.
        return add(
            [
                self._product(found, [*guards, *(_is_known(t) for t in terms if t not in found)], kind)
                for found in products
            ]
        )

    def _products(self, expression: Expr) -> list[list[Expr]]:
        """An expression as a sum of products."""
        expression = bare(expression)
        whole = [[expression]]
        if not isinstance(expression, _ARITHMETIC) or not self._is_divisible(expression):
            return whole
        kind = self._kind(expression)
        if NumberKind.OTHER in (kind, *map(self._kind, expression.iter_expressions())):
            return whole
        left = self._products(expression.this)
        if isinstance(expression, exp.Neg):
            return [[_MINUS_ONE, *found] for found in left]
        if isinstance(expression, exp.Div):
            if kind is not NumberKind.FLOAT or not self._splits_floats:
                return whole
            inverse: Expr = expression.copy()
            inverse.set("this", cast(literal(1), "DOUBLE"))
            right = [[inverse]]
        else:
            right = self._products(expression.expression)
        if isinstance(expression, exp.Add | exp.Sub):
            sign = [_MINUS_ONE] * isinstance(expression, exp.Sub)
            return [*left, *([*sign, *found] for found in right)]
        # Multiplied out, a difference of large floats would lose all its digits.
        is_float = kind is NumberKind.FLOAT and all(map(tables_of, expression.iter_expressions()))
        if is_float and (len(left) * len(right) > 1 or not self._splits_floats):
            return whole
        return (
            [one + other for one in left for other in right]
            if len(left) * len(right) <= MOST_PRODUCTS
            else whole
        )

    def _product(self, terms: Sequence[Expr], guards: Sequence[Expr], kind: NumberKind) -> Expr:
        """The sum of one product, over the rows that meet the guards."""
        self.is_counted = True
        home, own = self.model.home, {}
        for factor in self.model.factors.values():
            tests = [guard for guard in guards if home(guard) is factor]
            cells = [self._widened(term, term, kind) for term in terms if home(term) is factor]
            if tests or cells:
                own[factor] = _only_if(tests, multiply(cells or [wide(literal(1))]))
        if kind is NumberKind.FLOAT and sum(bool(tables_of(term)) for term in terms) > 1:
            self.float_terms += terms
        later = [self._widened(self.model.deferred(term), term, kind) for term in terms if not home(term)]
        total = self._measure(Op.SUM, own) if own else column(COUNT)
        return self._when([guard for guard in guards if not home(guard)], multiply([*later, total]))

    def _widened(self, value: Expr, original: Expr, kind: NumberKind) -> Expr:
        """A term in a type that holds its products and sums."""
        if kind is NumberKind.FLOAT:
            is_double = not original.is_number and self.model.types([original])[0].is_type("double")
            return value.copy() if is_double else cast(value.copy(), "DOUBLE")
        is_integer = original.is_int or (
            not original.is_number and self._kind(original) is NumberKind.INTEGER
        )
        return wide(value.copy()) if is_integer else value.copy()

    def _extreme(self, op: Op, argument: Expr, guards: list[Expr]) -> Expr:
        argument, home = bare(argument), self.model.home
        if self._is_choice(argument) and self._kind(argument) in (NumberKind.INTEGER, NumberKind.DECIMAL):
            return self._chosen(argument, lambda branch: self._extreme(op, branch, guards))
        if isinstance(argument, exp.Null):
            return argument.copy()
        own, multiplies = self._extreme_terms(argument)
        if not own:
            return self._when(guards, self.model.deferred(argument))
        self.compared += own.values()
        own = {f: _only_if([guard for guard in guards if home(guard) is f], term) for f, term in own.items()}
        return self._when(
            [guard for guard in guards if home(guard) not in own], self._measure(op, own, multiplies)
        )

    def _extreme_terms(self, argument: Expr) -> tuple[dict[JoinFactor, Expr], bool]:
        """Terms of one table each whose sum is the argument, or if the flag is set whose product is."""
        if factor := self.model.home(argument):
            return {factor: argument}, False
        if not self._is_divisible(argument) or self._kind(argument) not in (
            NumberKind.INTEGER,
            NumberKind.DECIMAL,
        ):
            return {}, False  # floats round by the order of their operations
        products = self._products(argument)
        multiplies = len(products) == 1
        parts: dict[JoinFactor, list[Expr]] = {}
        for terms in [[term] for term in products[0]] if multiplies else products:
            read = frozenset[str]().union(*map(tables_of, terms))
            if len(read) > 1 or any(
                self._kind(term) is NumberKind.OTHER for term in terms if not term.is_number
            ):
                return {}, False
            factor = self.model.factors[min(read or tables_of(argument))]
            parts.setdefault(factor, []).append(
                multiply([self._widened(t, t, NumberKind.INTEGER) for t in terms])
            )
        return {
            factor: (multiply if multiplies else add)(found) for factor, found in parts.items()
        }, multiplies

    def _measure(self, op: Op, terms: dict[JoinFactor, Expr], multiplies: bool = False) -> Expr:
        key = frozenset(terms.items()), multiplies
        if (op, key) not in self._named:
            ops = [Op.MIN, Op.MAX] if multiplies else [op]
            names = [f"{found.value}{len(self.measures) + 1}" for found in ops]
            for found, name, opposite in zip(ops, names, reversed(names)):
                self._named[found, key] = name
                self.measures.append(Measure(name, found, opposite if multiplies else ""))
                for factor, term in terms.items():
                    factor.terms[name] = term
        return column(self._named[op, key])


def wide(value: Expr) -> Expr:
    """A cast to the widest exact integer, which each dialect spells when the statement is written."""
    return exp.Cast(this=value, to=WIDE.copy())


WIDE = exp.DataType(this=exp.DataType.Type.INT128)


def _parts(node: Expr) -> tuple[type[Expr], Expr | None, list[Expr]]:
    """An aggregate's function, its argument unless that is *, and the conditions of its FILTER."""
    call, guards = (
        (node.this, conjuncts(node.expression.this)) if isinstance(node, exp.Filter) else (node, [])
    )
    given = call.this.expressions if isinstance(call.this, exp.Distinct) else [call.this]
    if len(given) > 1 or call.expressions or isinstance(given[0], exp.Order | exp.Tuple):
        raise Unsuited(f"sqlve does not rewrite {node.sql()}")
    return type(call), None if given[0] is None or given[0].is_star else bare(given[0]), guards


def _typed_parts(expression: Expr | None) -> list[Expr]:
    """The parts whose types will be asked for."""
    if expression is None:
        return []
    is_split = isinstance(expression, _ARITHMETIC) and len(tables_of(expression)) > 1
    parts = expression.iter_expressions() if is_split else ()
    return [expression, *(found for part in parts for found in _typed_parts(part))]


def _is_known(value: Expr) -> Expr:
    return fill("NOT :value IS NULL", value=value.copy())


def _only_if(conditions: Sequence[Expr], value: Expr) -> Expr:
    if not conditions:
        return value
    return exp.Case(ifs=[exp.If(this=all_of([found.copy() for found in conditions]), true=value.copy())])
