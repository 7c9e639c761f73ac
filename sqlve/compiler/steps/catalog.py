"""The tables behind a plan's leaves, for a live run and for a script alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from math import log
from typing import Any

import numpy as np
from sqlglot import exp

from sqlve.compiler.algebra.numbers import Additive, Numbers, Scaled
from sqlve.compiler.sql.syntax import Expr, column, columns, equal, fill, join, literal, select
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.lowering import Cell, Filter
from sqlve.compiler.steps.views import UNIT, View
from sqlve.compiler.tables.factor_tables import Source, open_states
from sqlve.model import Kind, Rows
from sqlve.model.expressions.predicate import Predicate
from sqlve.planning.network import Domain, Network
from sqlve.planning.steps import Leaf

RAW_COSTS = Additive("")  # of whatever type the table has
LISTED_LABELS = 64  # so many are written out in a statement


class Catalog(ABC):
    """Makes each table once. A column of a table holds codes if its domain is `coded`, else labels."""

    def __init__(self) -> None:
        self._made: dict[object, Expr] = {}

    @abstractmethod
    def raw(self, source: Source) -> Expr:
        """The user's table."""

    @abstractmethod
    def materialize(self, query: Expr, name: str, small: bool) -> Expr:
        """Something to read a query's rows from many times. Only `small` results may be copied."""

    @abstractmethod
    def upload(self, data: Mapping[str, Any], name: str | None) -> Expr:
        """Columns from memory as a table. One without a name is read once."""

    @abstractmethod
    def coded(self, domain: Domain) -> bool: ...

    def is_small(self, source: Source) -> bool:
        return all(self.coded(domain) for domain in source.domains)

    def listed(self, source: Source) -> Expr:
        return source.listed(self.raw(source), self.states, source.repeats)

    def states(self, domain: Domain) -> Expr:
        """A row for each state: its `label` and, unless the domain is open and not coded, its `code`."""
        if domain not in self._made:
            if domain.columns:
                sources = [(source, index) for source, index in domain.columns if isinstance(source, Source)]
                parts: list[Expr] = [select({"label": s.keys[index]}, self.raw(s)) for s, index in sources]
                self._made[domain] = self.materialize(
                    open_states(parts, self.coded(domain)), "states", self.coded(domain)
                )
            else:
                data = {"code": np.arange(domain.size, dtype=np.int32), "label": list(domain.labels)}
                self._made[domain] = self.upload(data, "states" if domain.size > 16 else None)
        return self._made[domain]

    def sums(self, source: Source) -> Expr:
        if (source, "sums") not in self._made:
            self._made[source, "sums"] = self.materialize(
                source.sums(self.listed(source), self.states), "sums", True
            )
        return self._made[source, "sums"]

    def prepared(self, source: Source) -> Expr:
        if source not in self._made:
            sums = None if source.child is None else self.sums(source)
            coded = [self.coded(domain) for domain in source.domains]
            query = source.prepared(self.listed(source), sums, self.states, coded)
            self._made[source] = self.materialize(query, "rows", self.is_small(source))
        return self._made[source]

    def table(self, leaf: Leaf, network: Network, names: Sequence[str]) -> Expr:
        """A leaf's rows. `names` are those of its key columns and its value column."""
        rows, domains = leaf.table, [network.domains[variable] for variable in leaf.variables]
        if isinstance(rows, Source):
            return self.prepared(rows)
        if not isinstance(rows, Rows):
            cell = column("code" if self.coded(domains[0]) else "label")
            return select({names[0]: cell}, self.states(domains[0]))
        key = (rows, *names, *domains)
        if key not in self._made:
            data: dict[str, Any] = {
                name: codes if self.coded(domain) else [domain.labels[code] for code in codes.tolist()]
                for name, domain, codes in zip(names, domains, rows.codes.T)
            }
            if rows.values is not None or leaf.is_filter or not data:
                data[names[-1]] = np.zeros(len(rows), np.int8) if rows.values is None else rows.values
            if leaf.is_filter and leaf.child is not None:
                data["d"] = np.zeros(len(rows)) if rows.defaults is None else rows.defaults
            self._made[key] = self.upload(data, "rows" if leaf.in_place else None)
        return self._made[key]

    def view(self, leaf: Leaf, layout: Layout) -> View:
        """A leaf in the plan's layout, with its evidence applied."""
        network = layout.network
        numbers, low, high = value_form(leaf)
        names = [*(f"c{index}" for index in range(len(leaf.variables))), "v"]
        if leaf.is_filter:
            attach = (
                self._test(leaf, layout)
                if isinstance(leaf.table, Predicate)
                else self._look_up(leaf, layout, names)
            )
            return Filter(exp.Null(), leaf.scope, numbers, 0, (), low, high, measured=True, attach=attach)
        if not leaf.in_place and not layout.fields:
            names = [
                *(layout.labelled[variable] for variable in leaf.variables),
                "p" if numbers != RAW_COSTS else "cost",
            ]
        cells, where = {}, []
        for name, variable in zip(names, leaf.variables):
            if variable in leaf.scope:
                cells[variable] = column(name, "t")
            if leaf.in_place and len(network.live.get(variable, ())) in range(1, 257):
                live = [layout.constant(variable, code) for code in network.live[variable].tolist()]
                test = ":c = :one" if len(live) == 1 else ":c IN (:all)"
                where.append(fill(test, c=column(name, "t"), one=live[0], all=live))
        outputs = layout.pack(cells)
        if numbers != UNIT:
            outputs[layout.value] = column(names[-1], "t")
        query = select(outputs or {"present": literal(1)}, self.table(leaf, network, names), where=where)
        sparse = leaf.rows < network.cells(leaf.scope)
        return View(
            query, leaf.scope, numbers, leaf.rows, (), low, high, numbers == UNIT or not where, sparse
        )

    def label(self, variable: int, cell: Expr, alias: str, network: Network) -> tuple[Expr, list[exp.Join]]:
        """The label of a cell, and the join that it needs."""
        domain = network.domains[variable]
        if not self.coded(domain):
            return cell, []
        if not domain.columns and domain.size <= LISTED_LABELS:
            labels = [literal(label) for label in domain.labels]
            return fill("LIST_EXTRACT([:labels], :cell + 1)", labels=labels, cell=cell), []
        return column("label", alias), [
            join(self.states(domain), alias, [equal(column("code", alias), cell)])
        ]

    def _test(self, leaf: Leaf, layout: Layout) -> Any:
        def attach(alias: str, cell: Cell) -> tuple[list[exp.Join], list[Expr], Expr]:
            assert isinstance(leaf.table, Predicate)
            labels, joins = {}, []
            for name, variable in zip(leaf.table.variables, leaf.variables):
                labels[name], needed = self.label(
                    variable, cell(variable), f"{alias}_{variable}", layout.network
                )
                joins += needed
            return joins, [applied(leaf.table, labels)], exp.Null()

        return attach

    def _look_up(self, leaf: Leaf, layout: Layout, names: list[str]) -> Any:
        def attach(alias: str, cell: Cell) -> tuple[list[exp.Join], list[Expr], Expr]:
            rows, keyed = self.table(leaf, layout.network, names), dict(zip(names, leaf.variables))

            def left_join(relation: Expr, name: str) -> exp.Join:
                return join(
                    relation, name, [equal(column(key, name), cell(v)) for key, v in keyed.items()], "LEFT"
                )

            joins, choices = [left_join(rows, alias)], [column("v", alias), literal(leaf.absent)]
            if leaf.measure is None:
                return joins, [fill(":v IS NULL", v=choices[0])], exp.Null()
            if leaf.child is not None:
                keyed = {key: variable for key, variable in keyed.items() if variable != leaf.child}
                joins.append(
                    left_join(select(columns([*keyed, "d"]), rows, distinct=True), f"{alias}_parents")
                )
                if isinstance(leaf.table, Source):
                    choices[1] = fill("1e0 / :size", size=leaf.table.child_states(self.states))
                choices.insert(1, column("d", f"{alias}_parents"))
            value = exp.Coalesce(this=choices[0], expressions=choices[1:])
            return joins, [fill(":v > 0", v=value)] if leaf.measure is Kind.WEIGHTS else [], value

        return attach


def applied(predicate: Predicate, labels: Mapping[str, Expr]) -> Expr:
    """A predicate with an expression for each of its variables."""
    return predicate.condition.transform(
        lambda node: labels[node.name].copy() if isinstance(node, exp.Column) else node
    )


def value_form(leaf: Leaf) -> tuple[Numbers, float, float]:
    """The form of a leaf's values, and bounds on their logarithms."""
    if not leaf.weighted:
        return UNIT, 0, 0
    if leaf.measure is Kind.COSTS:
        return RAW_COSTS, 0, 0
    weights = [] if leaf.absent is None else [float(leaf.absent)]
    if isinstance(leaf.table, Source):
        weights += [float(leaf.table.least), float(leaf.table.most), *leaf.table.default_range]
    elif isinstance(leaf.table, Rows):
        weights += leaf.table.weight_range
    logs = [log(weight) for weight in weights if weight > 0] or [0]
    slack = 0.02 if leaf.child is not None else 0  # for normalizing
    return Scaled(), min(logs) - slack, max(logs) + slack
