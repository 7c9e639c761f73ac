"""Model files and other libraries' objects, to and from `Model`."""

from sqlve.formats.registry import FORMATS, read
from sqlve.formats.uai import read_evidence, read_query

__all__ = ["FORMATS", "read", "read_evidence", "read_query"]
