"""Hugin's NET language, for networks of discrete chance nodes."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from operator import mul
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sqlve.errors import InputError
from sqlve.formats.dense import labelled_network, number_rows
from sqlve.formats.faults import Malformed, expected
from sqlve.formats.limits import MAX_DEPTH
from sqlve.formats.network import Network, probabilities
from sqlve.formats.scanner import Scanner, family, labels, one_name, quote
from sqlve.model import Model
from sqlve.model.faults import ROW_SUM_SLACK

_UNSUPPORTED = ("continuous", "decision", "utility", "function", "class", "instance", "temporal")


class _Attribute(NamedTuple):
    line: int
    text: str


def parse(text: str) -> Model:
    scanner, network = Scanner(text, r"%[^\n]*+", "%"), Network()
    potentials = []
    while keyword := scanner.word():
        line = scanner.line
        if keyword == "discrete":
            keyword = scanner.word()
        if keyword in _UNSUPPORTED:
            what = " ".join([keyword, *scanner.until("{").split()])[:80]
            raise Malformed(line, f"'{what}' is not supported; sqlve reads discrete chance nodes")
        if keyword not in ("net", "node", "potential"):
            raise Malformed(line, expected("net, node or potential", keyword))
        head, attributes = scanner.until("{"), _attributes(scanner)
        if keyword == "node":
            _declare(network, head, attributes, line)
        elif keyword == "potential":
            potentials.append((family(head, line), attributes, line))
    for (child, *parents), attributes, line in potentials:
        network.define(child, parents, _table(child, network.reserve(child, parents, line), attributes), line)
    return network.model()


def _attributes(scanner: Scanner) -> dict[str, _Attribute]:
    attributes = {}
    while (name := scanner.word()) != "}":
        if not name.isidentifier():
            raise scanner.error(expected("an attribute or '}'", name))
        if name in attributes and name in ("states", "data"):
            raise scanner.error(f"{name} is given twice")
        scanner.expect("=")
        attributes[name] = _Attribute(scanner.line, scanner.until(";"))
    return attributes


def _declare(network: Network, head: str, attributes: dict[str, _Attribute], line: int) -> None:
    name = one_name(head, line)
    if "states" not in attributes:
        raise Malformed(line, f"{name} has no states")
    start, text = attributes["states"]
    if not (listed := re.fullmatch(r"\((.*)\)", text.strip(), re.DOTALL)):
        raise Malformed(start, expected(f"the states of {name} in parentheses", text.strip() or ";"))
    states = labels(listed[1])
    if len(states) > 1 and not any(states):
        # Hugin leaves the labels of numbered and interval nodes empty, and shows their values.
        values = re.findall(r"[^\s()]+", attributes.get("state_values", _Attribute(line, "")).text)
        if len(values) == len(states):
            states = values
        elif len(values) == len(states) + 1:
            states = [f"{low} - {high}" for low, high in pairwise(values)]
        else:
            raise Malformed(start, f"the states of {name} have neither labels nor state_values")
    network.declare(name, states, line)


def _table(child: str, shape: tuple[int, int], attributes: dict[str, _Attribute]) -> NDArray[np.float64]:
    if "model_data" in attributes and re.search(r"[^\s()]", attributes["model_data"].text):
        cause = f"{child} is given by expressions (model_data), which are not supported; list its table"
        raise Malformed(attributes["model_data"].line, cause)
    if "data" not in attributes:
        return np.full(shape, 1 / shape[1])  # Hugin starts a table with all ones.
    line, text = attributes["data"]
    depths = [0, *accumulate(1 if mark == "(" else -1 for mark in re.findall(r"[()]", text))]
    if depths[-1] or min(depths) < 0:
        raise Malformed(line, f"the parentheses in the data of {child} do not match")
    if max(depths) > MAX_DEPTH:
        raise Malformed(line, f"the data of {child} nests deeper than the limit of {MAX_DEPTH}")
    table = probabilities(text.replace("(", " ").replace(")", " "), line, shape, child)
    with np.errstate(over="ignore"):
        sums = table.sum(axis=1, keepdims=True)
    if not (sums.all() and np.isfinite(sums).all()):
        raise Malformed(line, f"a row of {child} sums to zero or overflows, so it cannot be normalized")
    # The model divides rows that are close to one, and dividing twice would change their last digits.
    return np.where(abs(sums - 1) < ROW_SUM_SLACK / 2, table, table / sums)


def lines(model: Model) -> Iterator[str]:
    states, tables = labelled_network(model, "NET")
    yield "net\n{\n}"
    for name, texts in states.items():
        yield f"node {_spell(name)}\n{{\n  states = ({' '.join(map(quote, texts))});\n}}"
    for table in tables:
        *parents, child = table.scope
        given = f" | {' '.join(map(_spell, parents))}" if parents else ""
        yield f"potential ({_spell(child)}{given})\n{{\n  data ="
        # Each parent's parentheses enclose a span of rows.
        spans = list(accumulate((len(states[parent]) for parent in reversed(parents)), mul))
        if len(spans) >= MAX_DEPTH:
            raise InputError(f"{child} has more parents than NET can nest; write a .bif file instead")
        for number, row in enumerate(number_rows(table, states)):
            opened, closed = (sum(edge % span == 0 for span in spans) for edge in (number, number + 1))
            yield f"    {'(' * opened}({row}){')' * closed}"
        yield "  ;\n}"


def _spell(name: str) -> str:
    """Hugin takes only identifiers. Other names are quoted, so that at least sqlve reads them back."""
    return name if name.isidentifier() else quote(name)
