"""Read and write a model in any format, those that need an engine included."""

from pathlib import Path
from typing import Any

from sqlve import formats
from sqlve.errors import InputError
from sqlve.formats.files import PathLike, as_path, naming
from sqlve.formats.registry import format_name
from sqlve.model import Model, Stored
from sqlve.model.chain import recognized
from sqlve.storage.copies import in_memory
from sqlve.storage.descriptions import describe
from sqlve.storage.loading import load
from sqlve.storage.saving import save

SUFFIXES = {"duckdb": (".duckdb",), "toml": (".toml",)}


def format_of(path: Path, name: str | None) -> str:
    return format_name(path, name, SUFFIXES)


def read(path: PathLike, format: str | None = None, *, engine: Any = None) -> Model:
    """The model in a file. The suffix tells the format unless `format` does.

    `engine` matters only if it has the same DuckDB file open.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write(rain, Path(folder, "rain.duckdb"))
    ...     read(Path(folder, "rain.duckdb")).factors
    (<Factor P(rain)>, <Factor P(wet | rain)>)
    """
    with naming(path := as_path(path)):
        name = format_of(path, format)
        if name in SUFFIXES:
            return recognized(load(path, engine) if name == "duckdb" else describe(path).model())
    return recognized(formats.read(path, name))


def write(model: Model, path: PathLike, format: str | None = None, *, engine: Any = None) -> None:
    """Save a model. A file already there is replaced only on success. `engine` has the model's tables.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write(rain, Path(folder, "rain.bif.gz"))
    ...     read(Path(folder, "rain.bif.gz")).variables["wet"].states
    ('yes', 'no')
    """
    with naming(path := as_path(path)):
        if not isinstance(model, Model):
            raise InputError(f"expected a Model, not a {type(model).__name__}")
        name = format_of(path, format)
        if name == "duckdb":
            if path.suffix.lower() in (".gz", ".xz", ".bz2"):
                raise InputError(f"DuckDB compresses its own files; leave out {path.suffix}")
            return save(model, path, engine)
        if name == "toml":
            raise InputError("a model.toml only points to tables; to save them, write a .duckdb file")
        if any(isinstance(factor.source, Stored) for factor in model.factors):
            model = in_memory(model, engine)
    return formats.write(model, path, name)
