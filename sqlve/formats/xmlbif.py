"""XMLBIF 0.3, and JavaBayes's older 0.2."""

import re
from collections.abc import Iterator
from html import escape

from sqlve.errors import InputError
from sqlve.formats.dense import labelled_network, number_rows
from sqlve.formats.elements import Element, parse_xml
from sqlve.formats.faults import Malformed
from sqlve.formats.network import Network, probabilities
from sqlve.model import Model


def parse(data: bytes) -> Model:
    document, network = parse_xml(data, "bif"), Network()
    document.only("network")
    body = document.one("network")
    body.only("name", "property", "variable", "definition", "probability")
    for variable in body.all("variable"):
        _declare(network, variable)
    for block in body.all("definition", "probability"):
        block.only("for", "given", "table", "property")
        child, parents = block.one("for").label, [given.label for given in block.all("given")]
        shape, table = network.reserve(child, parents, block.line), block.one("table")
        old = block.tag == "probability" and document.attributes.get("version") != "0.3"
        values = probabilities(table.text, table.line, shape, child, child_slowest=old)
        network.define(child, parents, values, block.line)
    return network.model()


def _declare(network: Network, variable: Element) -> None:
    variable.only("name", "type", "outcome", "value", "property")
    name = variable.one("name").label
    for kind in [variable.attributes.get("type", "nature"), *(kind.label for kind in variable.all("type"))]:
        if kind.lower() not in ("nature", "chance", "discrete"):
            raise Malformed(variable.line, f"{name} is a {kind} node, which is not supported")
    network.declare(name, [state.label for state in variable.all("outcome", "value")], variable.line)


def lines(model: Model) -> Iterator[str]:
    states, tables = labelled_network(model, "XMLBIF")
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>'
    for name, texts in states.items():
        yield '<VARIABLE TYPE="nature">'
        yield _element("NAME", name)
        yield from (_element("OUTCOME", text) for text in texts)
        yield "</VARIABLE>"
    for table in tables:
        yield "<DEFINITION>"
        yield _element("FOR", table.scope[-1])
        yield from (_element("GIVEN", parent) for parent in table.scope[:-1])
        yield "  <TABLE>"
        yield from (f"    {row}" for row in number_rows(table, states))
        yield "  </TABLE>\n</DEFINITION>"
    yield "</NETWORK>\n</BIF>"


def _element(tag: str, label: str) -> str:
    if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", label):
        raise InputError(f"XML cannot hold a character in {label!r}; rename it, or write a .bif file")
    space = "" if label == label.strip() else ' xml:space="preserve"'
    text = escape(label, quote=False).replace("\r", "&#13;")
    return f"  <{tag}{space}>{text}</{tag}>"
