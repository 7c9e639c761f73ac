"""The table of formats, and reading and writing by suffix."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from sqlve.errors import InputError, listing, unknown
from sqlve.formats import bif, dimacs, hugin, netica, uai, uai_writer, wcsp, xdsl, xmlbif
from sqlve.formats.files import PathLike, as_path, format_suffix, naming, read_bytes, read_text, write_lines
from sqlve.model import Model


@dataclass(frozen=True)
class Format:
    """`read` and `write` take a path, so that a format need not be text, nor one file."""

    suffixes: tuple[str, ...]
    read: Callable[[Path], Model]
    write: Callable[[Model, Path], None] | None = None


def _text(parse: Callable[[str], Model]) -> Callable[[Path], Model]:
    return lambda path: parse(read_text(path))


def _xml(parse: Callable[[bytes], Model]) -> Callable[[Path], Model]:
    return lambda path: parse(read_bytes(path))


def _lines(lines: Callable[[Model], Iterable[str]]) -> Callable[[Model, Path], None]:
    return lambda model, path: write_lines(path, lines(model))


_MCC_2020 = (".mcc2020_cnf", ".mcc2020_wcnf", ".mcc2020_pcnf")
FORMATS = {
    "bif": Format((".bif",), _text(bif.parse), _lines(bif.lines)),
    "xmlbif": Format((".xmlbif", ".bifxml", ".xml"), _xml(xmlbif.parse), _lines(xmlbif.lines)),
    "net": Format((".net",), _text(hugin.parse), _lines(hugin.lines)),
    "xdsl": Format((".xdsl",), _xml(xdsl.parse)),
    "dne": Format((".dne", ".dnet"), _text(netica.parse)),
    "uai": Format((".uai",), _text(uai.parse), _lines(uai_writer.lines)),
    "cnf": Format((".cnf", ".dimacs", ".pcnf", *_MCC_2020), _text(dimacs.parse_cnf)),
    "wcnf": Format((".wcnf",), _text(dimacs.parse_wcnf)),
    "wcsp": Format((".wcsp",), _text(wcsp.parse)),
}


def read(path: PathLike, format: str | None = None) -> Model:
    """The model in a file, which may be compressed. The suffix tells the format unless `format` does.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "coin.uai")
    ...     _ = path.write_text("MARKOV  1 2  1 1 0  2 0.25 0.75")
    ...     read(path).variables["0"].states
    (0, 1)
    """
    path = as_path(path)
    with naming(path):
        return FORMATS[format_name(path, format, {})].read(path)


def write(model: Model, path: PathLike, format: str | None = None) -> None:
    """Save a model, compressed if the suffix says so. A file already there is replaced only on success.

    >>> import tempfile
    >>> from sqlve.model import Factor
    >>> age = Factor.from_array({"age": ["(0, 5]", "très"]}, [0.25, 0.75], child="age")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write(Model([age]), Path(folder, "age.bif.gz"))
    ...     read(Path(folder, "age.bif.gz")).variables["age"].states
    ('(0, 5]', 'très')
    """
    path = as_path(path)
    with naming(path):
        writer = FORMATS[format_name(path, format, {})].write
        if writer is None:
            writable = listing(known.suffixes[0] for known in FORMATS.values() if known.write)
            raise InputError(f"sqlve reads this format but does not write it; it writes {writable}, .duckdb")
        writer(model, path)


def format_name(path: Path, name: str | None, others: Mapping[str, tuple[str, ...]]) -> str:
    """The format that is named, or else the suffix's. `others` has the suffixes of further formats."""
    formats = {**{key: known.suffixes for key, known in FORMATS.items()}, **others}
    if name is not None:
        if str(name).lower() not in formats:
            raise unknown("format", name, formats, "sqlve")
        return str(name).lower()
    by_suffix = {suffix: key for key, suffixes in formats.items() for suffix in suffixes}
    if format_suffix(path) not in by_suffix:
        suffixes = listing(by_suffix, limit=len(by_suffix))
        raise InputError(f"the suffix does not tell the format; use one of {suffixes}, or pass format=")
    return by_suffix[format_suffix(path)]
