"""Name some of a statement's tables as models of a dbt project."""

from collections.abc import Sequence

from sqlglot import exp

from sqlve.compiler.aggregates.statement import Statement
from sqlve.compiler.export.statements import dbt_ref
from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.sql.syntax import Expr
from sqlve.errors import InputError


class Refs:
    def __init__(self, statement: Statement, target: Dialect, names: Sequence[str]) -> None:
        self._statement, self._target = statement, target
        self.names = {name.lower(): name for name in names}
        tree = statement.tree or exp.Null()
        read = {found.name.lower() for found in tree.find_all(exp.Table) if not found.db}
        read -= {found.alias.lower() for found in tree.find_all(exp.CTE)}
        if unread := self.names.keys() - read:
            raise InputError(f"refs names {self.names[min(unread)]!r}, but the query reads no such table")

    def spelled(self, part: Expr, pretty: bool = False) -> str:
        part = part.copy()
        for found in part.find_all(exp.Table):
            if not found.db and found.name.lower() in self.names:
                found.set("alias", found.args.get("alias") or exp.TableAlias(this=found.this))
                found.set("this", dbt_ref(self.names[found.name.lower()]).this)
        return self._statement.spelled(part, self._target, pretty)
