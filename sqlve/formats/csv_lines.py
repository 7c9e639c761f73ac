"""What the lines of a CSV file tell before it is parsed: where its header is, and whether it was edited."""

import re
from collections.abc import Collection, Sequence

DELIMITERS = ",;\t|"


def cells(line: str, delimiters: str = DELIMITERS) -> list[str]:
    """A line's cells, roughly: any of the delimiters parts them, unless it is within quotes."""
    parted = re.findall(f'(?:^|[{delimiters}])((?:"[^"]*"|[^{delimiters}])*)', line)
    return [cell.strip().strip('"').strip() for cell in parted]


def delimiter_of(line: str) -> str:
    return max(DELIMITERS, key=line.count)


def header_line(lines: Sequence[str], wanted: Collection[str]) -> int | None:
    """The number of lines above the header, which should have some `wanted` names. None if all are empty.

    >>> header_line(["Rain;;", "", "day;Rain;wet", "1;rain;no"], {"rain"})
    2
    >>> header_line(["id,plan,activity", "3,inactive,churned"], {"plan", "inactive", "churned"})
    0
    """
    rows = [cells(line) for line in lines]
    filled = [sum(map(bool, row)) for row in rows]
    folded = {name.casefold() for name in wanted}
    names = [folded.intersection(map(str.casefold, row)) for row in rows]
    if not any(names):
        return next((number for number, count in enumerate(filled) if count), None)
    best = max(range(len(rows)), key=lambda number: (len(names[number]), any(rows[number][1:])))
    # Labels may be spelled like names, so the best line may be a row below the real header.
    for number in range(best):
        delimiter = delimiter_of(lines[number])
        width = len(cells(lines[number], delimiter))
        if filled[number] < 2 or width != len(cells(lines[best], delimiter)):
            continue
        has_other_names = bool(names[number] - names[best])
        starts_the_table = width > 2 and min(filled[number:best]) >= width
        if has_other_names or starts_the_table:
            return number
    return best


def is_edited(content: bytes) -> bool:
    r"""Whether a file has a line of spaces or mixed line ends, and no cell that runs over lines.

    >>> is_edited(b"a,b\r\n1,2\n"), is_edited(b'a,b\r\n1,"two\nlines"\r\n')
    (True, False)
    """
    both = content.count(b"\r\n")
    line_ends = {b"\r\n": both, b"\r": content.count(b"\r") - both, b"\n": content.count(b"\n") - both}
    is_mixed = sum(map(bool, line_ends.values())) > 1
    if not is_mixed and not re.search(rb"[\r\n][ \t]+(?:[\r\n]|\Z)", content):
        return False
    return not any(line.count(b'"') % 2 for line in content.splitlines())
