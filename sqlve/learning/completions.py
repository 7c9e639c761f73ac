"""The E step of EM for rows with few gaps. Their completions are listed once, for every iteration."""

from collections.abc import Sequence
from itertools import accumulate
from math import fsum, prod

import numpy as np

from sqlve.circuits.batch import Batch
from sqlve.circuits.projections import code_column
from sqlve.compiler.queries import completions
from sqlve.compiler.queries.rows import own_cell
from sqlve.compiler.sql.syntax import Expr, literal
from sqlve.model import Rows
from sqlve.model.rows import Values

# Past this many cells of completions, elimination is quicker.
MOST_ENTRIES, ENTRIES_OF_A_PATTERN = 2_000_000, 20


class Completions:
    """The batch's model has a dense table for each family. A row counts in those where it has a gap."""

    def __init__(self, batch: Batch, patterns: Expr) -> None:
        model, self.scratch, self._patterns = batch.binding.model, batch.binding.scratch, patterns
        self._families = [model.positions(factor.scope) for factor in model.factors]
        self._sizes = [domain.size for domain in batch.binding.domains]
        variables = range(len(self._sizes))
        self._codes = [own_cell(code_column(v)) if v in batch.observed else literal(0) for v in variables]
        uses = np.bincount(np.concatenate(self._families)).tolist()
        extent = completions.extent(patterns, self._codes, self._sizes, uses)
        self._extent = [tuple(map(int, row)) for row in self.scratch.engine.run(extent, "counting gaps")]
        self._entries: Expr | None = None

    @property
    def are_few(self) -> bool:
        entries = sum(ways * met for ways, _, met in self._extent)
        patterns = sum(count for _, count, _ in self._extent)
        return entries <= min(MOST_ENTRIES + ENTRIES_OF_A_PATTERN * patterns, completions.MOST_WAYS - 1)

    def _listed(self) -> Expr:
        members, firsts, start = list[tuple[int, int, int]](), [], 0
        for number, family in enumerate(self._families):
            shape = [self._sizes[variable] for variable in family]
            strides = [prod(shape[at + 1 :]) for at in range(len(shape))]
            members += [(number, variable, stride) for variable, stride in zip(family, strides)]
            firsts.append(completions.first_cell(start, [self._codes[v] for v in family], strides))
            start += prod(shape)
        counts = [ways for ways, _, _ in self._extent]
        ways = {"ways": np.repeat(counts, counts), "way": np.concatenate([np.arange(n) for n in counts])}
        scratch, step = self.scratch, "listing the completions of rows"
        parts = gaps, strides_of, numbers = (
            scratch.create(completions.gaps(self._patterns, self._codes, self._sizes), step),
            scratch.upload(dict(zip(("family", "v", "stride"), np.array(members).T))),
            scratch.upload(ways),
        )
        entries = scratch.create(completions.entries(self._patterns, gaps, strides_of, numbers, firsts), step)
        scratch.drop(parts)
        return entries

    def __call__(self, tables: Sequence[Rows]) -> tuple[float, list[Values]]:
        """The rows' log-likelihood in those families, and the expected count of each cell."""
        self._entries = self._entries or self._listed()
        chances = np.concatenate([rows.values for rows in tables if rows.values is not None])
        with self.scratch.exposing({"cell": np.arange(len(chances)), "p": chances}) as listed:
            found = self.scratch.engine.arrow(completions.expected(self._entries, listed), "expecting counts")
        cells, expected, parts = (column.to_numpy() for column in found.columns)
        counts = np.zeros(len(chances))
        counts[cells] = expected
        return fsum(parts), np.split(counts, list(accumulate(map(len, tables)))[:-1])
