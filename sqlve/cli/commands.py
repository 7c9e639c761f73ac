"""What each command does."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import sqlve
from sqlve.cli import output, questions, typed
from sqlve.cli.output import Answer
from sqlve.cli.progress import reporting
from sqlve.engines import Engine
from sqlve.errors import InputError
from sqlve.model import Model


def run(arguments: Namespace) -> None:
    output.choose_format(arguments)
    with _connect(arguments) as engine:
        with nullcontext() if arguments.quiet else reporting(engine, sys.stderr):
            answer = _COMMANDS.get(arguments.command, _ask)(arguments, engine)
            saved = output.save(answer, arguments)
        if not saved:
            output.show(answer, arguments)


def _connect(arguments: Namespace) -> Engine:
    target = arguments.engine
    if target and "://" not in target and target != ":memory:" and not arguments.to_table:
        if not os.path.exists(target):
            raise InputError(f"there is no database {target}")
    elif arguments.to_table and not target:
        raise InputError("--to-table needs --engine, since a database in memory ends with the command")
    names = ("memory_limit", "threads", "temp_directory", "max_work", "max_disk")
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    return sqlve.connect(target, **given)


def _read(arguments: Namespace) -> Model:
    model = sqlve.read(arguments.model, arguments.model_format)
    output.protect(arguments, model)
    return model


def _posed(arguments: Namespace, engine: Engine) -> tuple[Model, dict[str, Any]]:
    """The model, and the options that every verb takes."""
    model = typed.intervened(_read(arguments), arguments)
    evidence, order = typed.evidence(model, arguments), typed.order(model, arguments.order)
    return model, {"evidence": evidence, "engine": engine, "order": order}


def _ask(arguments: Namespace, engine: Engine) -> Answer:
    model, options = _posed(arguments, engine)
    given = questions.positional(arguments.command, model, questions.words_of(arguments), arguments)
    verb = arguments.command.replace("-", "_")
    name = "log_probability" if verb == "probability" and arguments.log else verb
    return Answer(name, getattr(sqlve, verb)(model, *given, **options), model)


def _plan(arguments: Namespace, engine: Engine, analyze: bool = False) -> "sqlve.Plan":
    model, options = _posed(arguments, engine)
    command, words = questions.planned(model, arguments)
    given = questions.positional(command, model, words, arguments)
    return sqlve.explain(model, command, *given, analyze=analyze, **options)


def _explain(arguments: Namespace, engine: Engine) -> Answer:
    return Answer("plan", str(_plan(arguments, engine, arguments.analyze)))


def _sql(arguments: Namespace, engine: Engine) -> Answer:
    return Answer("sql", _plan(arguments, engine).to_sql(arguments.dialect))


def _calibrate(arguments: Namespace, engine: Engine) -> Answer:
    model, options = _posed(arguments, engine)
    if (arguments.task == "map") != bool(arguments.map):
        raise InputError("--map goes with --task map, which needs it")
    tree = sqlve.calibrate(model, arguments.task, arguments.max_separator, variables=arguments.map, **options)
    words = questions.words_of(arguments)
    return Answer("calibrate", tree.belief(words) if words else tree, model)


_COMMANDS: dict[str, Callable[[Namespace, Engine], Answer]] = {
    "calibrate": _calibrate,
    "explain": _explain,
    "sql": _sql,
}
