"""XMLBIF 0.3, and JavaBayes's older 0.2."""

import re
from collections.abc import Iterator
from html import escape

from sqlve.errors import InputError
from sqlve.formats.dense import labelled_network, number_rows
from sqlve.formats.elements import Element, parse_xml
from sqlve.formats.faults import Malformed
from sqlve.formats.network import Network, probabilities, utilities
from sqlve.model import Kind, Model

_TYPES = {Kind.WEIGHTS: "nature", Kind.DECISION: "decision", Kind.UTILITIES: "utility"}


def parse(data: bytes) -> Model:
    document, network = parse_xml(data, "bif"), Network()
    document.only("network")
    body = document.one("network")
    body.only("name", "property", "variable", "definition", "probability")
    kinds = dict(_declare(network, variable) for variable in body.all("variable"))
    for block in body.all("definition", "probability"):
        block.only("for", "given", "table", "property")
        child, parents = block.one("for").label, [given.label for given in block.all("given")]
        if kinds.get(child) == "decision":
            network.decide(child, parents, block.line)  # A table here is only a policy to start from.
            continue
        shape, table = network.reserve(child, parents, block.line), block.one("table")
        if kinds[child] == "utility":
            network.reward(child, parents, utilities(table.text, table.line, shape[0], child), block.line)
            continue
        old = block.tag == "probability" and document.attributes.get("version") != "0.3"
        values = probabilities(table.text, table.line, shape, child, child_slowest=old)
        network.define(child, parents, values, block.line)
    network.decide_the_rest(name for name, kind in kinds.items() if kind == "decision")
    return network.model()


def _declare(network: Network, variable: Element) -> tuple[str, str]:
    """Returns the node's name and kind."""
    variable.only("name", "type", "outcome", "value", "property")
    name = variable.one("name").label
    types = [variable.attributes.get("type", "nature"), *(kind.label for kind in variable.all("type"))]
    kind = " ".join(sorted({word.lower() for word in types} - {"nature", "chance", "discrete"})) or "nature"
    if kind == "utility":
        network.declare_utility(name, variable.line)
    elif kind in ("nature", "decision"):
        network.declare(name, [state.label for state in variable.all("outcome", "value")], variable.line)
    else:
        raise Malformed(variable.line, f"{name} is a {kind} node, which is not supported")
    return name, kind


def lines(model: Model) -> Iterator[str]:
    states, tables = labelled_network(model, "XMLBIF", diagrams=True)
    types = {table.scope[-1]: _TYPES[table.kind] for table in tables}
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>'
    for name, texts in states.items():
        yield f'<VARIABLE TYPE="{types[name]}">'
        yield _element("NAME", name)
        yield from (_element("OUTCOME", text) for text in texts)
        yield "</VARIABLE>"
    for table in tables:
        yield "<DEFINITION>"
        yield _element("FOR", table.scope[-1])
        yield from (_element("GIVEN", parent) for parent in table.scope[:-1])
        if table.kind is not Kind.DECISION:
            yield "  <TABLE>"
            yield from (f"    {row}" for row in number_rows(table, states))
            yield "  </TABLE>"
        yield "</DEFINITION>"
    yield "</NETWORK>\n</BIF>"


def _element(tag: str, label: str) -> str:
    if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", label):
        raise InputError(f"XML cannot hold a character in {label!r}; rename it, or write a .bif file")
    space = "" if label == label.strip() else ' xml:space="preserve"'
    text = escape(label, quote=False).replace("\r", "&#13;")
    return f"  <{tag}{space}>{text}</{tag}>"
