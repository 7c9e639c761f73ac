"""Write a model as a DuckDB file."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sqlve.compiler.queries.answers import exactly_in_parquet
from sqlve.compiler.queries.rows import all_rows
from sqlve.compiler.tables.factor_tables import scan
from sqlve.engines import connect
from sqlve.errors import InputError
from sqlve.formats.files import replacing
from sqlve.model import Factor, Model, Rows, State, Stored
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.kinds.structure import Structure
from sqlve.model.numbering import by_number
from sqlve.storage.arguments import to_json
from sqlve.storage.copies import identity, stored_rows
from sqlve.storage.layout import BY_PARENTS, OPTIONS, TABLES, VERSION, spell, type_name
from sqlve.storage.loading import holds_only_a_model


def save(model: Model, path: Path, target: Any) -> None:
    if path.is_file() and path.stat().st_size and not holds_only_a_model(path):
        raise InputError("the file is in use, or holds more than a saved model; choose another name")
    contents = _Contents(model)
    with replacing(path) as draft, stored_rows(model, target) as (engine, queries), connect(draft) as file:
        for name, rows in contents.tables().items():
            with file.exposing("sqlve_rows", rows) as exposed:
                file.save(all_rows(exposed), name, overwrite=False)
        for key, query in queries.items():
            # By way of Parquet, which every engine writes, so that nothing is attached to the user's.
            parquet = draft.with_name("rows.parquet")
            schema = engine.arrow(all_rows(query, limit=0), "reading a table").schema
            engine.export(exactly_in_parquet(query, schema), str(parquet), "PARQUET")
            written = scan(Stored("parquet", str(parquet)))
            file.save(all_rows(written), contents.copies[key], overwrite=False)
            parquet.unlink()


def _spelled(value: State) -> str | None:
    return None if value is None else spell(value)


def _value_type(rows: Rows) -> str | None:
    if rows.values is None:
        return None
    return "double" if rows.values.dtype == float else "exact"


class _Contents:
    """The rows of each table. What factors share in memory is written once."""

    def __init__(self, model: Model) -> None:
        self.rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in TABLES}
        self.copies: dict[object, str] = {}
        self._lists: dict[object, int] = {}
        self._seen: dict[int, int] = {}
        self._sources: dict[object, int] = {}
        self._cells: list[Rows] = []
        self.rows["model"] = [(VERSION, model.over, _spelled(model.upper_bound))]
        self.rows["domains"] = [
            (position, name, self._list(states))
            for position, (name, states) in enumerate(model.domains.items())
        ]
        self.rows["numbers"] = [(name, number) for number, name in by_number(model.variables).items()]
        self.rows["factors"] = [self._factor(*numbered) for numbered in enumerate(model.factors)]

    def tables(self) -> Mapping[str, pa.Table]:
        tables = {
            name: pa.table(
                [[row[at] for row in self.rows[name]] for at in range(len(types))], pa.schema(types)
            )
            for name, types in TABLES.items()
        }
        return tables | {"cells": self._cells_table()} if self._cells else tables

    def _list(self, states: tuple[State, ...]) -> int:
        if id(states) not in self._seen:
            spelled = tuple((spell(state), type_name(state)) for state in states)
            if spelled not in self._lists:
                number = self._lists[spelled] = len(self._lists)
                self.rows["labels"] += [(number, position, *pair) for position, pair in enumerate(spelled)]
            self._seen[id(states)] = self._lists[spelled]
        return self._seen[id(states)]

    def _factor(self, number: int, factor: Factor) -> tuple[Any, ...]:
        predicate = str(factor.source) if isinstance(factor.source, Predicate) else None
        source = self._source(factor) if isinstance(factor.source, Rows | Stored) else None
        given = factor.source.arguments(factor.scope) if isinstance(factor.source, Structure) else None
        absent = BY_PARENTS if isinstance(factor.default, str) else _spelled(factor.default)
        options = [getattr(factor, name) for name in OPTIONS]
        arguments = None if given is None else to_json(given)
        return number, factor.kind.value, factor.scope, source, predicate, absent, *options, arguments

    def _source(self, factor: Factor) -> int:
        rows = factor.source
        key = rows if isinstance(rows, Rows) else identity(factor)
        if key not in self._sources:
            number = self._sources[key] = len(self._sources)
            if isinstance(rows, Rows):
                lists = [self._list(labels) for labels in rows.labels]
                self.rows["sources"].append((number, lists, _value_type(rows), None))
                self._cells.append(rows)
            else:
                # A model that was read earlier must not mistake the tables of a later file for its own.
                self.copies[key] = f"rows_{number}_{secrets.token_hex(4)}"
                self.rows["sources"].append((number, None, None, self.copies[key]))
        return self._sources[key]

    def _cells_table(self) -> pa.Table:
        parts, sizes = self._cells, [len(rows) for rows in self._cells]
        exact: list[str | None] = []
        doubles, defaults = [], []
        for rows in parts:
            none = np.full(len(rows), np.nan)
            doubles.append(rows.values if _value_type(rows) == "double" else none)
            defaults.append(none if rows.defaults is None else rows.defaults)
            if rows.values is not None and _value_type(rows) == "exact":
                exact += map(spell, rows.values.tolist())
            else:
                exact += [None] * len(rows)
        ends = np.cumsum([0, *np.repeat([len(rows.labels) for rows in parts], sizes)], dtype=np.int64)
        columns = [
            np.repeat([self._sources[rows] for rows in parts], sizes),
            np.concatenate([np.arange(size) for size in sizes]),
            pa.LargeListArray.from_arrays(ends, np.concatenate([rows.codes.ravel() for rows in parts])),
            pa.array(np.concatenate(doubles), from_pandas=True),  # type: ignore[arg-type]
            exact,
            pa.array(np.concatenate(defaults), from_pandas=True),
        ]
        return pa.table(columns, pa.schema(TABLES["cells"]))
