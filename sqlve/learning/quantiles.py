"""The argument `bins`: edges as they are given, or found from a column's quantiles."""

from collections.abc import Mapping
from decimal import ROUND_FLOOR, Decimal, localcontext
from itertools import pairwise

from sqlve.compiler.queries.column_profiles import quantile_ranges
from sqlve.errors import InputError
from sqlve.learning.families import States
from sqlve.learning.observed import Observed
from sqlve.model.bins import Bins, Edge
from sqlve.model.labels import exact, plain

MOST_QUANTILES = 1000


def checked_bins(wanted: Mapping[str, object]) -> dict[str, Bins | int]:
    """For each variable, its bins, or how many quantiles there are to be."""
    return {name: _checked(cuts, name) for name, cuts in wanted.items()}


def bin_states(observed: Observed, wanted: Mapping[str, Bins | int]) -> States:
    return {
        name: (cuts if isinstance(cuts, Bins) else _quantiles(observed, name, cuts)).states
        for name, cuts in wanted.items()
    }


def _checked(wanted: object, name: str) -> Bins | int:
    wanted = plain(wanted)
    if hasattr(wanted, "__iter__") and not isinstance(wanted, str):
        return Bins.at(wanted, name)
    if type(wanted) is not int or not 2 <= wanted <= MOST_QUANTILES:
        raise InputError(
            f"the bins of {name} must be a list of edges, or a number of quantiles from 2 to "
            f"{MOST_QUANTILES:,}, not {wanted!r}"
        )
    return wanted


def _quantiles(observed: Observed, name: str, count: int) -> Bins:
    """Bins of about equal weight. Equal values share a bin, so there may be fewer than `count`."""
    records, column = observed.records, observed.columns[name]
    records.settle()
    query = quantile_ranges(records.rows, observed.raw(name), observed.weight, count)
    with records.reading():
        ranges = records.engine.run(query, f"finding the quantiles of {column}")
    if not ranges:
        raise InputError(f"column {column!r} of {records} has no numbers to take quantiles of")
    edges = [_roundest(plain(below), plain(above)) for (_, below), (above, _) in pairwise(ranges)]
    return Bins.at(sorted(set(edges)), column)


def _roundest(below: Edge | Decimal, above: Edge | Decimal) -> Edge:
    """A number of few digits that is over `below`, and at most `above`.

    >>> _roundest(14, 15), _roundest(0.2871, 0.3112), _roundest(-3, 8)
    (15, 0.3, 0)
    """
    low, high = exact(below), exact(above)
    if low < 0 <= high:
        return 0
    with localcontext(prec=60):
        start = max(abs(low), abs(high)).adjusted()
        rounded = (high.quantize(Decimal(1).scaleb(start - digits), ROUND_FLOOR) for digits in range(40))
        edge = next((edge for edge in rounded if edge > low), high)
    return int(edge) if edge == int(edge) else float(edge)
