"""Count the rows of many families in one scan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import fsum, prod

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlve.compiler.queries.counts import between_places, distinct_counts, numbered, pack_groups
from sqlve.compiler.queries.rows import all_rows, own_cell
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.tables.labels import LabelColumn
from sqlve.errors import InputError, listing
from sqlve.learning.estimates import merged
from sqlve.learning.families import Family, States
from sqlve.learning.observed import Observed
from sqlve.model import Rows, State
from sqlve.model.labels import positions
from sqlve.model.rows import Codes
from sqlve.sources.records import Records

GAP = -1
PACKED_KEYS = 20_000  # families share a GROUP BY while its groups are sure to stay in the cache
PACKS_IN_A_SCAN = 16
PROBED_ROWS = 5000
BATCH_ROWS = 100_000


@dataclass
class Tally:
    """The weight of each key of some variables, and the number of rows in all. A code may be `GAP`."""

    codes: dict[str, Codes]
    weights: NDArray[np.float64]
    rows: int

    def gappy(self) -> list[str]:
        return [name for name, codes in self.codes.items() if self.weights[codes == GAP].any()]

    def counts(self, family: Family, states: States) -> Rows:
        codes = np.column_stack([self.codes[name] for name in family])
        rows = Rows(tuple(states[name] for name in family), codes, self.weights)
        used = (codes != GAP).all(axis=1) & (self.weights > 0)
        return merged(rows if used.all() else rows.take(used))


@dataclass(frozen=True)
class Counts:
    states: States
    families: dict[Family, Rows]
    """For each family whose variables all have columns, the `merged` counts of the rows with no gap in it."""
    gappy: frozenset[str]
    """The variables that have a gap in some row."""
    rows: int
    mass: float

    def among(self, states: States) -> "Counts":
        """The same counts, for variables that may have more states."""
        families = {family: recoded(rows, family, states) for family, rows in self.families.items()}
        return replace(self, states=states, families=families)


def recoded(counts: Rows, family: Family, states: States) -> Rows:
    labels = tuple(states[name] for name in family)
    if labels == counts.labels:
        return counts
    codes = []
    for name, old, column in zip(family, counts.labels, counts.codes.T):
        places = np.array(positions(states[name], old), np.int32)
        if (places < 0).any():
            raise InputError(f"{name} has the states {listing(old)}, but is to have {listing(states[name])}")
        codes.append(places[column])
    return merged(Rows(labels, np.column_stack(codes), counts.values))


def count(observed: Observed, families: Sequence[Family]) -> Counts:
    """The states of the variables that have columns, and the counts of the families."""
    seen = {family: tuple(name for name in family if name in observed.columns) for family in families}
    packs = _packs([*filter(None, seen.values())], _sizes(observed))
    distinct = list(dict.fromkeys(packs.values()))
    tables: dict[Family, pa.Table] = {}
    if len(distinct) > PACKS_IN_A_SCAN:
        observed.records.settle()
    for start in range(0, len(distinct), PACKS_IN_A_SCAN):
        tables |= _scan(observed, distinct[start : start + PACKS_IN_A_SCAN])
    states, codes = {}, {}
    homes = {name: pack for pack in distinct for name in pack}
    for name, pack in homes.items():
        read = observed.labels_of(name, own_cell("key"))
        states[name], codes[name] = _states(name, tables[pack], read, observed.declared.get(name))
    tallies = {pack: _tally(tables.pop(pack), {name: codes[name] for name in pack}) for pack in distinct}
    pa.default_memory_pool().release_unused()
    whole = [family for family in families if seen[family] == family]
    gappy = frozenset(name for tally in tallies.values() for name in tally.gappy())
    some = tallies[distinct[0]]
    counts = {family: tallies[packs[family]].counts(family, states) for family in whole}
    return Counts(states, counts, gappy, some.rows, fsum(some.weights))


def _tally(table: pa.Table, codes: Mapping[str, Mapping[State, int]]) -> Tally:
    weights = table["w" if "w" in table.column_names else "n"]
    return Tally(
        {name: _coded(table[f"label {name}"], found) for name, found in codes.items()},
        np.concatenate([np.zeros(0), *(chunk.to_numpy() for chunk in weights.chunks)]),
        sum(int(chunk.to_numpy().sum()) for chunk in table["n"].chunks),
    )


def _sizes(observed: Observed) -> dict[str, int]:
    """About how many labels each column has. A wrong guess costs only time."""
    records, (rows, labels, _) = observed.records, observed.keyed(observed.columns)
    query = distinct_counts(labels.values(), rows, PROBED_ROWS)
    with records.reading():
        (found,) = records.engine.run(query, f"reading {records}")
    # A column with many labels in the first rows is likely to have far more in the rest.
    return {name: size**2 if size > PROBED_ROWS / 10 else max(size, 2) for name, size in zip(labels, found)}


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


def _column_names(packs: Sequence[Family]) -> dict[str, str]:
    variables = dict.fromkeys(name for pack in packs for name in pack)
    return {name: f"c{at}" for at, name in enumerate(variables)}


def _groups(observed: Observed, packs: Sequence[Family]) -> Expr:
    """The groups of all the packs in one scan. The column `pack` says whose each is."""
    names = _column_names(packs)
    rows, keys, weight = observed.keyed(names)
    outputs = {}
    for name, own in names.items():
        found = observed.labels_of(name, own_cell(own))
        outputs[own] = found.label
        if name in observed.declared:
            outputs[f"{own}_as"] = found.spellings(observed.declared[name])[0]
    sets = [[names[name] for name in pack] for pack in packs]
    return pack_groups(rows, dict(zip(names.values(), keys.values())), weight, sets, outputs)


def _scan(observed: Observed, packs: Sequence[Family]) -> dict[Family, pa.Table]:
    """For each pack, its groups: each variable's `label`, its spelling `as` a declared state, and totals."""
    records, weight, declared = observed.records, observed.weight, observed.declared
    names, bad_rows = _column_names(packs), 0
    totals = ["n"] if weight is None else ["n", "w"]
    parts: dict[Family, list[pa.Table]] = {pack: [] for pack in packs}
    for batch in _batches(records, _groups(observed, packs)):
        for at, pack in enumerate(packs):
            rows = batch.filter(pa.array(batch["pack"].to_numpy() == at))
            if weight is not None and at == 0:  # every pack has all the rows
                bad_rows += int(rows["bad"].to_numpy().sum())
            titles = {f"label {name}": names[name] for name in pack}
            titles |= {f"as {name}": f"{names[name]}_as" for name in pack if name in declared}
            labelled = {title: rows[own].dictionary_encode() for title, own in titles.items()}
            parts[pack].append(pa.table(labelled | {total: rows[total] for total in totals}))
    if bad_rows:
        raise InputError(
            f"the weight is NULL, negative or not a finite number in {bad_rows:,} rows of {records}"
        )
    return {pack: pa.concat_tables(found) for pack, found in parts.items()}


def _batches(records: Records, query: Expr) -> Iterator[pa.Table]:
    """The groups wait in the engine, which can spill, since their labels take far more room than codes."""
    scratch, step = records.scratch, f"counting {records}"
    with records.reading():
        groups = scratch.create(query, step)
    if (size := scratch.sizes[groups.name]) <= BATCH_ROWS:
        yield scratch.engine.arrow(all_rows(groups), step)
    else:
        placed = scratch.create(numbered(groups, query), step)
        for start in range(0, size, BATCH_ROWS):
            yield scratch.engine.arrow(between_places(placed, start, start + BATCH_ROWS), step)
        scratch.drop([placed])
    scratch.drop([groups])


def _states(
    name: str, table: pa.Table, read: LabelColumn, declared: tuple[State, ...] | None
) -> tuple[tuple[State, ...], dict[State, int]]:
    """A variable's states, and the code of each label that its column has."""
    chunks = table[f"label {name}"].chunks
    if declared is None:
        found = sorted({label for chunk in chunks for label in chunk.dictionary.to_pylist()})
        whole = read.type_class == "float" and all(label.is_integer() for label in found)
        states = tuple(map(int, found) if whole else found)  # pandas has made floats of a column with gaps
        return states, {label: code for code, label in enumerate(found)}
    spelled: dict[State, State] = {}
    for labels, spellings in zip(chunks, table[f"as {name}"].chunks):
        firsts = np.unique(_positions(labels), return_index=True)[1]
        spelled.update(zip(labels.take(firsts).to_pylist(), spellings.take(firsts).to_pylist()))
    spelled.pop(None, None)
    codes = read.spellings(declared)[1]
    if outside := sorted(label for label, value in spelled.items() if value not in codes):
        raise InputError(
            f"{name} has the labels {listing(map(repr, outside), 5)}, but its domain is {listing(declared)}"
        )
    return declared, {label: codes[value] for label, value in spelled.items()}


def _positions(labels: pa.DictionaryArray) -> Codes:
    """Where each label is in the dictionary. NULL comes after its end."""
    found: Codes = labels.indices.fill_null(len(labels.dictionary)).to_numpy()
    return found


def _coded(labels: pa.ChunkedArray, codes: Mapping[State, int]) -> Codes:
    parts = [np.zeros(0, np.int32)]
    for chunk in labels.chunks:
        listed = [*map(codes.__getitem__, chunk.dictionary.to_pylist()), GAP]
        parts.append(np.array(listed, np.int32)[_positions(chunk)])
    return np.concatenate(parts)
