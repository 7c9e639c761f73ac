"""XMLBIF 0.3, and JavaBayes's older 0.2."""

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
