"""Collect the beliefs of many variables into one table, with a row for each of their states."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import chain

from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps import answers, readouts
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.run import Run
from sqlve.model.labels import state_text
from sqlve.planning.network import Domain
from sqlve.planning.steps import Relation
from sqlve.runtime.live_run import LiveRun


def gather(run: Run, beliefs: Mapping[int, Relation], total: Relation, reading: Reading) -> Expr:
    """With a statement for each variable."""
    kind = _value_type(run, total, reading)
    parts = (
        _part(run, position, variable, belief, reading, kind)
        for position, (variable, belief) in enumerate(beliefs.items())
    )
    return _united(run, parts, kind)


def gather_from_pool(
    run: LiveRun, beliefs: Mapping[int, Relation], total: Relation, reading: Reading
) -> Expr:
    """Beliefs in the pool take one statement for all listed domains, and one for each open domain."""
    kind = _value_type(run, total, reading)
    with ExitStack() as exposed:
        return _united(run, _pooled_parts(run, beliefs, reading, kind, exposed), kind)


def _value_type(run: Run, total: Relation, reading: Reading) -> str:
    return run.integer_type(run.rows(total)) if reading is Reading.COUNT else "DOUBLE"


def _united(run: Run, parts: Iterator[tuple[Expr, str]], kind: str) -> Expr:
    first = next(parts, None) or (readouts.no_states(kind), "No variables were asked for")
    return united(run, chain([first], parts), "by_state")


def united(run: Run, parts: Iterator[tuple[Expr, str]], name: str) -> Expr:
    """A table with the rows of one or more queries, each of which comes with its comment."""
    first, comment = next(parts)
    gathered = run.store(first, name, comment)
    for query, comment in parts:
        run.append(gathered, query, comment)
    return gathered


def _part(
    run: Run, position: int, variable: int, belief: Relation, reading: Reading, kind: str
) -> tuple[Expr, str]:
    query = answers.by_state(run, variable, position, belief, reading, kind)
    return query, f"The {reading.value} of each state of {run.network.names[variable]}"


def _pooled_parts(
    run: LiveRun, beliefs: Mapping[int, Relation], reading: Reading, kind: str, exposed: ExitStack
) -> Iterator[tuple[Expr, str]]:
    groups: dict[Domain | None, list[tuple[int, int]]] = {}
    for position, (variable, belief) in enumerate(beliefs.items()):
        domain = run.network.domains[variable]
        if belief in run.number and domain.coded:
            groups.setdefault(domain if domain.columns else None, []).append((position, variable))
        else:
            yield _part(run, position, variable, belief, reading, kind)
    for open_domain, members in groups.items():
        network, (positions, variables) = run.network, zip(*members)
        domains = {network.domains[variable]: None for variable in variables}
        number = {domain: index for index, domain in enumerate(domains)}
        asked = {
            "position": positions,
            "variable": [network.names[variable] for variable in variables],
            "f": [run.number[beliefs[variable]] for variable in variables],
            "domain": [number[network.domains[variable]] for variable in variables],
            "observed": [network.observed.get(variable, 0) for variable in variables],
            "unit": [1 if v in network.observed else 1 << run.layout.fields[v].shift for v in variables],
        }
        if open_domain is None:
            listed = {
                "domain": [number[domain] for domain in domains for _ in range(domain.size)],
                "code": [code for domain in domains for code in range(domain.size)],
                "label": [state_text(label) for domain in domains for label in domain.labels],
            }
            states: Expr = exposed.enter_context(run.scratch.exposing(listed))
        else:
            states = readouts.as_first_domain(run.catalog.states(open_domain))
        rows = run.pool.by_state(exposed.enter_context(run.scratch.exposing(asked)), states)
        yield answers.read_out(rows, reading, run.numbers, kind, ["position"]), "Writing the answer"
