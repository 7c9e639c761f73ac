"""`model.toml`: a model described over tables, files and queries. Also the structure that `fit` takes."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlve.errors import InputError, listing, unknown
from sqlve.formats.faults import Several
from sqlve.formats.files import read_text
from sqlve.model import Factor, Model, sql
from sqlve.model.bins import Bins
from sqlve.model.rows import Number
from sqlve.model.sources import stored

_NUMBER = (int, Decimal)
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("kind", "source", "sql", "where", "name", "child", "duplicates", "unseen"), (str,)),
    **dict.fromkeys(("factors", "over", "states", "knowing", "variables"), (list,)),
    **dict.fromkeys(("domains", "bins", "parents", "causes"), (dict,)),
    "expression": (str,),
    "scope": (list, dict, str),
    "value": (str, *_NUMBER),
    "default": (*_NUMBER, str),
    "upper_bound": _NUMBER,
    "leak": (*_NUMBER, list, dict),
}
_WORDS = {str: "text in quotes", list: "a list", dict: "a table", int: "a number"}
_OPTIONS = {
    "weights": ("value", "child", "default", "duplicates", "unseen"),
    "costs": ("value", "default", "duplicates"),
    "allowed": (),
    "forbidden": (),
    "utilities": ("value", "duplicates"),
}
_ARGUMENTS = {  # of the kinds that have no table: those that are needed, and the others
    "noisy_or": (("child", "causes"), ("leak", "states", "name")),
    "noisy_max": (("child", "states", "causes"), ("leak", "name")),
    "define": (("child", "expression"), ("name",)),
    "all_different": (("variables",), ("name",)),
    "decision": (("name", "states"), ("knowing",)),
}


@dataclass
class Description:
    """The parts that could be read, and what is wrong with the others."""

    factors: list[Factor]
    domains: Mapping[str, Any]
    over: list[str] | None
    upper_bound: Number | None
    problems: list[str]

    def model(self) -> Model:
        if self.problems:
            raise Several(self.problems)
        return Model(self.factors, self.domains, self.over, self.upper_bound)


def describe(path: Path) -> Description:
    found = _document(path, ("factors", "domains", "bins", "over", "upper_bound"))
    domains = _domains(found)
    for name, edges in found.get("bins", {}).items():
        if name in domains:
            raise InputError(f"{name} cannot have both bins and a domain")
        domains[name] = Bins.at(edges, name).states
    described = Description([], domains, found.get("over"), found.get("upper_bound"), [])
    if not found.get("factors") and not described.domains:
        raise InputError("it lists no [[factors]]")
    for number, entry in enumerate(found.get("factors", ()), 1):
        try:
            described.factors.append(_factor(entry, path.parent))
        except InputError as error:
            described.problems.append(f"factor {number}: {error}")
    return described


def read_structure(path: Path) -> dict[str, Any] | None:
    """The `parents`, `domains` and `bins` that `fit` takes, unless the file describes a whole model."""
    found = _document(path, ("parents", "domains", "bins", "factors", "over", "upper_bound"))
    if "factors" in found and "parents" not in found:
        return None
    _check_keys(found, ("parents", "domains", "bins"), "the file")
    if "parents" not in found:
        raise InputError('it needs [parents], with a line such as wet = ["rain"] for each variable')
    return {"parents": found["parents"], "domains": _domains(found), "bins": found.get("bins", {})}


def _document(path: Path, keys: Collection[str]) -> dict[str, Any]:
    try:
        found = tomllib.loads(read_text(path), parse_float=Decimal)  # so that costs stay exact
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not TOML: {error}") from None
    _check_keys(found, keys, "the file")
    return found


def _check_keys(entry: Mapping[str, Any], keys: Collection[str], owner: str) -> None:
    for key, value in entry.items():
        if key not in keys:
            raise unknown("key", key, keys, owner)
        if isinstance(value, bool) or not isinstance(value, _TYPES[key]):
            wanted = "a list: write [[factors]]" if key == "factors" else _WORDS[_TYPES[key][0]]
            raise InputError(f"{key} must be {wanted}")


def _domains(found: Mapping[str, Any]) -> dict[str, Any]:
    domains = dict(found.get("domains", {}))
    for name, states in domains.items():
        if not isinstance(states, list):
            raise InputError(f"domains.{name} must be a list of states")
        domains[name] = _states(states)
    return domains


def _states(listed: list[Any]) -> list[Any]:
    return [float(state) if isinstance(state, Decimal) else state for state in listed]


def _factor(entry: Any, folder: Path) -> Factor:
    if not isinstance(entry, dict):
        raise InputError("a factor is a table under [[factors]]")
    if "where" in entry:
        _check_keys(entry, ("where", "name"), "a predicate")
        return Factor.where(entry["where"], name=entry.get("name"))
    kind = str(entry.get("kind", "weights"))
    if kind in _ARGUMENTS:
        return _from_arguments(kind, entry)
    if kind not in _OPTIONS:
        raise InputError(f"kind must be one of {', '.join([*_OPTIONS, *_ARGUMENTS])}, not {kind!r}")
    options = (*_OPTIONS[kind], "name")
    _check_keys(entry, ("kind", "source", "sql", "scope", *options), f"a factor of the kind {kind}")
    if ("source" in entry) == ("sql" in entry) or "scope" not in entry:
        raise InputError("it needs a scope and either a source or sql; or else where")
    scope = entry["scope"]
    if not all(isinstance(name, str) for name in (scope.values() if isinstance(scope, dict) else scope)):
        raise InputError("the columns in scope must be text in quotes")
    source = sql(entry["sql"]) if "sql" in entry else _located(entry["source"], folder)
    factor: Factor = getattr(Factor, kind)(
        source, scope, **{key: entry[key] for key in options if key in entry}
    )
    return factor


def _from_arguments(kind: str, entry: dict[str, Any]) -> Factor:
    needed, others = _ARGUMENTS[kind]
    _check_keys(entry, ("kind", *needed, *others), f"a factor of the kind {kind}")
    if missing := [key for key in needed if key not in entry]:
        raise InputError(f"a factor of the kind {kind} needs {listing(missing)}")
    arguments = {key: value for key, value in entry.items() if key != "kind"}
    if "states" in arguments:
        arguments["states"] = _states(arguments["states"])
    factor: Factor = getattr(Factor, kind)(**arguments)
    return factor


def _located(source: str, folder: Path) -> str:
    """Files are found from the description's own folder."""
    found = stored(source)
    if found is None or found.kind == "table" or "://" in source or source.startswith("~"):
        return source
    return str(folder.absolute() / source)
