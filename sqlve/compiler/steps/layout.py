"""Where each variable goes in a table: a column of labels, a bit field of a key word, or the lanes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from sqlglot import exp

from sqlve.compiler.algebra.numbers import Numbers, Value
from sqlve.compiler.export.name_columns import stand_ins
from sqlve.compiler.sql.syntax import Expr, bit_or, cast, column, fill, literal, masked
from sqlve.planning.network import Network
from sqlve.planning.steps import Scope, Step

OWN_WORD = 12  # a variable of more bits gets a word to itself, which engines join on twice as fast


class Field(NamedTuple):
    word: int
    shift: int
    mask: int


@dataclass
class Layout:
    """A variable keeps its place throughout a plan, so no step has to move bits.

    A lane has a field as well, for the relations that are held as plain rows.
    """

    network: Network
    labelled: dict[int, str]
    fields: dict[int, Field] = field(default_factory=dict)
    lanes: frozenset[int] = frozenset()
    words: int = 0
    value: str = "v"

    @classmethod
    def readable(cls, network: Network, value: str) -> "Layout":
        """The textbook layout: a column of labels for each variable, under its own name."""
        return cls(network, dict(enumerate(stand_ins(network.names))), value=value)

    @classmethod
    def packed(cls, network: Network, clusters: Iterable[Scope], word_bits: int) -> "Layout":
        """Give each variable the lowest bits that are free in the first cluster that has it.

        The clusters come from a tree, root first, so variables that meet never share bits.
        """
        labelled = {v: f"x{v}" for v, domain in enumerate(network.domains) if not domain.coded}
        fields: dict[int, Field] = {}
        for cluster in clusters:
            new = [variable for variable in cluster if variable not in fields and variable not in labelled]
            if not new:
                continue
            used: dict[int, int] = {}
            for variable in cluster:
                if placed := fields.get(variable):
                    used[placed.word] = used.get(placed.word, 0) | placed.mask
            first = 0
            for variable in sorted(new):
                while used.get(first, 0).bit_count() >= word_bits - 1:
                    first += 1
                width = _width(network, variable, word_bits)
                fields[variable] = placed = _first_fit(used, first, width, max(word_bits, width))
                used[placed.word] = used.get(placed.word, 0) | placed.mask
        return cls(network, labelled, fields, words=1 + max((f.word for f in fields.values()), default=0))

    @classmethod
    def apart(cls, network: Network, variables: Iterable[int], word_bits: int) -> "Layout":
        """No two variables share bits, and those that come one after another share a word."""
        layout, word, shift = cls.packed(network, [], word_bits), 0, 0
        for variable in dict.fromkeys(variables):
            if variable not in layout.labelled:
                width = _width(network, variable, word_bits)
                word, shift = (word + 1, 0) if shift and shift + width > word_bits else (word, shift)
                layout.fields[variable] = Field(word, shift, ((1 << width) - 1) << shift)
                shift += width
        return replace(layout, words=word + 1)

    def suits_any_order(self, steps: Iterable[Step], max_lanes: int) -> bool:
        """Whether all the steps' variables could meet: none share bits, and their lanes are few."""
        placed = {v for step in steps for v in step.cluster if v in self.fields}
        bits = sum(self.fields[variable].mask.bit_count() for variable in placed)
        few_lanes = self.network.cells(placed & self.lanes) <= max_lanes
        return few_lanes and bits == sum(mask.bit_count() for mask in self.masks(placed).values())

    def masks(self, scope: Iterable[int]) -> dict[int, int]:
        """The bits of each key word that the scope takes."""
        masks: dict[int, int] = {}
        for variable in scope:
            if placed := self.fields.get(variable):
                masks[placed.word] = masks.get(placed.word, 0) | placed.mask
        return dict(sorted(masks.items()))

    def keys(self, scope: Scope, sources: Sequence[tuple[str, Scope]]) -> dict[str, Expr]:
        """The key columns of `scope`, read from aliases whose keys hold the given scopes."""
        held = [(alias, self.masks(variables)) for alias, variables in sources]
        keys = {}
        for word, mask in self.masks(scope).items():
            parts, bits = [], 0
            for alias, masks in held:
                if masks.get(word, 0) & mask & ~bits:
                    parts.append(column(f"k{word}", alias))
                    bits |= masks[word]
            keys[f"k{word}"] = bit_or(parts) if bits == mask else masked(bit_or(parts), mask)
        for variable in sorted(scope & self.labelled.keys()):
            alias = next(alias for alias, variables in sources if variable in variables)
            keys[self.labelled[variable]] = column(self.labelled[variable], alias)
        return keys

    def cell(self, variable: int, alias: str) -> Expr:
        """A variable's label if it has a column, and otherwise its code."""
        if variable in self.labelled:
            return column(self.labelled[variable], alias)
        word, shift, mask = self.fields[variable]
        bits = masked(column(f"k{word}", alias), mask)
        return fill(":bits >> :shift", bits=bits, shift=shift) if shift else bits

    def constant(self, variable: int, code: int) -> Expr:
        """What `cell` holds for a state."""
        return literal(self.network.label(variable, code) if variable in self.labelled else code)

    def pack(self, cells: dict[int, Expr]) -> dict[str, Expr]:
        """The key columns that hold the given cells."""
        words: dict[int, list[Expr]] = {}
        for variable, code in cells.items():
            if placed := self.fields.get(variable):
                code = code if placed.mask.bit_count() > 32 else cast(code, "BIGINT")
                shifted = exp.BitwiseLeftShift(this=code, expression=literal(placed.shift))
                words.setdefault(placed.word, []).append(shifted if placed.shift else code)
        keys = {f"k{word}": bit_or(parts) for word, parts in sorted(words.items())}
        return keys | {self.labelled[v]: cells[v] for v in sorted(cells) if v in self.labelled}

    def value_of(self, numbers: Numbers, alias: str = "") -> Value:
        """A value as a table without lanes holds it."""
        return {name: column(self.value if name == "v" else name, alias) for name in numbers.columns}

    def outputs(self, value: Value) -> dict[str, Expr]:
        """The columns that hold a value."""
        return {self.value if name == "v" else name: cell for name, cell in value.items()}

    def value_names(self, lanes: Sequence[int]) -> list[str]:
        return [f"v{index}" for index in range(int(self.network.cells(lanes)))] if lanes else [self.value]

    def lane_bits(self, lanes: Sequence[int]) -> dict[int, list[int]]:
        """For each key word that holds some of the lanes, its bits in each value column."""
        rows = list(product(*(self.network.codes(variable).tolist() for variable in lanes)))
        placed = [self.fields[variable] for variable in lanes]
        return {
            word: [sum(code << f.shift for code, f in zip(row, placed) if f.word == word) for row in rows]
            for word in self.masks(lanes)
        }


def _width(network: Network, variable: int, word_bits: int) -> int:
    width = max(1, (network.domains[variable].size - 1).bit_length())
    return max(word_bits, width) if width > OWN_WORD else width


def _first_fit(used: dict[int, int], word: int, width: int, word_bits: int) -> Field:
    ones = (1 << width) - 1
    while True:
        taken = used.get(word, 0)
        lowest = (~taken & (taken + 1)).bit_length() - 1
        for shift in range(lowest, word_bits - width + 1):
            if not taken & (ones << shift):
                return Field(word, shift, ones << shift)
        word += 1
