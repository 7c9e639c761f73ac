"""Read a model from a DuckDB file. The file is only ever opened for reading."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sqlve.compiler.queries import saved_models
from sqlve.compiler.tables.factor_tables import scan
from sqlve.engines import Engine, connect, engine_for
from sqlve.errors import EngineError, InputError
from sqlve.model import Factor, Kind, Model, Rows, State, Stored
from sqlve.model.numbering import Numbered
from sqlve.storage.arguments import from_json
from sqlve.storage.copies import count_rows, on_copy
from sqlve.storage.layout import BY_PARENTS, OPTIONS, TABLES, VERSION, label, number

FETCHED_ROWS = 100_000  # a larger copy stays in the file


class _File:
    def __init__(self, path: Path, engine: Engine, is_open: bool) -> None:
        """`is_open` says that the file is the engine's own database, which it cannot open a second time."""
        self.path, self.engine, self.is_open = str(path.resolve()), engine, is_open

    def stored(self, name: str) -> Stored:
        return Stored("table", name) if self.is_open else Stored("duckdb", self.path, name)

    def arrow(self, name: str, *order: str) -> pa.Table:
        return self.engine.arrow(saved_models.in_order(self.stored(name), order), "reading the model")

    def rows(self, name: str, *order: str) -> list[dict[str, Any]]:
        return list(self.arrow(name, *order).to_pylist())

    def copy(self, name: str) -> pa.Table | Stored:
        is_small = count_rows(self.engine, scan(self.stored(name))) <= FETCHED_ROWS
        return self.arrow(name) if is_small else self.stored(name)


@contextmanager
def _opened(path: Path, target: Any) -> Iterator[_File]:
    engine = None if target is None else engine_for(target)
    if engine is not None and engine.dialect.name == "duckdb":
        ((database,),) = engine.run(saved_models.path_of_database(), "reading the model")
        if database and Path(database).resolve() == path.resolve():
            yield _File(path, engine, is_open=True)
            return
    with connect() as reader:
        yield _File(path, reader, is_open=False)


def load(path: Path, target: Any) -> Model:
    if not path.is_file():
        raise InputError("cannot read the file: there is no such file")
    with _opened(path, target) as file:
        try:
            (facts,) = file.rows("model")
            version = facts["format_version"]
        except (EngineError, KeyError, ValueError) as error:
            reason = str(error.__cause__ or error).splitlines()[0]
            raise InputError(
                f"cannot read a saved model from it ({reason}). For factors in a database of your own, "
                "describe them in a model.toml, and give the database as the engine"
            ) from None
        if version not in range(1, VERSION + 1):
            raise InputError(
                f"it has format version {version}, and this sqlve reads up to {VERSION}; upgrade sqlve"
            )
        try:
            return _model(file, facts)
        except (EngineError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"its tables are damaged: {str(error).splitlines()[0]}") from None


def holds_only_a_model(path: Path) -> bool:
    """Whether nothing of the user's would be lost with the file."""
    with connect() as engine:
        try:
            file = _File(path, engine, is_open=False)
            ours = {*TABLES, *(row["table_name"] for row in file.rows("sources"))}
            engine.run(saved_models.attach(file.path), "opening")
            tables = engine.run(saved_models.attached_tables(), "opening")
        except (EngineError, KeyError):
            return False
    return all(schema == "main" and name in ours for schema, name in tables)


def _model(file: _File, facts: dict[str, Any]) -> Model:
    listed: dict[int, list[State]] = defaultdict(list)
    for row in file.rows("labels", "list", "position"):
        listed[row["list"]].append(label(row["label"], row["type"]))
    lists = defaultdict(tuple, {key: tuple(states) for key, states in listed.items()})
    numbered = file.rows("numbers") if facts["format_version"] > 1 else []
    names = {row["variable"]: Numbered(row["variable"], row["number"]) for row in numbered}
    factors = list(_factors(file, _sources(file, lists), names))
    domains = {
        names.get(row["variable"], row["variable"]): lists[row["list"]]
        for row in file.rows("domains", "position")
    }
    bound = None if facts["upper_bound"] is None else number(facts["upper_bound"])
    return Model(factors, domains, facts["projection"], bound)


def _factors(file: _File, sources: dict[int, Any], names: Mapping[str, str]) -> Iterator[Factor]:
    """Factors that differ only in their variables are made once, since making one checks its rows."""
    made: dict[object, Factor] = {}
    for row in file.rows("factors", "factor"):
        if Kind(row["kind"]) is Kind.WHERE:
            yield Factor.where(row["predicate"], name=row["name"])
            continue
        if row.get("arguments") is not None:
            named = {} if row["name"] is None else {"name": row["name"]}
            yield getattr(Factor, Kind(row["kind"]).value)(**from_json(row["arguments"]) | named)
            continue
        child = None if row["child"] is None else row["scope"].index(row["child"])
        key = child, *(row[name] for name in ("source", "kind", "absent", "duplicates", "unseen", "name"))
        if key not in made:
            made[key] = _factor(row, sources[row["source"]])
        yield made[key].on(*(names.get(name, name) for name in row["scope"]))


def _factor(row: dict[str, Any], source: Any) -> Factor:
    kind, scope, absent = Kind(row["kind"]), row["scope"], row["absent"]
    options = {name: row[name] for name in OPTIONS}
    if absent == BY_PARENTS:
        options["default"] = "default"
    else:
        options["default"] = None if absent is None else number(absent)
    if not isinstance(source, Rows):
        return on_copy(kind, source, scope, **options)
    if len(scope) != len(source.labels):
        raise ValueError(f"the scope of factor {row['factor']} does not fit its source")
    return Factor.from_rows(kind, scope, source, **options)


def _sources(file: _File, lists: dict[int, tuple[State, ...]]) -> dict[int, Any]:
    cells = file.arrow("cells", "source", "position")
    owners, states = cells["source"].to_numpy(), cells["states"].combine_chunks()
    codes, ends = np.array(states.flatten(), np.int32), states.offsets.to_numpy()
    doubles, defaults = (cells[name].to_numpy() for name in ("value", "absent"))
    found: dict[int, Any] = {}
    for row in file.rows("sources"):
        if row["table_name"] is not None:
            found[row["source"]] = file.copy(row["table_name"])
            continue
        start, end = np.searchsorted(owners, [row["source"], row["source"] + 1]).tolist()
        labels = tuple(lists[key] for key in row["lists"])
        keys = codes[ends[start] : ends[end]].reshape(end - start, len(labels))
        if ((keys < 0) | (keys >= list(map(len, labels)))).any():
            raise ValueError(f"source {row['source']} has a state that is not among its labels")
        values: Any = doubles[start:end] if row["value_type"] == "double" else None
        if row["value_type"] == "exact":
            costs = list(map(number, cells["exact_value"][start:end].to_pylist()))
            fits = all(isinstance(cost, int) and abs(cost) < 2**63 for cost in costs)
            values = np.array(costs, np.int64 if fits else object)
        absent = defaults[start:end]
        found[row["source"]] = Rows(labels, keys, values, None if np.isnan(absent).all() else absent)
    return found
