"""Netica's DNE: a `bnet` block of `node` blocks."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sqlve.formats.faults import Malformed, OnLine, expected
from sqlve.formats.limits import MAX_DEPTH
from sqlve.formats.network import Network, deterministic, probabilities, utilities
from sqlve.formats.numerals import signed
from sqlve.formats.scanner import C_COMMENT, Attribute, Scanner, interval, labels
from sqlve.model import Model

_INFINITIES = {"INFINITY": np.inf, "-INFINITY": -np.inf}
_DEFINING = ("kind", "states", "levels", "parents", "probs", "functable")


@dataclass
class _Block:
    head: list[str]
    line: int
    attributes: dict[str, Attribute] = field(default_factory=dict)
    blocks: list["_Block"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.head[1]

    def word(self, name: str, default: str) -> str:
        return self.attributes[name].text.strip().upper() if name in self.attributes else default

    def listed(self, name: str) -> list[str]:
        if name not in self.attributes:
            return []
        return labels(self.attributes[name].inside_parentheses(f"the {name} of {self.name}"))

    def cells(self, name: str) -> Attribute:
        """A table, whose nesting says nothing that the parents do not."""
        line, text = self.attributes[name]
        return Attribute(line, re.sub(r"[(),]", " ", text))


def parse(text: str) -> Model:
    network, nodes = Network(), _nodes(Scanner(text, C_COMMENT, "/"))
    for node in nodes:
        if node.word("kind", "NATURE") == "UTILITY":
            network.declare_utility(node.name, node.line)
        else:
            network.declare(node.name, _states(node), node.line)
    for node in nodes:
        _define(network, node)
    return network.model()


def _nodes(scanner: Scanner) -> list[_Block]:
    """The nodes but the constants, which are titles, notes and the parameters of equations."""
    if (keyword := scanner.word()) != "bnet":
        raise scanner.error(expected("bnet", keyword))
    scanner.until("{")
    net = _filled(scanner, _Block([keyword], scanner.line), 1)
    if (keyword := scanner.word()) == ";":
        keyword = scanner.word()
    if keyword:
        raise scanner.error(expected("the end of the file after one bnet", keyword))
    nodes = [b for b in net.blocks if b.head[0] == "node" or not b.attributes.keys().isdisjoint(_DEFINING)]
    for node in nodes:
        if node.head[0] != "node" or len(node.head) != 2:
            raise Malformed(node.line, f"'{' '.join(node.head)[:80]}' is not supported; expected 'node NAME'")
        if (kind := node.word("kind", "NATURE")) not in ("NATURE", "DECISION", "UTILITY", "CONSTANT"):
            raise Malformed(node.line, f"{node.name} is a {kind[:40]} node, which is not supported")
        if re.search("[1-9]", node.word("delays", "")):
            raise Malformed(node.line, f"{node.name} has time delays; expand the net in Netica first")
    return [node for node in nodes if node.word("kind", "NATURE") != "CONSTANT"]


def _filled(scanner: Scanner, block: _Block, depth: int) -> _Block:
    """Read a block's statements, and its closing brace."""
    if depth > MAX_DEPTH:
        raise scanner.error(f"blocks nest deeper than the limit of {MAX_DEPTH}")
    while (name := scanner.word()) != "}":
        if name == ";":
            continue
        if not name.isidentifier():
            raise scanner.error(expected("an attribute, a block or '}'", name))
        line = scanner.line
        text, mark = scanner.until_any(";{")
        before, equals, value = text.partition("=")
        if mark == "{":
            block.blocks.append(_filled(scanner, _Block([name, *text.split()], line), depth + 1))
        elif before.strip() or not equals:
            raise Malformed(line, f"expected '=' after {name}")
        elif name in _DEFINING and name in block.attributes:
            raise Malformed(line, f"{name} is given twice")
        else:
            block.attributes[name] = Attribute(line + before.count("\n"), value)
    return block


def _states(node: _Block) -> list[str]:
    """Their names, or else their titles, levels or numbers."""
    if named := node.listed("states"):
        return named
    if (titles := node.listed("statetitles")) and all(titles):
        return titles
    levels, is_discrete = node.listed("levels"), node.word("discrete", "TRUE") == "TRUE"
    if levels:
        return levels if is_discrete else [interval(low, high) for low, high in pairwise(levels)]
    if is_discrete and re.fullmatch("[0-9]{1,5}", count := node.word("numstates", "")):
        return [f"#{number}" for number in range(int(count))]
    raise Malformed(node.line, f"{node.name} has no states; a continuous node needs levels")


def _define(network: Network, node: _Block) -> None:
    name, parents, kind = node.name, node.listed("parents"), node.word("kind", "NATURE")
    if kind == "DECISION":
        network.decide(name, parents, node.line)  # A table here is the policy that Netica last found.
        return
    shape = network.reserve(name, parents, node.line)
    if "probs" in node.attributes and kind == "NATURE":
        line, text = node.cells("probs")
        network.define(name, parents, probabilities(text, line, shape, name), node.line)
    elif "functable" not in node.attributes:
        remedy = "; in Netica, turn its equation into one" if "equation" in node.attributes else ""
        raise Malformed(node.line, f"{name} has no table{remedy}")
    elif kind == "UTILITY":
        line, text = node.cells("functable")
        network.reward(name, parents, utilities(text, line, shape[0], name), node.line)
    else:
        network.define(name, parents, _function(node, network.states[name], shape[0]), node.line)


def _function(node: _Block, states: tuple[str, ...], rows: int) -> NDArray[np.float64]:
    """A result is a state, its number after a `#`, or a value among the levels."""
    line, text = node.cells("functable")
    results = labels(text)
    meant = {f"#{number}": state for number, state in enumerate(states)} | dict(zip(states, states))
    if "levels" in node.attributes:
        with OnLine(line):
            levels = [_INFINITIES.get(word) or signed(word) for word in node.listed("levels")]
            for word in dict.fromkeys(word for word in results if word not in meant):
                code = _level(_INFINITIES.get(word) or signed(word), levels, len(states))
                meant[word] = states[code] if 0 <= code < len(states) else word
    return deterministic([meant.get(word, word) for word in results], line, rows, node.name, states)


def _level(value: float, levels: list[float], states: int) -> int:
    """The state that holds a value. An interval has its lower end, and the highest has both."""
    if len(levels) != states + 1:
        return levels.index(value) if value in levels else -1
    rising = sorted(levels)
    code = states - 1 if value == rising[-1] else bisect_right(rising, value) - 1
    return code if levels == rising else states - 1 - code
