"""How large one statement of lanes may be in an engine."""

from sqlve.circuits.batch import Batch
from sqlve.circuits.row_tree import RowPrices
from sqlve.compiler.sql.dialects import DUCKDB, SPARK, Dialect
from sqlve.engines import Engine


def most_columns(dialect: Dialect) -> int:
    """PostgreSQL stops at 1,664, and no other engine is known to take many more."""
    return 5000 if dialect is DUCKDB else 1500


def row_prices(engine: Engine, batch: Batch, dialect: Dialect | None = None) -> RowPrices:
    """Compiling a large circuit pays only for many rows or columns."""
    # An engine that is tuned to have no lanes gets none.
    # Spark's steps have no lanes because it cannot unpivot them, which a circuit never does.
    refused = engine.tuning.max_lanes == 1 and engine.dialect is not SPARK
    most = 0 if refused else min(RowPrices.most_gates, 5000 + 20 * batch.rows + 40 * len(batch.observed))
    return RowPrices(max(batch.rows, 1), most, most_columns(dialect or engine.dialect) // 3)
