"""An expression as a tree of small functions, and that tree as linked tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sqlve.model import Rows
from sqlve.model.rows import Codes
from sqlve.planning.network import Network
from sqlve.planning.steps import Leaf

MOST_CELLS = 1 << 22  # of one part
MOST_CELLS_IN_ALL = 1 << 25  # of one running total
INLINED_CELLS = 1 << 12
RULED_OUT = -1


class Unfit(Exception):
    """An expression cannot be taken apart exactly, or not into parts that are small enough."""


@dataclass(frozen=True, eq=False)
class Part:
    """A function of other parts, as a dense `table` of positions in `values`, with an axis for each input.

    Each value is in the table. A variable is a part with no table, whose values are its states.
    """

    values: Any
    inputs: tuple["Part", ...] = ()
    table: Codes | None = None
    variable: str | None = None


class Link(NamedTuple):
    """Rows on variables, and on auxiliary ones, which go by number. The last of them is the `result`."""

    scope: tuple[str | int, ...]
    rows: Codes
    result: str | int | None
    size: int


def links(root: Part, outcomes: Codes, result: str | int | None = None) -> list[Link]:
    """Tables, inputs first, that give `result` the code that `outcomes` has for the root's value.

    The result is a variable, or 0 for an auxiliary one. With none, the tables only rule values out.

    Values of a part that its reader cannot tell apart become one state, and those that it always rules
    out get none. So a running total keeps only what can still matter.
    """
    if (outcomes == RULED_OUT).all():
        return [Link((), np.zeros((0, 0), np.int32), None, 0)]
    if root.table is None:
        root = Part(root.values, (root,), np.arange(len(root.values), dtype=np.int32))
    found: list[Link] = []
    waiting: list[tuple[Part, Codes, str | int | None]] = [(root, outcomes, result)]
    for part, states, output in waiting:
        table, scope = np.asarray(states[part.table]), list[str | int]()
        for axis, source in enumerate(part.inputs):
            if _is_inlined(source, table.size):
                assert source.table is not None
                table, source = table.take(source.table, axis), source.inputs[0]
            if source.variable is None:
                table, merged = _merged(table, axis)
                waiting.append((source, merged, len(waiting)))
            scope.append(len(waiting) - 1 if source.variable is None else source.variable)
        found.append(_link(scope, table, output))
    return found[::-1]


def _is_inlined(part: Part, cells: int) -> bool:
    """A function of one variable needs no table of its own, unless it has far fewer values."""
    if len(part.inputs) != 1 or part.inputs[0].variable is None:
        return False
    growth = len(part.inputs[0].values) / len(part.values)
    return growth <= 2 or cells * growth <= INLINED_CELLS


def _merged(table: Codes, axis: int) -> tuple[Codes, Codes]:
    """The table with each distinct slice along an axis once, and the new position of each old one."""
    slices = np.ascontiguousarray(np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1))
    live = np.flatnonzero((slices != RULED_OUT).any(axis=1))
    as_bytes = slices[live].view(f"V{slices[0].nbytes}").ravel()
    _, first, numbers = np.unique(as_bytes, return_index=True, return_inverse=True)
    positions = np.full(len(slices), RULED_OUT, np.int32)
    positions[live] = numbers
    return table.take(live[first], axis), positions


def _link(scope: Sequence[str | int], table: Codes, result: str | int | None) -> Link:
    rows = np.argwhere(table != RULED_OUT)
    if result is not None:
        scope, rows = [*scope, result], np.column_stack([rows, table[table != RULED_OUT]])
    first = [scope.index(variable) for variable in scope]
    if len(set(first)) < len(first):  # a variable that comes twice has one state in both places
        rows = rows[(rows == rows[:, first]).all(axis=1)][:, sorted(set(first))]
    return Link(tuple(dict.fromkeys(scope)), rows.astype(np.int32), result, max(int(table.max()) + 1, 2))


def as_leaves(
    origin: object,
    chain: Sequence[Link],
    variables: Mapping[str, int],
    network: Network,
    conditional: bool = False,
) -> list[Leaf]:
    """If `conditional`, each link is the conditional table of its result, and so can be barren."""
    number: dict[Any, int] = dict(variables)
    leaves = []
    for link in chain:
        if isinstance(link.result, int):
            inputs = tuple(number[variable] for variable in link.scope[:-1])
            name = f"partial {len(network.auxiliary) + 1}"
            number[link.result] = network.add_auxiliary(name, range(link.size), inputs)
        scope = tuple(number[variable] for variable in link.scope)
        leaves.append(Leaf(origin, scope, Rows((), link.rows), child=scope[-1] if conditional else None))
    return leaves
