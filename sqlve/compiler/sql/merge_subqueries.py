"""Fold the subqueries that only rename or filter into their readers, as a person would write them."""

from collections.abc import Callable, Mapping
from typing import Any

from sqlglot import exp

from sqlve.compiler.sql.syntax import MEANING, Expr, Name, aliased, all_of, fill, identifier, literal, source

_MOST_FOLDED = 24  # wider projections are arithmetic, and would be repeated at each use


def rebuilt(node: Any, change: Callable[[Expr], Expr | None]) -> Any:
    """A copy of a tree, in which the nodes that `change` answers for are replaced and not entered."""
    if isinstance(node, list | tuple):
        return [rebuilt(item, change) for item in node]
    if not isinstance(node, exp.Expr):
        return node
    return change(node) or _copied(node, change)


def _copied(node: Expr, change: Callable[[Expr], Expr | None]) -> Expr:
    built = type(node)(**{key: rebuilt(value, change) for key, value in node.args.items()})
    if isinstance(node, exp.Cast | exp.Mul) and MEANING in node.meta:
        built.meta[MEANING] = rebuilt(node.meta[MEANING], change)
    return built


def tidied(query: Expr, tables: Mapping[str, Expr]) -> Expr:
    """The same query with fewer subqueries. `tables` has the real name of each table that a script made.

    >>> from sqlve.compiler.sql.syntax import fill
    >>> tidied(fill("SELECT t.c0 AS page FROM (SELECT u.src AS c0 FROM clicks AS u) AS t"), {}).sql()
    'SELECT t.src AS page FROM clicks AS t'
    """

    def change(node: Expr) -> Expr | None:
        if isinstance(node, exp.Table) and is_own(node) and node.name in tables:
            return source(tables[node.name], node.alias)
        if isinstance(node, exp.Coalesce) and node.expressions == [exp.Null()]:
            return _copied(node.this, change)
        if not isinstance(node, exp.Select | exp.Exists):
            return None
        select = _copied(node, change)
        if isinstance(select, exp.Exists):
            return _listing_nothing(select)
        assert isinstance(select, exp.Select)
        _drop_needless(select)
        for position in range(len(from_and_joins(select))):
            select = _folded(select, position)
        return select

    found: Expr = rebuilt(query, change)
    return found


def _listing_nothing(exists: exp.Exists) -> exp.Exists:
    rows = exists.this
    if isinstance(rows, exp.Select):
        keys = rows.args["group"].expressions if rows.args.get("group") else []
        if not any(key.is_number for key in keys) and (keys or not rows.args.get("having")):
            rows.set("expressions", [literal(1)])
    return exists


def _drop_needless(select: exp.Select) -> None:
    """The clauses that matter only when there are no keys."""
    if select.args.get("group") and select.args.get("having") == exp.Having(this=fill("COUNT(*) > 0")):
        select.set("having", None)
    joins = select.args.get("joins") or []
    if joins and joins[0].kind == "CROSS" and select.args["from_"].this.this == fill("SELECT 1 AS one"):
        select.set("from_", exp.From(this=joins[0].this))
        select.set("joins", joins[1:])


def is_own(table: exp.Table) -> bool:
    """A user's table always has its name in quotes."""
    return isinstance(table.this, exp.Identifier) and not table.this.quoted


def from_and_joins(select: exp.Select) -> list[Expr]:
    return [part for part in (select.args.get("from_"), *(select.args.get("joins") or ())) if part]


def _clauses(select: Expr) -> set[str]:
    return {key for key, value in select.args.items() if value}


def _with_columns(node: Any, change: Callable[[exp.Column], Expr | None]) -> Any:
    """Change the columns of one SELECT. Its subqueries have their own, since none is correlated."""

    def visit(found: Expr) -> Expr | None:
        if isinstance(found, exp.Subquery | exp.Exists | exp.Table | exp.With):
            return found
        return change(found) if isinstance(found, exp.Column) else None

    return rebuilt(node, visit)


def output_name(cell: Expr) -> str:
    name = cell.args["alias"] if cell.alias else cell.this
    return Name(name.this) if name.args.get("quoted") else cell.alias_or_name


def _folded(outer: exp.Select, position: int) -> exp.Select:
    parts = from_and_joins(outer)
    alias, inner = parts[position].this.alias, parts[position].this.this
    allowed = {"expressions", "from_"} | ({"where"} if position == 0 else set())
    if not isinstance(inner, exp.Select) or not {"from_"} <= _clauses(inner) <= allowed or not alias:
        return outer
    if len(inner.selects) > _MOST_FOLDED or not all(_is_simple(cell, position) for cell in inner.selects):
        return outer
    alone, relation = len(parts) == 1, inner.args["from_"].this
    own = [found for found in outer.walk(prune=_is_nested) if isinstance(found, exp.Column)]
    if not alone and any(not found.table for found in own):
        return outer  # the table has more columns than the subquery had, so the name might be ambiguous
    if isinstance(relation, exp.Subquery) and isinstance(relation.this, exp.Var):
        return outer

    def moved(node: Any) -> Any:
        return _with_columns(node, lambda found: exp.Column(this=found.this, table=identifier(alias)))

    cells = {output_name(cell): moved(cell.unalias()) for cell in inner.selects}
    if "*" in cells and len(cells) > 1:
        return outer

    def substitute(found: exp.Column) -> Expr | None:
        return cells.get(found.name) if found.table in (alias, "") and not found.is_star else None

    outputs: list[Expr] = []
    for cell in outer.selects:
        if cell.is_star and cell.args.get("table") and cell.text("table") == alias and "*" not in cells:
            outputs += aliased(cells)
        elif cell.alias or (isinstance(cell, exp.Column) and not cell.is_star):
            outputs += aliased({output_name(cell): _with_columns(cell.unalias(), substitute)})
        else:
            outputs.append(_with_columns(cell, substitute))
    if outer.args.get("order") and "*" not in cells:
        return outer  # a sort key may name an output
    merged: exp.Select = _with_columns(outer, substitute)
    merged.set("expressions", outputs)
    from_and_joins(merged)[position].set(
        "this", source(relation.this if isinstance(relation, exp.Subquery) else relation, alias)
    )
    if where := inner.args.get("where"):
        conditions = [moved(where.this)]
        if outer_where := merged.args.get("where"):
            conditions.append(outer_where.this)
        merged.set("where", exp.Where(this=all_of(conditions)))
    return merged


def _is_nested(node: Expr) -> bool:
    return isinstance(node, exp.Subquery | exp.Exists | exp.With)


def _is_simple(cell: Expr, position: int) -> bool:
    """A column, perhaps cast. A constant is NULL after a LEFT JOIN, so it folds only into a FROM."""
    value = cell.unalias()
    value = value.this if isinstance(value, exp.Cast) else value
    return isinstance(value, exp.Column) or (position == 0 and cell.alias == "v" and value.is_number)
