"""The commands that take a SELECT in place of a model."""

from argparse import Namespace
from pathlib import Path

import sqlve
from sqlve.cli import output
from sqlve.engines import Engine
from sqlve.errors import InputError
from sqlve.explaining.aggregate_plan import AggregatePlan
from sqlve.formats.files import format_suffix, naming, read_text


def is_statement(arguments: Namespace) -> bool:
    """Whether `explain` or `sql` was given a SELECT."""
    return not arguments.model_format and format_suffix(Path(arguments.model)) == ".sql"


def text(arguments: Namespace) -> str:
    given: str | None = getattr(arguments, "select_text", None)
    if (given is None) == (arguments.model is None):
        raise InputError("give one .sql file, or a SELECT after -c")
    output.protect(arguments, None)
    if given is not None:
        return given
    with naming(path := Path(arguments.model)):
        return read_text(path)


def plan(arguments: Namespace, engine: Engine, analyze: bool) -> AggregatePlan:
    posed = arguments.evidence or arguments.do or arguments.likelihood or arguments.evidence_file
    if posed or arguments.verb or arguments.order != "auto" or arguments.words not in ([], ["aggregate"]):
        raise InputError("a .sql file is the whole question, so it takes no command, evidence or order")
    if arguments.format == "picture":
        raise InputError("there is no picture of a SELECT's plan")
    return sqlve.explain(text(arguments), "aggregate", engine=engine, analyze=analyze)
