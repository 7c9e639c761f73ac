"""Evidence in JSON, CSV and UAI files. Its states are read as each variable's own type."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlve.compiler.queries.rows import all_rows, chosen
from sqlve.engines import Scratch, connect
from sqlve.errors import InputError
from sqlve.formats import uai
from sqlve.formats.faults import Malformed
from sqlve.formats.files import format_suffix, naming, read_text
from sqlve.formats.numerals import weight
from sqlve.model import Model
from sqlve.model.evidence import Spelled
from sqlve.model.labels import state_text
from sqlve.sources.csv_tables import CsvTable
from sqlve.sources.user_tables import alike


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
        was_observed = next(iter(known.values()), finding.likelihood) is None
        if was_observed != (finding.likelihood is None):
            raise InputError(f"{finding.variable} has both an observed state and a likelihood; give one")
        if finding.state in known and known[finding.state] != finding.likelihood:
            raise InputError(f"{finding.variable} = {finding.state} has two likelihoods")
        known[finding.state] = finding.likelihood
    return {name: list(known) if None in known.values() else known for name, known in states.items()}


def read_findings(path: Path, model: Model) -> list[Finding]:
    suffix = format_suffix(path)
    if suffix in (".csv", ".tsv"):
        return _from_csv(path, model)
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
            for state, text in value.items():
                yield Finding(name, Spelled(state), _weight(name, text))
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
        number = float(text)
    except (TypeError, ValueError):
        raise InputError(f"the likelihoods of {name} must be numbers, not {text!r}") from None
    return weight(text) if number == 0 and isinstance(text, str) else number  # 1e-400 is no zero


def _from_csv(path: Path, model: Model) -> list[Finding]:
    """Either a row for each finding, or one row with a column for each variable."""
    with connect() as engine, Scratch(engine) as scratch:
        table = CsvTable(scratch, str(path), ["variable", "state", "likelihood", *model.variables])
        table.copy(table.types)
        if (
            alike("variable", table.types)
            and alike("state", table.types)
            and "variable" not in model.variables
        ):
            return list(_from_rows(table))
        return list(_from_columns(table, model))


def _from_rows(table: CsvTable) -> Iterator[Finding]:
    outputs = {name: table.cell(table.find(name)) for name in ("variable", "state")}
    if alike("likelihood", table.types):
        outputs["likelihood"], _ = table.numbers(table.find("likelihood"), exact=False)
    for name, state, *likelihood in table.fetch(chosen(outputs, table.rows)):
        if state is not None:
            yield Finding(name, Spelled(state), *likelihood)
        elif likelihood not in ([], [None]):
            raise InputError(f"{table.title} has a likelihood for {name}, but no state in that row")


def _from_columns(table: CsvTable, model: Model) -> Iterator[Finding]:
    rows = table.fetch(all_rows(table.rows, limit=2))
    if len(rows) != 1:
        raise InputError(
            f"{table.title} needs the columns variable and state, or one row with a column for each "
            "variable; for an answer to each of many rows, use score"
        )
    for name, state in zip(table.types, rows[0]):
        variables = alike(name, model.variables)
        if state is not None and (variables or name not in table.partitions(())):
            yield Finding(variables[0] if len(variables) == 1 else name, Spelled(state))
