"""Load, run, fetch, drop and cancel. The only code that uses a database driver."""

from sqlve.engines.connecting import connect, engine_for
from sqlve.engines.engine import Engine
from sqlve.engines.scratch import Scratch

__all__ = ["Engine", "Scratch", "connect", "engine_for"]
