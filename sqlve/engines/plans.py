"""What an engine expects of a query, from its own EXPLAIN in JSON."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

Node = dict[str, Any]
_STREAMING = {
    "PROJECTION",
    "FILTER",
    "UNION",
    "Result",
    "Append",
    "Subquery Scan",
    "Gather",
    "Bitmap Heap Scan",
}


@dataclass(frozen=True)
class Estimate:
    """The rows of the result, of all scans together, and of the largest operator."""

    rows: float
    scanned: float
    peak: float
    is_scan: bool
    """Whether it only scans, filters and projects."""
    has_stream: bool
    """Whether it reads Arrow data of unknown length, which may be gone after one reading."""
    tables: frozenset[str] = frozenset()
    sides: tuple[list[str], ...] = ()
    """If DuckDB groups both sides of the last join before it joins them, the tables on each."""


def from_duckdb(root: Node) -> Estimate:
    def rows(node: Node) -> float:
        own = node.get("extra_info", {}).get("Estimated Cardinality")
        return float(own or 0) or max(map(rows, node["children"]), default=0.0)

    def tables(node: Node) -> list[str]:
        below = [name for child in node["children"] for name in tables(child)]
        return below or [node.get("extra_info", {}).get("Table", "")]

    def past_projections(node: Node) -> Node:
        return past_projections(node["children"][0]) if node["name"] == "PROJECTION" else node

    last = root
    while len(last["children"]) == 1:
        last = last["children"][0]
    sides = [past_projections(side) for side in last["children"]]
    is_grouped = last["name"] == "HASH_JOIN" and all("GROUP_BY" in side["name"] for side in sides)
    found = _estimate(root, "name", "children", rows)
    return replace(
        found, tables=frozenset(tables(root)), sides=tuple(map(tables, sides)) if is_grouped else ()
    )


def from_postgres(root: Node) -> Estimate:
    return _estimate(root, "Node Type", "Plans", lambda node: float(node["Plan Rows"]))


def _estimate(root: Node, name: str, inputs: str, rows: Callable[[Node], float]) -> Estimate:
    def walk(node: Node) -> Iterator[Node]:
        yield node
        for child in node.get(inputs, ()):
            yield from walk(child)

    nodes = list(walk(root))
    scanned = sum(rows(node) for node in nodes if not node.get(inputs))
    is_scan = all(node[name] in _STREAMING for node in nodes if node.get(inputs))
    has_stream = any("ARROW_SCAN" in node[name] and rows(node) <= 1 for node in nodes)
    return Estimate(rows(root), scanned, max(map(rows, nodes)), is_scan, has_stream)
