"""The last SELECTs of `expect`: the mean of each term under its belief, and the sum of those."""

from collections.abc import Mapping

from sqlglot import exp

from sqlve.compiler.algebra.numbers import grouped
from sqlve.compiler.sql.syntax import Expr, call, column, columns, equal, fill, join, over, select
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.catalog import applied
from sqlve.compiler.steps.run import Run
from sqlve.model.predicate import Predicate
from sqlve.planning.steps import Leaf, Relation

# A tiny weight may meet a vast value, and PostgreSQL takes a product that underflows for an error.
_WEIGHED = """CASE WHEN t.amount = 0 THEN 0e0
    WHEN t.log_share > -300 AND ABS(t.amount) > 1e-100 THEN t.amount * EXP(t.log_share)
    ELSE SIGN(t.amount) * EXP(t.log_share + LN(ABS(t.amount))) END"""


def mean(run: Run, term: Leaf, belief: Relation, root: Relation) -> Expr:
    """For each key of the root, the term's `mean`. It is NULL if the term may be NULL or not finite."""
    layout, view = run.layout, run.rows(belief)
    keys = layout.keys(root.scope, [("t", view.scope)])
    amount, joins = _amount(run, term, belief)
    weight = column(layout.value, "t")
    log_share = fill(":v - :top", v=weight, top=over(call("MAX", weight), keys.values()))
    rows = select({**keys, "amount": amount, "log_share": log_share}, view.query, joins=joins)
    template = (
        "CASE WHEN COUNT(CASE WHEN ISFINITE(t.amount) THEN 1 END) = COUNT(*)"
        " THEN SUM(:weighed) / SUM(EXP(t.log_share)) END"
    )
    return grouped(select({}, rows), columns(keys, "t"), {"mean": fill(template, weighed=fill(_WEIGHED))})


def _amount(run: Run, term: Leaf, belief: Relation) -> tuple[Expr, list[exp.Join]]:
    """The term's value in each row of its belief, and the joins that it needs."""
    layout, observed = run.layout, run.network.observed
    if isinstance(term.table, Predicate):
        names = dict(zip(term.variables, term.table.variables))
        labels, joins = answers.labelled(run, run.rows(belief), layout, names)
        return applied(term.table, labels), joins
    cells = {
        f"c{index}": layout.cell(v, "t") if v in belief.scope else layout.constant(v, observed[v])
        for index, v in enumerate(term.variables)
    }
    listed = run.catalog.table(term, run.network, [*cells, "v"])
    on = [equal(column(name, "a"), cell) for name, cell in cells.items()]
    return column("v", "a"), [join(listed, "a", on, "LEFT")]


def undefined(means: Expr) -> Expr:
    return select({}, means, where=[fill("t.mean IS NULL OR NOT ISFINITE(t.mean)")])


def total(run: Run, means: Expr, root: Relation, names: Mapping[int, str]) -> Expr:
    """A column for each of the named variables, and the sum of the means."""
    keys = run.layout.keys(root.scope, [("t", root.scope)])
    sums = grouped(select({}, means), keys, {"total": fill("SUM(t.mean)")})
    outputs, joins = answers.labelled(run, run.rows(root), run.layout, names)
    outputs[Reading.EXPECTATION.column] = column("total", "t")
    return select(outputs, sums, joins=joins, order=answers.row_order(run, root, names))
