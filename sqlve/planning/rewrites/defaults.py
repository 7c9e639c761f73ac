"""Rewrite a table whose absent rows have a value as tables whose absent rows are ruled out."""

import numpy as np

from sqlve.model import Kind, Rows
from sqlve.model.rows import Codes, Number, Values, every_key, group
from sqlve.planning.network import Network
from sqlve.planning.steps import Leaf


def tabulate(leaf: Leaf, rows: Rows, network: Network) -> Leaf:
    """List every row."""
    live = [network.codes(variable) for variable in leaf.variables]
    shape = tuple(map(len, live))
    keys = every_key(shape).copy()
    listed = np.zeros(len(rows), np.intp)
    for column, codes in enumerate(live):
        keys[:, column] = codes[keys[:, column]]
        listed = listed * len(codes) + np.searchsorted(codes, rows.codes[:, column])
    return _with_values(leaf, leaf.variables, keys, listed, rows)


def chain(leaf: Leaf, rows: Rows, network: Network, outer: set[int]) -> list[Leaf]:
    """Read the variables one at a time, with an auxiliary variable for the prefix that matches so far.

    Its code 0 means that no listed row matches. So a clause of n literals becomes n tables of 4 rows.
    The `outer` variables come first, so that the links on them alone can be eliminated with them.
    """
    columns = sorted(range(len(leaf.variables)), key=lambda column: leaf.variables[column] not in outer)
    prefix, prefixes = np.zeros(len(rows), np.intp), 1
    before: tuple[int, ...] = ()
    links = []
    for column in columns:
        variable = leaf.variables[column]
        live = network.codes(variable)
        keys = every_key((prefixes,) * len(before) + (len(live),)).copy()
        keys[:, -1] = live[keys[:, -1]]
        listed = prefix * len(live) + np.searchsorted(live, rows.codes[:, column])
        if column == columns[-1]:
            links.append(_with_values(leaf, (*before, variable), keys, listed, rows))
            break
        matching, numbers = np.unique(listed, return_inverse=True)
        prefix, prefixes = numbers + 1, len(matching) + 1
        after = np.zeros(len(keys), np.int32)
        after[matching] = np.arange(1, prefixes)
        name = f"match {len(network.auxiliary) + 1}"
        link = network.add_auxiliary(name, range(prefixes), (*before, variable))
        links.append(leaf.with_rows((*before, variable, link), Rows((), np.column_stack([keys, after]))))
        before = (link,)
    return links


def fill_children(leaf: Leaf, rows: Rows, network: Network) -> Leaf:
    """List every state of the child under each listed combination of parents, leaving one default."""
    assert leaf.child is not None and rows.values is not None
    child, size = leaf.variables.index(leaf.child), network.domains[leaf.child].size
    parents = [column for column in range(len(leaf.variables)) if column != child]
    shape = tuple(network.domains[leaf.variables[column]].size for column in parents)
    first, number = group(rows.codes[:, parents], shape)
    keys = np.repeat(rows.codes[first], size, axis=0)
    keys[:, child] = np.tile(np.arange(size), len(first))
    values = np.zeros(len(keys)) if rows.defaults is None else np.repeat(rows.defaults[first], size)
    values[number * size + rows.codes[:, child]] = rows.values
    return leaf.with_rows(leaf.variables, Rows((), keys, values), leaf.absent)


def _with_values(leaf: Leaf, variables: tuple[int, ...], keys: Codes, listed: Values, rows: Rows) -> Leaf:
    """`rows` are at the positions `listed` of `keys`; the other keys take the default."""
    assert leaf.absent is not None
    if rows.values is None:  # the listed rows are forbidden
        return leaf.with_rows(variables, Rows((), np.delete(keys, listed, axis=0)))
    values = _filled(len(keys), leaf.absent, rows.values)
    values[listed] = rows.values
    table = Rows((), keys, values)
    return leaf.with_rows(variables, table if leaf.measure is Kind.COSTS else table.take(values > 0))


def _filled(size: int, default: Number, like: Values) -> Values:
    if like.dtype == float or isinstance(default, float):
        return np.full(size, float(default))
    fits = like.dtype != object and isinstance(default, int) and abs(default) < 2**63
    return np.full(size, default, np.int64 if fits else object)
