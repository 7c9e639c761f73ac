"""Each kind of answer as text, as a table, as JSON and as a UAI result."""

import json
import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from sqlve.compiler.sql.syntax import distinct_names
from sqlve.compiler.steps.policies import HEADINGS
from sqlve.errors import InputError
from sqlve.formats.uai_writer import numbered_states
from sqlve.model import Model
from sqlve.model.labels import state_text
from sqlve.planning.decomposition import Decomposition
from sqlve.questions.decode import MostProbable, Optimum
from sqlve.results.by_state import ByState
from sqlve.results.table import Table
from sqlve.results.text import aligned, shown
from sqlve.verbs.cluster_tree_elimination import ClusterTree
from sqlve.verbs.elim_meu import Strategy

BAR_WIDTH = 24


def _number(value: Any) -> str:
    """Every digit. Decimal has no limit on how many it prints, as `int` has."""
    return repr(value) if isinstance(value, float) else f"{Decimal(value):f}"


def _value_of(answer: MostProbable | Optimum) -> tuple[str, Any]:
    return ("cost", answer.cost) if isinstance(answer, Optimum) else ("log_value", answer.log_value)


def _clusters(tree: ClusterTree) -> list[dict[str, Any]]:
    parents = dict(Decomposition(tree.clusters, tree.separators).rooted())
    return [
        {
            "cluster": index,
            "variables": sorted(cluster),
            "parent": (parent := parents[index]),
            "separator": [] if parent is None else sorted(cluster & tree.clusters[parent]),
        }
        for index, cluster in enumerate(tree.clusters)
    ]


def _policies(strategy: Strategy) -> Table:
    rows = [
        (decision, {name: state_text(row[column]) for name, column in policy.columns.items()})
        for decision, policy in strategy.policy.items()
        for row in policy
    ]
    decision, choice, utility = HEADINGS
    known = dict.fromkeys(name for own, row in rows for name in row if name != own)
    contexts = {
        str(heading): [None if name == own else row.get(name) for own, row in rows]
        for name, heading in distinct_names(known, HEADINGS).items()
    }
    names, choices = [own for own, _ in rows], [row[own] for own, row in rows]
    utilities = [strategy.expected_utility] * len(rows)
    if not rows:
        return Table.of({utility: [strategy.expected_utility]})
    return Table.of({decision: names, **contexts, choice: choices, utility: utilities})


def as_table(name: str, answer: Any) -> Table:
    """With the columns that an exported script returns."""
    if isinstance(answer, Table):
        return answer
    if isinstance(answer, Strategy):
        return _policies(answer)
    if isinstance(answer, ClusterTree):
        rows = _clusters(answer)
        columns = {key: [row[key] for row in rows] for key in rows[0]}
        for key in "variables", "separator":
            columns[key] = [", ".join(names) for names in columns[key]]
        return Table.of(columns)
    if isinstance(answer, MostProbable | Optimum):
        column, value = _value_of(answer)
        states = list(map(state_text, answer.assignment.values()))
        return Table.of({"variable": list(answer.assignment), "state": states, column: [value] * len(states)})
    return Table.of({name: [_number(answer) if isinstance(answer, int) and answer >= 2**63 else answer]})


def text_lines(name: str, answer: Any, bars: bool) -> Iterator[str]:
    if isinstance(answer, MostProbable | Optimum):
        rows = [(shown(variable), shown(state)) for variable, state in answer.assignment.items()]
        yield from aligned([("variable", "state"), *rows], [False, False])
        column, value = _value_of(answer)
        yield f"\n{column}: {_number(value)}"
    elif isinstance(answer, Strategy):
        for policy in answer.policy.values():
            yield from (*policy.lines(), "")
        yield f"expected_utility: {_number(answer.expected_utility)}"
    elif isinstance(answer, ClusterTree):
        yield from as_table(name, answer).lines()
        yield "\ntotal: " + _json(answer.total).strip('"')
    elif isinstance(answer, ByState) and bars and "probability" in answer.columns:
        yield from _with_bars(answer)
    elif isinstance(answer, Table):
        yield from answer.lines()
    else:
        yield _number(answer)


def _with_bars(marginals: ByState) -> Iterator[str]:
    previous = None
    for number, batch in enumerate(marginals.batches()):
        rows = [("variable", "state", "probability", "")] if number == 0 else []
        for variable, state, p in (row.values() for row in batch):
            rows.append(("" if variable == previous else shown(variable), shown(state), f"{p:.6f}", _bar(p)))
            previous = variable
        yield from aligned(rows, [False, False, True, False])


def _bar(share: float) -> str:
    """
    >>> _bar(0.1)
    '██▍'
    """
    whole, eighths = divmod(round(share * BAR_WIDTH * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


def json_lines(name: str, answer: Any) -> Iterator[str]:
    if isinstance(answer, Table):
        yield "["
        for number, row in enumerate(answer, 1):
            yield f"  {_json(row)}{',' if number < len(answer) else ''}"
        yield "]"
    elif isinstance(answer, MostProbable | Optimum):
        yield _json(dict([("assignment", answer.assignment), _value_of(answer)]))
    elif isinstance(answer, Strategy):
        policies = {decision: policy.to_rows() for decision, policy in answer.policy.items()}
        yield _json({"expected_utility": answer.expected_utility, "policy": policies})
    elif isinstance(answer, ClusterTree):
        yield _json({"clusters": _clusters(answer), "total": answer.total})
    else:
        yield _json({name: answer})


def _json(value: Any) -> str:
    """The standard encoder has no decimals, cuts off long integers, and writes infinity as invalid JSON.

    >>> _json({"cost": Decimal("0.10"), "log": -math.inf})
    '{"cost": 0.10, "log": "-Infinity"}'
    """
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_json(key)}: {_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_json, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'"{json.dumps(value)}"'
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return _number(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def uai_lines(task: str, answer: Any, model: Model) -> Iterator[str]:
    """The competition's result. Variables and states are numbered as in the model's own UAI file."""
    if task == "PR":
        yield f"PR\n{answer / math.log(10)!r}"
        return
    if model.open:
        raise InputError(f"--format uai numbers the states, so declare those of {min(model.open)}")
    states = numbered_states({name: variable.states or () for name, variable in model.variables.items()})
    cells: list[Any] = [len(states)]
    if task == "MAR":
        if any(name not in answer for name in model.variables):
            raise InputError("--format uai gives the marginals of all variables, so name none")
        for name, labels in states.items():
            posterior = answer[name] if name in model.variables else {0: 1.0}
            cells += [len(labels), *(posterior[label] for label in labels)]
    elif task == "MAP":
        cells += [labels.index(answer.assignment.get(name, 0)) for name, labels in states.items()]
    else:
        number = {name: position for position, name in enumerate(states)}
        chosen = answer.assignment
        cells = [len(chosen), *(f"{number[name]} {states[name].index(chosen[name])}" for name in chosen)]
    yield f"{task}\n{' '.join(map(str, cells))}"
