"""What work costs in an engine, in seconds. The prices were fitted to DuckDB on two cores."""

from dataclasses import dataclass

from sqlve.planning.network import Network
from sqlve.planning.steps import Step

SMALL_ROW = 90e-9  # a joined row in a statement that runs a level of small steps
JOINED_ROW, BUILT_ROW, GROUPED_ROW, GROUP = 8e-9, 30e-9, 14e-9, 50e-9
JOINED_CELL, BUILT_CELL, GROUPED_CELL, GROUP_CELL, WRITTEN_CELL = 1e-9, 10e-9, 1.5e-9, 13e-9, 3e-9


@dataclass(frozen=True)
class Tuning:
    """The choices that trade one layout against another. None of them changes an answer."""

    statement: float = 2e-3
    """Seconds that any statement takes."""
    small_work: float = 50_000
    """Steps that join no more rows than this share a statement with the others of their level."""
    levels: int = 256
    """The most levels of small steps that one recursive statement runs. At 1 nothing recurses."""
    list_rows: float = 2e6
    """A batch that joins no more rows than this may gather them in lists, which cannot spill."""
    max_lanes: int = 128
    lane_price: float = 100e-6
    """Seconds to compile one lane's expression. At 0, variables become lanes wherever they fit."""
    word_bits: int = 62
    encode_rows: int = 1 << 21
    """A stored table is given codes if it has no more rows than this for each factor that uses it."""
    tabulate_cells: int = 256
    """Predicates and tables with a default are listed in full up to this size."""
    slice_rows: int = 1 << 16
    """Evidence is applied to a table in memory before loading if it has no more rows than this."""
    search_share: float = 0.4
    """Time spent looking for a better order, as a share of the time that the best one so far would take."""


def price(step: Step, network: Network, tuning: Tuning) -> float:
    """Seconds for a step, before lanes are chosen: the cheaper of sparse rows and dense lanes."""
    if step.work <= tuning.small_work:
        return step.work * SMALL_ROW
    built = min(step.inputs, key=lambda relation: relation.rows)
    as_rows = (
        step.work * (JOINED_ROW + GROUPED_ROW) + step.rows * (GROUP + GROUP_CELL) + built.rows * BUILT_ROW
    )
    as_lanes = (
        network.cells(step.cluster) * (JOINED_CELL + GROUPED_CELL)
        + network.cells(step.scope) * GROUP_CELL
        + network.cells(built.scope) * BUILT_CELL
    )
    return tuning.statement + min(as_rows, as_lanes + as_rows / 16 + tuning.statement)
