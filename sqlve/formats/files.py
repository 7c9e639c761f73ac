"""The bytes of a model file: compression, decoding and atomic replacement."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from sqlve.errors import InputError
from sqlve.formats import limits
from sqlve.formats.faults import Malformed, Several

PathLike: TypeAlias = str | os.PathLike[str]

_CODECS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file, not a {type(path).__name__}")
    if "\0" in os.fspath(path):
        raise InputError(f"{os.fspath(path)!r} is not a path")
    return Path(path)


def format_suffix(path: Path) -> str:
    """The suffix that tells the format, in lower case.

    >>> format_suffix(Path("ASIA.BIF.GZ"))
    '.bif'
    """
    return (Path(path.stem) if path.suffix.lower() in _CODECS else path).suffix.lower()


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before the errors raised inside."""
    try:
        yield
    except Several as error:
        raise Several([f"{path}, {problem}" for problem in error.problems]) from None
    except InputError as error:
        raise InputError(f"{path}{',' if isinstance(error, Malformed) else ':'} {error}") from None


def read_bytes(path: Path) -> bytes:
    """The file's content, decompressed as its suffix says."""
    pieces, size = [], 0
    try:
        with _CODECS.get(path.suffix.lower(), open)(path, "rb") as file:
            while piece := file.read(2**20):
                pieces.append(piece)
                size += len(piece)
                if size > limits.MAX_BYTES:
                    raise InputError(f"its content is over the limit of {limits.MAX_BYTES:,} bytes")
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read the file: {error.strerror}") from None
        raise InputError(f"the file is damaged, cut off, or not really {path.suffix}: {error}") from None
    return b"".join(pieces)


def read_text(path: Path) -> str:
    """The file's content as UTF-8, with any line end turned into a line feed."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line, byte = error.object.count(b"\n", 0, error.start) + 1, error.object[error.start]
        raise Malformed(line, f"byte 0x{byte:02x} is not UTF-8; save the file as UTF-8 text") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if all goes well."""
    target = Path(os.path.realpath(path))
    try:
        # A folder beside the target is on the same file system, and lets the draft keep its name.
        with tempfile.TemporaryDirectory(prefix=".sqlve-", dir=target.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if target.is_file():
                shutil.copymode(target, draft)
            elif target.exists():
                raise InputError("cannot write the file: something other than a file is there")
            draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write the file: {error.strerror or error}") from None


def write_lines(path: Path, lines: Iterable[str], limited: bool = True) -> None:
    """Write UTF-8 text atomically, compressed as the suffix says. Models are `limited` in size."""
    opener = _CODECS.get(path.suffix.lower(), open)
    with replacing(path) as draft, opener(draft, "wb") as file, io.BufferedWriter(file) as buffer:
        size = 0
        for line in lines:
            try:
                size += buffer.write(f"{line}\n".encode())
            except UnicodeEncodeError:
                raise InputError(f"{line.strip()[:80]!r} is not valid Unicode; rename it") from None
            if limited and size > limits.MAX_BYTES:
                raise InputError(f"it would be over the {limits.MAX_BYTES:,} bytes that sqlve reads back")
