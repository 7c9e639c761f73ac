"""Where an answer goes, and in which format."""

import os
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlve.cli import rendering
from sqlve.cli.arguments import PLOTS
from sqlve.errors import InputError
from sqlve.formats.files import format_suffix, naming, write_lines
from sqlve.model import Model, Stored
from sqlve.results.table import Table
from sqlve.storage.models import format_of

BY_SUFFIX = {".csv": "csv", ".json": "json", ".parquet": "parquet", ".pq": "parquet"}
BY_SUFFIX |= {".svg": "picture", ".png": "picture"}
TEXT_SUFFIXES = ("", ".txt", ".sql")
DRAWN = (*PLOTS, "calibrate", "explain")
UAI_TASKS = {"log-partition": "PR", "marginals": "MAR", "mpe": "MAP", "marginal-map": "MMAP"}


@dataclass(frozen=True)
class Answer:
    """What a verb returned, or finished text, or None once it is saved. `name` is a lone number's column."""

    name: str
    value: Any
    model: Model | None = None
    note: str = ""


def choose_format(arguments: Namespace) -> None:
    """Settle `format`, and refuse what cannot be written before any time goes into the answer."""
    if arguments.output == "-":
        arguments.output = None
    path = Path(arguments.output or "")
    by_suffix = BY_SUFFIX.get(format_suffix(path))
    if by_suffix in ("parquet", "picture") and arguments.format:
        raise InputError(f"the suffix of {path} tells its format, so leave out --format")
    if by_suffix == "picture" and arguments.command not in DRAWN:
        raise InputError(f"there are pictures of {', '.join(DRAWN)}, but not of {arguments.command}")
    is_model = arguments.command in ("convert", "fit", "learn", "fit-chain")
    if not (is_model or by_suffix or arguments.format or format_suffix(path) in TEXT_SUFFIXES):
        known = ", ".join([*BY_SUFFIX, *TEXT_SUFFIXES[1:]])
        raise InputError(f"the suffix of {path} does not tell the format; use {known}, or pass --format")
    arguments.format = arguments.format or by_suffix or "table"
    if arguments.format == "uai" and arguments.command not in UAI_TASKS:
        raise InputError(f"--format uai is for {', '.join(UAI_TASKS)}")
    if arguments.output and (path.is_dir() or not path.parent.is_dir()):
        reason = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"cannot write {path}: {reason}")


def protect(arguments: Namespace, model: Model | None) -> None:
    """An answer never takes the place of a file that went into it."""
    if not arguments.output or not os.path.isfile(arguments.output):
        return
    names = ("model", "engine", "evidence_file", "query_file", "event_file", "order", "source", "schema")
    inputs = {getattr(arguments, name, None) for name in names}
    inputs.update(getattr(arguments, "words", ()))  # a plan has the rows to score among them
    inputs |= {f.source.text for f in (model.factors if model else ()) if isinstance(f.source, Stored)}
    if any(path and os.path.isfile(path) and os.path.samefile(path, arguments.output) for path in inputs):
        raise InputError(f"{arguments.output} is an input of this command; save the answer elsewhere")


def model_file(arguments: Namespace) -> Path:
    """The file to write, which is checked before any row is read."""
    protect(arguments, None)
    with naming(target := Path(arguments.output)):
        format_of(target, None)
    return target


def save(answer: Answer, arguments: Namespace) -> bool:
    """Write the answer to the table and the file that were asked for, if any."""
    if arguments.to_table:
        if not isinstance(answer.value, Table):
            raise InputError(f"the answer of {arguments.command} is not a table; save it with -o")
        answer.value.to_table(arguments.to_table, arguments.overwrite)
    if arguments.output and answer.value is not None:
        _write(answer, arguments, Path(arguments.output))
    return bool(arguments.to_table or arguments.output)


def _write(answer: Answer, arguments: Namespace, path: Path) -> None:
    if arguments.format == "picture":
        answer.value.save(path)
    elif isinstance(answer.value, str) or arguments.format not in ("csv", "parquet"):
        with naming(path):
            write_lines(path, _lines(answer, arguments, bars=False), limited=False)
    elif arguments.format == "csv":
        rendering.as_table(answer.name, answer.value).to_csv(path, verbatim=arguments.verbatim)
    else:
        rendering.as_table(answer.name, answer.value).to_parquet(path)


def show(answer: Answer, arguments: Namespace) -> None:
    """Print the answer. Only text for a person is in the terminal's own encoding."""
    out = sys.stdout
    if arguments.format == "csv":
        with tempfile.TemporaryDirectory(prefix="sqlve-", dir=arguments.temp_directory) as folder:
            _write(answer, arguments, path := Path(folder, "answer.csv"))
            with path.open("rb") as file:
                shutil.copyfileobj(file, out.buffer)
    else:
        for_person = arguments.format == "table" and answer.name != "sql"
        encoding = out.encoding if for_person else "utf-8"
        for line in _lines(answer, arguments, bars=out.isatty() and encoding.lower() == "utf-8"):
            out.buffer.write(f"{line}\n".encode(encoding, "backslashreplace"))
    out.buffer.flush()


def _lines(answer: Answer, arguments: Namespace, bars: bool) -> Iterator[str]:
    if isinstance(answer.value, str):
        return iter([answer.value.rstrip("\n")])
    if arguments.format == "json":
        return rendering.json_lines(answer.name, answer.value)
    if arguments.format == "uai":
        assert answer.model is not None
        return rendering.uai_lines(UAI_TASKS[arguments.command], answer.value, answer.model)
    return rendering.text_lines(answer.name, answer.value, bars)
