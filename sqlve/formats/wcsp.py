"""toulbar2's weighted constraint networks."""

from dataclasses import replace

import numpy as np

from sqlve.formats.numerals import exact_integers
from sqlve.formats.words import Words
from sqlve.model import Factor, Kind, Model, Rows
from sqlve.model.rows import every_key, group

Labels = tuple[tuple[int, ...], ...]


def parse(text: str) -> Model:
    words = Words(text)
    words.take(1, "the problem's name")
    variables = words.integer("the number of variables")
    words.integer("the largest domain size")
    functions = words.integer("the number of cost functions")
    bound = words.integer("the upper bound")
    domains = words.domains(variables, "the size of a domain (interval variables are not supported)")
    shared: list[Factor] = []
    factors = []
    for _ in range(functions):
        arity = words.integer("the arity of a cost function", None)
        scope = words.scope(abs(arity), variables)
        names, labels = list(map(str, scope)), tuple(domains[variable] for variable in scope)
        factors.append(_function(words, names, labels, bound, shared))
        if arity < 0:
            shared.append(factors[-1])
    words.finish(f"{functions} cost functions")
    return Model(factors, {str(number): states for number, states in enumerate(domains)}, upper_bound=bound)


def _function(words: Words, names: list[str], labels: Labels, bound: int, shared: list[Factor]) -> Factor:
    default = words.integer("a non-negative default cost", -1)
    if default == -1:
        [keyword] = words.take(1, "the name of a global constraint")
        raise words.error(f"the global constraint {keyword[:40]!r} is not supported; list its tuples instead")
    count = words.integer("the number of tuples", None)
    absent = default if names and default < bound else None
    if count < 0:
        if -count > len(shared):
            raise words.error(f"there is no shared table {-count}; {len(shared)} come before this line")
        table = shared[-count - 1]
        assert isinstance(table.source, Rows)
        if table.source.shape != tuple(map(len, labels)):
            raise words.error(f"shared table {-count} was defined on domains of other sizes")
        # Up to three variables toulbar2 shares the default too, and published files rely on that.
        return (table if len(names) <= 3 else replace(table, default=absent)).on(*names)
    rows = _rows(words, labels, count)
    if not names and not count:
        rows = Rows((), every_key(()), exact_integers([default]))
    return Factor.from_rows(Kind.COSTS, names, rows, default=absent)


def _rows(words: Words, labels: Labels, count: int) -> Rows:
    start, width = words.position, len(labels) + 1
    numbers = words.integers(count * width, "a state or a non-negative integer cost")
    costs = exact_integers(numbers[width - 1 :: width])
    del numbers[width - 1 :: width]
    codes = exact_integers(numbers).reshape(count, width - 1)
    rows = Rows(labels, codes, costs)
    if len(outside := np.argwhere(codes >= np.array(rows.shape, np.int64))):
        row, column = outside[0].tolist()
        cause = f"state {codes[row, column]} is outside a domain of {rows.shape[column]} states, from 0"
        raise words.error(cause, start + row * width + column)
    rows = replace(rows, codes=codes.astype(np.int32))
    if count > 1:
        first, number = group(rows.codes, rows.shape)
        if len(differing := np.flatnonzero(costs != costs[first][number])):
            row = int(differing[0])
            raise words.error(f"the tuple {rows.key(row)} is listed with two costs", start + row * width)
        rows = rows.take(first)
    return rows
