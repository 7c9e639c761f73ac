"""Queries on the type and the values of a numeric expression."""

from collections.abc import Sequence

from sqlve.compiler.queries.rows import null_of
from sqlve.compiler.queries.states import on_states
from sqlve.compiler.sql.syntax import Expr, cast, column, fill, join, literal, select
from sqlve.compiler.sql.translate_predicates import true_division
from sqlve.model.expressions.predicate import Predicate


def as_double(term: Expr, is_truth: bool) -> Expr:
    return cast(cast(term, "INT") if is_truth else term, "DOUBLE")


def on_nulls(term: Predicate, types: Sequence[str]) -> Expr:
    """A query that has the term's type, given those of its variables."""
    states = [select({"label": null_of(kind)}) for kind in types]
    return _for_each({"v": true_division(on_states(term))}, states)


def finite_values(term: Predicate, states: Sequence[Expr]) -> Expr:
    """For DuckDB: a code for each variable and the term's value, wherever it has one."""
    codes = {f"c{index}": column("code", f"s{index}") for index in range(len(states))}
    rows = _for_each({**codes, "v": fill("TRY(:term)", term=true_division(on_states(term)))}, states)
    return select({}, rows, where=[fill("ISFINITE(v)")], order=[column(name) for name in codes])


def _for_each(outputs: dict[str, Expr], states: Sequence[Expr]) -> Expr:
    joins = [join(listed, f"s{index}", []) for index, listed in enumerate(states)]
    return select(outputs, select({"one": literal(1)}), joins=joins)
