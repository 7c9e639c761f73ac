"""Hugin's NET language, for discrete networks and influence diagrams."""

import re
from collections.abc import Iterator, Mapping, Sized
from dataclasses import replace
from itertools import accumulate, pairwise
from operator import mul

import numpy as np
from numpy.typing import NDArray

from sqlve.errors import InputError
from sqlve.formats.dense import Dense, labelled_network, number_rows
from sqlve.formats.faults import Malformed, expected
from sqlve.formats.limits import MAX_DEPTH
from sqlve.formats.network import Network, probabilities, utilities
from sqlve.formats.scanner import Attribute, Scanner, family, interval, labels, one_name, quote
from sqlve.model import Kind, Model
from sqlve.model.faults import ROW_SUM_SLACK

_KEYWORDS = {Kind.WEIGHTS: "node", Kind.DECISION: "decision", Kind.UTILITIES: "utility"}
_UNSUPPORTED = ("continuous", "function", "class", "instance", "temporal")


def parse(text: str) -> Model:
    scanner, network = Scanner(text, r"%[^\n]*+", "%"), Network()
    potentials, decisions = [], []
    while keyword := scanner.word():
        line = scanner.line
        if keyword == "discrete":
            keyword = scanner.word()
        if keyword in _UNSUPPORTED:
            what = " ".join([keyword, *scanner.until("{").split()])[:80]
            raise Malformed(line, f"'{what}' is not supported; sqlve reads discrete nodes")
        if keyword not in ("net", "node", "decision", "utility", "potential"):
            raise Malformed(line, expected("net, node, decision, utility or potential", keyword))
        head, attributes = scanner.until("{"), _attributes(scanner)
        if keyword in ("node", "decision"):
            _declare(network, head, attributes, line)
            decisions += [one_name(head, line)] if keyword == "decision" else []
        elif keyword == "utility":
            network.declare_utility(one_name(head, line), line)
        elif keyword == "potential":
            potentials.append((family(head, line), attributes, line))
    for (child, *parents), attributes, line in potentials:
        if child in decisions:
            network.decide(child, parents, line)  # Its data is only a policy to start from.
            continue
        shape, data = network.reserve(child, parents, line), _data(child, attributes)
        if network.is_utility(child):
            gains = [0.0] * shape[0] if data is None else utilities(data.text, data.line, shape[0], child)
            network.reward(child, parents, gains, line)
        else:
            network.define(child, parents, _table(child, shape, data), line)
    network.decide_the_rest(decisions)
    return network.model()


def _attributes(scanner: Scanner) -> dict[str, Attribute]:
    attributes = {}
    while (name := scanner.word()) != "}":
        if not name.isidentifier():
            raise scanner.error(expected("an attribute or '}'", name))
        if name in attributes and name in ("states", "data"):
            raise scanner.error(f"{name} is given twice")
        scanner.expect("=")
        attributes[name] = Attribute(scanner.line, scanner.until(";"))
    return attributes


def _declare(network: Network, head: str, attributes: dict[str, Attribute], line: int) -> None:
    name = one_name(head, line)
    if "states" not in attributes:
        raise Malformed(line, f"{name} has no states")
    start = attributes["states"].line
    states = labels(attributes["states"].inside_parentheses(f"the states of {name}"))
    if len(states) > 1 and not any(states):
        # Hugin leaves the labels of numbered and interval nodes empty, and shows their values.
        values = re.findall(r"[^\s()]+", attributes.get("state_values", Attribute(line, "")).text)
        if len(values) == len(states):
            states = values
        elif len(values) == len(states) + 1:
            states = [interval(low, high) for low, high in pairwise(values)]
        else:
            raise Malformed(start, f"the states of {name} have neither labels nor state_values")
    network.declare(name, states, line)


def _data(child: str, attributes: dict[str, Attribute]) -> Attribute | None:
    """The numbers of a potential, without their parentheses."""
    if "model_data" in attributes and re.search(r"[^\s()]", attributes["model_data"].text):
        cause = f"{child} is given by expressions (model_data), which are not supported; list its table"
        raise Malformed(attributes["model_data"].line, cause)
    if "data" not in attributes:
        return None
    line, text = attributes["data"]
    depths = [0, *accumulate(1 if mark == "(" else -1 for mark in re.findall(r"[()]", text))]
    if depths[-1] or min(depths) < 0:
        raise Malformed(line, f"the parentheses in the data of {child} do not match")
    if max(depths) > MAX_DEPTH:
        raise Malformed(line, f"the data of {child} nests deeper than the limit of {MAX_DEPTH}")
    return Attribute(line, text.replace("(", " ").replace(")", " "))


def _table(child: str, shape: tuple[int, int], data: Attribute | None) -> NDArray[np.float64]:
    if data is None:
        return np.full(shape, 1 / shape[1])  # Hugin starts a table with all ones.
    line, text = data
    table = probabilities(text, line, shape, child)
    with np.errstate(over="ignore"):
        sums = table.sum(axis=1, keepdims=True)
    if not (sums.all() and np.isfinite(sums).all()):
        raise Malformed(line, f"a row of {child} sums to zero or overflows, so it cannot be normalized")
    # The model divides rows that are close to one, and dividing twice would change their last digits.
    return np.where(abs(sums - 1) < ROW_SUM_SLACK / 2, table, table / sums)


def lines(model: Model) -> Iterator[str]:
    states, tables = labelled_network(model, "NET", diagrams=True)
    kinds = {table.scope[-1]: table.kind for table in tables}
    yield "net\n{\n}"
    for name, texts in states.items():
        yield f"{_KEYWORDS[kinds[name]]} {_spell(name)}\n{{"
        if kinds[name] is not Kind.UTILITIES:
            yield f"  states = ({' '.join(map(quote, texts))});"
        yield "}"
    for table in tables:
        *parents, child = table.scope
        given = f" | {' '.join(map(_spell, parents))}" if parents else ""
        yield f"potential ({_spell(child)}{given})\n{{"
        if table.kind is not Kind.DECISION:
            yield from _data_lines(table, states)
        yield "}"


def _data_lines(table: Dense, states: Mapping[str, Sized]) -> Iterator[str]:
    if len(table.scope) > MAX_DEPTH:
        raise InputError(f"{table.scope[-1]} has more parents than NET can nest; write a .bif file instead")
    if table.kind is Kind.UTILITIES:
        table = replace(table, scope=table.scope[:-1])  # The node itself has no level of parentheses.
    # Each parent's parentheses enclose a span of rows.
    spans = list(accumulate((len(states[parent]) for parent in reversed(table.scope[:-1])), mul))
    yield "  data ="
    for number, row in enumerate(number_rows(table, states)):
        opened, closed = (sum(edge % span == 0 for span in spans) for edge in (number, number + 1))
        yield f"    {'(' * opened}({row}){')' * closed}"
    yield "  ;"


def _spell(name: str) -> str:
    """Hugin takes only identifiers. Other names are quoted, so that at least sqlve reads them back."""
    return name if name.isidentifier() else quote(name)
