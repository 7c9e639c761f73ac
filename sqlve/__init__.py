"""Exact inference on discrete graphical models, compiled to SQL."""

from sqlve.errors import EngineError, Impossible, InputError, SqlveError, TooLarge
from sqlve.model import Factor, Model, Variable, sql

__all__ = [
    "EngineError",
    "Factor",
    "Impossible",
    "InputError",
    "Model",
    "SqlveError",
    "TooLarge",
    "Variable",
    "sql",
]
