"""Model files and other libraries' objects, to and from `Model`."""

from sqlve.formats.pgmpy_objects import from_pgmpy, to_pgmpy
from sqlve.formats.pyagrum_objects import from_pyagrum, to_pyagrum
from sqlve.formats.registry import FORMATS, read, write
from sqlve.formats.uai import read_evidence, read_query

__all__ = [
    "FORMATS",
    "from_pgmpy",
    "from_pyagrum",
    "read",
    "read_evidence",
    "read_query",
    "to_pgmpy",
    "to_pyagrum",
    "write",
]
