"""Evidence, events and orders as they are typed on the command line."""

import csv
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import sqlve
from sqlve.engines import Engine, Scratch
from sqlve.errors import InputError, unknown
from sqlve.formats.files import format_suffix
from sqlve.formats.numerals import signed
from sqlve.model import Factor, Model, State
from sqlve.model.evidence import Spelled
from sqlve.model.labels import LabelType
from sqlve.planning.orders.heuristics import HEURISTICS
from sqlve.runtime.problem import Order
from sqlve.sources.binding import Binding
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


def intervened(model: Model, arguments: Namespace, engine: Engine) -> Model:
    typed: dict[str, list[str]] = {}
    for name, text in (_pair(model, text, "--do") for text in arguments.do):
        typed.setdefault(model.variables[name].name, []).append(text)
    if not typed:
        return model
    with Scratch(engine) as scratch:
        # Only the engine knows the type of states that are in its tables.
        types = {} if model.open.isdisjoint(typed) else Binding(model, scratch).types
    settings = {}
    for name, texts in typed.items():
        states = model.variables[name].states or ()
        settings[name] = _setting(name, texts, states, types[name] if types else LabelType.of(states))
    return model.do(settings)


def _setting(name: str, texts: list[str], states: Sequence[State], kind: LabelType) -> Any:
    """One state, or a distribution from several `STATE:WEIGHT`. A state may itself hold a colon."""

    def state_of(text: str) -> State:
        return text if (state := kind.read(text)) is None else state

    if len(texts) == 1:
        label = texts[0].removesuffix(":1")
        return state_of(label if state_of(label) in states and texts[0] not in states else texts[0])
    chances = {}
    for label, colon, weight in (text.rpartition(":") for text in texts):
        if not colon or state_of(label) in chances:
            raise InputError(f"--do sets {name} twice; a distribution has each STATE:WEIGHT once")
        chances[state_of(label)] = signed(weight)
    return chances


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
