"""A user's table of events: its columns, and its rows in order."""

from collections.abc import Sequence
from typing import Any

from sqlve.circuits.batch import Batch
from sqlve.circuits.projections import code_column
from sqlve.compiler.chains import events
from sqlve.compiler.chains.passes import Chunk
from sqlve.compiler.export.script import Script
from sqlve.compiler.export.statements import Role
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps.catalog import Catalog
from sqlve.errors import InputError
from sqlve.model import Model, State
from sqlve.model.faults import EXAMPLES
from sqlve.model.labels import INSTANT, LabelType
from sqlve.runtime.calls import Attempt
from sqlve.sources.binding import Binding
from sqlve.sources.records import Records

# Whole numbers come first, since doubles would merge the large ones.
_ORDERED_TYPES = (LabelType("number"), LabelType("number", None), LabelType("timestamp"), LabelType(INSTANT))
_FAULTS = {
    events.UNPLACED: "has an event whose id or order is NULL; drop or fill those rows",
    events.TIED: "has two events of one sequence with the same order; add a column that breaks ties to order",
}


def column_list(names: Any) -> list[Any]:
    """A lone name is a list of one. A frame's columns may have numbers for names."""
    return [names] if isinstance(names, str) or not hasattr(names, "__iter__") else list(names)


class EventLog:
    """`kept` maps sqlve's names to the user's, for the id, the order and the other columns to be kept."""

    def __init__(
        self, call: Attempt, source: Any, id: str, order: Sequence[str], symbol: str, keep: Sequence[str] = ()
    ) -> None:
        if not order:
            raise InputError("order must name a column, or several")
        self.scratch = call.scratch
        types = source.dtypes.items() if hasattr(source, "iloc") else ()
        self._ranked = {str(name) for name, kind in types if getattr(kind, "ordered", False)}
        """A frame's ordered categories, such as the names of months."""
        self.records = records = Records(source, call.scratch, [id, *order, symbol, *keep])
        self.id, self.symbol = records.find(id), records.find(symbol)
        self.order = list(map(records.find, order))
        names = dict.fromkeys([self.id, *self.order, *map(records.find, keep)])
        self.kept = {f"keep{at}": name for at, name in enumerate(names)}
        call.open(records, [*names, self.symbol])
        call.let_go()
        records.settle()
        self._keys = {f"order{at}": self._sort_key(name) for at, name in enumerate(self.order)}

    def _sort_key(self, name: str) -> Expr:
        """The cells of a CSV file are text, and as text 10 would come before 9."""
        records, read = self.records, self.records.labels(name)
        if name in self._ranked:
            return records.key(name)
        if records.stored is None or records.stored.kind != "csv":
            return read.label if read.type_class == "float" else read.cell
        examples = []
        for kind in _ORDERED_TYPES:
            query = events.unreadable(records.rows, read.cell, read.read_as(kind))
            if not (found := records.engine.run(query, f"reading {records}")):
                return read.read_as(kind)
            examples.append(found[0][0])
        example = max(examples, key=examples.count)
        raise InputError(
            f"column {name!r} of {records} holds {example!r}, so it has no clear order; "
            "write numbers, or times such as 2024-01-31 14:05:00"
        )

    def _numbered(self, symbols: Sequence[State], catalog: Catalog | None, kept: Sequence[str]) -> Expr:
        records = self.records
        binding = Binding(Model([], {self.symbol: symbols}), self.scratch)
        batch = Batch(binding, {0: records.labels(self.symbol)}, 0)
        carried = {"id": records.labels(self.id).label, **self._keys}
        carried |= {own: records.cell(self.kept[own]) for own in kept}
        coded = batch.coded(records.rows, carried, catalog or binding.catalog)
        return events.numbered(coded, code_column(0), list(self._keys), kept)

    def read(self, symbols: Sequence[State]) -> Chunk:
        """All the events, in the engine."""
        scratch, records = self.scratch, self.records
        with records.reading():
            rows = scratch.create(self._numbered(symbols, None, list(self.kept)), "putting events in order")
        shown = {own: name for own, name in self.kept.items() if name in (self.id, *self.order)}
        for fault, message in _FAULTS.items():
            query = events.faulty(rows, fault, list(shown), EXAMPLES)
            if found := scratch.engine.arrow(query, "checking the events").to_pylist():
                lines = (", ".join(_cell(name, row[own]) for own, name in shown.items()) for row in found)
                raise InputError("\n  ".join([f"{records} {message}. For example:", *lines]))
        return Chunk(rows, scratch.create(events.sequences(rows), "finding the sequences"))

    def scripted(self, symbols: Sequence[State], script: Script, block: int | None) -> Chunk:
        """The same as tables of a script, which checks the rows that it finds."""
        self.records.export()
        query = self._numbered(symbols, script, list(self.kept))
        rows = script.create(query, "events", "Number the events in order, and code their symbols", Role.COPY)
        for fault, message in _FAULTS.items():
            script.fail_if(events.faulty(rows, fault, ["r"]), f"{self.records} {message}")
        listed = script.create(events.sequences(rows), "sequences", "Each one's first and last event")
        return Chunk(rows, listed, block)


def _cell(name: str, value: object) -> str:
    return f"{name}={'NULL' if value is None else repr(value) if isinstance(value, str) else value}"
