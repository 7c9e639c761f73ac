"""What work costs in an engine, in seconds. The prices were fitted to DuckDB 2.0 on one core."""

from dataclasses import dataclass

from sqlve.planning.network import Network
from sqlve.planning.steps import Step

SMALL_ROW = 90e-9  # a joined row in a statement that runs a level of small steps
# A row has a key to hash. A cell is one value, of which a row has one for each lane.
JOINED_ROW, BUILT_ROW, GROUPED_ROW, GROUP, PIVOTED_ROW = 2e-9, 10e-9, 14e-9, 32e-9, 110e-9
JOINED_CELL, BUILT_CELL, GROUPED_CELL, GROUP_CELL, WRITTEN_CELL = 1.1e-9, 15e-9, 0.5e-9, 17e-9, 7e-9
LANED_CELL = JOINED_CELL + GROUPED_CELL + (JOINED_ROW + GROUPED_ROW) / 10  # of a join with some ten lanes


@dataclass(frozen=True)
class Tuning:
    """The choices that trade one layout against another. None of them changes an answer."""

    statement: float = 3e-3
    """Seconds that any statement takes."""
    small_work: float = 50_000
    """Steps that join no more rows than this share a statement with the others of their level."""
    levels: int = 256
    """The most levels of small steps that one recursive statement runs. At 1 nothing recurses."""
    nesting: int = 16
    """The most large steps that one statement runs, each a subquery of the next. At 1 nothing nests."""
    list_rows: float = 2e6
    """A batch that joins no more rows than this may gather them in lists, which cannot spill."""
    max_lanes: int = 128
    lane_price: float = 100e-6
    """Seconds to compile one product of lanes. At 0, variables become lanes wherever they fit."""
    word_bits: int = 62
    walk_columns: int = 32
    """A walk leaves behind the variables that no later step reads, once they take more columns than this."""
    stride_steps: int = 12
    """A walk runs so many small steps or more in one recursive statement."""
    encode_rows: int = 1 << 21
    """A stored table is given codes if it has no more rows than this for each factor that uses it."""
    tabulate_cells: int = 256
    """Predicates and tables with a default are listed in full up to this size."""
    slice_rows: int = 1 << 16
    """Evidence is applied to a table in memory before loading if it has no more rows than this."""
    least_gain: float = 2
    """A SELECT is eliminated if that should be so many times as fast. At 0, it is wherever it can be."""
    repeats: int = 4
    """A circuit is prepared for a model in memory once it would have served so often. At 0 none is."""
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
        network.cells(step.cluster) * LANED_CELL
        + network.cells(step.scope) * GROUP_CELL
        + network.cells(built.scope) * BUILT_CELL
    )
    return tuning.statement + min(as_rows, as_lanes + tuning.statement)
