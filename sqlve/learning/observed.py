"""The rows that are learned from, as the labels of variables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from sqlve.compiler.queries.rows import chosen, own_cell
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.tables import binning
from sqlve.compiler.tables.labels import LabelColumn
from sqlve.learning.families import States
from sqlve.model.bins import Bins
from sqlve.sources.records import Records


@dataclass(frozen=True)
class Observed:
    """`columns` has the column of each variable that has one, and `declared` the states that are known."""

    records: Records
    columns: Mapping[str, str]
    weight: Expr | None
    declared: States

    @cached_property
    def bins(self) -> dict[str, Bins]:
        return {name: bins for name in self.columns if (bins := Bins.of(self.declared.get(name)))}

    def raw(self, name: str) -> LabelColumn:
        return self.records.labels(self.columns[name])

    def is_gap(self, name: str) -> Expr:
        return binning.is_gap(self.raw(name)) if name in self.bins else self.raw(name).missing

    def keyed(self, names: Iterable[str]) -> tuple[Expr, dict[str, Expr], Expr | None]:
        """Rows, and over them what to group each variable by, and the weight."""
        keys = {name: self.records.key(self.columns[name]) for name in names}
        if self.bins.keys().isdisjoint(keys):
            return self.records.rows, keys, self.weight
        cells = {} if self.weight is None else {"w": self.weight}
        for at, (name, key) in enumerate(keys.items()):
            cells[f"k{at}"], keys[name] = key, own_cell(f"k{at}")
            if bins := self.bins.get(name):
                raw = self.raw(name)
                cells |= {f"k{at}": binning.word(raw), f"x{at}": binning.number(raw)}
                keys[name] = binning.bin_of(raw, own_cell(f"x{at}"), bins, bins.states, keys[name])
        return chosen(cells, self.records.rows), keys, self.weight and own_cell("w")

    def labels_of(self, name: str, key: Expr) -> LabelColumn:
        """The labels that a column of such keys stands for."""
        if name in self.bins:
            return LabelColumn(key, "VARCHAR", "text")
        return self.records.labels_of(self.columns[name], key)
