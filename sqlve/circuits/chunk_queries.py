"""The SQL around steps that have the row as a variable: a chunk goes in, and an answer for each row out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlve.circuits.batch import Batch
from sqlve.circuits.patterns import is_gap
from sqlve.circuits.projections import code_column, completion_column, probability_column
from sqlve.compiler.algebra.numbers import Logs
from sqlve.compiler.sql.syntax import (
    Expr,
    call,
    column,
    equal,
    fill,
    join,
    literal,
    select,
    union_all,
)
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.run import Run
from sqlve.compiler.steps.views import UNIT, View
from sqlve.model import State
from sqlve.planning.steps import Leaf, Relation


@dataclass(frozen=True)
class Chunk:
    """Some `rows`, and the run in which their number `r` is the variable `row`."""

    run: Run
    rows: Expr
    row: int

    def every_row(self, leaf: Leaf) -> View:
        return self._indicator(leaf, select(self.run.layout.pack({self.row: column("r", "t")}), self.rows))

    def evidence(self, batch: Batch, variable: int, leaf: Leaf) -> View:
        """The state that each row observes, or all states if it has a gap."""
        run, own = self.run, column(code_column(variable), "t")
        domain = run.network.domains[variable]
        cell = column("code" if run.catalog.coded(domain) else "label", "s")
        keys, states = (
            run.layout.pack({self.row: column("r", "t"), variable: cell}),
            run.catalog.states(domain),
        )
        gap = [is_gap(batch, variable)] if variable in batch.observed else []
        parts = [select(keys, self.rows, joins=[join(states, "s", [])], where=gap)]
        if gap:
            same = equal(column("label", "s") if domain.columns else fill("s.code + 1"), own)
            parts.append(select(keys, self.rows, joins=[join(states, "s", [same])]))
        return self._indicator(leaf, union_all(parts))

    def _indicator(self, leaf: Leaf, query: Expr) -> View:
        sparse = leaf.rows < self.run.network.cells(leaf.scope)
        return View(query, leaf.scope, UNIT, leaf.rows, low=0, high=0, measured=True, sparse=sparse)

    def _by_row(self, relation: Relation, alias: str, aggregates: Mapping[str, Expr]) -> exp.Join:
        cells = {"r": self.run.layout.cell(self.row, "t"), **aggregates}
        on_row = select(cells, self.run.rows(relation).query, group=[literal(1)])
        return join(on_row, alias, [equal(column("r", alias), column("r", "t"))])

    def _with_total(self, total: Relation) -> exp.Join:
        return self._by_row(total, "z", {"log_z": call("MAX", column(self.run.layout.value, "t"))})

    def posteriors(
        self,
        total: Relation,
        beliefs: Mapping[int, Relation],
        targets: Mapping[int, Sequence[State]],
        log_z: Expr | None,
    ) -> Expr:
        """Without `log_z`, the values are not normalized."""
        joins, share = [self._with_total(total)], ":v"
        cells: dict[str, Expr] = {"pattern": column("pattern", "t"), "log_p": column("log_z", "z")}
        if log_z is not None:
            cells["log_p"] = fill("z.log_z - :total", total=log_z)
            share = "CASE WHEN :v IS NULL THEN 0e0 ELSE EXP(LEAST(:v - z.log_z, 0)) END"
        for variable, states in targets.items():
            alias, pivot = f"b{variable}", _pivot(self.run.layout, variable, states)
            joins.append(self._by_row(beliefs[variable], alias, pivot))
            cells |= {name: fill(share, v=column(name, alias)) for name in pivot}
        return select(cells, self.rows, joins=joins)

    def completions(self, chosen: View, layout: Layout, completed: Sequence[int]) -> Expr:
        cells, joins = answers.labelled(
            self.run, chosen, layout, {v: completion_column(v) for v in completed}
        )
        joins.append(join(self.rows, "p", [equal(column("r", "p"), layout.cell(self.row, "t"))]))
        return select({"pattern": column("pattern", "p"), **cells}, chosen.query, joins=joins)

    def log_likelihood(self, total: Relation) -> Expr:
        return select({"n": fill("SUM(t.w * z.log_z)")}, self.rows, joins=[self._with_total(total)])

    def weights_over(self, total: Relation) -> View:
        """Each row's weight `w` over its total. It is stored, since slices would drop the total's table."""
        layout = self.run.layout
        cells = layout.pack({self.row: column("r", "t")}) | {layout.value: fill("LN(t.w) - z.log_z")}
        query = select(cells, self.rows, joins=[self._with_total(total)])
        stored = self.run.store(query, "weights", "Weighing the rows")
        return View(stored, frozenset([self.row]), Logs(), self.run.network.sizes[self.row])

    def counts(self, belief: Relation, variables: Sequence[int]) -> Expr:
        """The code of each variable, and then the count."""
        layout = self.run.layout
        cells = {f"c{variable}": layout.cell(variable, "t") for variable in variables}
        cells["n"] = fill("EXP(:v)", v=column(layout.value, "t"))
        return select(cells, self.run.rows(belief).query)


def _pivot(layout: Layout, variable: int, states: Sequence[State]) -> dict[str, Expr]:
    return {
        probability_column(variable, code): fill(
            "MAX(CASE WHEN :cell = :state THEN :v END)",
            cell=layout.cell(variable, "t"),
            state=literal(state if variable in layout.labelled else code),
            v=column(layout.value, "t"),
        )
        for code, state in enumerate(states)
    }
