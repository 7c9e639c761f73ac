"""Bounds that keep a small file from claiming all memory. Each is far above real use."""

from collections.abc import Iterable

from sqlve.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_VARIABLES = 2_000_000
MAX_STATES = 5_000_000
MAX_CELLS = 100_000_000
MAX_DEPTH = 200
MAX_DIGITS = 100


def check_variables(count: int) -> None:
    if count > MAX_VARIABLES:
        raise InputError(f"{count:,} variables are over the limit of {MAX_VARIABLES:,}")


class CellBudget:
    """Counts the cells of one file's dense tables: a row has one for each variable, and its value."""

    def __init__(self, remedy: str = "give it to Factor.weights as a sparse table") -> None:
        self._left = MAX_CELLS
        self._remedy = remedy

    def rows(self, shape: Iterable[int], table: object) -> int:
        """The rows of a dense table, which is refused before anything is allocated for it."""
        rows = 1
        cells = 1
        for columns, size in enumerate(shape, 2):
            rows *= size
            cells = rows * columns
            if cells > self._left:
                raise InputError(
                    f"{table} takes the dense tables over the limit of {MAX_CELLS:,} cells; {self._remedy}"
                )
        self._left -= cells
        return rows
