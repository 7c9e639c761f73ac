"""The commands that write a model from rows: `fit` and `learn`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import sqlve
from sqlve.cli import output, questions
from sqlve.cli.output import Answer
from sqlve.engines import Engine
from sqlve.errors import InputError, listing
from sqlve.formats.files import format_suffix, naming
from sqlve.model.labels import parse_state
from sqlve.results.text import shown
from sqlve.storage.descriptions import read_structure


def fit(arguments: Namespace, engine: Engine) -> Answer:
    path, target = Path(arguments.model), output.model_file(arguments)
    with naming(path):
        structure = read_structure(path) if format_suffix(path) == ".toml" else None
    options = structure or {"parents": sqlve.read(path, engine=engine)}
    if structure is None:
        output.protect(arguments, options["parents"])
    options |= _given(arguments, "source", "prior", "experience", "weight", "max_iterations", "seed")
    options["bins"] = options.get("bins", {}) | _bins(arguments)
    model = sqlve.fit(**options, columns=questions.columns(arguments), engine=engine)
    sqlve.write(model, target, engine=engine)
    return Answer("model", None, note=shown(str(model.report)))


def learn(arguments: Namespace, engine: Engine) -> Answer:
    target = output.model_file(arguments)
    options = _given(arguments, "source", "target", "variables", "max_parents", "require", "forbid")
    options |= _given(arguments, "prior", "max_iterations") | {"method": arguments.method.replace("-", "_")}
    model = sqlve.learn(**options, bins=_bins(arguments), engine=engine)
    sqlve.write(model, target, engine=engine)
    arguments.output = None  # the arcs go to the terminal
    arcs = [f"{name} <- {listing(own, len(own))}" if own else name for name, own in model.parents.items()]
    return Answer("parents", "\n".join(map(shown, arcs)), note=shown(str(model.report)))


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _bins(arguments: Namespace) -> dict[str, Any]:
    """A comma makes a list of edges, so `15,` is one edge and `15` is so many quantiles."""
    bins = {}
    for text in arguments.bins:
        name, equals, cuts = text.rpartition("=")
        if not equals:
            raise InputError(f"--bins takes NAME=COUNT or NAME=EDGE,EDGE,..., not {text!r}")
        numbers = [parse_state(cut.strip(), "number") for cut in cuts.removesuffix(",").split(",")]
        bins[name] = numbers if "," in cuts else numbers[0]
    return bins
