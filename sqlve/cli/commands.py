"""What each command does."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import sqlve
from sqlve.aggregates.verb import aggregate
from sqlve.cli import chains, learning, output, parse_values, questions, statements
from sqlve.cli.arguments import PLOTS, PRINTED_ROWS
from sqlve.cli.output import Answer
from sqlve.cli.progress import reporting
from sqlve.engines import Engine
from sqlve.engines.connecting import is_file
from sqlve.engines.duck.driver import FileToRead
from sqlve.errors import InputError
from sqlve.explaining.aggregate_plan import AggregatePlan
from sqlve.explaining.show import described
from sqlve.model import Model
from sqlve.model.arguments import as_whole_number

_HEADINGS = {"expect": "expectation"}


def run(arguments: Namespace) -> None:
    output.choose_format(arguments)
    with _connect(arguments) as engine:
        with nullcontext() if arguments.quiet else reporting(engine, sys.stderr):
            answer = _COMMANDS.get(arguments.command, _ask)(arguments, engine)
            if engine.progress:
                engine.progress(0, "writing the answer")
            saved = output.save(answer, arguments)
        if not saved:
            output.show(answer, arguments)
        if answer.note and not arguments.quiet:
            print(f"sqlve: {answer.note}", file=sys.stderr)


def _connect(arguments: Namespace) -> Engine:
    target = arguments.engine
    if arguments.to_table and not target:
        raise InputError("--to-table needs --engine, since a database in memory ends with the command")
    if target and target != ":memory:" and not arguments.to_table and is_file(target):
        if not os.path.exists(target):
            raise InputError(f"there is no database {target}")
        target = FileToRead(target)
    names = ("memory_limit", "threads", "temp_directory", "max_work", "max_disk", "scratch")
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if arguments.schema:
        given |= {"schema": arguments.schema, "dialect": arguments.dialect}
    return sqlve.connect(target, **given)


def _read(arguments: Namespace, engine: Engine) -> Model:
    model = sqlve.read(arguments.model, arguments.model_format, engine=engine)
    output.protect(arguments, model)
    return model


def _posed(arguments: Namespace, engine: Engine, model: Model | None = None) -> tuple[Model, dict[str, Any]]:
    """The model, and the options that every verb takes."""
    model = parse_values.intervened(model or _read(arguments, engine), arguments, engine)
    evidence, order = parse_values.evidence(model, arguments), parse_values.order(model, arguments.order)
    return model, {"evidence": evidence, "engine": engine, "order": order}


def _ask(arguments: Namespace, engine: Engine) -> Answer:
    model, options = _posed(arguments, engine)
    given = questions.positional(arguments.command, model, questions.words_of(arguments), arguments)
    verb = arguments.command.replace("-", "_")
    name = "log_probability" if verb == "probability" and arguments.log else _HEADINGS.get(verb, verb)
    ask = getattr(sqlve, PLOTS[verb] if arguments.format == "picture" else verb)
    value = ask(model, *given, **options, **questions.keywords(verb, arguments))
    return Answer(name, value, model, value.summary() if isinstance(value, sqlve.Scores) else "")


def _plan(arguments: Namespace, engine: Engine, analyze: bool = False) -> "sqlve.Plan | AggregatePlan":
    if statements.is_statement(arguments):
        return statements.plan(arguments, engine, analyze)
    model = _read(arguments, engine)
    command, words = questions.planned(model, arguments)
    if command == "score-chain":
        return chains.plan(model, words, arguments, engine, analyze)
    model, options = _posed(arguments, engine, model)
    given = questions.positional(command, model, words, arguments)
    return sqlve.explain(
        model, command, *given, analyze=analyze, **options, **questions.keywords(command, arguments)
    )


def _explain(arguments: Namespace, engine: Engine) -> Answer:
    plan = _plan(arguments, engine, arguments.analyze)
    if arguments.format == "picture" and isinstance(plan, sqlve.Plan):
        return Answer("plan", sqlve.plot_plan(plan))
    return Answer("plan", str(plan))


def _sql(arguments: Namespace, engine: Engine) -> Answer:
    plan = _plan(arguments, engine)
    dialect = arguments.dialect or ("duckdb" if isinstance(plan, sqlve.Plan) else engine.dialect.name)
    if arguments.dbt:
        return Answer("files", "\n".join(map(str, plan.to_dbt(arguments.dbt, arguments.name, dialect))))
    return Answer("sql", plan.to_select(dialect) if arguments.select else plan.to_sql(dialect))


def _aggregate(arguments: Namespace, engine: Engine) -> Answer:
    return Answer("answer", aggregate(statements.text(arguments), engine))


def _calibrate(arguments: Namespace, engine: Engine) -> Answer:
    model, options = _posed(arguments, engine)
    options |= questions.keywords("calibrate", arguments)
    tree = sqlve.calibrate(model, questions.task(arguments), **options)
    if arguments.format == "picture":
        return Answer("tree", sqlve.plot_tree(model, tree))
    words = questions.words_of(arguments)
    return Answer("tree", tree.belief(words) if words else tree, model)


def _score_chain(arguments: Namespace, engine: Engine) -> Answer:
    return chains.score_chain(_read(arguments, engine), arguments, engine)


def _show(arguments: Namespace, engine: Engine) -> Answer:
    model, name, limit = _read(arguments, engine), arguments.name, arguments.limit
    if name is None or arguments.format != "table" or arguments.output or arguments.to_table:
        return Answer("factor", sqlve.show(model, name, limit, engine=engine))
    limit = PRINTED_ROWS if limit is None else as_whole_number(limit, "--limit")
    return Answer(
        "factor", described(model.factor(name), sqlve.show(model, name, limit + 1, engine=engine), limit)
    )


def _check(arguments: Namespace, engine: Engine) -> Answer:
    problems = sqlve.check(arguments.model, arguments.model_format, engine=engine)
    if problems:
        listed = "".join(f"\n{number}. {problem}" for number, problem in enumerate(problems, 1))
        raise InputError(f"{arguments.model} has {len(problems)} problem{'s' * (len(problems) > 1)}:{listed}")
    return Answer("verdict", f"{arguments.model} has no problems")


def _convert(arguments: Namespace, engine: Engine) -> Answer:
    if bool(arguments.target) == bool(arguments.output):
        raise InputError("name one file to write, after the model")
    arguments.output = arguments.output or arguments.target
    sqlve.write(_read(arguments, engine), arguments.output, engine=engine)
    return Answer("model", None)


_COMMANDS: dict[str, Callable[[Namespace, Engine], Answer]] = {
    "aggregate": _aggregate,
    "calibrate": _calibrate,
    "check": _check,
    "convert": _convert,
    "explain": _explain,
    "fit": learning.fit,
    "learn": learning.learn,
    "fit-chain": chains.fit_chain,
    "score-chain": _score_chain,
    "show": _show,
    "sql": _sql,
}
