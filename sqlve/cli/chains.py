"""The commands on a table of events: `fit-chain`, `score-chain` and its plan."""

from argparse import Namespace
from typing import Any

import sqlve
from sqlve.cli import output
from sqlve.cli.output import Answer
from sqlve.engines import Engine
from sqlve.errors import InputError
from sqlve.model import Model


def fit_chain(arguments: Namespace, engine: Engine) -> Answer:
    target = output.model_file(arguments)
    start = None if arguments.model is None else sqlve.read(arguments.model, engine=engine)
    options = {name: getattr(arguments, name) for name in ("states", "prior", "max_iterations", "seed")}
    model = sqlve.fit_chain(arguments.source, **_columns(arguments), start=start, **options, engine=engine)
    sqlve.write(model, target, engine=engine)
    return Answer("model", None, note=str(model.report))


def score_chain(model: Model, arguments: Namespace, engine: Engine) -> Answer:
    scores = sqlve.score_chain(model, arguments.source, **_scoring(arguments), engine=engine)
    return Answer("score_chain", scores, model, scores.summary())


def plan(model: Model, words: list[str], arguments: Namespace, engine: Engine, analyze: bool) -> "sqlve.Plan":
    if len(words) != 1 or not (arguments.id and arguments.symbol) or arguments.order == "auto":
        raise InputError("score-chain needs one table or file of events, and --id, --order and --symbol")
    if arguments.evidence or arguments.likelihood or arguments.evidence_file or arguments.do:
        raise InputError("score-chain takes no evidence, since the events are its evidence")
    arguments.source = words[0]
    output.protect(arguments, model)
    return sqlve.explain(model, "score_chain", *words, **_scoring(arguments), engine=engine, analyze=analyze)


def _columns(arguments: Namespace) -> dict[str, Any]:
    return {"id": arguments.id, "order": arguments.order.split(","), "symbol": arguments.symbol}


def _scoring(arguments: Namespace) -> dict[str, Any]:
    return _columns(arguments) | {name: getattr(arguments, name) for name in ("keep", "posterior", "path")}
