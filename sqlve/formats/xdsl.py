"""GeNIe's XDSL. A node's id is its name; the display name is left aside."""

import numpy as np
from numpy.typing import NDArray

from sqlve.formats.elements import Element, parse_xml
from sqlve.formats.faults import Malformed
from sqlve.formats.network import Network, probabilities
from sqlve.model import Model
from sqlve.model.variable import no_such_state


def parse(data: bytes) -> Model:
    document, network = parse_xml(data, "smile"), Network()
    document.only("nodes", "properties", "cases", "extensions")
    nodes = document.one("nodes")
    nodes.only("cpt", "deterministic")
    for node in nodes.children:
        network.declare(
            node.attribute("id"), [state.attribute("id") for state in node.all("state")], node.line
        )
    for node in nodes.children:
        tag = "probabilities" if node.tag == "cpt" else "resultingstates"
        node.only("state", "parents", "property", tag)
        child, content = node.attribute("id"), node.one(tag)
        parents = node.one("parents").text.split() if node.all("parents") else []
        shape = network.reserve(child, parents, node.line)
        if node.tag == "cpt":
            table = probabilities(content.text, content.line, shape, child)
        else:
            table = _deterministic(content, child, network.states[child], shape[0])
        network.define(child, parents, table, node.line)
    return network.model()


def _deterministic(content: Element, child: str, states: tuple[str, ...], rows: int) -> NDArray[np.float64]:
    results, codes = content.text.split(), {state: code for code, state in enumerate(states)}
    if len(results) != rows:
        raise Malformed(content.line, f"expected {rows} resulting states for {child}, not {len(results)}")
    if strangers := set(results).difference(codes):
        raise Malformed(content.line, str(no_such_state(child, min(strangers), states)))
    table = np.zeros((rows, len(states)))
    table[np.arange(rows), [codes[result] for result in results]] = 1
    return table
