"""A tree of steps over a join's factors, as one SELECT: a CTE for each factor and for each step."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlve.compiler.aggregates.expressions import nodes
from sqlve.compiler.aggregates.factors import JoinFactor
from sqlve.compiler.aggregates.finishing import finished, overflow_guard
from sqlve.compiler.aggregates.joins import Join
from sqlve.compiler.aggregates.splitting import Splitter, wide
from sqlve.compiler.aggregates.totals import COUNT, Totals
from sqlve.compiler.algebra.numbers import grouped
from sqlve.compiler.export.statements import comment
from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.sql.rendering import render
from sqlve.compiler.sql.syntax import (
    Expr,
    all_of,
    call,
    column,
    columns,
    distinct_names,
    fill,
    identifier,
    literal,
    select,
    table,
)
from sqlve.compiler.sql.translate_predicates import SPELLED
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.lowering import Cell, Filter, lower_step
from sqlve.compiler.steps.views import UNIT, View
from sqlve.errors import listing
from sqlve.planning.network import Network
from sqlve.planning.steps import Leaf, Relation, Step, postorder

_KEYS = "sqlve_keys"


def _qualified(deferred: Expr, cell: Callable[[str], Expr]) -> Expr:
    """An expression with a cell for each variable. Variables are the columns that name no table."""
    holder = exp.Paren(this=deferred.copy())
    for node in [node for node in nodes(holder) if isinstance(node, exp.Column) and not node.table]:
        node.replace(cell(node.name))
    found: Expr = holder.this
    return found


class Rewrite:
    """A leaf's origin is a `JoinFactor`, or a condition on variables.

    `count_type` holds the counts of the steps. `spell` writes the user's expressions, pretty or not.
    """

    def __init__(
        self, split: Splitter, network: Network, dialect: Dialect, count_type: str, spell: Callable[..., str]
    ) -> None:
        self._split, self._model, self._dialect, self._spell = split, split.model, dialect, spell
        self._layout = Layout(network, dict(enumerate(network.names)), value=COUNT)
        self._numbers = Totals(count_type, is_counted=split.is_counted)
        self._taken = set(re.findall(r"\w+", self._model.join.statement.text.lower()))
        self._ctes: list[str] = []
        self._factors: dict[JoinFactor, View] = {}

    def text(self, root: Relation, names: Sequence[exp.Identifier], is_vast: bool) -> str:
        """`names` are those of the answer's columns."""
        views: dict[Relation, View] = {}
        for factor in self._model.factors.values():  # a parent comes before the tables that read it
            self._factors[factor] = self._factor(factor)
        for relation in postorder([root]):
            if isinstance(relation, Step):
                views[relation] = self._step(relation, [views[found] for found in relation.inputs])
            elif isinstance(relation, Leaf):
                origin = relation.origin
                views[relation] = (
                    self._factors[origin] if isinstance(origin, JoinFactor) else self._filter(relation)
                )
        theirs = self._model.join.select.args.get("with_")
        opening = f"{self._spell(theirs, pretty=True)}," if theirs else "WITH"
        return "\n".join([opening, ",\n".join(self._ctes), self._answer(views[root], names, is_vast)])

    def _define(self, words: str, note: str, body: str, is_shared: bool = False) -> Expr:
        wanted = "sqlve_" + re.sub("[^a-z0-9]+", "_", words.lower())[:48].strip("_")
        name = str(distinct_names([wanted], self._taken)[wanted])
        self._taken.add(name)
        once = "MATERIALIZED " * (is_shared and self._dialect.materializes)
        self._ctes.append(f"{comment(note)}\n{name} AS {once}{body}")
        return table(name)

    def _factor(self, factor: JoinFactor) -> View:
        names, alias = self._model.names, factor.table.alias
        keys = columns((names[variable] for variable in sorted(factor.links)), _KEYS)
        keys |= {names[variable]: cell.copy() for variable, cell in factor.variables.items()}
        measures = tuple(measure for measure in self._split.measures if measure.name in factor.terms)
        totals = {m.name: call(m.op.name, factor.terms[m.name].copy()) for m in measures}
        count = fill("COUNT(*)") if self._numbers.is_counted else literal(1)
        totals[COUNT] = count if self._numbers.type == "BIGINT" else wide(count)
        rows = grouped(self._rows(factor), keys, totals)
        for total in rows.find_all(exp.Anonymous):  # these are no user's calls, so they need no translation
            if total.parent and total.parent.parent is rows and total.parent.alias in totals:
                total.replace(exp.func(total.name, *total.expressions))
        note = f"The rows of {alias}" + (f" for each {listing(keys)}" if keys else "")
        note += ", with a row of NULLs where there is no match" if factor.parent else ""
        is_shared = any(other.parent is factor for other in self._model.factors.values())
        stored = self._define(alias, note, self._spell(exp.Subquery(this=rows), pretty=True), is_shared)
        return View(stored, factor.scope, replace(self._numbers, measures=measures), 1)

    def _rows(self, factor: JoinFactor) -> exp.Select:
        item, where = factor.table.item.copy(), [found.copy() for found in factor.filters]
        if factor.parent is None:
            rows = select({}, where=where)
            rows.set("from_", exp.From(this=item))
            return rows
        links = columns(self._model.names[variable] for variable in sorted(factor.links))
        parent = self._factors[factor.parent].query
        keys = select(links, parent, distinct=True) if links else select({"one": literal(1)})
        on = [_qualified(found, lambda name: column(name, _KEYS)) for found in factor.on]
        return select({}, keys, _KEYS, [exp.Join(this=item, side="LEFT", on=all_of(on))], where)

    def _filter(self, leaf: Leaf) -> View:
        def attach(_: str, cell: Cell) -> tuple[list[exp.Join], list[Expr], Expr]:
            assert isinstance(leaf.origin, exp.Expr)
            condition = _qualified(leaf.origin, lambda name: cell(self._model.names.index(name)))
            return [], [exp.Paren(this=exp.Var(this=self._spell(condition)))], exp.Null()

        return Filter(exp.Null(), leaf.scope, UNIT, 0, attach=attach)

    def _step(self, step: Step, inputs: Sequence[View]) -> View:
        held = {name for view in inputs for name in view.numbers.columns}
        numbers = replace(self._numbers, measures=tuple(m for m in self._split.measures if m.name in held))
        view = lower_step(step, inputs, [view.numbers for view in inputs], numbers, self._layout)
        self._match_nulls(view.query)
        network = self._layout.network
        gone, kept = network.named(step.cluster - step.scope), listing(network.named(step.scope))
        note = f"Sum out {listing(gone)}" if gone else "Combine these"
        body = render(exp.Subquery(this=view.query), self._dialect, pretty=True)
        name = "_".join(["sum", *gone[:2]]) if gone else "product"
        return replace(view, query=self._define(name, f"{note}, leaving {kept}" if kept else note, body))

    def _match_nulls(self, query: Expr) -> None:
        """The right side of a LEFT JOIN has a row for each value of the left, and NULL is one of them."""
        for joined in query.args.get("joins") or ():
            for match in list(joined.find_all(exp.EQ)):
                if self._model.names.index(match.this.name) not in self._model.keys:
                    match.replace(exp.NullSafeEQ(**match.args, **{SPELLED: "SAME"}))

    def _answer(self, last: View, names: Sequence[exp.Identifier], is_vast: bool) -> str:
        def on_last(deferred: Expr) -> Expr:
            return _qualified(deferred, lambda name: column(name, "t"))

        def written(node: Expr) -> Expr:
            return exp.Var(this=render(node, self._dialect))

        answer = self._split.answer.copy()
        for key in "expressions", "where", "group", "having", "qualify", "order":
            found = answer.args.get(key)
            answer.set(key, [*map(on_last, found)] if isinstance(found, list) else found and on_last(found))
        for place in list(answer.find_all(exp.Placeholder)):
            found = self._split.calls[int(place.name.removeprefix("call"))]
            place.replace(written(finished(found, self._dialect, lambda c: self._spell(on_last(c)), is_vast)))
        answer.set(
            "expressions", [exp.Alias(this=e, alias=n.copy()) for e, n in zip(answer.expressions, names)]
        )
        answer.set("from_", exp.From(this=exp.alias_(last.query, identifier("t"), table=True)))
        if guard := overflow_guard(self._dialect):
            answer.where(written(guard), copy=False)
        return self._spell(answer, pretty=True)


def output_names(join: Join, given: Sequence[str], dialect: Dialect) -> list[exp.Identifier]:
    """The user's own spelling where there is one, and otherwise the names that the engine has `given`."""
    names = []
    for index, output in enumerate(join.statement.tree.expressions if join.statement.tree else ()):
        own = (
            output.args["alias"] if output.alias else output.this if isinstance(output, exp.Column) else None
        )
        if own is None or (given and dialect.name == join.statement.dialect.name):
            name = given[index] if given else (output.find(exp.AggFunc) or output).key
            own = identifier(
                dialect.column_name(name), quoted=not (own and own.name == name and not own.quoted)
            )
        names.append(own)
    return names
