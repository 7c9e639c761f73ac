"""Collect the beliefs of many variables into one table, with a row for each of their states."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack

from sqlve.compiler.sql.syntax import Expr, cast, column, literal, select
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.run import Run
from sqlve.model.labels import state_text
from sqlve.planning.network import Domain
from sqlve.planning.steps import Relation
from sqlve.runtime.live_run import LiveRun


def gather(run: Run, beliefs: Mapping[int, Relation], total: Relation, reading: Reading) -> Expr:
    kind = run.integer_type(run.rows(total)) if reading is Reading.COUNT else "DOUBLE"
    gathered = None
    with ExitStack() as exposed:
        for query, comment in _parts(run, beliefs, reading, kind, exposed):
            if gathered is None:
                gathered = run.store(query, "by_state", comment)
            else:
                run.append(gathered, query, comment)
    if gathered is None:
        types = {"position": "INT", "code": "INT", "variable": "VARCHAR", "state": "VARCHAR", "v": kind}
        empty = select({name: cast(literal(None), type_) for name, type_ in types.items()}, limit=0)
        gathered = run.store(empty, "by_state", "No variables were asked for")
    return gathered


def _parts(
    run: Run, beliefs: Mapping[int, Relation], reading: Reading, kind: str, exposed: ExitStack
) -> Iterator[tuple[Expr, str]]:
    """Beliefs in the pool take one statement for all listed domains, and one for each open domain."""
    groups: dict[Domain | None, list[tuple[int, int]]] = {}
    for position, (variable, belief) in enumerate(beliefs.items()):
        domain = run.network.domains[variable]
        if isinstance(run, LiveRun) and belief in run.number and domain.coded:
            groups.setdefault(domain if domain.columns else None, []).append((position, variable))
        else:
            query = answers.by_state(run, variable, position, belief, reading, kind)
            yield query, f"The {reading.value} of each state of {run.network.names[variable]}"
    for open_domain, members in groups.items():
        assert isinstance(run, LiveRun)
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
            outputs = {"domain": literal(0), "code": column("code"), "label": column("label")}
            states = select(outputs, run.catalog.states(open_domain))
        rows = run.pool.by_state(exposed.enter_context(run.scratch.exposing(asked)), states)
        yield answers.read_out(rows, reading, run.numbers, kind, ["position"]), "Writing the answer"
