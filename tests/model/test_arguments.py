"""An argument of the wrong type raises InputError."""

from decimal import Decimal

import numpy as np
import pytest

import sqlve
from sqlve import Factor, InputError, Model

ROWS = {"a": [0, 1], "p": [1, 3], "cost": [1, 3]}
MODEL = Model([Factor.weights(ROWS, ["a"])])
MOVES = {"src": [0], "dst": [0], "p": [1]}
CALLS = {
    "scope": lambda wrong: Factor.weights(ROWS, wrong),
    "column": lambda wrong: Factor.weights(ROWS, {"a": wrong}),
    "value": lambda wrong: Factor.weights(ROWS, ["a"], wrong),
    "child": lambda wrong: Factor.weights(ROWS, ["a"], child=wrong),
    "default": lambda wrong: Factor.costs(ROWS, ["a"], default=wrong),
    "duplicates": lambda wrong: Factor.costs(ROWS, ["a"], duplicates=wrong),
    "name": lambda wrong: Factor.where("a = 1", name=wrong),
    "predicate": Factor.where,
    "states": lambda wrong: Factor.from_array(wrong, [1]),
    "factors": Model,
    "domains": lambda wrong: Model([], wrong),
    "over": lambda wrong: Model(MODEL.factors, over=wrong),
    "do": MODEL.do,
    "factor": MODEL.factor,
    "replace": MODEL.replace,
    "add": MODEL.add,
    "steps": lambda wrong: sqlve.chain(MOVES, wrong, {0: 1}),
    "symbol": lambda wrong: sqlve.chain(MOVES, 1, {0: 1}, symbol=wrong),
    "variables": lambda wrong: sqlve.query(MODEL, wrong),
    "order": lambda wrong: sqlve.sample(MODEL, 1, order=wrong),
    "log": lambda wrong: sqlve.probability(MODEL, {"a": 0}, wrong),
    "semiring": lambda wrong: sqlve.eliminate(MODEL, [], wrong),
    "marginalize": lambda wrong: sqlve.Semiring(wrong, "a + b"),
    "type": lambda wrong: sqlve.Semiring("MAX", "a + b", 0, wrong),
    "task": lambda wrong: sqlve.calibrate(MODEL, wrong),
    "verb": lambda wrong: sqlve.explain(MODEL, wrong),
    "parents": lambda wrong: sqlve.fit({"a": wrong}, ROWS),
    "declared": lambda wrong: sqlve.fit({"a": []}, ROWS, domains=wrong),
    "weight": lambda wrong: sqlve.fit({"a": []}, ROWS, weight=wrong),
    "seed": lambda wrong: sqlve.Restarts(seed=wrong),
    "clusters": lambda wrong: sqlve.Decomposition(wrong, []),
    "edges": lambda wrong: sqlve.Decomposition([["a"]], wrong),
    "model": lambda wrong: sqlve.score(wrong, ROWS),
    "network": sqlve.plot_network,
    "tree": lambda wrong: sqlve.plot_tree(MODEL, wrong),
    "plan": sqlve.plot_plan,
}


@pytest.mark.parametrize("call", CALLS)
def test_an_argument_of_the_wrong_type_is_refused(call):
    for wrong in object(), [[1]], np.array([1, 2]), np.array(1), Decimal("sNaN"), float("nan"):
        with pytest.raises(InputError):
            CALLS[call](wrong)
