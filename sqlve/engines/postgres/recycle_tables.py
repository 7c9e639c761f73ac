"""The scratch tables of a long PostgreSQL transaction."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlve.engines.postgres.read_values import Cursor, fetch

FEW_TABLES = 100  # so many are made before it pays to look for one to use again

_COLUMNS = """
    SELECT quote_ident(attname), atttypid, atttypmod, attcollation FROM pg_attribute
    WHERE attrelid = CAST(%s AS regclass) AND attnum > 0 ORDER BY attnum"""


class Recycler:
    """A transaction keeps the files and the locks of a dropped table, and has locks for only some thousands.

    So a table that is no longer needed is emptied, which frees its disk at once if the same transaction
    made it. It then serves for the next one whose columns have the same types.
    """

    def __init__(self, qualified: Callable[[str], str]) -> None:
        self._qualified = qualified
        self._made: set[str] = set()
        self._columns: dict[str, tuple[tuple[Any, ...], list[str]]] = {}
        """The types and the names."""
        self._spare: dict[tuple[Any, ...], list[str]] = {}
        self.retired: set[str] = set()
        """The tables to drop once the transaction has ended."""

    def reuse(self, cursor: Cursor, name: str, creating: str) -> bool:
        """Turn a spare table, if one fits, into the empty table that the statement `creating` makes."""
        if len(self._made) < FEW_TABLES:
            return False
        table = self._qualified(name)
        cursor.execute(f"SAVEPOINT trial; {creating}")
        columns = fetch(cursor.execute(_COLUMNS, [table]))
        cursor.execute("ROLLBACK TO trial; RELEASE trial")
        types, names = tuple(column[1:] for column in columns), [column[0] for column in columns]
        self._columns[name] = types, names
        if not self._spare.get(types):
            return False
        spare = self._spare[types].pop()
        changes = [(old, new) for old, new in zip(self._columns.pop(spare)[1], names) if old != new]
        # In two rounds, since a new name may be the old one of another column.
        renames = [(old, f"{name}_{index}") for index, (old, _) in enumerate(changes)]
        renames += [(f"{name}_{index}", new) for index, (_, new) in enumerate(changes)]
        statements = [f"ALTER TABLE {table} RENAME {old} TO {new}" for old, new in renames]
        cursor.execute(";".join([f"ALTER TABLE {self._qualified(spare)} RENAME TO {name}", *statements]))
        return True

    def note(self, name: str) -> None:
        """The table is there now."""
        self._made.add(name)

    def retire(self, cursor: Cursor, names: Sequence[str]) -> None:
        """Outside any savepoint, or TRUNCATE too would keep the files."""
        self.retired.update(names)
        own = [name for name in names if name in self._made]
        if own:
            cursor.execute(f"TRUNCATE {', '.join(map(self._qualified, own))}")
        for name in own:
            if name in self._columns:
                self._spare.setdefault(self._columns[name][0], []).append(name)
