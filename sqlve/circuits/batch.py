"""Rows of evidence on one model, and their columns as codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlve.circuits.projections import code_column
from sqlve.compiler.algebra.semirings import Arithmetic, Weights
from sqlve.compiler.sql.syntax import (
    Columns,
    Expr,
    bit_or,
    column,
    columns,
    equal,
    fill,
    join,
    literal,
    select,
)
from sqlve.compiler.steps.catalog import Catalog
from sqlve.compiler.tables import binning
from sqlve.compiler.tables.labels import UNKNOWN, LabelColumn
from sqlve.model.bins import Bins
from sqlve.model.evidence import Observation
from sqlve.model.labels import INSTANT
from sqlve.model.variable import mixed_type_classes
from sqlve.planning.orders.search import Elimination
from sqlve.planning.steps import Op
from sqlve.runtime.problem import Order, Task, simplified
from sqlve.runtime.structured import open_choices, require_choices
from sqlve.sources.binding import Binding

COMPARED_STATES = 24  # a join finds a label among more sooner than comparing it with each


@dataclass(frozen=True)
class Batch:
    """`evidence` holds for every row. `observed` has the column of each variable that rows may observe."""

    binding: Binding
    observed: Mapping[int, LabelColumn]
    rows: int
    evidence: Sequence[Observation] = ()
    order: Order = "auto"
    live: bool = True
    """Whether what the engine's tables hold today may be relied on."""
    arithmetic: Arithmetic = field(default_factory=Weights)

    @property
    def is_normalized(self) -> bool:
        """Weights become probabilities. Another semiring has no division, so its values stay as they are."""
        return isinstance(self.arithmetic, Weights)

    def summing(self, asked: Sequence[int], keep: Sequence[int] = ()) -> Task:
        """What is barren whichever columns a row fills in is pruned."""
        names = self.binding.names
        needed = tuple(names[variable] for variable in (*asked, *self.observed))
        kept = tuple(names[variable] for variable in keep)
        return Task(Op.SUM, self.arithmetic, kept, needed=needed if self.is_normalized else None)

    def elimination(self, task: Task) -> Elimination:
        """No state is ruled out, as a row may have any. A row may also make a decision."""
        found, _ = simplified(
            self.binding, replace(task, leaves_choices=True), self.evidence, propagate=False
        )
        leaves = (leaf for leaf in found.network.leaves if not leaf.scope <= self.observed.keys())
        require_choices((leaf.factor for leaf in leaves), self.evidence)
        return found

    def coded(self, rows: Expr, carried: Columns, catalog: Catalog, for_circuit: bool = True) -> Expr:
        """The `carried` cells, a code for each observed variable, and `known`, which is negative if a
        label is not a state. Unless `for_circuit`, a variable whose states stay in the engine has its label.
        """
        cells, joins, signs, binned = dict(carried), [], [], {}
        for variable, labels in self.observed.items():
            domain, name, alias = self.binding.domains[variable], code_column(variable), f"s{variable}"
            found = fill("CAST(:code + 1 AS INT)", code=column("code", alias))
            kind = self.binding.types[self.binding.names[variable]]
            if INSTANT in (classes := {kind.type_class, labels.type_class}) and classes & {
                "timestamp",
                "date",
            }:
                places = {kind.type_class: "the model", labels.type_class: "the rows"}
                raise mixed_type_classes(self.binding.names[variable], places)
            if isinstance(domain.labels, Sequence) and (bins := Bins.of(domain.labels)):
                cells |= {name: binning.word(labels), f"x{variable}": binning.number(labels)}
                binned[name] = binning.code(labels, column(f"x{variable}", "t"), column(name, "t"), bins)
                signs.append(column(name, "t"))
                continue
            if domain.columns:
                value = labels.read_as(kind)
                listed = catalog.states(domain)
                if not (for_circuit and catalog.coded(domain)):
                    cells[name], name = column("label", alias), f"known{variable}"
                    found = fill("CASE WHEN :label IS NOT NULL THEN 0 END", label=column("label", alias))
            else:
                assert isinstance(domain.labels, Sequence)
                value, codes = labels.spellings(domain.labels)
                if len(codes) <= COMPARED_STATES:
                    cells[name] = labels.coded(value, codes)
                    signs.append(column(name, "t"))
                    continue
                listed = catalog.upload({"label": list(codes), "code": list(codes.values())}, None)
            joins.append(join(listed, alias, [equal(column("label", alias), value)], "LEFT"))
            template = "CASE WHEN :missing THEN 0 ELSE COALESCE(:found, :unknown) END"
            cells[name] = fill(template, missing=labels.missing, found=found, unknown=UNKNOWN)
            signs.append(column(name, "t"))
        model = self.binding.model
        for decision in self.observed.keys() & model.positions(open_choices(model.factors, self.evidence)):
            signs.append(fill(":code - 1", code=column(code_column(decision), "t")))  # a gap is no choice
        kept = columns([*carried, *map(code_column, self.observed)], "t")
        read = select(cells or {"one": literal(1)}, rows, joins=joins)
        return select({**kept, "known": bit_or(signs)}, select(kept | binned, read) if binned else read)
