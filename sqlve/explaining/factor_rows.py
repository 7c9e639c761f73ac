"""A factor's own rows, as a table for a person to read or edit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sqlve.compiler.export.script import with_labels
from sqlve.compiler.queries.rows import kept, own_cell
from sqlve.compiler.queries.shown_factors import first_rows
from sqlve.compiler.sql.syntax import Expr, distinct_names
from sqlve.compiler.tables.factor_tables import constant_value
from sqlve.engines import Scratch
from sqlve.model import Factor, Kind, Rows, Stored
from sqlve.model.kinds.noisy import NoisyMax
from sqlve.model.kinds.structure import Choice
from sqlve.model.labels import state_text
from sqlve.model.rows import Number, group
from sqlve.results.table import Table
from sqlve.sources.database_tables import open_table

FILLED_ROWS = 1_000_000
_VALUES = {Kind.WEIGHTS: "p", Kind.COSTS: "cost", Kind.UTILITIES: "utility"}


def factor_table(factor: Factor, scratch: Scratch, limit: int | None) -> Table:
    """At most `limit` rows. A factor that has none of its own gives what defines it."""
    source = factor.source
    if isinstance(source, Stored):
        return _stored(factor, source, scratch, limit)
    if isinstance(source, Rows):
        return _in_memory(factor, source, scratch, limit)
    if isinstance(source, NoisyMax):
        return listed_table(_effects(factor, source), scratch, limit)
    if isinstance(source, Choice):
        return listed_table({factor.scope[-1]: source.states}, scratch, limit)
    return listed_table({"rule": [replace(factor, name=None).title]}, scratch, limit)


def listed_table(data: Mapping[str, Any], scratch: Scratch, limit: int | None) -> Table:
    rows = scratch.upload({f"c{index}": cells[:limit] for index, cells in enumerate(data.values())})
    return _named(scratch, rows, list(data), {})


def _named(scratch: Scratch, rows: Expr, keys: list[str], numbers: Mapping[str, str]) -> Table:
    """The rows have the keys as `c0`, `c1`, ..., and the columns that `numbers` gives for each heading."""
    names: dict[str, str] = dict(distinct_names(keys, list(numbers)))
    cells = {names[key]: own_cell(f"c{index}") for index, key in enumerate(keys)}
    cells |= {heading: own_cell(name) for heading, name in numbers.items()}
    names = names | {heading: heading for heading in numbers if heading not in names}
    return Table(scratch, scratch.create(kept(cells, rows), "listing a factor"), names)


def _headings(factor: Factor, has_defaults: bool) -> dict[str, str]:
    headings = {_VALUES[factor.kind]: "v"} if factor.kind in _VALUES else {}
    return headings | ({"default": "d"} if has_defaults else {})


def _in_memory(factor: Factor, rows: Rows, scratch: Scratch, limit: int | None) -> Table:
    if fills_defaults(factor):
        rows = _filled(rows)
    if limit is not None and limit < len(rows):
        rows = rows.take(np.arange(limit))
    uploaded = scratch.upload(with_labels(rows) or {"present": np.ones(len(rows), int)})
    return _named(scratch, uploaded, list(factor.scope), _headings(factor, rows.defaults is not None))


def fills_defaults(factor: Factor) -> bool:
    """Whether it is a fitted table that is small enough to list the states that only the prior weighs."""
    rows = factor.source
    if not isinstance(rows, Rows) or rows.defaults is None or factor.columns:
        return False
    most = min(len(rows), np.prod(rows.shape[:-1], dtype=float)) * rows.shape[-1]
    return factor.child == factor.scope[-1] and bool(most <= FILLED_ROWS)


def _filled(rows: Rows) -> Rows:
    """Every state of the child, for each combination of parents that has a row."""
    assert rows.defaults is not None
    size = rows.shape[-1]
    first, number = group(rows.codes[:, :-1], rows.shape[:-1])
    codes, values = rows.codes[first].repeat(size, axis=0), rows.defaults[first].repeat(size)
    codes[:, -1] = np.arange(len(codes)) % size
    values[number * size + rows.codes[:, -1]] = rows.values
    return Rows(rows.labels, codes, values)


def _stored(factor: Factor, stored: Stored, scratch: Scratch, limit: int | None) -> Table:
    """Only the rows that are asked for are read, unless equal keys add up."""
    wanted = [name for name in (*factor.columns, factor.value, factor.default) if isinstance(name, str)]
    table = open_table(scratch, stored, wanted, f"the table of {factor}")
    sums = factor.duplicates == "sum"
    if not table.can_be_reread:
        table.copy(map(table.find, wanted), None if sums else limit)
    cells = {f"c{index}": table.labels(table.find(name)).label for index, name in enumerate(factor.columns)}
    if isinstance(factor.value, Number):
        cells["v"], _ = constant_value(factor.value)
    for name, found in ("v", factor.value), ("d", factor.default):
        if isinstance(found, str):
            cells[name], _ = table.numbers(table.find(found), exact=factor.kind is Kind.COSTS)
    rows = first_rows(cells, table.rows, sums, limit)
    with table.reading():
        return _named(scratch, rows, list(factor.scope), _headings(factor, "d" in cells))


def _effects(factor: Factor, noisy: NoisyMax) -> dict[str, list[Any]]:
    """The child's distribution under each cause alone. The leak's has no cause."""
    given = [
        (parent, state_text(state), effect)
        for parent, cause in zip(factor.scope, noisy.causes)
        for state, effect in zip(cause.labels, cause.effects.tolist())
    ]
    rows = [
        (parent, state, result, p)
        for parent, state, effect in [*given, (None, None, noisy.leak.tolist())]
        for result, p in zip(noisy.states, effect)
    ]
    return dict(zip(("cause", "state", "effect", "p"), map(list, zip(*rows))))
