"""From a command's words and options to the arguments of its verb."""

from argparse import Namespace
from typing import Any

import sqlve
from sqlve.cli import parse_values
from sqlve.cli.arguments import PLANNED, TAKE_NO_VARIABLES
from sqlve.errors import InputError
from sqlve.model import Kind, Model


def words_of(arguments: Namespace) -> list[str]:
    filed = sqlve.read_query(arguments.query_file) if arguments.query_file else []
    source = [arguments.source] if arguments.command == "score" else []
    return [*source, *getattr(arguments, "words", ()), *filed]


def planned(model: Model, arguments: Namespace) -> tuple[str, list[str]]:
    """The command that `explain` or `sql` is asked about, and its words. The model suggests a default."""
    words = words_of(arguments)
    if arguments.verb:
        return arguments.verb, words
    if words and words[0] not in model.variables and words[0].replace("_", "-") in PLANNED:
        return words[0].replace("_", "-"), words[1:]
    if model.has_costs:
        return "minimize", words
    if not words and {Kind.DECISION, Kind.UTILITIES} <= {factor.kind for factor in model.factors}:
        return "decide", words
    if not any(factor.has_weights for factor in model.factors):
        return "count", words
    return "query" if words else "marginals", words


def positional(command: str, model: Model, words: list[str], arguments: Namespace) -> list[Any]:
    """What the verb takes after the model."""
    for word in () if command in ("probability", "expect", "score") else words:
        if word not in model.variables and parse_values.split(model, word):
            raise InputError(f"{word} is not a variable; for evidence, write -e {word}")
    if command in TAKE_NO_VARIABLES and words:
        raise InputError(f"{command} takes no variables, but was given {words[0]!r}")
    match command:
        case "query" | "marginal-map":
            if not words:
                raise InputError(f"{command} needs one or more variables, after the model")
            return [words]
        case "marginals" | "counts" | "count":
            return [words] if words else []
        case "probability":
            return [parse_values.event(model, words, arguments.event_file), arguments.log]
        case "expect" | "impact":
            if len(words) != 1:
                wanted = "one expression, in quotes" if command == "expect" else "one target"
                raise InputError(f"{command} needs {wanted}, after the model")
            return [*words, arguments.by] if command == "expect" else words
        case "information":
            if not words:
                raise InputError("information needs a target, after the model")
            return [words[0], words[1:]] if words[1:] else words
        case "eliminate":
            return [words, _semiring(arguments) or "sum_product"]
        case "score":
            if not words:
                raise InputError("score needs the table or file of rows, after the model")
            return [words[0], words[1:], arguments.keep]
        case "calibrate":
            if words:
                raise InputError(f"the plan of calibrate is for all clusters, so leave out {words[0]!r}")
            return [task(arguments)]
        case "best":
            return [arguments.k]
        case "solutions":
            return [arguments.limit]
        case "sample":
            return [arguments.n, arguments.seed]
    return []


def keywords(command: str, arguments: Namespace) -> dict[str, Any]:
    if command == "score":
        return {
            "columns": columns(arguments),
            "complete": arguments.complete,
            "expect": _expectations(arguments),
            "semiring": _semiring(arguments),
        }
    if command == "query" and arguments.given:
        return {"given": arguments.given}
    if command == "marginals" and (semiring := _semiring(arguments)):
        if arguments.command == "marginals" and arguments.format in ("picture", "uai"):
            raise InputError("a picture or a UAI file holds probabilities, so it takes no semiring")
        return {"semiring": semiring}
    if command == "calibrate":
        if (task(arguments) == "map") != bool(arguments.map):
            raise InputError("--map goes with --task map, which needs it")
        return {"max_separator": arguments.max_separator, "variables": arguments.map}
    return {}


def columns(arguments: Namespace) -> dict[str, Any]:
    """With nothing after the `=`, the variable is read from no column."""
    for text in arguments.column:
        if "=" not in text:
            raise InputError(f"--column takes VARIABLE=COLUMN, not {text!r}")
    return {name: found or None for name, _, found in (text.partition("=") for text in arguments.column)}


def _expectations(arguments: Namespace) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in arguments.expect:
        name, _, expression = map(str.strip, text.partition("="))
        if not expression or name in found:
            raise InputError(f"--expect takes NAME=SQL, with each name once, not {text!r}")
        found[name] = expression
    return found


def task(arguments: Namespace) -> "sqlve.Semiring | str":
    semiring = _semiring(arguments)
    if semiring and arguments.task:
        raise InputError("give --task or a semiring, not both")
    return semiring or (arguments.task or "probability").replace("-", "_")


def _semiring(arguments: Namespace) -> "sqlve.Semiring | str | None":
    if not arguments.marginalize and not arguments.combine:
        return arguments.semiring.replace("-", "_") if arguments.semiring else None
    if arguments.semiring or not (arguments.marginalize and arguments.combine):
        raise InputError("give --semiring, or both --marginalize and --combine")
    return sqlve.Semiring(arguments.marginalize, arguments.combine, arguments.one)
