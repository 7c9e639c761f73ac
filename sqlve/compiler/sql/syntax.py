"""Short ways to build sqlglot trees.

sqlglot's own builders copy the whole tree at each call, and its nodes get no parentheses by
themselves, so these do neither the first nor forget the second.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any, TypeAlias

import sqlglot
from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB

from sqlve.model import State
from sqlve.model.labels import double_text

Expr: TypeAlias = exp.Expr
Columns: TypeAlias = Mapping[str, Expr]

NEARLY_UNIQUE = "nearly unique"  # marks a query whose groups hold about one row each
HASH_JOINS = "hash joins"  # marks a query on CTEs whose sizes the engine cannot guess
MEANING = "meaning"
UNIQUE_KEY = "unique_key"  # an argument of a SELECT: the name of an output in which no value repeats
FENCED = "fenced"  # an argument of a SELECT whose outputs are computed once, however often they are read


def fill(template: str, **parts: Expr | Sequence[Expr] | int | float | str) -> Expr:
    """Parse a template once, and put a part for each `:name`. A list is spliced in; a value is a literal.

    >>> fill("SELECT :a * 2 FROM :t AS t", a=add([column("x"), column("y")]), t=table("pairs")).sql()
    'SELECT (x + y) * 2 FROM pairs AS t'
    """

    def build(node: Any) -> Any:
        if isinstance(node, list):
            built = [build(item) for item in node]
            return [item for found in built for item in (found if isinstance(found, list) else [found])]
        if isinstance(node, exp.Placeholder):
            part = parts[node.name]
            if isinstance(part, int | float | str):
                return literal(part)
            if isinstance(part, exp.Expr):
                return operand(part) if isinstance(node.parent, exp.Binary | exp.Not | exp.Neg) else part
            return list(part)
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Placeholder):
            return source(build(node.this), node.alias)
        if isinstance(node, exp.Expr):
            return type(node)(**{key: build(value) for key, value in node.args.items()})
        return node

    filled: Expr = build(_parsed(template))
    return filled


@cache
def _parsed(template: str) -> Expr:
    return sqlglot.parse_one(re.sub(r":(?=[a-z])", "$", template), dialect=DuckDB)


def identifier(name: str, quoted: bool = False) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=quoted)


class Name(str):
    """A name that a user chose. It is always quoted."""


def _named(name: str) -> exp.Identifier:
    return identifier(name, isinstance(name, Name))


def column(name: str, of: str = "") -> Expr:
    return exp.Column(this=_named(name), table=identifier(of) if of else None)


def table(*path: str) -> exp.Table:
    return exp.Table(**dict(zip(("this", "db", "catalog"), map(_named, reversed(path)))))


def source(relation: Expr, alias: str = "") -> Expr:
    """A table or a query as an item of FROM."""
    named = exp.TableAlias(this=identifier(alias)) if alias else None
    if isinstance(relation, exp.Table):
        return exp.Table(**{**relation.args, "alias": named})
    if isinstance(relation, exp.Values):
        names = relation.args["alias"].columns
        return exp.Values(
            expressions=relation.expressions, alias=exp.TableAlias(this=identifier(alias), columns=names)
        )
    return exp.Subquery(this=relation, alias=named)


def literal(value: State) -> Expr:
    """A constant of the value's own type. A double gets an exponent, or engines read it as a decimal."""
    if value is None:
        return exp.Null()
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if isinstance(value, str):
        if "\0" in value:
            pieces = [piece for text in value.split("\0") for piece in (fill("CHR(0)"), literal(text))]
            return _balanced(exp.DPipe, pieces[1:])
        return exp.Literal(this=value, is_string=True)
    if isinstance(value, date):
        kind = "DATE" if not isinstance(value, datetime) else "TIMESTAMPTZ" if value.tzinfo else "TIMESTAMP"
        return cast(literal(str(value)), kind)
    if isinstance(value, float) and value - value != 0:
        return cast(literal(str(value).replace("inf", "Infinity")), "DOUBLE")
    text = f"{value:f}" if isinstance(value, Decimal) else repr(value)
    text = double_text(value) if isinstance(value, float) else text
    number = exp.Literal(this=text.lstrip("-"), is_string=False)
    return exp.Neg(this=number) if text.startswith("-") else number


def cast(value: Expr, kind: str) -> Expr:
    return exp.Cast(this=value, to=_type(kind))


@cache
def _type(kind: str) -> exp.DataType:
    return exp.DataType.build(kind, dialect=DuckDB)


def call(function: str, *arguments: Expr) -> Expr:
    return exp.Anonymous(this=function, expressions=list(arguments))


def meaning(node: Expr, name: str, *arguments: Expr) -> Expr:
    """Mark an expression as one that a dialect may spell as a whole, under a name."""
    node.meta[MEANING] = (name, *arguments)
    return node


def label_text(label: Expr) -> Expr:
    """A label of any type as text, from which it can be read back."""
    return meaning(cast(label, "VARCHAR"), "LABEL_TEXT", label)


def uniform(counter: Expr, salt: int) -> Expr:
    """A number in [0, 1) that looks random, and depends only on a counter and a salt below 2^62."""
    bits = cast(fill("HASH(:counter + :salt) >> 11", counter=counter, salt=salt), "DOUBLE")
    return meaning(fill(":bits * :unit", bits=bits, unit=2.0**-53), "UNIFORM", counter, literal(salt))


def bytewise(text: Expr) -> Expr:
    """Text that is compared by its bytes. A cast does that, but not on DuckDB."""
    return cast(exp.Collate(this=text, expression=identifier("C", quoted=True)), "VARCHAR")


def folded(text: Expr) -> Expr:
    """Text in lower case, in any script."""
    return meaning(cast(call("LOWER", text), "VARCHAR"), "FOLDED", text)


def is_nan(value: Expr) -> Expr:
    """DuckDB answers ISNAN and `= 'NaN'` from a Parquet file's statistics, which leave NaN out."""
    return fill("NOT ISFINITE(:v) AND NOT :infinite", v=value, infinite=call("ISINF", value))


def operand(node: Expr) -> Expr:
    return exp.Paren(this=node) if isinstance(node, exp.Binary | exp.Predicate | exp.Not | exp.Neg) else node


def _balanced(operator: Callable[..., Expr], terms: Sequence[Expr], tighter: tuple[type, ...] = ()) -> Expr:
    """Engines limit the depth of an expression, and plan a long flat one slowly."""
    if len(terms) == 1:
        return terms[0]
    if len(terms) > 8:
        middle = len(terms) // 2
        terms = [_balanced(operator, half, tighter) for half in (terms[:middle], terms[middle:])]
    result, *rest = (term if isinstance(term, tighter) else operand(term) for term in terms)
    for term in rest:
        result = operator(this=result, expression=term)
    return result


def add(terms: Sequence[Expr]) -> Expr:
    return _balanced(exp.Add, terms, (exp.Mul,))


def multiply(terms: Sequence[Expr]) -> Expr:
    return _balanced(exp.Mul, terms)


def bit_or(terms: Sequence[Expr]) -> Expr:
    return _balanced(exp.BitwiseOr, terms) if terms else cast(literal(0), "BIGINT")


def masked(key: Expr, mask: int | Expr) -> Expr:
    return exp.BitwiseAnd(this=operand(key), expression=literal(mask) if isinstance(mask, int) else mask)


def equal(one: Expr, other: Expr) -> Expr:
    return exp.EQ(this=operand(one), expression=operand(other))


def all_of(conditions: Sequence[Expr]) -> Expr:
    return _balanced(exp.And, conditions, (exp.Predicate,)) if conditions else exp.true()


def any_of(conditions: Sequence[Expr]) -> Expr:
    return _balanced(exp.Or, conditions, (exp.Predicate,)) if conditions else exp.false()


def columns(names: Iterable[str], of: str = "") -> dict[str, Expr]:
    return {name: column(name, of) for name in names}


def aliased(outputs: Columns) -> list[Expr]:
    return [
        value
        if isinstance(value, exp.Column) and value.name == name
        else exp.Alias(this=value, alias=_named(name))
        for name, value in outputs.items()
    ]


def join(relation: Expr, alias: str, on: Sequence[Expr], kind: str = "") -> exp.Join:
    """An inner join, or one of the `kind` LEFT, SEMI or ANTI."""
    if not on and not kind:
        return exp.Join(this=source(relation, alias), kind="CROSS")
    side = {"side": kind} if kind == "LEFT" else {"kind": kind or None}
    return exp.Join(this=source(relation, alias), on=all_of(on), **side)


def ordinals(outputs: Columns) -> list[Expr]:
    """1, 2, ...: a query's first outputs, as GROUP BY and ORDER BY name them."""
    return [literal(index + 1) for index in range(len(outputs))]


def select(
    outputs: Columns,
    relation: Expr | None = None,
    alias: str = "t",
    joins: Sequence[exp.Join] = (),
    where: Sequence[Expr] = (),
    group: Sequence[Expr] = (),
    order: Sequence[Expr] = (),
    limit: int | None = None,
    distinct: bool = False,
) -> exp.Select:
    """A SELECT of the outputs, or of everything in `alias` if there are none."""
    star = [exp.Column(this=exp.Star(), table=identifier(alias))]
    if distinct:
        # SELECT DISTINCT spills far more in DuckDB, and can be a hundred times slower in PostgreSQL.
        group = ordinals(outputs)
    return exp.Select(
        expressions=aliased(outputs) or star,
        from_=None if relation is None else exp.From(this=source(relation, alias)),
        joins=list(joins),
        where=exp.Where(this=all_of(where)) if where else None,
        group=exp.Group(expressions=list(group)) if group else None,
        order=exp.Order(expressions=list(order)) if order else None,
        limit=None if limit is None else exp.Limit(expression=literal(limit)),
    )


def over(function: Expr, partition: Iterable[Expr] = (), order: Sequence[Expr] = ()) -> Expr:
    ordered = exp.Order(expressions=list(order)) if order else None
    return exp.Window(this=function, partition_by=list(partition), order=ordered)


def descending(value: Expr) -> Expr:
    return exp.Ordered(this=value, desc=True)


def union_all(queries: Sequence[Expr]) -> Expr:
    result = queries[0]
    for query in queries[1:]:
        result = exp.Union(this=result, expression=query, distinct=False)
    return result


def values(
    names: Sequence[str], rows: Iterable[Iterable[State]], types: Mapping[str, str] | None = None
) -> Expr:
    """Rows written out, under the given column names. A column of NULLs has a type only if `types` says."""
    tuples = [exp.Tuple(expressions=[literal(cell) for cell in row]) for row in rows]
    for at, name in enumerate(names if types and tuples else ()):
        kind = (types or {}).get(name, "NULL")
        if "NULL" not in kind and all(isinstance(row.expressions[at], exp.Null) for row in tuples):
            tuples[0].set("expressions", cast(exp.Null(), kind), index=at)
    return exp.Values(expressions=tuples, alias=exp.TableAlias(columns=[_named(name) for name in names]))


def distinct_names(
    wanted: Iterable[str], reserved: Iterable[str] = (), spelling: Callable[[str], str] = str
) -> dict[str, Name]:
    """Column names that no engine confuses: those that collide, in any letter case, get `_2`, `_3`, ...

    >>> list(distinct_names(["a", "A", "probability"], reserved=["probability"]).values())
    ['a', 'A_2', 'probability_2']
    """
    names = list(wanted)
    taken = {name.casefold() for name in reserved}
    claimed = taken | {spelling(name).casefold() for name in names}
    chosen = {}
    for name in names:
        base = spelling(name).replace("\0", "_")
        candidate, number = base, 1
        while not candidate or candidate.casefold() in (taken if number == 1 else claimed):
            number += 1
            candidate = f"{base}_{number}"
        taken.add(candidate.casefold())
        claimed.add(candidate.casefold())
        chosen[name] = Name(candidate)
    return chosen
