"""A tree in DuckDB's dialect as the text of any engine.

sqlglot's generators cannot be subclassed when they are compiled, so the tree is rewritten instead. It
is rebuilt from the leaves up, because a node may be shared by several trees.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import isfinite
from typing import Any

import sqlglot
from sqlglot import exp

from sqlve.compiler.sql.dialects import DUCKDB, Dialect
from sqlve.compiler.sql.join_lines import WIDTH, compacted
from sqlve.compiler.sql.merge_subqueries import from_and_joins, is_own
from sqlve.compiler.sql.syntax import (
    FENCED,
    MEANING,
    UNIQUE_KEY,
    Expr,
    call,
    cast,
    column,
    literal,
    operand,
    over,
    select,
    source,
)
from sqlve.compiler.sql.translate_predicates import DUCKDB_ONLY, SPELLED
from sqlve.errors import InputError
from sqlve.model import State
from sqlve.model.labels import double_text

# Indenting must not reach into a user's query, or a name that has a line break. No valid text has this.
_LINE_BREAK = "\ud800"
_STRICT: dict[str, Any] = {"unsupported_level": sqlglot.ErrorLevel.IMMEDIATE}
_ORDERINGS = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Case, exp.Coalesce, exp.Anonymous, exp.Var)


def render(tree: Expr, dialect: Dialect, pretty: bool = False) -> str:
    """The text of a statement.

    >>> from sqlve.compiler.sql.dialects import POSTGRES
    >>> render(call("EXP", column("x")), POSTGRES)
    'CASE WHEN x < -708 THEN 0 ELSE EXP(x) END'
    """
    if dialect is DUCKDB and not pretty:
        return tree.sql("duckdb", copy=False)
    try:
        rewritten: Expr = _Rewriter(dialect, pretty).visit(tree)
        text = rewritten.sql(dialect.name, copy=False, pretty=pretty, max_text_width=WIDTH - 20, **_STRICT)
    except sqlglot.UnsupportedError as error:
        raise InputError(f"this cannot be written for {dialect.title}: {error}") from None
    return (compacted(text) if pretty else text).replace(_LINE_BREAK, "\n")


def further_rows(rows: Iterable[Iterable[State]], dialect: Dialect) -> Expr:
    """Rows of VALUES after its first, as text. A node for each cell would take twenty times as long."""
    rewriter = _Rewriter(dialect, pretty=False)
    plain_doubles = dialect.double_literals or dialect.byte_order

    @lru_cache(maxsize=None, typed=True)
    def spelled(cell: State) -> str:
        return rewriter.text(rewriter.later_cell(literal(cell)))

    def text(cell: State) -> str:
        return (
            double_text(cell) if plain_doubles and type(cell) is float and isfinite(cell) else spelled(cell)
        )

    return exp.Var(this=",\n  ".join([f"({', '.join(map(text, row))})" for row in rows]))


class _Rewriter:
    def __init__(self, dialect: Dialect, pretty: bool) -> None:
        self.dialect, self.pretty = dialect, pretty
        self.generator = sqlglot.Dialect.get_or_raise(dialect.name).generator(**_STRICT)
        self._theirs: set[str] = set()  # the aliases of the user's own tables in the SELECT at hand

    def visit(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.visit(item) for item in node]
        if not isinstance(node, exp.Expr):
            return node
        if isinstance(node, exp.Identifier):
            return self._identifier(node, self.dialect.column_name(node.this) if node.quoted else node.this)
        if isinstance(node, exp.Literal):
            return self._literal(node)
        if isinstance(node, exp.Var):
            return self._verbatim(node.this)
        if isinstance(node, exp.Table):
            return self._table(node)
        if isinstance(node, exp.Values):
            return self._values(node)
        if isinstance(node, exp.Select):
            return self._select(node)
        if isinstance(node, exp.Column) and node.table in self._theirs and self._is_system(node.name):
            return node.copy()  # a view or a query can have such a column, though a table cannot
        if isinstance(node, exp.Cast | exp.Mul) and MEANING in node.meta:
            name, *arguments = node.meta[MEANING]
            if name in self.dialect.spellings:
                return exp.Paren(this=self._spelled(name, self.visit(arguments)))
        if self.dialect is not DUCKDB:
            self._refuse_untranslated(node)
            if isinstance(node, exp.Join) and node.method == "ASOF":
                node = _without_asof(node)
        return self._respelled(self._visited(node))

    def _visited(self, node: Expr) -> Expr:
        return type(node)(**{key: self.visit(value) for key, value in node.args.items()})

    def _is_system(self, name: str) -> bool:
        return bool(re.fullmatch(self.dialect.system_names, name))

    def _refuse_untranslated(self, node: Expr) -> None:
        if refusal := node.args.get(DUCKDB_ONLY):
            raise InputError(
                f"{refusal}, which may not mean on {self.dialect.title} what it means on DuckDB; "
                "compute it in a table or in sqlve.sql(...), or use plain comparisons and arithmetic"
            )

    def _respelled(self, node: Expr) -> Expr:
        """A node whose parts are rewritten already."""
        if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Var):
            return _as_table(node.this, node.args.get("alias"))
        if isinstance(node, exp.Collate) and self.dialect is not DUCKDB:  # as `bytewise` makes it
            return operand(node.this)
        if isinstance(node, exp.Subquery | exp.CTE) and self.dialect.inlines_subqueries:
            self._fence(node.this)
        elif isinstance(node, exp.Order) and self.dialect is DUCKDB:
            node.set("expressions", list(map(_directed, node.expressions)))
        elif isinstance(node, exp.Not) and isinstance(node.this, exp.Is):
            if isinstance(node.this.expression, exp.Null):
                return exp.Is(this=node.this.this, expression=exp.Var(this="NOT NULL"))
        elif isinstance(node, exp.Cast):
            return self._cast(node)
        elif isinstance(node, exp.Func) and self.dialect is not DUCKDB:
            return self._function(node)
        elif isinstance(node, _ORDERINGS) and node.this.is_string:
            node.set("this", self._collated(node.this))
        elif (name := node.args.pop(SPELLED, None)) in self.dialect.spellings:
            return self._spelled(name, [node.this, node.expression])
        return node

    def _fence(self, query: Expr) -> None:
        """A stack of projections would grow exponentially as each is copied into the next."""
        if not isinstance(query, exp.Select) or any(map(query.args.get, ("group", "order", "limit"))):
            return
        computed = sum(isinstance(output.unalias().unnest(), _ARITHMETIC) for output in query.selects)
        if computed < 2 and not query.args.get(FENCED):
            return
        if key := query.args.get(UNIQUE_KEY):  # or a join on it would be thought to multiply the rows
            query.set("distinct", exp.Distinct(on=exp.Tuple(expressions=[column(key)])))
        elif self.pretty:  # this sorts nothing, and lets a filter on an exported view through to the table
            query.set("order", exp.Order(expressions=[cast(literal(0), "INT")]))
        else:  # this allows parallel workers
            query.set("offset", exp.Offset(expression=literal(0)))

    def _verbatim(self, text: str) -> Expr:
        return exp.Var(this=text.replace("\n", _LINE_BREAK))

    def text(self, node: Expr) -> str:
        return self.generator.generate(node, copy=False)

    def _identifier(self, node: exp.Identifier, name: str) -> Expr:
        if self.dialect.folds_to_upper and node.quoted and re.fullmatch(r"[a-z_][a-z0-9_$]*", name):
            name = name.upper()  # as the engine stored it, unless it was made in quotes
        return exp.Identifier(this=name.replace("\n", _LINE_BREAK), quoted=node.quoted)

    def _literal(self, node: exp.Literal) -> Expr:
        if not node.is_string:
            number = exp.Literal(this=node.this, is_string=False)
            if "e" in node.this and not self.dialect.double_literals:
                plain = node.this.removesuffix("e0")  # with an exponent, it may not fit a decimal
                return cast(exp.Literal(this=plain, is_string="e" in plain), "DOUBLE")
            if "." in node.this and "e" not in node.this and not self.dialect.decimal_literals:
                return self._cast(cast(literal(node.this), "DECIMAL"))
            if node.this.isdigit() and int(node.this) >= 2**63 and self.dialect is not DUCKDB:
                return self._cast(cast(literal(node.this), "HUGEINT"))
            return number
        pieces = re.split(f"({self.dialect.not_in_text})", node.this)
        if len(pieces) == 1:
            return exp.Literal(this=node.this, is_string=True)
        parts = [
            f"CHR({ord(piece)})" if index % 2 else self.text(literal(piece))
            for index, piece in enumerate(pieces)
            if piece
        ]
        return self._verbatim(f"({' || '.join(parts)})")

    def _table(self, node: exp.Table) -> Expr:
        alias = self.visit(node.args.get("alias"))
        if not isinstance(node.this, exp.Func):
            path = {
                key: self._identifier(part, part.this) if isinstance(part, exp.Identifier) else part
                for key, part in node.args.items()
            }
            return exp.Table(**{**path, "alias": alias})
        name, arguments = _name_and_arguments(node.this)
        if self.dialect is DUCKDB:
            return exp.Table(this=self.visit(node.this), alias=alias)
        if name not in self.dialect.spellings:
            raise InputError(
                f"{self.dialect.title} cannot read the file {arguments[0].name}; "
                "load it into a table and give the table's name, or pass its rows as a data frame"
            )
        if name == "READ_PARQUET":
            arguments = [exp.Identifier(this=_hadoop_glob(arguments[0].name), quoted=True)]
        return _as_table(self._spelled(name, arguments), alias)

    def _values(self, node: exp.Values) -> Expr:
        """The first row gives each column its type and collation, so the others stay plain."""
        rows: list[Expr] = []
        for row in node.expressions:
            if isinstance(row, exp.Var):  # from `further_rows`
                rows.append(row.copy())
                continue
            cells = [self.later_cell(cell) if rows else self.visit(cell) for cell in row.expressions]
            cells = [self._collated(cell) if cell.is_string and not rows else cell for cell in cells]
            rows.append(exp.Tuple(expressions=cells))
        alias = self.visit(node.args.get("alias"))
        listed = exp.Values(expressions=rows, alias=alias)
        if not self.pretty or not alias.name or self.dialect.name == "bigquery":  # which has no VALUES
            return listed
        lines = ",\n".join(f"  {self.text(row)}" for row in listed.expressions)
        return exp.Table(this=exp.Var(this=f"(VALUES\n{lines}\n) AS {self.text(alias)}"))

    def later_cell(self, node: Expr) -> Expr:
        cell: Expr = self.visit(node)
        return _plain_number(cell) if self.dialect.byte_order else cell

    def _collated(self, text: Expr) -> Expr:
        if not self.dialect.byte_order:
            return text
        return exp.Collate(this=text, expression=exp.Identifier(this=self.dialect.byte_order, quoted=True))

    def _cast(self, node: Expr) -> Expr:
        kind = node.args["to"].this.name
        if kind == "DOUBLE" and node.this.is_string and "Infinity" in node.this.name:
            return cast(literal(node.this.name.replace("Infinity", self.dialect.infinity)), kind)
        if kind in ("TEXT", "VARCHAR"):
            return exp.Paren(this=self._collated(node)) if self.dialect.byte_order else node
        name = {"INT128": "HUGEINT", "TIMESTAMPNTZ": "TIMESTAMP"}.get(kind, kind)
        spelling = self.dialect.types.get(name, "HUGEINT" if name == "HUGEINT" else None)
        if spelling is None:
            return node
        function = self.dialect.try_cast if isinstance(node, exp.TryCast) else "CAST"
        return self._verbatim(f"{function}({self.text(node.this)} AS {spelling})")

    def _function(self, node: exp.Func) -> Expr:
        name, arguments = _name_and_arguments(node)
        if name in ("LEAST", "GREATEST") and len(arguments) == 1:
            return operand(arguments[0])
        if name == "LIST_POSITION":
            return _choice(arguments[1], [(s, literal(i)) for i, s in enumerate(arguments[0].expressions, 1)])
        if name == "LIST_EXTRACT" and isinstance(arguments[0], exp.Array):
            first, *rest = arguments[0].expressions
            if not self.dialect.typed_arrays:
                return _choice(arguments[1], [(literal(i), s) for i, s in enumerate([first, *rest], 1)])
            arguments[0] = exp.Array(expressions=[self._collated(first) if first.is_string else first, *rest])
        if name in self.dialect.spellings:
            return self._spelled(name, arguments)
        if isinstance(node, exp.Anonymous) and name not in ("LN", "SUM", "MAX", "MIN"):
            return exp.func(name, *arguments, dialect="duckdb", copy=False)  # for sqlglot to translate
        return node

    def _spelled(self, name: str, arguments: Sequence[Expr]) -> Expr:
        texts = [self.text(argument) for argument in arguments]

        def put(found: re.Match[str]) -> str:
            index = int(found[1] or found[2])
            bare = found[1] or not isinstance(arguments[index], exp.Binary | exp.Predicate | exp.Unary)
            return texts[index] if bare else f"({texts[index]})"

        return self._verbatim(re.sub(r"\$(\d)|\$\((\d)\)", put, self.dialect.spellings[name]))

    def _select(self, given: exp.Select) -> Expr:
        relations = [part.this for part in from_and_joins(given)]
        outer, self._theirs = self._theirs, {found.alias for found in relations if _is_theirs(found)}
        node = self._visited(given)
        self._theirs = outer
        assert isinstance(node, exp.Select)
        for output in node.expressions:
            if isinstance(output, exp.Column) and self._is_system(output.name):
                output.replace(exp.Alias(this=output.copy(), alias=self.visit(output.this)))
        joins = []
        for join in node.args.get("joins") or ():
            if join.kind in ("SEMI", "ANTI") and not self.dialect.semi_joins:
                rows = exp.Select(expressions=[literal(1)], from_=exp.From(this=join.this))
                exists = exp.Exists(this=rows.where(join.args["on"], copy=False))
                node.where(exists if join.kind == "SEMI" else exp.Not(this=exists), copy=False)
            else:
                joins.append(join)
        node.set("joins", joins)
        if self.dialect.where_needs_from and node.args.get("where") and not node.args.get("from_"):
            node.set("from_", exp.From(this=source(select({"one": literal(1)}), "t")))
        return node


def _name_and_arguments(function: exp.Func) -> tuple[str, list[Expr]]:
    if isinstance(function, exp.Anonymous):
        return function.name.upper(), list(function.expressions)
    given = [function.args.get(key) for key in function.arg_types]
    flat = [item for found in given for item in (found if isinstance(found, list) else [found])]
    return function.sql_name(), [item for item in flat if isinstance(item, exp.Expr)]


def _hadoop_glob(pattern: str) -> str:
    if "**" in pattern:
        raise InputError(f"Spark reads ** in {pattern} as one folder; write a * for each level")
    return pattern.replace("[[]", r"\[")


def _as_table(query: Expr, alias: Expr | None) -> Expr:
    """sqlglot would look inside a subquery, which here is only text."""
    return exp.Table(this=exp.Var(this=f"({query.this})"), alias=alias)


def _plain_number(node: Expr) -> Expr:
    if isinstance(node, exp.Cast) and node.this.is_number and node.to.is_type("double"):
        return exp.Literal(this=node.this.name, is_string=False)
    return node


def _choice(subject: Expr, pairs: Sequence[tuple[Expr, Expr]]) -> Expr:
    return exp.Case(this=subject, ifs=[exp.If(this=when, true=then) for when, then in pairs])


def _directed(key: Expr) -> Expr:
    """DuckDB's setting default_order turns a key that has no direction."""
    ordered = key if isinstance(key, exp.Ordered) else exp.Ordered(this=key)
    ordered.set("desc", bool(ordered.args.get("desc")))
    return ordered


def _is_theirs(relation: Expr) -> bool:
    is_named = isinstance(relation, exp.Table) and not is_own(relation)
    return is_named or isinstance(relation.this, exp.Var)


def _without_asof(join: exp.Join) -> exp.Join:
    """Match on `x >= start AND x < next start`. The right side of each condition reads the joined rows."""
    conditions = list(join.args["on"].find_all(exp.EQ, exp.GTE))
    (reach,) = (found for found in conditions if isinstance(found, exp.GTE))
    same = [found.expression for found in conditions if found is not reach]
    alias = join.this.alias
    rows = select({}, join.this.this, alias)
    following = over(call("LEAD", reach.expression), same, [reach.expression])
    rows.append("expressions", exp.alias_(following, "next_start", copy=False))
    next_start = column("next_start", alias)
    before = exp.Coalesce(this=exp.LT(this=reach.this, expression=next_start), expressions=[exp.true()])
    return exp.Join(this=source(rows, alias), on=exp.And(this=join.args["on"], expression=before))
