"""Look at a model: its factors, and the rows of each."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlve.engines import Scratch, engine_for
from sqlve.errors import InputError, listing
from sqlve.explaining.factor_rows import factor_table, fills_defaults, listed_table
from sqlve.model import Factor, Kind, Model, Rows, Stored
from sqlve.model.arguments import as_whole_number
from sqlve.model.interventions import states_alone
from sqlve.model.kinds.noisy import NoisyMax
from sqlve.model.kinds.structure import Choice
from sqlve.model.model import check_model
from sqlve.results.table import SHOWN_ROWS, Table
from sqlve.results.text import shown
from sqlve.verbs.cte_cons import solutions

if TYPE_CHECKING:
    import pandas as pd


def show(model: Model, name: str | None = None, limit: int | None = None, *, engine: Any = None) -> Table:
    """The rows of `model.factor(name)`, or those that it permits if it is a rule. By default, the factors.

    >>> show(rain, "rain")
    rain    p
    yes   0.2
    no    0.8
    """
    check_model(model)
    limit = None if limit is None else as_whole_number(limit, "limit")
    factor = None if name is None else model.factor(name)
    if factor is not None and _is_rule(factor):
        return solutions(_alone(factor, model), limit, engine=engine)
    with Scratch(engine_for(engine)) as scratch:
        if factor is not None:
            return factor_table(factor, scratch, limit)
        factors = model.factors[:limit]
        data = {
            "name": [factor.child or factor.title for factor in factors],
            "kind": [factor.kind.value for factor in factors],
            "variables": [listing(factor.scope) for factor in factors],
            "source": [str(f.source) if isinstance(f.source, Stored) else "" for f in factors],
        }
        return listed_table(data, scratch, limit)


def _is_rule(factor: Factor) -> bool:
    return not isinstance(factor.source, Rows | Stored | NoisyMax | Choice)


def _alone(rule: Factor, model: Model) -> Model:
    """A model of just this rule, in which its variables have the states that they have now."""
    definitions = {factor.child: factor for factor in model.factors if factor.kind is Kind.DEFINE}
    factors = [rule]
    for factor in factors:  # a defined variable has states only by way of its definition
        factors += [
            found for name in factor.scope if (found := definitions.get(name)) and found not in factors
        ]
    names, closed = dict.fromkeys(name for factor in factors for name in factor.scope), model.closed_domains
    for name in model.open.intersection(names):
        factors += states_alone(list(model.factors), name)
    return Model(factors, {name: closed[name] for name in names if name in closed}, over=rule.scope)


def described(factor: Factor, table: Table, limit: int) -> str:
    """A factor's title, `limit` of its rows, and what absent rows mean. `table` has any further row too."""
    lines = [shown(factor.title), *list(table.lines())[: limit + 1]]
    if len(table) > limit:
        rows = None if fills_defaults(factor) else factor.source
        lines.append(f"... {len(rows):,} rows in all" if isinstance(rows, Rows) else "... and more rows")
    return "\n".join([*lines, *_notes(factor)])


def _notes(factor: Factor) -> list[str]:
    notes = []
    if factor.kind is Kind.FORBIDDEN:
        notes.append("These rows are forbidden.")
    elif isinstance(factor.source, NoisyMax):
        notes.append("The child is the greatest effect. The rows without a cause are the leak.")
    elif factor.kind is Kind.COSTS and factor.default is not None:
        notes.append(f"An absent row costs {shown(factor.default)}.")
    elif isinstance(factor.default, str) and not fills_defaults(factor):
        notes.append("An absent row weighs the default of its parents.")
    elif isinstance(factor.default, float) and factor.default:
        notes.append(f"An absent row weighs {shown(factor.default)}.")
    if factor.unseen == "uniform" and factor.parents:
        notes.append("Under parents that have no rows, all states are equally likely.")
    return notes


class FactorViewer:
    """What a `Factor` prints, and gives to pandas."""

    def text(self, factor: Factor) -> str:
        if _is_rule(factor):
            return "\n".join(dict.fromkeys(map(shown, [factor.title, replace(factor, name=None).title])))
        try:
            return described(factor, self._table(factor, None, SHOWN_ROWS + 1), SHOWN_ROWS)
        except InputError as error:
            if not isinstance(factor.source, Stored):
                raise
            in_engine = "its rows are in an engine; pass that to sqlve.show(model, name, engine=)"
            cause = in_engine if factor.source.kind in ("table", "sql") else error
            return f"{shown(factor.title)}\n({shown(cause)})"

    def frame(self, factor: Factor, engine: Any) -> "pd.DataFrame":
        return self._table(factor, engine if isinstance(factor.source, Stored) else None, None).to_pandas()

    def _table(self, factor: Factor, engine: Any, limit: int | None) -> Table:
        with Scratch(engine_for(engine)) as scratch:
            return factor_table(factor, scratch, limit)
