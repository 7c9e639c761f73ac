"""The arguments of a factor that has no table, as JSON in which each state keeps its type."""

import json
from collections.abc import Mapping
from typing import Any

from sqlve.storage.layout import label, spell, type_name


def to_json(arguments: Mapping[str, Any]) -> str:
    return json.dumps({name: _encoded(value) for name, value in arguments.items()}, ensure_ascii=False)


def from_json(text: str) -> dict[str, Any]:
    return {name: _decoded(value) for name, value in dict(json.loads(text)).items()}


def _encoded(value: Any) -> Any:
    if isinstance(value, Mapping):  # JSON's own keys can only be text
        return {"pairs": _encoded(list(value.items()))}
    if isinstance(value, list | tuple):
        return list(map(_encoded, value))
    if value is None or isinstance(value, str | int | float):
        return value
    return {"label": spell(value), "type": type_name(value)}


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decoded, value))
    if not isinstance(value, dict):
        return value
    return dict(_decoded(value["pairs"])) if "pairs" in value else label(value["label"], value["type"])
