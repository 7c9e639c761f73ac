"""A SELECT as tables, conditions and outputs, with each column tied to its table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp

from sqlve.compiler.aggregates import expressions
from sqlve.compiler.aggregates.expressions import READS, bare, conjuncts, is_aggregate, nodes, tables_of
from sqlve.compiler.aggregates.statement import Statement, Unsuited
from sqlve.compiler.sql.syntax import Expr, identifier

_CLAUSES = {"expressions", "from_", "joins", "where", "group", "with_", "distinct", "limit", "offset"}
AFTER_GROUPING = ("having", "qualify", "order")
MOST_TABLES = 64


class Describer(ABC):
    """Asks the engine about queries in the statement's dialect, which may read the statement's CTEs."""

    @abstractmethod
    def columns(self, query: exp.Select) -> list[tuple[str, exp.DataType]]: ...

    @abstractmethod
    def is_valid(self, query: exp.Select) -> bool: ...


@dataclass(eq=False)
class FromItem:
    """An item of FROM. `left_on` has the conditions of its LEFT JOIN, if it has one."""

    item: Expr
    name: exp.Identifier
    columns: dict[str, exp.Column] = field(default_factory=dict)
    left_on: list[Expr] | None = None

    @property
    def alias(self) -> str:
        return self.name.name


def reading(outputs: Sequence[Expr], tables: Sequence[FromItem]) -> exp.Select:
    """Expressions on the product of some tables, for the engine to describe."""
    items = [table.item.copy() for table in tables]
    return exp.Select(
        expressions=[output.copy() for output in outputs],
        from_=exp.From(this=items[0]) if items else None,
        joins=[exp.Join(this=item, kind="CROSS") for item in items[1:]],
    )


def grouping_select(statement: Statement) -> exp.Select:
    """The statement's tree, if its outline suits elimination."""
    tree = statement.tree
    if tree is None:
        raise Unsuited("sqlglot cannot parse it")
    if not isinstance(tree, exp.Select):
        raise Unsuited("it is not a single SELECT block")
    first = tree.args["from_"].this if tree.args.get("from_") else exp.Null()
    if not (tree.args.get("joins") or first.args.get("joins") or _is_nest(first)):
        raise Unsuited("its outermost SELECT joins no tables")
    if others := {key for key, value in tree.args.items() if value} - _CLAUSES - {*AFTER_GROUPING}:
        raise Unsuited(f"sqlve does not rewrite its {min(others).upper()} clause")
    group, distinct = tree.args.get("group"), tree.args.get("distinct")
    if group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple):
        raise Unsuited("it has grouping sets")
    if tree.is_star or (distinct and distinct.args.get("on")):
        raise Unsuited("it selects * or DISTINCT ON")
    expressions.require_steady(tree)
    for part in outputs_of(tree):
        expressions.require_known(part)
    if not (
        group or distinct or any(is_aggregate(node) for part in outputs_of(tree) for node in nodes(part))
    ):
        raise Unsuited("it has no aggregate, GROUP BY or DISTINCT, so it asks for every joined row")
    return tree.copy()


def outputs_of(select: exp.Select) -> list[Expr]:
    """What is computed after grouping."""
    return [*select.expressions, *(select.args[key] for key in AFTER_GROUPING if select.args.get(key))]


def _is_nest(item: Expr) -> bool:
    """Whether it is a join in parentheses."""
    return (
        isinstance(item, exp.Subquery)
        and not item.alias
        and (isinstance(item.this, exp.Table) or _is_nest(item.this))
    )


def _spell(column: exp.Column, name: exp.Identifier) -> None:
    """A column is written as the user first wrote it, which suits the letter case of any engine."""
    if not column.meta.get("is_spelled"):
        column.set("this", name.copy())
        column.meta["is_spelled"] = True


def _is_comma(join: exp.Join) -> bool:
    return not any(value for key, value in join.args.items() if key != "this")


def _flattened(item: Expr, how: exp.Join | None) -> Iterator[tuple[Expr, exp.Join | None]]:
    """Each table with its join. Inner joins in parentheses need none."""
    later = item.args.pop("joins", None) or []
    if not _is_nest(item):
        if later and how:
            raise Unsuited("its joins are nested")
        yield item, how
    else:
        *first, (last, inner) = parts = list(_flattened(item.this, None))
        if how:
            joins = [how, *(join for _, join in parts if join)]
            if any(join.side or join.method or join.args.get("using") for join in joins):
                raise Unsuited("it has outer joins or USING around parentheses")
            given = [join.args["on"] for join in (inner, how) if join and join.args.get("on")]
            inner = exp.Join(on=exp.and_(*given) if given else None, kind=how.kind)
        yield from (*first, (last, inner))
    for join in later:
        yield from _flattened(join.this, join)


class Join:
    """`conditions` are those of WHERE and the inner joins, and `keys` those of GROUP BY or DISTINCT."""

    def __init__(self, statement: Statement, select: exp.Select, describer: Describer) -> None:
        self.statement, self.select, self.describer = statement, select, describer
        self._reader = sqlglot.Dialect.get_or_raise(statement.dialect.name)
        self.tables: list[FromItem] = []
        self.conditions: list[Expr] = []
        self._visible: dict[str, list[exp.Column]] = {}  # what each bare name may stand for
        self._aliases = {self._folded(e.args["alias"]): e for e in select.expressions if e.alias}
        for item, how in self._items():
            self._add(item, how)
        if where := select.args.get("where"):
            self.conditions += conjuncts(self._resolved(where.this))
        select.set("expressions", [self._resolved(output) for output in select.expressions])
        self.keys = self._keys()
        self._resolve_later_clauses()

    def table(self, alias: str) -> FromItem:
        return next(table for table in self.tables if table.alias == alias)

    def _folded(self, name: exp.Identifier) -> str:
        return str(self._reader.normalize_identifier(name.copy()).name)

    def _items(self) -> list[tuple[Expr, exp.Join | None]]:
        items = list(_flattened(self.select.args["from_"].this, None))
        for join in self.select.args.get("joins") or ():
            items += _flattened(join.this, join)
        if not 1 < len(items) <= MOST_TABLES:
            raise Unsuited(f"sqlve rewrites joins of 2 to {MOST_TABLES} tables")
        (first, _), (second, how) = items[:2]
        if how and how.side == "RIGHT":
            how.set("side", "LEFT")
            items[:2] = (second, None), (first, how)
        return items

    def _add(self, item: Expr, how: exp.Join | None) -> None:
        words = [word for word in (how.method, how.side, how.kind) if word] if how else []
        if not {*words} <= {"NATURAL", "LEFT", "OUTER", "INNER", "CROSS"}:
            raise Unsuited(f"it has a {' '.join(words)} JOIN")
        if not isinstance(item, exp.Table | exp.Subquery | exp.Values) or item.args.get("pivots"):
            raise Unsuited(f"{item.sql(self.statement.dialect.name)} is not a table")
        table = FromItem(item, self._name(item))
        own = {}
        for name, kind in self.describer.columns(reading([exp.Star()], [table])):
            spelled = identifier(name, quoted=True)
            own[self._folded(spelled)] = found = exp.Column(this=spelled, table=table.name.copy())
            found.type = kind
        table.columns = dict(own)
        self.tables.append(table)
        conditions = [self._matched(name, own.pop(name)) for name in self._shared(how, table)]
        for name, found in own.items():
            self._visible.setdefault(name, []).append(found)
        if how and how.args.get("on"):
            conditions += conjuncts(self._resolved(how.args["on"]))
        if "LEFT" in words:
            table.left_on = conditions
        else:
            self.conditions += conditions

    def _name(self, item: Expr) -> exp.Identifier:
        if not item.alias and not isinstance(item.this, exp.Identifier):
            item.set("alias", exp.TableAlias(this=identifier(f"unnamed_{len(self.tables)}")))
        name: exp.Identifier = item.args["alias"].this if item.alias else item.this
        if any(table.alias.lower() == name.name.lower() for table in self.tables):
            raise Unsuited(f"two of its tables are called {name.name}")
        return name

    def _shared(self, how: exp.Join | None, table: FromItem) -> list[str]:
        if how and how.method == "NATURAL":
            if any(map(_is_comma, self.select.args.get("joins") or ())):  # it binds less tightly
                raise Unsuited("it has both a comma and a NATURAL JOIN")
            return [name for name in table.columns if name in self._visible]
        names = [found.find(exp.Identifier) for found in (how and how.args.get("using")) or ()]
        for name in names:
            for holder in self.tables:
                if found := holder.columns.get(self._folded(name)):
                    _spell(found, name)
        return list(map(self._folded, names))

    def _matched(self, name: str, own: exp.Column) -> Expr:
        """The equality of USING. Its bare name stands for the left column, if the two are alike."""
        if len(earlier := self._visible.get(name, [])) != 1:
            raise Unsuited(f"{name} is not the name of one column")
        if earlier[0].type != own.type:
            self._visible[name] = [earlier[0], own]
        return exp.EQ(this=earlier[0].copy(), expression=own.copy())

    def _resolved(self, expression: Expr) -> Expr:
        expressions.require_known(expression)
        holder = exp.Paren(this=expression.copy())
        for node in list(nodes(holder)):
            if isinstance(node, exp.Column):
                node.replace(self._meaning(node))
            elif isinstance(node, exp.Query):
                node.meta[READS] = self._read_by(node)
        found: Expr = holder.this
        return found

    def _meaning(self, column: exp.Column) -> Expr:
        """A name is a table's column if it can be, and otherwise an output."""
        name = "" if column.is_star else self._folded(column.this)
        found = self._visible.get(name, [])
        if column.table:
            named = (t for t in self.tables if self._folded(t.name) == self._folded(column.args["table"]))
            named = (table for table in named if column.db in ("", table.item.text("db")))
            found = [table.columns[name] for table in named if name in table.columns]
        elif not found and name in self._aliases:
            output = self._aliases.pop(name)  # so that it cannot stand for itself
            meaning, self._aliases[name] = exp.Paren(this=self._resolved(output.this)), output
            return meaning
        if len(found) != 1:
            raise Unsuited(f"{column.sql(self.statement.dialect.name)} is not the name of one column")
        _spell(found[0], column.this)
        return found[0].copy()

    def _read_by(self, subquery: Expr) -> list[str]:
        exists = exp.Exists(this=subquery.unnest().copy())
        for tables in [[], *([table] for table in self.tables)]:
            if self.describer.is_valid(reading([exists], tables)):
                return [table.alias for table in tables]
        raise Unsuited("a subquery reads several of its tables")

    def _keys(self) -> list[Expr]:
        outputs = [output.unalias() for output in self.select.expressions]
        plain = [output for output in outputs if not any(map(is_aggregate, nodes(output)))]
        group = self.select.args.get("group")
        if not group:
            is_grouped = any(is_aggregate(node) for part in outputs_of(self.select) for node in nodes(part))
            if not is_grouped and self.select.find(exp.Window):
                raise Unsuited("a window function reads every joined row")
            return [] if is_grouped else [bare(output) for output in plain if tables_of(output)]
        if group.args.get("all"):
            keys = [output for output in plain if tables_of(output)]
        elif all(0 < int(key.name) <= len(outputs) for key in group.expressions if key.is_int):
            keys = [outputs[int(k.name) - 1] if k.is_int else self._resolved(k) for k in group.expressions]
        else:
            raise Unsuited("GROUP BY names no output")
        if not any(map(tables_of, keys)) and keys:
            raise Unsuited("it groups by a constant")
        return [bare(key) for key in keys if tables_of(key)]

    def _resolve_later_clauses(self) -> None:
        """A sort key that names an output becomes its position."""
        outputs = self.select.expressions
        names = [self._folded(o.args["alias"]) if o.alias else None for o in outputs]
        for key in AFTER_GROUPING:
            clause = self.select.args.get(key)
            for part in () if clause is None else clause.expressions or [clause]:
                found = bare(part.this)
                is_bare = key == "order" and isinstance(found, exp.Column) and not found.table
                if is_bare and names.count(self._folded(found.this)) == 1:
                    part.set("this", exp.Literal.number(names.index(self._folded(found.this)) + 1))
                elif not (key == "order" and isinstance(found, exp.Var)):  # ORDER BY ALL
                    self._require_clear(part.this)
                    part.set("this", self._resolved(part.this))

    def _require_clear(self, expression: Expr) -> None:
        """After grouping, engines differ on whether a name is an output or a column."""
        for node in expression.dfs(prune=lambda node: is_aggregate(node) or isinstance(node, exp.Query)):
            name = self._folded(node.this) if isinstance(node, exp.Column) and not node.table else ""
            if name in self._aliases and name in self._visible:
                raise Unsuited(f"{node.name} is the name of both an output and a column")
