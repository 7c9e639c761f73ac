"""The tables of a saved model, which docs/formats.md describes, and how values are spelled in them."""

from decimal import Decimal
from math import isinf

import pyarrow as pa

from sqlve.model import State
from sqlve.model.labels import INSTANT, double_text, parse_state, state_text, type_class
from sqlve.model.rows import Number

VERSION = 2  # it adds `numbers`, `arguments` and more kinds of factor to version 1
OPTIONS = ("child", "duplicates", "unseen", "name")  # of a factor, which are saved as they are

_TEXT, _ID = pa.large_string(), pa.int32()
TABLES = {
    "model": {"format_version": _ID, "projection": pa.list_(_TEXT), "upper_bound": _TEXT},
    "labels": {"list": _ID, "position": _ID, "label": _TEXT, "type": _TEXT},
    "domains": {"position": _ID, "variable": _TEXT, "list": _ID},
    "numbers": {"variable": _TEXT, "number": _TEXT},
    "factors": {
        "factor": _ID,
        "kind": _TEXT,
        "scope": pa.list_(_TEXT),
        "source": _ID,
        "predicate": _TEXT,
        "absent": _TEXT,
        **dict.fromkeys(OPTIONS, _TEXT),
        "arguments": _TEXT,
    },
    "sources": {"source": _ID, "lists": pa.list_(_ID), "value_type": _TEXT, "table_name": _TEXT},
    "cells": {
        "source": _ID,
        "position": pa.int64(),
        "states": pa.large_list(_ID),
        "value": pa.float64(),
        "exact_value": _TEXT,
        "absent": pa.float64(),
    },
}
BY_PARENTS = "by parents"


def spell(value: State) -> str:
    """A number's type shows in its spelling, as in SQL.

    >>> [spell(number) for number in (5, Decimal("0.10"), 0.1)]
    ['5', '0.10', '0.1e0']
    """
    if isinstance(value, float):
        return repr(value) if isinf(value) else double_text(value)
    return f"{value:f}" if isinstance(value, Decimal) else state_text(value)


def type_name(state: State) -> str:
    return type_class(state).replace(INSTANT, "timestamp")


def number(text: str) -> Number:
    if "e" in text or "inf" in text:
        return float(text)
    return Decimal(text) if "." in text else int(text)


def label(text: str, kind: str) -> State:
    return number(text) if kind == "number" else parse_state(text, kind)
