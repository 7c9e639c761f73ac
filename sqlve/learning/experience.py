"""A network's own tables, as the counts that fitting starts with."""

from dataclasses import replace

import numpy as np

from sqlve.errors import InputError
from sqlve.formats.dense import dense_tables
from sqlve.learning.families import Structure
from sqlve.model import Kind, Model, Rows
from sqlve.model.rows import every_key


def pseudo_counts(network: Model, structure: Structure, experience: float) -> dict[str, Rows]:
    """So many rows for each combination of parents, under the first child of each table."""
    tables = {factor.child: (factor, rows) for factor, rows in zip(network.factors, network.aligned)}
    counts = {}
    for name, *_ in structure.tables:
        if name not in tables:
            continue
        (factor, rows), family = tables[name], structure.families[name]
        if rows is None or factor.kind is not Kind.WEIGHTS:
            raise InputError(f"experience needs a table of probabilities, and {factor} is none")
        labels = tuple(network.variables[variable].states or () for variable in family)
        if factor.has_default:
            (table,) = dense_tables(Model([factor], dict(zip(family, labels))))
            rows = Rows(labels, every_key(tuple(map(len, labels))), table.values)
        else:
            rows = Rows(labels, rows.codes[:, [*map(factor.scope.index, family)]], rows.values)
        assert rows.values is not None
        counts[name] = replace(rows, values=np.multiply(rows.values, experience)).take(rows.values > 0)
    return counts
