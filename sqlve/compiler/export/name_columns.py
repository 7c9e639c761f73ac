"""Give variables their names last, so that none can be mistaken for a column or alias of sqlve's own."""

from collections.abc import Iterable, Sequence, Set

from sqlglot import exp

from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.sql.merge_subqueries import rebuilt
from sqlve.compiler.sql.syntax import Expr, Name, distinct_names, identifier

_MARK = "\ud801"  # no valid text has this


def stand_ins(names: Iterable[str]) -> list[str]:
    """What each variable's column is called until the export. An auxiliary one may repeat a name."""
    repeats: dict[str, int] = {}
    found: list[str] = []
    for name in names:
        repeats[name] = repeats.get(name, -1) + 1
        found.append(Name(_MARK + name + _MARK * repeats[name]))
    return found


def own_columns(query: Expr) -> set[str]:
    """The columns that sqlve named. A user's names are always in quotes."""
    return {name.this for name in _column_identifiers(query) if not name.quoted}


def _column_identifiers(query: Expr) -> Iterable[exp.Identifier]:
    for node in query.find_all(exp.Column, exp.Alias, exp.TableAlias):
        if isinstance(node, exp.TableAlias):
            yield from node.columns
        elif isinstance(name := node.args.get("alias") or node.this, exp.Identifier):
            yield name


class Naming:
    """A variable has its own name, or gets `_2` if one of the queries has another use for that."""

    def __init__(self, queries: Sequence[Expr], dialect: Dialect, doubles: Set[str]) -> None:
        """`doubles` are the stand-ins of the variables whose states are doubles."""
        names = [name for query in queries for name in _column_identifiers(query)]
        found, own = dict.fromkeys(name.this for name in names), {n.this for n in names if not n.quoted}
        variables = [name for name in found if name.startswith(_MARK)]
        self._names = distinct_names(variables, own, lambda name: name.strip(_MARK))
        columns = [*found, *self._names.values()] if dialect.aliases_meet_columns else []
        self._columns = {name.casefold() for name in columns}
        self._doubles = set() if dialect.partitions_by_doubles else doubles

    def applied(self, query: Expr) -> Expr:
        named: Expr = rebuilt(query, self._change)
        return named

    def _change(self, node: Expr) -> Expr | None:
        if isinstance(node, exp.Identifier) and node.this in self._names:
            return identifier(self._names[node.this], quoted=True)
        if isinstance(node, exp.Alias) and isinstance(node.this, exp.Column):
            cell, name = self.applied(node.this), self.applied(node.args["alias"])
            return cell if cell.name == name.name else exp.Alias(this=cell, alias=name)
        if isinstance(node, exp.Column) and node.table in self._columns:
            return exp.Column(this=self.applied(node.this), table=self._alias(node.table))
        if isinstance(node, exp.TableAlias) and node.name in self._columns:
            return exp.TableAlias(this=self._alias(node.name), columns=list(map(self.applied, node.columns)))
        if isinstance(node, exp.Window) and self._doubles:
            window: Expr = exp.Window(**{key: rebuilt(part, self._change) for key, part in node.args.items()})
            window.set("partition_by", list(map(self._partition, node.args.get("partition_by") or ())))
            return window
        return None

    def _alias(self, name: str) -> exp.Identifier:
        while name in self._columns:
            name += "_"
        return identifier(name)

    def _partition(self, key: Expr) -> Expr:
        named = self.applied(key)
        return exp.Anonymous(this="EXACT_TEXT", expressions=[named]) if key.name in self._doubles else named
