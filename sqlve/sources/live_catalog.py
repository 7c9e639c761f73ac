"""Look at the tables that stay in the engine: their columns, their sizes, and their faults."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from sqlve.compiler.export.script import with_labels
from sqlve.compiler.queries.rows import all_rows, summed
from sqlve.compiler.queries.states import all_labels
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps.catalog import Catalog
from sqlve.compiler.tables.factor_tables import Check, Source, constant_value
from sqlve.engines import Scratch
from sqlve.errors import InputError
from sqlve.model import Factor, Kind, Rows, Stored
from sqlve.model.faults import EXAMPLES
from sqlve.model.rows import Number
from sqlve.planning.network import Domain
from sqlve.sources.database_tables import Relations, open_table
from sqlve.sources.user_tables import FrameTable, UserTable, alike

KEYED_ROWS = 20_000  # the keys of fewer are counted sooner than the engine's catalog is asked


class LiveCatalog(Catalog):
    """The catalog of one call, so that nothing it learns can go stale.

    `factors` tell which columns of each table are needed; without them, a table is copied whole.
    If `copies_all`, no table of the user's is read again once its factors have their `source`.
    """

    def __init__(self, scratch: Scratch, factors: Iterable[Factor] = (), copies_all: bool = False) -> None:
        super().__init__()
        self.scratch, self.engine = scratch, scratch.engine
        self._copies_all = copies_all
        self._needed: dict[object, list[str]] = {}
        for factor in factors:
            if isinstance(factor.source, Stored):
                self._needed.setdefault(factor.source, []).extend(_column_names(factor))
        self._relations = Relations(self._needed)
        self._tables: dict[object, UserTable] = {}
        self._profiled: dict[object, Source] = {}
        self._held: dict[str, Expr] = {}
        self._state_types: dict[Domain, str] = {}

    def raw(self, source: Source) -> Expr:
        return self._table(source.factor).rows

    def materialize(self, query: Expr, name: str, small: bool) -> Expr:
        """Factors that read one table for different variables often need the very same rows."""
        if not small:
            return query
        if (text := self.engine.sql(query)) not in self._held:
            self._held[text] = self.scratch.create(query, f"preparing the {name} of a table")
        return self._held[text]

    def upload(self, data: Mapping[str, Any], name: str | None) -> Expr:
        return self.scratch.upload(data)

    def coded(self, domain: Domain) -> bool:
        return domain.coded

    def _table(self, factor: Factor) -> UserTable:
        if factor.source not in self._tables:
            self._tables[factor.source] = self._open(factor)
        return self._tables[factor.source]

    def _open(self, factor: Factor) -> UserTable:
        origin, title = factor.source, f"the table of {factor}"
        if isinstance(origin, Rows):
            data = with_labels(origin)
            return FrameTable(self.scratch, self.scratch.upload(data), title, {name: name for name in data})
        assert isinstance(origin, Stored)
        needed = self._needed.get(origin)
        table = open_table(self.scratch, origin, needed or _column_names(factor), title, self._relations)
        if self._copies_all or not table.can_be_reread:
            table.copy(
                table.types if needed is None else [c for name in needed for c in alike(name, table.types)]
            )
        return table

    def source(self, factor: Factor) -> Source:
        """A factor's table, with its rows checked. A table that serves many factors is scanned once."""
        key = (factor.source, factor.columns, repr(factor.value), factor.kind, factor.duplicates)
        if key not in self._profiled:
            self._profiled[key] = self._profile(self._columns(factor))
        child = None if factor.child is None else factor.scope.index(factor.child)
        if (use := (*key, factor.default, factor.unseen, child)) not in self._profiled:
            source = replace(self._profiled[key], factor=factor)
            if isinstance(factor.default, str):
                source.default, _ = self._number(
                    factor, "d" if isinstance(factor.source, Rows) else factor.default
                )
                (ends,) = self.engine.run(source.profile_defaults(self.raw(source)), f"reading {factor}")
                source.default_range = tuple(end or 0.0 for end in ends)
            elif isinstance(factor.default, float):
                source.default_range = (factor.default,)
            self._profiled[use] = source
        return self._profiled[use]

    def refuse(self, source: Source, checks: Iterable[Check]) -> None:
        """Raise for the first check that finds rows."""
        for check in checks:
            if rows := self.engine.run(all_rows(check.query, EXAMPLES), f"checking {source.factor}"):
                raise check.fault.error(source.factor, check.names, rows)

    def _columns(self, factor: Factor) -> Source:
        table, in_memory = self._table(factor), isinstance(factor.source, Rows)
        names = [f"c{index}" for index in range(len(factor.scope))] if in_memory else factor.columns
        labels = [table.labels(table.find(name)) for name in names]
        keys = tuple(found.key for found in labels)
        source = Source(factor, 0, keys=keys, labels=tuple(labels), scanned=table.scanned)
        if isinstance(factor.value, Number) and not in_memory:
            source.value, source.decimals = constant_value(factor.value)
        elif factor.kind in (Kind.WEIGHTS, Kind.COSTS, Kind.UTILITIES):
            source.value, source.decimals = self._number(
                factor, "v" if in_memory else factor.value_column or ""
            )
        return source

    def _number(self, factor: Factor, name: str) -> tuple[Expr, int | None]:
        table = self._table(factor)
        return table.numbers(table.find(name), exact=factor.kind is Kind.COSTS)

    def _states_in(self, source: Source, ends: Sequence[Any]) -> tuple[int, ...]:
        """A narrow range of integers bounds their number well enough, and saves hashing each row."""
        ranges = zip(source.names, ends[::2], ends[1::2])
        found = {
            name: high - low + 1
            for name, low, high in ranges
            if isinstance(low, int) and high - low < source.rows
        }
        if others := [name for name in source.names if name not in found]:
            (counts,) = self.engine.run(
                source.states_in(self.raw(source), others), f"reading {source.factor}"
            )
            found |= dict(zip(others, counts))
        return tuple(found[name] for name in source.names)

    def _profile(self, source: Source) -> Source:
        raw = self.raw(source)
        ((source.rows, least, most, bad, *ends),) = self.engine.run(
            source.profile(source.read(raw)), f"reading {source.factor}"
        )
        source.least, source.most = (_exact(found or 0, source) for found in (least, most))
        source.distinct = self._states_in(source, ends)
        if bad:
            self.refuse(source, (check for check, _ in source.row_checks(raw)))
        if self._has_key(source):
            return source
        if source.merges_repeats and source.value is not None:
            return self._profile_sums(source)
        ((keys,),) = self.engine.run(source.distinct_keys(raw), f"checking {source.factor}")
        source.repeats = keys < source.rows
        if source.repeats and not source.merges_repeats:
            self.refuse(source, [source.repeated_keys(raw)])
        return source

    def state_type(self, domain: Domain) -> str:
        """The type that the engine gives a domain's labels."""
        if domain not in self._state_types:
            labels = all_labels(self.states(domain))
            (self._state_types[domain],) = self.engine.describe(labels, "reading states").values()
        return self._state_types[domain]

    def _has_key(self, source: Source) -> bool:
        table, factor = self._table(source.factor), source.factor
        if source.rows < KEYED_ROWS or not isinstance(factor.source, Stored):
            return False
        return table.has_key_within([table.find(name) for name in factor.columns])

    def _profile_sums(self, source: Source) -> Source:
        """The sums have a range of their own, and their number tells whether any key repeats."""
        sums = summed(source.read(self.raw(source)), source.names)
        ((keys, least, most, bad, *_),) = self.engine.run(source.profile(sums), "adding rows")
        if keys < source.rows:
            if bad:
                raise InputError(f"the rows of {source.factor} add up to more than a double holds")
            source.repeats, source.rows = True, keys
            source.least, source.most = (_exact(found or 0, source) for found in (least, most))
        return source


def _column_names(factor: Factor) -> list[str]:
    return [name for name in (*factor.columns, factor.value, factor.default) if isinstance(name, str)]


def _exact(value: Any, source: Source) -> Any:
    return int(value) if isinstance(value, Decimal) and not source.decimals else value
