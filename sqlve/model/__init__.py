"""Variables, factors, evidence and the rules that make them valid."""

from sqlve.model.chain import chain
from sqlve.model.factor import Factor, Kind
from sqlve.model.labels import State
from sqlve.model.model import Model
from sqlve.model.rows import Rows
from sqlve.model.sources import Stored, sql
from sqlve.model.variable import Variable

__all__ = ["Factor", "Kind", "Model", "Rows", "State", "Stored", "Variable", "chain", "sql"]
