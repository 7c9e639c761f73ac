"""Tree decompositions in the format of the PACE challenge."""

from sqlve.errors import InputError
from sqlve.formats.faults import Malformed, OnLine, expected
from sqlve.formats.files import PathLike, as_path, naming, read_text
from sqlve.formats.numerals import integer


def read_bags(path: PathLike, vertices: int) -> tuple[list[list[int]], list[list[int]]]:
    """The bags of a `.td` file and the edges between them, all numbered from 0."""
    path = as_path(path)
    with naming(path):
        numbered = enumerate(map(str.split, read_text(path).split("\n")), 1)
        lines = [(line, words) for line, words in numbered if words and words[0] != "c"]
        first, header = lines[0] if lines else (1, [])
        if header[:2] != ["s", "td"] or len(header) != 5:
            raise Malformed(first, expected("the header 's td BAGS SIZE VERTICES'", " ".join(header)))
        with OnLine(first):
            count, _, declared = (integer(word, "a number", 0) for word in header[2:])
            if declared != vertices:
                raise InputError(f"the file has {declared} vertices, but the model has {vertices} variables")
        bags, edges = {}, []
        for line, words in lines[1:]:
            with OnLine(line):
                if words[0] == "b" and len(words) > 1:
                    if (bag := _numbered(words[1], "bag", count)) in bags:
                        raise InputError(f"bag {words[1]} is listed twice")
                    bags[bag] = [_numbered(word, "vertex", vertices) for word in words[2:]]
                elif len(words) == 2:
                    edges.append([_numbered(word, "bag", count) for word in words])
                else:
                    raise InputError(expected("a bag or an edge", " ".join(words)))
        if len(bags) < count:
            raise Malformed(lines[-1][0], expected(f"{count} bags", ""))
    return [bags[bag] for bag in range(count)], edges


def _numbered(word: str, what: str, count: int) -> int:
    if (number := integer(word, f"a {what}", 1)) > count:
        raise InputError(f"there is no {what} {number}; the header declares {count}")
    return number - 1
