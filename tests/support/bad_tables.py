"""Tables that must be refused in the same words wherever they are kept."""

import math
from dataclasses import dataclass, field

import pytest

from sqlve import Factor, Model
from sqlve.model.faults import Fault


@dataclass(frozen=True)
class BadTable:
    columns: dict
    fault: Fault
    example: str
    kind: str = "weights"
    options: dict = field(default_factory=dict)
    domains: dict | None = None

    def model(self, source):
        scope = [name for name in self.columns if name in ("x", "y")]
        return Model(
            [getattr(Factor, self.kind)(source, scope, name="suspect", **self.options)], self.domains
        )

    def check(self, error):
        assert f"suspect {self.fault.value}" in str(error)
        assert self.example in str(error)


def weights(*p):
    return {"x": ["a", "b"], "p": list(p)}


def costs(*cost):
    return {"x": ["a", "b"], "cost": list(cost)}


PAIRS = {"x": ["a", "a", "b", "b"], "y": ["u", "v", "u", "v"]}
CHILD = {"child": "y"}
BAD_TABLES = {
    "null key": BadTable({"x": ["a", None], "p": [1.0, 2.0]}, Fault.NULL_KEY, "x=NULL"),
    "null key in a constraint": BadTable(
        {"x": ["a", None], "y": ["u", "v"]}, Fault.NULL_KEY, "y='v'", "allowed"
    ),
    "null weight": BadTable(weights(1.0, None), Fault.BAD_WEIGHT, "x='b'"),
    "nan weight": BadTable(weights(1.0, math.nan), Fault.BAD_WEIGHT, "x='b'"),
    "infinite weight": BadTable(weights(1.0, math.inf), Fault.BAD_WEIGHT, "x='b', p=inf"),
    "negative weight": BadTable(weights(1.0, -0.5), Fault.BAD_WEIGHT, "x='b', p=-0.5"),
    "negative weight hidden in a sum": BadTable(
        {"x": ["a", "a"], "p": [2.0, -0.5]}, Fault.BAD_WEIGHT, "p=-0.5", options={"duplicates": "sum"}
    ),
    "null cost": BadTable(costs(1, None), Fault.BAD_COST, "x='b'", "costs"),
    "infinite cost": BadTable(costs(1.5, -math.inf), Fault.BAD_COST, "x='b'", "costs"),
    "repeated weight": BadTable({"x": ["a", "b", "b"], "p": [1, 2, 2]}, Fault.DUPLICATE, "x='b'"),
    "repeated zero": BadTable({"x": ["a", "b", "b"], "p": [1, 0, 2]}, Fault.DUPLICATE, "x='b'"),
    "repeated cost": BadTable({"x": ["a", "b", "b"], "cost": [1, 2, 3]}, Fault.DUPLICATE, "x='b'", "costs"),
    "outside the domain": BadTable(weights(1, 2), Fault.OUTSIDE, "x='b'", domains={"x": ["a", "c"]}),
    "forbidden outside the domain": BadTable(
        {"x": ["b"]}, Fault.OUTSIDE, "x='b'", "forbidden", domains={"x": ["a", "c"]}
    ),
    "sum too low": BadTable(
        PAIRS | {"p": [0.5, 0.5, 0.5, 0.4]}, Fault.ROW_SUM, "x='b', sum=0.9", options=CHILD
    ),
    "sum too high": BadTable(PAIRS | {"p": [0.5, 0.52, 0.5, 0.5]}, Fault.ROW_SUM, "x='a'", options=CHILD),
    "sum of zeros": BadTable(PAIRS | {"p": [0.0, 0.0, 0.5, 0.5]}, Fault.ROW_SUM, "x='a'", options=CHILD),
    "unseen parents": BadTable(
        PAIRS | {"p": [0.5] * 4}, Fault.UNSEEN, "x='c'", options=CHILD, domains={"x": ["a", "b", "c"]}
    ),
    "two defaults": BadTable(
        PAIRS | {"p": [0.5] * 4, "rest": [0.0, 0.0, 0.0, 0.1]},
        Fault.DEFAULTS,
        "x='b'",
        options=CHILD | {"default": "rest"},
        domains={"x": ["a", "b"], "y": ["u", "v"]},
    ),
}
each_bad_table = pytest.mark.parametrize("bad", BAD_TABLES.values(), ids=list(BAD_TABLES))
