"""Evidence in JSON, CSV and UAI files. Its states are read as each variable's own type."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlve.compiler.syntax import Name, column, select
from sqlve.engines import connect
from sqlve.errors import EngineError, InputError
from sqlve.formats import uai
from sqlve.formats.faults import Malformed
from sqlve.formats.files import format_suffix, naming, read_text
from sqlve.inference.csv_tables import CsvTable
from sqlve.model import Model
from sqlve.model.evidence import Spelled
from sqlve.model.variable import state_text


@dataclass(frozen=True)
class Finding:
    """That a variable may be in a state, or how likely that state makes what was seen."""

    variable: str
    state: Spelled
    likelihood: float | None = None


def collect(findings: Iterable[Finding]) -> dict[str, Any]:
    """Evidence as the verbs take it. Several states of one variable mean any of them.

    >>> collect([Finding("tier", Spelled("b")), Finding("tier", Spelled("c"))])
    {'tier': ['b', 'c']}
    """
    states: dict[str, dict[Spelled, float | None]] = {}
    for finding in findings:
        known = states.setdefault(finding.variable, {})
        if known and (next(iter(known.values())) is None) != (finding.likelihood is None):
            raise InputError(f"{finding.variable} has both an observed state and a likelihood; give one")
        if finding.state in known and known[finding.state] != finding.likelihood:
            raise InputError(f"{finding.variable} = {finding.state} has two likelihoods")
        known[finding.state] = finding.likelihood
    return {name: list(known) if None in known.values() else known for name, known in states.items()}


def read_findings(path: Path, model: Model) -> list[Finding]:
    suffix = format_suffix(path)
    if suffix in (".csv", ".tsv"):
        return list(_from_csv(path, model))
    if suffix != ".json":
        return [Finding(name, Spelled(state)) for name, state in uai.read_evidence(path).items()]
    with naming(path):
        return list(_from_json(read_text(path)))


def _from_json(text: str) -> Iterator[Finding]:
    try:
        # Numbers stay as they are spelled, because a label such as 1.50 may be text.
        found = json.loads(text, parse_int=str, parse_float=str, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise Malformed(error.lineno, f"this is not JSON: {error.msg}") from None
    except RecursionError:
        found = None
    if not isinstance(found, dict):
        raise InputError('expected an object that maps variables to states, such as {"smoke": "yes"}')
    for name, value in found.items():
        if value in ([], {}):
            raise InputError(f"no state is listed for {name}; leave it out if it is not observed")
        if isinstance(value, dict):
            yield from (
                Finding(name, Spelled(state), _weight(name, weight)) for state, weight in value.items()
            )
        elif value is not None:
            for state in value if isinstance(value, list) else [value]:
                if not isinstance(state, str | bool):
                    raise InputError(f"{json.dumps(state)} cannot be a state of {name}")
                yield Finding(name, Spelled(state_text(state)))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise InputError(f"{key!r} is given twice; put several states in a list")
        found[key] = value
    return found


def _weight(name: str, text: Any) -> float:
    try:
        return float(text)
    except (TypeError, ValueError):
        raise InputError(f"the likelihoods of {name} must be numbers, not {text!r}") from None


def _from_csv(path: Path, model: Model) -> Iterator[Finding]:
    """Either a row for each finding, or one row with a column for each variable."""
    long = ("variable", "state", "likelihood")
    with connect() as engine:
        table = CsvTable(engine, str(path), [*long, *model.variables])
        folded = {name.casefold(): name for name in table.names}
        is_long = {"variable", "state"} <= folded.keys() and "variable" not in model.variables
        try:
            outputs = {}
            if is_long:
                outputs = {name: column(Name(folded[name]), "t") for name in long[:2]}
                if "likelihood" in folded:
                    outputs["likelihood"] = table.numbers(folded["likelihood"], table.rows, exact=False)[0]
            rows = engine.run(select(outputs, table.rows), table.step)
        except EngineError as error:
            raise table.unreadable(error) from None
    if is_long:
        for name, state, *likelihood in rows:
            if state is not None:
                yield Finding(name, Spelled(state), *likelihood)
            elif any(weight is not None for weight in likelihood):
                raise InputError(f"{path} has a likelihood for {name}, but no state in that row")
        return
    if len(rows) != 1:
        raise InputError(
            f"{path} needs the columns variable and state, or one row with a column for each variable; "
            "for an answer to each of many rows, use score"
        )
    variables = {name.casefold(): name for name in model.variables}
    for name, state in zip(table.names, rows[0]):
        if state is not None:
            yield Finding(
                name if name in model.variables else variables.get(name.casefold(), name), Spelled(state)
            )
