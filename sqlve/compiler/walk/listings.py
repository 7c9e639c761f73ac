"""The last SELECT of a walk: its assignments with their labels, in the order that each verb promises."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlglot import exp

from sqlve.compiler.sql.syntax import Expr, column, fill, literal, select
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.lowering import state_order
from sqlve.compiler.steps.run import Run
from sqlve.compiler.steps.views import View
from sqlve.model.rows import Number
from sqlve.planning.steps import Relation

SORTED_VARIABLES = 256  # rows that tie on so many come in the order of their keys, which is quicker


@dataclass(frozen=True)
class Listing:
    """The `rows` that a walk has made, to be shown with a column for each of `names`."""

    run: Run
    rows: View
    layout: Layout
    names: Mapping[int, str]
    limit: int | None

    def unordered(self) -> exp.Select:
        outputs, joins = answers.labelled(self.run, self.rows, self.layout, self.names)
        return select(outputs, self.rows.query, joins=joins, limit=self.limit)

    def in_draw_order(self) -> Expr:
        query, by_draw = self.unordered(), [column("draw", "t")]
        if self.run.keeps_order and not query.args.get("joins"):  # keys sort far quicker than labels
            in_order = select({}, query.args["from_"].this, order=by_draw)
            query.set("from_", select({}, in_order).args["from_"])
            query.set("limit", None)
        else:
            query.set("order", exp.Order(expressions=by_draw))
        return query

    def best_first(self, root: Relation, reading: Reading, bound: Number | None) -> Expr:
        run, query = self.run, self.unordered()
        best = answers.scalar(run.rows(root), run.layout, literal(None))
        value = fill(":best + t.regret" if reading is Reading.COST else ":best - t.regret", best=best)
        query.append("expressions", exp.alias_(value, reading.value))
        query.set(
            "order", exp.Order(expressions=[run.numbers.rank(column("regret", "t")), *self._by_state()])
        )
        if bound is not None:
            query.set("where", exp.Where(this=fill(":v < :bound", v=value, bound=literal(bound))))
        return query

    def _by_state(self) -> list[Expr]:
        variables = sorted(self.rows.scope)
        rest = self.layout.keys(frozenset(variables[SORTED_VARIABLES:]), [("t", self.rows.scope)])
        return [*state_order(variables[:SORTED_VARIABLES], self.layout, "t"), *rest.values()]
