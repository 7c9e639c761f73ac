"""Count the rows of many families in one scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlglot import exp

from sqlve.compiler.labels import LabelColumn
from sqlve.compiler.syntax import Expr, any_of, call, column, columns, fill, literal, select
from sqlve.errors import InputError, listing
from sqlve.learning.records import Records
from sqlve.model import State
from sqlve.model.rows import Codes

Family = tuple[str, ...]
GAP = -1
PACKED_KEYS = 20_000  # families share a GROUP BY while its groups are sure to stay in the cache
PACKS_IN_A_SCAN = 16
PROBED_ROWS = 5000


@dataclass
class Tally:
    """The weight and the number of the rows with each key of some variables. A code may be `GAP`."""

    codes: dict[str, Codes]
    weights: NDArray[np.float64]
    rows: NDArray[np.int64]


def count(
    records: Records,
    labels: Mapping[str, str],
    weight: Expr | None,
    families: Sequence[Family],
    declared: Mapping[str, tuple[State, ...]],
) -> tuple[dict[str, tuple[State, ...]], dict[Family, Tally]]:
    """The states of the variables that `labels` gives a column, and a tally that covers each family."""
    packs = _packs(families, _sizes(records, labels))
    distinct = list(dict.fromkeys(packs.values()))
    tables: dict[Family, pa.Table] = {}
    if len(distinct) > PACKS_IN_A_SCAN:
        records.settle()
    for start in range(0, len(distinct), PACKS_IN_A_SCAN):
        tables |= _scan(records, labels, weight, distinct[start : start + PACKS_IN_A_SCAN], declared)
    states, codes = {}, {}
    for name in labels:
        table = next(table for pack, table in tables.items() if name in pack)
        states[name], codes[name] = _states(name, table, records.labels(labels[name]), declared.get(name))
    tallies = {
        pack: Tally(
            {name: _coded(table[f"label {name}"], codes[name]) for name in pack},
            table["w"].to_numpy().astype(float),
            table["n"].to_numpy(),
        )
        for pack, table in tables.items()
    }
    return states, {family: tallies[pack] for family, pack in packs.items()}


def _sizes(records: Records, labels: Mapping[str, str]) -> dict[str, int]:
    """About how many labels each column has. A wrong guess costs only time."""
    cells = {f"c{index}": records.key(found) for index, found in enumerate(labels.values())}
    sizes = {name: fill("COUNT(DISTINCT :c)", c=column(name, "t")) for name in cells}
    with records.reading():
        first = select(cells, records.rows, limit=PROBED_ROWS)
        (found,) = records.engine.run(select(sizes, first), f"reading {records}")
    return {name: max(size, 2) ** (1 + (size > PROBED_ROWS / 10)) for name, size in zip(labels, found)}


def _packs(families: Sequence[Family], sizes: Mapping[str, int]) -> dict[Family, Family]:
    """Grouping costs the same for each column that it reads, so families that overlap share a GROUP BY."""
    waiting = sorted(dict.fromkeys(families), key=lambda family: -prod(map(sizes.__getitem__, family)))
    packs: dict[Family, Family] = {}
    while waiting:
        members = [waiting.pop(0)]
        pack = dict.fromkeys(members[0])
        while waiting:
            room = max(PACKED_KEYS / prod(map(sizes.__getitem__, pack)), 1)
            added = {family: [name for name in family if name not in pack] for family in waiting}
            fitting = [family for family in waiting if prod(map(sizes.__getitem__, added[family])) <= room]
            if not fitting:
                break
            members.append(min(fitting, key=lambda family: (len(added[family]) / len(family), -len(family))))
            waiting.remove(members[-1])
            pack |= dict.fromkeys(members[-1])
        packs |= dict.fromkeys(members, tuple(pack))
    return packs


def _scan(
    records: Records,
    labels: Mapping[str, str],
    weight: Expr | None,
    packs: Sequence[Family],
    declared: Mapping[str, tuple[State, ...]],
) -> dict[Family, pa.Table]:
    names = {name: f"c{at}" for at, name in enumerate(dict.fromkeys(name for pack in packs for name in pack))}
    # A grouping set has NULL for the columns of the others, so each gets a mark that tells its rows.
    marks = {f"mark{at}": literal(at) for at in range(len(packs))}
    cells = {own: records.key(labels[name]) for name, own in names.items()} | marks
    totals = {"w": fill("COUNT(*)"), "n": fill("COUNT(*)")}
    if weight is not None:
        cells["w"] = weight
        bad = any_of([fill("t.w IS NULL"), fill("t.w < 0"), fill("NOT ISFINITE(t.w)")])
        totals = {"w": fill("SUM(t.w)"), "n": fill("COUNT(NULLIF(t.w, 0))")}
        totals["bad"] = fill("COUNT(CASE WHEN :bad THEN 1 END)", bad=bad)
    sets = [
        exp.Tuple(expressions=[column(own, "t") for own in (mark, *map(names.__getitem__, pack))])
        for mark, pack in zip(marks, packs)
    ]
    grouped = select(columns([*names.values(), *marks], "t") | totals, select(cells, records.rows))
    grouped.set("group", exp.Group(grouping_sets=[exp.GroupingSets(expressions=sets)]))
    outputs = {"pack": call("COALESCE", *columns(marks, "t").values(), literal(0)), **columns(totals, "t")}
    for name, own in names.items():
        found = records.labels_of(labels[name], column(own, "t"))
        outputs[own] = found.label
        if name in declared:
            outputs[f"{own}_as"] = found.spellings(declared[name])[0]
    with records.reading():
        table = records.engine.arrow(select(outputs, grouped), f"counting {records}")
    tables = {}
    for at, pack in enumerate(packs):
        rows = table.filter(pa.array(table["pack"].to_numpy() == at))
        if weight is not None and (bad_rows := int(rows["bad"].to_numpy().sum())):
            raise InputError(
                f"the weight is NULL, negative or not a finite number in {bad_rows:,} rows of {records}"
            )
        cells = {f"label {name}": rows[names[name]] for name in pack}
        cells |= {f"as {name}": rows[f"{names[name]}_as"] for name in pack if name in declared}
        tables[pack] = pa.table({**cells, "w": rows["w"], "n": rows["n"]})
    return tables


def _states(
    name: str, table: pa.Table, read: LabelColumn, declared: tuple[State, ...] | None
) -> tuple[tuple[State, ...], dict[State, int]]:
    """A variable's states, and the code of each label that its column has."""
    if declared is None:
        found = sorted(table[f"label {name}"].drop_null().unique().to_pylist())
        whole = read.family == "float" and all(label.is_integer() for label in found)
        states = tuple(map(int, found) if whole else found)  # pandas has made floats of a column with gaps
        return states, {label: code for code, label in enumerate(found)}
    spelled = dict(zip(table[f"label {name}"].to_pylist(), table[f"as {name}"].to_pylist()))
    spelled.pop(None, None)
    codes = read.spellings(declared)[1]
    if outside := sorted(label for label, value in spelled.items() if value not in codes):
        raise InputError(
            f"{name} has the labels {listing(map(repr, outside), 5)}, but its domain is {listing(declared)}"
        )
    return declared, {label: codes[value] for label, value in spelled.items()}


def _coded(labels: pa.ChunkedArray, codes: Mapping[State, int]) -> Codes:
    encoded = labels.combine_chunks().dictionary_encode(null_encoding="encode")
    mapped = [GAP if label is None else codes[label] for label in encoded.dictionary.to_pylist()]
    found: Codes = np.array(mapped, np.int32)[encoded.indices.to_numpy()]
    return found
