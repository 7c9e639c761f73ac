"""The settings of a DuckDB connection: those that sqlve's SQL relies on, and those that it changes."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import duckdb

from sqlve.compiler.sql.syntax import literal

# DuckDB's defaults. Any other value changes what a query means.
MEANINGS: dict[str, str | bool] = {
    "default_order": "ASCENDING",
    "default_null_order": "NULLS_LAST",
    "default_collation": "",
    "integer_division": False,
    "ieee_floating_point_ops": True,
    "scalar_subquery_error_on_multiple_rows": True,
    "disable_timestamptz_casts": False,
    "Calendar": "gregorian",
}
# These change only the form of a result or of an error.
FORMS: dict[str, str | bool] = {
    "preserve_insertion_order": True,
    "preserve_identifier_case": "preserve_case",
    "errors_as_json": False,
}
# The same, but a session cannot have a value of its own.
SHARED_FORMS: dict[str, str | bool] = {"arrow_lossless_conversion": False, "arrow_output_version": "1.0"}
EXPECTED = MEANINGS | FORMS | SHARED_FORMS

_READING = "SELECT " + ", ".join(f"current_setting('{name}')" for name in EXPECTED)


def assignment(name: str, value: Any, scope: str = "") -> str:
    return f"SET {scope} {name} = {literal(value).sql('duckdb')}"


class Settings:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._changed: dict[str, Any] = {}
        self.unusual: dict[str, Any] = {}
        """The user's values, where they are not the `EXPECTED` ones."""

    def __getitem__(self, name: str) -> Any:
        return self._connection.execute(f"SELECT current_setting('{name}')").fetchall()[0][0]

    def look(self) -> None:
        (values,) = self._connection.execute(_READING).fetchall()
        self.unusual = {name: value for name, value in zip(EXPECTED, values) if value != EXPECTED[name]}

    @contextmanager
    def as_expected(self, but: Collection[str]) -> Iterator[None]:
        """The user's values are back after each statement."""
        with ExitStack() as restoring:
            for name in self.unusual.keys() - but:
                scope = "GLOBAL" if name in SHARED_FORMS else "SESSION"
                self._connection.execute(assignment(name, EXPECTED[name], scope)).fetchall()
                restoring.callback(self._restore, name, self.unusual[name], scope)
            yield

    def change(self, name: str, value: str | int) -> None:
        before = self[name]
        self._connection.execute(assignment(name, value)).fetchall()
        self._changed.setdefault(name, before)

    def undo_changes(self) -> set[str]:
        """Gives the names of those that cannot go back."""
        for name, before in list(self._changed.items()):
            with suppress(duckdb.Error):
                self._restore(name, before)
                del self._changed[name]
        return set(self._changed)

    def _restore(self, name: str, before: Any, scope: str = "") -> None:
        """DuckDB cuts a size to one decimal place when it shows it, so the exact value is not known."""
        attempts = [f"RESET {scope} {name}", assignment(name, before, scope)]
        if str(before).endswith("iB"):
            attempts.append(assignment(name, before.replace(" ", "5 "), scope))
        for attempt in attempts:
            self._connection.execute(attempt).fetchall()
            if self[name] == before:
                return
