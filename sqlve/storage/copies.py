"""Copies of the factors that live in an engine. Their columns are `c0`, `c1`, ..., `value` and `default`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlve.compiler.queries.rows import row_count
from sqlve.compiler.queries.saved_models import copy_of
from sqlve.compiler.sql.syntax import Expr
from sqlve.engines import Engine, Scratch, engine_for
from sqlve.errors import InputError
from sqlve.formats import limits
from sqlve.model import Factor, Kind, Model, Stored
from sqlve.sources.binding import Binding
from sqlve.storage.layout import OPTIONS


def identity(factor: Factor) -> object:
    """Factors with the same identity share one copy."""
    default = factor.default if isinstance(factor.default, str) else None
    return factor.source, factor.columns, repr(factor.value), factor.kind, default


@contextmanager
def stored_rows(model: Model, target: Any) -> Iterator[tuple[Engine, dict[object, Expr]]]:
    """A query for each identity that is stored. The tables are checked, and their numbers parsed."""
    engine = engine_for(target)
    stored = {identity(factor): factor for factor in model.factors if isinstance(factor.source, Stored)}
    with Scratch(engine) as scratch:
        queries: dict[object, Expr] = {}
        if stored:
            engine.require_rows()
            binding = Binding(model, scratch)
            for key, factor in stored.items():
                source = binding.sources[factor]
                queries[key] = copy_of(source, binding.catalog.raw(source))
        yield engine, queries


def count_rows(engine: Engine, rows: Expr) -> int:
    ((count,),) = engine.run(row_count(rows), "counting rows")
    return int(count)


def on_copy(kind: Kind, copy: Any, scope: Sequence[str], default: Any, **options: Any) -> Factor:
    """A factor on a copy, in memory or not. `options` are `child`, `duplicates`, `unseen` and `name`."""
    columns = {name: f"c{index}" for index, name in enumerate(scope)}
    if kind is Kind.WEIGHTS:
        return Factor.weights(copy, columns, "value", default=default, **options)
    duplicates, name = options["duplicates"], options["name"]
    if kind is Kind.UTILITIES:
        return Factor.utilities(copy, columns, "value", duplicates=duplicates, name=name)
    if kind is Kind.COSTS:
        return Factor.costs(copy, columns, "value", default, duplicates=duplicates, name=name)
    return (Factor.allowed if kind is Kind.ALLOWED else Factor.forbidden)(copy, columns, name=name)


def in_memory(model: Model, target: Any) -> Model:
    """The model with its stored factors fetched, for the formats that are written from memory."""
    with stored_rows(model, target) as (engine, queries):
        cells = sum(count_rows(engine, query) * len(query.expressions) for query in queries.values())
        if cells > limits.MAX_CELLS:
            raise InputError(
                f"the tables have {cells:,} cells, too many for this format; write a .duckdb file"
            )
        copies = {key: engine.arrow(query, "fetching a table") for key, query in queries.items()}

    def fetched(factor: Factor) -> Factor:
        if not isinstance(factor.source, Stored):
            return factor
        default = "default" if isinstance(factor.default, str) else factor.default
        options = {name: getattr(factor, name) for name in OPTIONS}
        return on_copy(factor.kind, copies[identity(factor)], factor.scope, default, **options)

    return Model(map(fetched, model.factors), model.domains, model.over, model.upper_bound)
