"""Cells and columns as a person reads them."""

import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any


def aligned(rows: Sequence[Sequence[str]], numeric: Sequence[bool]) -> list[str]:
    """Columns padded to one width as a terminal draws them, the numeric ones on the left."""
    widths = [max(map(_width, cells)) for cells in zip(*rows)]

    def padded(cell: str, width: int, right: bool) -> str:
        space = " " * (width - _width(cell))
        return space + cell if right else cell + space

    return ["  ".join(map(padded, row, widths, numeric)).rstrip() for row in rows]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def shown(cell: Any) -> str:
    """A cell for a person. Control characters are spelled out, so that a label cannot drive a terminal."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return f"{cell:.6g}" if isinstance(cell, float) else str(Decimal(cell))  # which prints any length
    text = "" if cell is None else str(cell)
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
