"""GeNIe's XDSL. A node's id is its name; the display name is left aside."""

from graphlib import CycleError, TopologicalSorter

from sqlve.errors import unknown
from sqlve.formats.elements import Element, parse_xml
from sqlve.formats.faults import Malformed, OnLine
from sqlve.formats.network import Network, deterministic, probabilities, utilities
from sqlve.model import Factor, Model

_CONTENTS = {
    "cpt": ("state", "probabilities"),
    "deterministic": ("state", "resultingstates"),
    "noisymax": ("state", "strengths", "parameters"),
    "decision": ("state",),
    "utility": ("utilities",),
    "mau": ("weights",),
}


def parse(data: bytes) -> Model:
    document, network = parse_xml(data, "smile"), Network()
    document.only("nodes", "properties", "cases", "extensions")
    nodes = document.one("nodes")
    nodes.only(*_CONTENTS)
    for node in nodes.children:
        node.only("parents", "property", *_CONTENTS[node.tag])
        name, states = node.attribute("id"), [state.attribute("id") for state in node.all("state")]
        if node.tag == "utility":
            network.declare_utility(name, node.line)
        elif node.tag != "mau":
            network.declare(name, states, node.line)
    scales = _scales(nodes)
    for node in nodes.children:
        if node.tag != "mau":
            _define(network, node, scales)
    return network.model()


def _words(node: Element, tag: str) -> list[str]:
    return node.one(tag).text.split() if node.all(tag) else []


def _define(network: Network, node: Element, scales: dict[str, float]) -> None:
    name, parents = node.attribute("id"), _words(node, "parents")
    if node.tag == "decision":
        network.decide(name, parents, node.line)
        return
    content = node.one(_CONTENTS[node.tag][-1])
    if node.tag == "noisymax":
        network.check_family(name, parents, node.line)
        network.keep(name, _noisy_max(network, node, content), node.line)
        return
    shape = network.reserve(name, parents, node.line)
    if node.tag == "utility":
        gains = utilities(content.text, content.line, shape[0], name)
        network.reward(name, parents, [scales[name] * gain for gain in gains], node.line)
    elif node.tag == "cpt":
        network.define(name, parents, probabilities(content.text, content.line, shape, name), node.line)
    else:
        table = deterministic(content.text.split(), content.line, shape[0], name, network.states[name])
        network.define(name, parents, table, node.line)


def _noisy_max(network: Network, node: Element, parameters: Element) -> Factor:
    """Each parent has a row for each state, from the strongest to one without effect. The leak is last."""
    child, parents, strengths = node.attribute("id"), _words(node, "parents"), _words(node, "strengths")
    states, count = network.states[child], sum(len(network.states[parent]) for parent in parents)
    if len(strengths) != count:
        raise Malformed(node.line, f"expected {count} strengths for {child}, not {len(strengths)}")
    table = probabilities(parameters.text, parameters.line, (count + 1, len(states)), child)
    rows = table[:, ::-1].tolist()  # GeNIe lists the child's strongest state first.
    causes, start = {}, 0
    for parent in parents:
        numbered = {str(number): state for number, state in enumerate(network.states[parent])}
        order = strengths[start : start + len(numbered)]
        if set(order) != set(numbered):
            raise Malformed(node.line, f"the strengths of {child} must list each state of {parent} once")
        causes[parent] = {numbered[number]: rows[start + rank] for rank, number in enumerate(order[:-1])}
        start += len(numbered)
    with OnLine(parameters.line):
        return Factor.noisy_max(child, states[::-1], causes, leak=rows[-1])


def _scales(nodes: Element) -> dict[str, float]:
    """What each utility counts for in the total, which is the sum of the nodes that no `mau` weighs."""
    by_name: dict[str, Element] = {}
    for node in nodes.all("utility", "mau"):
        if by_name.setdefault(name := node.attribute("id"), node) is not node:
            raise Malformed(node.line, f"{name} is already declared on line {by_name[name].line}")
    users: dict[str, dict[str, float]] = {name: {} for name in by_name}
    for node in nodes.all("mau"):
        name, parents = node.attribute("id"), _words(node, "parents")
        for parent in parents:
            if parent not in users:
                raise Malformed(node.line, str(unknown("utility node", parent, users, "the file")))
        weights = utilities(" ".join(_words(node, "weights")), node.line, len(parents), name)
        for parent, weight in zip(parents, weights):
            users[parent][name] = users[parent].get(name, 0) + weight
    scales: dict[str, float] = {}
    try:
        for name in TopologicalSorter(users).static_order():
            shares = [scales[user] * weight for user, weight in users[name].items()]
            scales[name] = sum(shares) if shares else 1
    except CycleError as error:
        cycle = error.args[1]
        raise Malformed(by_name[cycle[0]].line, f"the mau nodes form a cycle: {' -> '.join(cycle)}") from None
    return scales
