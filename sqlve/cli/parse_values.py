"""Evidence, events and orders as they are typed on the command line."""

import csv
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import sqlve
from sqlve.errors import InputError, unknown
from sqlve.formats.files import format_suffix
from sqlve.model import Factor, Model
from sqlve.model.evidence import Spelled
from sqlve.model.labels import parse_state, type_class
from sqlve.planning.orders.heuristics import HEURISTICS
from sqlve.runtime.problem import Order
from sqlve.storage.evidence_files import Finding, collect, read_findings


def split(model: Model, text: str) -> tuple[str, str] | None:
    """`name=state`, cut at the last `=` that has a variable before it, since both may hold one."""
    cuts = [at for at, character in enumerate(text) if character == "=" and text[:at] in model.variables]
    return (text[: cuts[-1]], text[cuts[-1] + 1 :]) if cuts else None


def _pair(model: Model, text: str, option: str) -> tuple[str, str]:
    if (pair := split(model, text)) is None:
        if "=" not in text:
            raise InputError(f"{option} takes NAME=STATE, not {text!r}")
        raise unknown("variable", text.partition("=")[0], model.variables)
    name, state = pair
    states = set(map(str, model.variables[name].states or ()))
    if option == "-e" and state not in states and states.issuperset(parts := state.split(",")):
        remedy = " ".join(f"-e {name}={part}" for part in parts)
        raise InputError(f"{name} has no state {state!r}; for any of several states, write {remedy}")
    return pair


def _observed(model: Model, texts: Iterable[str], option: str) -> list[Finding]:
    return [Finding(name, Spelled(state)) for name, state in (_pair(model, text, option) for text in texts)]


def _likelihood(model: Model, text: str) -> Finding:
    pair, _, weight = text.rpartition(":")
    try:
        number = float(weight)
    except ValueError:
        raise InputError(f"--likelihood takes NAME=STATE:WEIGHT, not {text!r}") from None
    name, state = _pair(model, pair, "--likelihood")
    return Finding(name, Spelled(state), number)


def evidence(model: Model, arguments: Namespace) -> dict[str, Any]:
    """What is typed about a variable takes the place of what the file says about it."""
    typed = _observed(model, arguments.evidence, "-e")
    typed += [_likelihood(model, text) for text in arguments.likelihood]
    filed = read_findings(Path(arguments.evidence_file), model) if arguments.evidence_file else []
    return collect(filed) | collect(typed)


def intervened(model: Model, arguments: Namespace) -> Model:
    interventions = {}
    for name, text in (_pair(model, text, "--do") for text in arguments.do):
        if name in interventions:
            raise InputError(f"--do sets {name} twice")
        states = model.variables[name].states
        interventions[name] = parse_state(text, type_class(states[0])) if states else text
    return model.do(interventions) if interventions else model


def event(model: Model, words: list[str], path: str | None) -> Any:
    pairs = [word for word in words if split(model, word) and "'" not in word.partition("=")[2][:1]]
    constraints = [Factor.where(word) for word in words if word not in pairs]
    constraints += sqlve.read(path).factors if path else ()
    if pairs and (constraints or path):
        raise InputError(f"{pairs[0]} cannot go with predicates or clauses; write it as SQL: name = 'state'")
    if not words and not path:
        raise InputError("name the event, such as lung=yes or \"lung = 'yes' OR tub = 'yes'\"")
    return collect(_observed(model, pairs, "an event")) if pairs else constraints


def order(model: Model, text: str) -> Order:
    if text.replace("-", "_") in ("auto", *HEURISTICS):
        return text.replace("-", "_")
    if format_suffix(Path(text)) == ".td":
        return sqlve.read_decomposition(text, model)
    if "," not in text and text not in model.variables:
        return text  # a misspelt heuristic, for which the planner has the message
    return next(csv.reader([text], skipinitialspace=True))
