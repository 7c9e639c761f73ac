"""An engine whose empty tables stand in for those of a warehouse."""

from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.tables.stand_ins import stand_ins
from sqlve.engines.engine import Engine
from sqlve.errors import EngineError, InputError
from sqlve.formats.files import PathLike, as_path, naming, read_text


def stand_in(engine: Engine, schema: PathLike, dialect: Dialect) -> None:
    path = as_path(schema)
    with naming(path):
        try:
            for statement in stand_ins(read_text(path), dialect):
                engine.run(statement, "making a table")
        except EngineError as error:
            raise InputError(str(error).splitlines()[0]) from None
    engine.warehouse = dialect
