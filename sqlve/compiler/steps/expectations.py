"""The last SELECTs of `expect`: the mean of each term under its belief, and the sum of those."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlve.compiler.algebra.numbers import grouped
from sqlve.compiler.sql.syntax import Expr, column, columns, equal, fill, join, literal, over, select
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.catalog import applied
from sqlve.compiler.steps.levels import Pool
from sqlve.compiler.steps.run import Run
from sqlve.model.expressions.predicate import Predicate
from sqlve.planning.steps import Leaf, Relation

# A tiny weight may meet a vast value, and PostgreSQL takes a product that underflows for an error.
_WEIGHED = """CASE WHEN t.amount = 0 THEN 0e0
    WHEN t.log_share > -300 AND ABS(t.amount) > 1e-100 THEN t.amount * EXP(t.log_share)
    ELSE SIGN(t.amount) * EXP(t.log_share + LN(ABS(t.amount))) END"""


def mean(run: Run, term: Leaf, belief: Relation, root: Relation) -> Expr:
    """For each key of the root, the term's `mean`. It is NULL if the term may be NULL or not finite."""
    amount, joins = amount_of(run, term, belief)
    keys = run.layout.keys(root.scope, [("t", belief.scope)])
    cells = {**keys, "amount": amount, "weight": column(run.layout.value, "t")}
    return _means(select(cells, run.rows(belief).query, joins=joins), list(keys), [])


def pooled_means(pool: Pool, amounts: Mapping[int, Expr], root: Relation) -> Expr:
    """The same for many terms, by the numbers of their beliefs in the pool."""
    anything = frozenset(pool.layout.fields)
    keys, number = pool.layout.keys(root.scope, [("t", anything)]), column("f", "t")
    amount = exp.Case(
        ifs=[exp.If(this=equal(number, literal(f)), true=found) for f, found in amounts.items()]
    )
    cells = {**keys, "f": number, "amount": amount, "weight": column("v", "t")}
    is_asked = fill("t.f IN (:numbers)", numbers=list(map(literal, amounts)))
    return _means(select(cells, pool.cells, where=[is_asked]), list(keys), ["f"])


def _means(amounts: Expr, names: Sequence[str], apart: Sequence[str]) -> Expr:
    """A row for each combination of the columns `names` and `apart`, though only the first are shown."""
    groups = columns([*names, *apart], "t")
    log_share = fill("t.weight - :top", top=over(fill("MAX(t.weight)"), groups.values()))
    rows = select({**groups, "amount": column("amount", "t"), "log_share": log_share}, amounts)
    template = (
        "CASE WHEN COUNT(CASE WHEN ISFINITE(t.amount) THEN 1 END) = COUNT(*)"
        " THEN SUM(:weighed) / SUM(EXP(t.log_share)) END"
    )
    outputs = {**columns(names, "t"), "mean": fill(template, weighed=fill(_WEIGHED))}
    return select(outputs, rows, group=list(groups.values()))


def amount_of(run: Run, term: Leaf, belief: Relation) -> tuple[Expr, list[exp.Join]]:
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
