"""Queries on the states of variables, which a catalog lists with the columns `code` and `label`."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from sqlve.compiler.sql.syntax import Expr, Name, column, fill, join, literal, select
from sqlve.compiler.steps.catalog import Catalog, applied
from sqlve.model import State
from sqlve.model.expressions.predicate import Predicate
from sqlve.planning.network import Domain


def all_labels(states: Expr) -> Expr:
    return select({"label": column("label")}, states)


def first_labels(states: Expr, limit: int) -> Expr:
    return select({"label": column("label")}, states, order=[column("label")], limit=limit)


def has_label(labels: Iterable[State]) -> Expr:
    return fill("label IN (:labels)", labels=list(map(literal, labels)))


def has_code(codes: Iterable[int]) -> Expr:
    return fill("code IN (:codes)", codes=list(map(literal, codes)))


def is_at_position(labels: Sequence[State]) -> Expr:
    """That `code` is the position of `label` in a list, or the list's length if it is not there."""
    cases = [exp.If(this=has_label([label]), true=literal(at)) for at, label in enumerate(labels)]
    return fill("code = :position", position=exp.Case(ifs=cases, default=literal(len(labels))))


def codes_and_labels(states: Expr, coded: bool, where: Expr) -> Expr:
    """States that have no codes all get 0."""
    outputs = {"code": column("code") if coded else literal(0), "label": column("label")}
    return select(outputs, states, where=[where], order=[column("label")])


def with_truth(predicate: Predicate) -> Predicate:
    """A predicate on one more variable, which must be true just where the given one is."""
    truth = column(Name("_".join([*predicate.variables, "truth"])))
    return Predicate(fill("COALESCE(:part, FALSE) = :truth", part=predicate.condition.copy(), truth=truth))


def differ(one: str, other: str) -> Predicate:
    return Predicate(exp.NEQ(this=column(Name(one)), expression=column(Name(other))))


def state_of(position: int) -> Expr:
    return column("label", f"s{position}")


def evaluated(expression: Expr, operands: Sequence[Expr]) -> Expr:
    """Its value for each combination of the operands' states, the last varying fastest."""
    joins = [join(states, f"s{i}", []) for i, states in enumerate(operands)]
    order = [column("code", f"s{i}") for i in range(len(operands))]
    return select({"value": expression}, select({"one": literal(1)}), joins=joins, order=order)


def other_states(states: Expr, labels: Iterable[State]) -> Expr:
    return select({"label": column("label")}, states, where=[exp.not_(has_label(labels))])


def on_states(predicate: Predicate) -> Expr:
    """The condition with its variables named by position, so that predicates of one form are equal."""
    return applied(predicate, {name: state_of(i) for i, name in enumerate(predicate.variables)})


def satisfying(catalog: Catalog, predicate: Predicate, domains: Sequence[Domain], coded: bool) -> Expr:
    """A row for each combination of states that satisfies the predicate, with their codes if `coded`."""
    joins = [join(catalog.states(domain), f"s{i}", []) for i, domain in enumerate(domains)]
    codes = {f"c{i}": column("code", f"s{i}") for i in range(len(domains))} if coded else {}
    one = {"one": literal(1)}
    return select(one | codes, select(one), joins=joins, where=[on_states(predicate)])
