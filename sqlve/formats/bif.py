"""The Bayesian Interchange Format, as bnlearn, aGrUM and JavaBayes spell it."""

import re
from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sqlve.errors import listing
from sqlve.formats.dense import labelled_network, number_rows
from sqlve.formats.faults import Malformed, OnLine, expected
from sqlve.formats.network import Network, probabilities
from sqlve.formats.numerals import integer, weights
from sqlve.formats.scanner import C_COMMENT, Scanner, family, labels, one_name, quote
from sqlve.model import Model
from sqlve.model.variable import no_such_state

# A property is free text: it may hold a URL, braces or a lone quote.
_PROPERTY = re.compile(r'(?:[^;"]++|"[^"\n]*+"|")*+')


class _Entry(NamedTuple):
    """A statement of a probability block. The keyword of a labelled row is its opening parenthesis."""

    keyword: str
    line: int
    text: str


def parse(text: str) -> Model:
    scanner, network = Scanner(text, C_COMMENT, "/"), Network()
    blocks = []
    for keyword in _blocks(scanner):
        line, head = scanner.line, scanner.until("{")
        if keyword == "variable":
            _variable(scanner, network, head, line)
        else:
            names = family(head, line)
            keywords = _statements(scanner, "(", "table", "default")
            blocks.append((names, line, [_Entry(k, scanner.line, scanner.until(";")) for k in keywords]))
    # A table may come before the variables that it names.
    for (child, *parents), line, entries in blocks:
        network.define(child, parents, _table(network, child, parents, entries, line), line)
    return network.model()


def _blocks(scanner: Scanner) -> Iterator[str]:
    """The keyword of each variable and table, which stand after the `network` block or inside it."""
    while keyword := scanner.word():
        if keyword == "network":
            scanner.until("{")
            yield from _statements(scanner, "variable", "probability")
        elif keyword in ("variable", "probability"):
            yield keyword
        else:
            raise scanner.error(expected("network, variable or probability", keyword))


def _statements(scanner: Scanner, *allowed: str) -> Iterator[str]:
    """The keyword of each statement in a block but its properties. The caller takes the rest of each."""
    while (keyword := scanner.word()) != "}":
        if keyword in allowed:
            yield keyword
        elif keyword == "property":
            scanner.match(_PROPERTY)
            scanner.expect(";")
        elif keyword != ";":
            raise scanner.error(expected(f"{listing(map(repr, [*allowed, 'property']))} or '}}'", keyword))


def _variable(scanner: Scanner, network: Network, head: str, line: int) -> None:
    name, typed = one_name(head, line), False
    for _ in _statements(scanner, "type"):
        if (kind := scanner.word()) != "discrete":
            raise scanner.error(f"{name} is not a discrete variable: {expected('discrete', kind)}")
        scanner.expect("[")
        with OnLine(scanner.line):
            size = integer(scanner.word(), "the number of states")
        scanner.expect("]")
        scanner.expect("{")
        states = _states(scanner.until("}"), size)
        if len(states) != size:
            raise scanner.error(f"{name} declares {size} states but lists {len(states)}")
        network.declare(name, states, line)
        typed = True
    if not typed:
        raise Malformed(line, f"{name} has no type, so its states are unknown")


def _states(text: str, count: int) -> list[str]:
    """Between commas a bare state may hold spaces, which the number of states tells from separators."""
    if '"' not in text:
        states = [state.strip() for state in text.split(",")]
        if len(states) == count and all(states):
            return states
    return labels(text)


def _table(
    network: Network, child: str, parents: list[str], entries: list[_Entry], line: int
) -> NDArray[np.float64]:
    shape = network.reserve(child, parents, line)
    rows = [entry for entry in entries if entry.keyword == "("]
    table = np.full(shape, np.nan)
    for number, (keyword, start, text) in enumerate(entry for entry in entries if entry.keyword != "("):
        whole = keyword == "table"
        if number or (whole and rows):
            raise Malformed(start, f"{child} needs either one table, or rows and at most one default")
        size = shape if whole else (1, shape[1])
        table[:] = probabilities(text.replace(",", " "), start, size, child, child_slowest=True)
    if rows:
        places, values = _rows(network, child, parents, rows)
        table[places] = values
    missing = np.isnan(table[:, 0])
    if missing.any():
        keys = product(*(network.states[parent] for parent in parents))
        key = next(islice(keys, int(missing.argmax()), None))
        cause = f"no row for ({listing(key)}) and no default" if parents else "no probabilities"
        raise Malformed(line, f"the table of {child} has {cause}")
    return table


def _rows(
    network: Network, child: str, parents: list[str], rows: list[_Entry]
) -> tuple[list[int], NDArray[np.float64]]:
    """The place of each labelled row among the combinations of the parents, and the rows' numbers."""
    codes = [{state: code for code, state in enumerate(network.states[parent])} for parent in parents]
    size = len(network.states[child])
    lines: dict[int, int] = {}
    words: list[str] = []
    for _, line, text in rows:
        key, closed, numbers = text.rpartition(")")
        states, place = _states(key, len(parents)), 0
        if not closed or len(states) != len(parents):
            raise Malformed(line, f"a row of {child} needs a state for each of ({listing(parents)})")
        for parent, state, code in zip(parents, states, codes):
            if state not in code:
                raise Malformed(line, str(no_such_state(parent, state, code)))
            place = place * len(code) + code[state]
        if place in lines:
            raise Malformed(line, f"{child} already has a row ({listing(states)}) on line {lines[place]}")
        lines[place] = line
        row = numbers.replace(",", " ").split()
        if len(row) != size:
            raise Malformed(line, f"expected {size} numbers for {child}, not {len(row)}")
        words += row
    return list(lines), weights(words, lambda position: rows[position // size].line).reshape(-1, size)


def lines(model: Model) -> Iterator[str]:
    states, tables = labelled_network(model, "BIF")
    spelled = {name: list(map(_spell, labels)) for name, labels in states.items()}
    yield "network unknown {\n}"
    for name, words in spelled.items():
        yield f"variable {_spell(name)} {{\n  type discrete [ {len(words)} ] {{ {', '.join(words)} }};\n}}"
    for table in tables:
        *parents, child = table.scope
        given = f" | {', '.join(map(_spell, parents))}" if parents else ""
        yield f"probability ( {_spell(child)}{given} ) {{"
        # Programs disagree on the order of a table with parents, but not on labelled rows.
        for key, row in zip(product(*map(spelled.__getitem__, parents)), number_rows(table, states, ", ")):
            yield f"  ({', '.join(key)}) {row};" if parents else f"  table {row};"
        yield "}"


def _spell(label: str) -> str:
    """Bare where possible, since not every program reads quotes."""
    return label if re.fullmatch(r"(?:[\w.+<>=-]|/(?!/))+", label) else quote(label)
