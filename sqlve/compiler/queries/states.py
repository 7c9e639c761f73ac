"""Queries on the states of variables, which a catalog lists with the columns `code` and `label`."""

from collections.abc import Iterable, Sequence

from sqlve.compiler.sql.syntax import Expr, Name, column, fill, join, literal, select
from sqlve.compiler.steps.catalog import Catalog, applied
from sqlve.model import State
from sqlve.model.predicate import Predicate
from sqlve.planning.network import Domain


def all_labels(states: Expr) -> Expr:
    return select({"label": column("label")}, states)


def first_labels(states: Expr, limit: int) -> Expr:
    return select({"label": column("label")}, states, order=[column("label")], limit=limit)


def has_label(labels: Iterable[State]) -> Expr:
    return fill("label IN (:labels)", labels=list(map(literal, labels)))


def has_code(codes: Iterable[int]) -> Expr:
    return fill("code IN (:codes)", codes=list(map(literal, codes)))


def codes_and_labels(states: Expr, coded: bool, where: Expr) -> Expr:
    """States that have no codes all get 0."""
    outputs = {"code": column("code") if coded else literal(0), "label": column("label")}
    return select(outputs, states, where=[where], order=[column("label")])


def with_truth(predicate: Predicate) -> Predicate:
    """A predicate on one more variable, which must be true just where the given one is."""
    truth = column(Name("_".join([*predicate.variables, "truth"])))
    return Predicate(fill("COALESCE(:part, FALSE) = :truth", part=predicate.condition.copy(), truth=truth))


def on_states(predicate: Predicate) -> Expr:
    """The condition with its variables named by position, so that predicates of one form are equal."""
    return applied(predicate, {name: column("label", f"s{i}") for i, name in enumerate(predicate.variables)})


def satisfying(catalog: Catalog, predicate: Predicate, domains: Sequence[Domain], coded: bool) -> Expr:
    """A row for each combination of states that satisfies the predicate, with their codes if `coded`."""
    joins = [join(catalog.states(domain), f"s{i}", []) for i, domain in enumerate(domains)]
    codes = {f"c{i}": column("code", f"s{i}") for i in range(len(domains))} if coded else {}
    one = {"one": literal(1)}
    return select(one | codes, select(one), joins=joins, where=[on_states(predicate)])
