"""Look at the tables that stay in the engine: their columns, their sizes, and their faults."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from sqlve.compiler.catalog import Catalog
from sqlve.compiler.labels import LabelColumn, family_of
from sqlve.compiler.script import with_labels
from sqlve.compiler.sources import Check, Source, scan
from sqlve.compiler.syntax import Expr, Name, cast, column, columns, fill, select
from sqlve.engines import Scratch
from sqlve.errors import EngineError, InputError, unknown
from sqlve.inference.csv_tables import CsvTable
from sqlve.model import Factor, Kind, Rows, Stored
from sqlve.model.faults import EXAMPLES
from sqlve.planning.network import Domain


class LiveCatalog(Catalog):
    """The catalog of one call, so that nothing it learns can go stale."""

    def __init__(self, scratch: Scratch) -> None:
        super().__init__()
        self.scratch, self.engine = scratch, scratch.engine
        self._opened: dict[object, tuple[Expr, dict[str, str]]] = {}
        self._profiled: dict[object, Source] = {}
        self._held: dict[str, Expr] = {}
        self._csv: dict[object, CsvTable] = {}

    def raw(self, source: Source) -> Expr:
        return self._opened[source.factor.source][0]

    def hold(self, query: Expr, name: str, small: bool) -> Expr:
        """Factors that read one table for different variables often need the very same rows."""
        if not small:
            return query
        if (text := self.engine.driver.sql(query)) not in self._held:
            self._held[text] = self.scratch.create(query, f"preparing the {name} of a table")
        return self._held[text]

    def upload(self, data: Mapping[str, Any], name: str | None) -> Expr:
        return self.scratch.upload(data)

    def coded(self, domain: Domain) -> bool:
        return domain.coded

    def open(self, origin: Stored | Rows, owner: Factor) -> tuple[Expr, dict[str, str]]:
        """A source as something to select from, and the type of each of its columns."""
        if origin not in self._opened:
            if isinstance(origin, Stored) and origin.kind in ("table", "sql"):
                self.scratch.pin()
            if isinstance(origin, Stored) and origin.kind == "csv":
                self._csv[origin] = CsvTable(self.engine, origin.text, [*owner.columns, owner.value or ""])
            csv = self._csv.get(origin)
            try:
                raw = scan(origin) if isinstance(origin, Stored) else self.scratch.upload(with_labels(origin))
                if isinstance(origin, Stored) and origin.kind in ("csv", "sql"):
                    # Text is slow to parse, and a query may not give the same rows twice.
                    raw = self.scratch.create(csv.rows if csv else select({}, raw), f"reading {origin}")
                self._opened[origin] = raw, self.engine.describe(select({}, raw), f"reading {origin}")
            except EngineError as error:
                if csv:
                    raise csv.unreadable(error) from None
                reason = str(error.__cause__).split("\n\nLINE")[0]
                raise InputError(f"cannot read the table of {owner}: {reason}") from None
        return self._opened[origin]

    def source(self, factor: Factor) -> Source:
        """A factor's table, with its rows checked. A table that serves many factors is scanned once."""
        key = (factor.source, factor.columns, factor.value, factor.kind, factor.duplicates)
        if key not in self._profiled:
            self._profiled[key] = self._profile(self._columns(factor))
        child = None if factor.child is None else factor.scope.index(factor.child)
        if (use := (*key, factor.default, factor.unseen, child)) not in self._profiled:
            source = replace(self._profiled[key], factor=factor)
            if isinstance(factor.default, str):
                source.default, _ = self._number(
                    factor, "d" if isinstance(factor.source, Rows) else factor.default
                )
            self._profiled[use] = source
        return self._profiled[use]

    def refuse(self, source: Source, checks: Iterable[Check]) -> None:
        """Raise for the first check that finds rows."""
        for check in checks:
            if rows := self.engine.run(select({}, check.query, limit=EXAMPLES), f"checking {source.factor}"):
                raise check.fault.error(source.factor, check.names, rows)

    def _column(self, factor: Factor, name: str) -> tuple[Expr, str]:
        assert isinstance(factor.source, Stored | Rows)
        _, types = self.open(factor.source, factor)
        matches = (
            [name] if name in types else [found for found in types if found.casefold() == name.casefold()]
        )
        if len(matches) != 1:
            raise unknown("column", name, types, f"the table of {factor}")
        return column(Name(matches[0]), "t"), types[matches[0]]

    def _columns(self, factor: Factor) -> Source:
        in_memory = isinstance(factor.source, Rows)
        names = [f"c{index}" for index in range(len(factor.scope))] if in_memory else factor.columns
        found = [self._column(factor, name) for name in names]
        keys = [LabelColumn(cell, kind, family_of(kind)).key for cell, kind in found]
        source = Source(factor, 0, keys=tuple(keys), families=tuple(family_of(kind) for _, kind in found))
        if csv := self._csv.get(factor.source):
            source.scanned = csv.rows
        if factor.kind in (Kind.WEIGHTS, Kind.COSTS):
            source.value, source.decimals = self._number(factor, "v" if in_memory else factor.value or "")
        return source

    def _number(self, factor: Factor, name: str) -> tuple[Expr, int | None]:
        """A value column, and its decimal places if it holds exact costs."""
        value, kind = self._column(factor, name)
        exact = factor.kind is Kind.COSTS
        if csv := self._csv.get(factor.source):
            return csv.numbers(value.name, self._opened[factor.source][0], exact)
        if family_of(kind) not in ("number", "float"):
            raise InputError(f"column {name!r} of {factor} holds {kind}, not numbers")
        if not exact or family_of(kind) == "float":
            return cast(value, "DOUBLE"), None
        return value, int(kind.partition(",")[2].rstrip(")") or 0)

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
        source.repeats = (
            self.engine.run(source.distinct_keys(raw), f"checking {source.factor}")[0][0] < source.rows
        )
        if source.repeats and not source.merges_repeats:
            self.refuse(source, [source.repeated_keys(raw)])
        if source.repeats and source.value is not None:  # the sums have a range of their own
            keys = columns(source.names)
            sums = select({**keys, "v": fill("SUM(v)")}, source.read(raw), group=list(keys.values()))
            ((source.rows, least, most, bad, *_),) = self.engine.run(source.profile(sums), "adding rows")
            source.least, source.most = (_exact(found or 0, source) for found in (least, most))
            if bad:
                raise InputError(f"the rows of {source.factor} add up to more than a double holds")
        return source


def _exact(value: Any, source: Source) -> Any:
    return int(value) if isinstance(value, Decimal) and not source.decimals else value
