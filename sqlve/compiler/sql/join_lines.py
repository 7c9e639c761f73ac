"""Join the lines of indented SQL wherever they fit on one."""

import re
from collections.abc import Iterator

WIDTH = 100


def compacted(text: str) -> str:
    """A line takes in those that are indented under it, and the bracket or END that closes it.

    >>> print(compacted("SELECT\\n  a,\\n  b\\nFROM (\\n  SELECT\\n    1\\n) AS t"))
    SELECT a, b
    FROM (SELECT 1) AS t
    """
    return "\n".join(_compacted([line for line in text.split("\n") if line.strip()]))


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _compacted(lines: list[str]) -> Iterator[str]:
    start = 0
    while start < len(lines):
        depth, end = _depth(lines[start]), start + 1
        while end < len(lines) and (
            _depth(lines[end]) > depth or re.match(rf" {{{depth}}}(\)|END\b)", lines[end])
        ):
            end += 1
        if end - start < WIDTH and len(joined := _joined(lines[start:end])) <= WIDTH:
            yield joined
        else:
            end = next((at for at in range(start + 1, end) if _depth(lines[at]) <= depth), end)
            yield lines[start]
            yield from _compacted(lines[start + 1 : end])
        start = end


def _joined(lines: list[str]) -> str:
    text = lines[0]
    for line in (line.lstrip(" ") for line in lines[1:]):
        text += line if text.endswith("(") or line.startswith(")") else f" {line}"
    return text
