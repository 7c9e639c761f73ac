"""The E step of EM for rows with few gaps. Their completions are listed once, for every iteration."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from math import fsum, prod

import numpy as np

from sqlve.circuits.batch import Batch
from sqlve.circuits.projections import code_column
from sqlve.compiler.queries import completions
from sqlve.compiler.queries.completions import WORD_BITS
from sqlve.compiler.queries.rows import own_cell
from sqlve.compiler.sql.syntax import Expr, literal
from sqlve.learning.blankets import Blankets
from sqlve.model import Rows
from sqlve.model.rows import Values

# Past these, elimination is quicker.
MOST_GAP_SETS = 50_000
MOST_ENTRIES, ENTRIES_OF_A_PATTERN = 3_000_000, 20


class Completions:
    """The batch's model has a dense table for each family, with its child last.

    A row counts in the families where it has a gap. Its gaps fall into parts that are independent, given the
    rest of the row, and rows that agree around a part share its completions.
    """

    def __init__(self, batch: Batch, patterns: Expr) -> None:
        model, self.scratch = batch.binding.model, batch.binding.scratch
        self._families = [model.positions(factor.scope) for factor in model.factors]
        self._sizes = [domain.size for domain in batch.binding.domains]
        variables = range(len(self._sizes))
        self._codes = [own_cell(f"c{variable}") for variable in variables]
        self._entries: Expr | None = None
        self._extent: list[tuple[int, ...]] = []

        codes = [own_cell(code_column(v)) if v in batch.observed else literal(0) for v in variables]
        engine, step = self.scratch.engine, "finding the gaps of rows"
        gap_sets = engine.run(completions.gap_masks(patterns, codes, MOST_GAP_SETS + 1), step)
        self.are_few = len(gap_sets) <= MOST_GAP_SETS
        if self.are_few and (parts := self._parts(gap_sets)):
            with self.scratch.exposing(parts) as listed:
                self._patterns = self.scratch.create(completions.cases(patterns, codes, listed), step)
            uses = np.bincount(np.concatenate(self._families)).tolist()
            extent = completions.extent(self._patterns, self._codes, self._sizes, uses)
            self._extent = [tuple(map(int, row)) for row in engine.run(extent, step)]
            most = MOST_ENTRIES + ENTRIES_OF_A_PATTERN * self.scratch.sizes[patterns.name]
            self.are_few = sum(ways * met for ways, met in self._extent) < min(most, completions.MOST_WAYS)

    def _parts(self, gap_sets: Sequence[Sequence[int]]) -> dict[str, list[int]]:
        """The table that `completions.cases` takes."""
        blankets, table = Blankets(self._families), defaultdict(list)
        for words in gap_sets:
            for used in blankets.parts(sum(word << at * WORD_BITS for at, word in enumerate(words))):
                for at, word in enumerate(words):
                    table[f"gaps{at}"].append(word)
                    table[f"used{at}"].append((used >> at * WORD_BITS) % (1 << WORD_BITS))
        return table

    def _listed(self) -> Expr:
        members, firsts, start = list[tuple[int, int, int]](), [], 0
        for number, family in enumerate(self._families):
            shape = [self._sizes[variable] for variable in family]
            strides = [prod(shape[at + 1 :]) for at in range(len(shape))]
            members += [(number, variable, stride) for variable, stride in zip(family, strides)]
            firsts.append(completions.first_cell(start, [self._codes[v] for v in family], strides))
            start += prod(shape)
        counts = [ways for ways, _ in self._extent]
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
        if not self._extent:
            return 0.0, [np.zeros(len(rows)) for rows in tables]
        self._entries = self._entries or self._listed()
        chances = np.concatenate([rows.values for rows in tables if rows.values is not None])
        with self.scratch.exposing({"cell": np.arange(len(chances)), "p": chances}) as listed:
            found = self.scratch.engine.arrow(completions.expected(self._entries, listed), "expecting counts")
        cells, expected, parts = (column.to_numpy() for column in found.columns)
        counts = np.zeros(len(chances))
        counts[cells] = expected
        return fsum(parts), np.split(counts, list(accumulate(map(len, tables)))[:-1])
