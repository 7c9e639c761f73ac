"""Files have no snapshot, so a change to them is noticed instead."""

from typing import Any

from sqlve.compiler.tables import file_scans
from sqlve.engines import Engine
from sqlve.errors import InputError


class Watch:
    """The files behind the table called `title`, each as it was when first seen."""

    def __init__(self, engine: Engine, title: str) -> None:
        self._engine, self._title = engine, title
        self._seen: dict[str, list[tuple[Any, ...]]] = {}

    def add(self, pattern: str) -> list[str]:
        """Watch a glob, and list its files."""
        self._seen[pattern] = self._versions(pattern)
        return [file for file, *_ in self._seen[pattern]]

    def end(self) -> None:
        """The files will not be read again. Raise if any has changed, come or gone."""
        seen, self._seen = self._seen, {}
        if any(self._versions(pattern) != versions for pattern, versions in seen.items()):
            raise InputError(f"{self._title} changed while it was read; ask again once it is written")

    def _versions(self, pattern: str) -> list[tuple[Any, ...]]:
        return self._engine.run(file_scans.versions(pattern), f"looking at {self._title}")
