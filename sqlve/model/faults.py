"""What can be wrong with a factor's rows, in the same words for tables in memory and in an engine."""

from collections.abc import Iterable, Sequence
from enum import Enum

from sqlve.errors import InputError

EXAMPLES = 3
ROW_SUM_SLACK = 0.01 + 1e-12  # so that 0.33 + 0.33 + 0.33 counts as within 1%


class Fault(Enum):
    NULL_KEY = "has NULL in a key column; drop or fill those rows"
    BAD_WEIGHT = "has a weight that is NULL, NaN, infinite or negative"
    BAD_COST = "has a cost that is NULL, NaN or infinite; leave a row out to forbid it"
    BAD_UTILITY = "has a utility that is NULL, NaN or infinite"
    DUPLICATE = 'lists a key twice; pass duplicates="sum" if such rows add up'
    OUTSIDE = "has a state outside the declared domain"
    INEXACT = (
        "has a label that cannot be matched exactly: a number that the type of its variable's other labels "
        "does not hold, or a timestamp finer than a microsecond; cast or round the column"
    )
    CASELESS = (
        "has a label that differs from another only in letter case, and some column of its variable ignores "
        "case; spell them alike, or cast that column to plain text"
    )
    ROW_SUM = "has probabilities that do not sum to 1 within 1%"
    UNSEEN = 'has no rows for a combination of its parents; add them, or pass unseen="uniform"'
    DEFAULTS = "needs one finite, non-negative default for each combination of its parents"

    def error(self, factor: object, names: Sequence[str], rows: Iterable[Sequence[object]]) -> InputError:
        """Name the factor and show example rows, whose cells are called `names`."""
        shown = [
            ", ".join(f"{name}={'NULL' if cell is None else repr(cell)}" for name, cell in zip(names, row))
            for row in rows
        ]
        examples = "".join(f"\n  {row}" for row in shown[:EXAMPLES] if row)
        return InputError(f"{factor} {self.value}{'. For example:' if examples else ''}{examples}")
