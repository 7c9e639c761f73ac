"""Which columns of a raw table can be variables, and which of those need bins."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlve.compiler.queries.column_profiles import profiles
from sqlve.compiler.queries.rows import own_cell
from sqlve.learning.counting import PACKS_IN_A_SCAN
from sqlve.sources.records import Records

FEW_LABELS, MOST_LABELS = 20, 1000
MOST_BINS = 8
_KEY_NAME = re.compile(r"(?i:(.*[\W_])?(id|key))|.*[a-z](Id|ID)")


@dataclass(frozen=True)
class Profile:
    """`rows` have a label. The next four count distinct labels."""

    name: str
    rows: float
    labels: float
    numbers: float
    words: float
    fractions: float
    half_span: float

    @property
    def _has_many(self) -> bool:
        return self.labels > FEW_LABELS or self.labels > max(self.rows / 2, MOST_BINS)

    @property
    def _is_numeric(self) -> bool:
        return self.numbers > 0 and not self.words

    @property
    def _is_identifier(self) -> bool:
        if not self._has_many or self.fractions:
            return False
        if _KEY_NAME.fullmatch(self.name):
            return True
        if not self._is_numeric:
            return self.labels > self.rows / 2
        repeats_by_chance = self.rows**2 / (4 * self.half_span + 2)
        return self.labels == self.rows and repeats_by_chance > 4

    @property
    def objection(self) -> str | None:
        """Why the column says nothing about other rows."""
        if self.labels < 2:
            return "constant" if self.labels else "empty"
        if self._is_identifier:
            return "an identifier"
        is_vast = self.labels > MOST_LABELS and not self._is_numeric
        return f"{self.labels:,.0f} labels" if is_vast else None

    @property
    def bins(self) -> int | None:
        """A small table gets fewer, or no arc could pay for its parameters."""
        if not (self._is_numeric and self._has_many):
            return None
        return min(max(int(self.rows ** (1 / 3) / 2), 2), MOST_BINS)


def profiled(records: Records, names: Sequence[str]) -> Iterator[Profile]:
    for start in range(0, len(names), PACKS_IN_A_SCAN):
        some = names[start : start + PACKS_IN_A_SCAN]
        labels = [records.labels_of(name, own_cell(f"c{at}")) for at, name in enumerate(some)]
        query = profiles(records.rows, list(map(records.key, some)), labels)
        with records.reading():
            (found,) = records.engine.run(query, f"looking at the columns of {records}")
        width = len(found) // len(some)
        for at, name in enumerate(some):
            yield Profile(name, *(float(total or 0) for total in found[at * width : (at + 1) * width]))
