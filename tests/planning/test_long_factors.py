"""Tables with a default and predicates that are too wide to list, against brute force."""

import itertools
import math
import random

import pytest

import sqlve
from sqlve import Factor, Model

NAMES = list("abcdefghij")
KEYS = list(itertools.product((0, 1), repeat=len(NAMES)))


def wide_factor(kind, draw):
    """A factor on all the variables, and its weight as a function of their states."""
    listed = {key: draw.choice([0.0, 0.5, 3.0]) for key in draw.sample(KEYS, 4)}
    table = {name: [key[at] for key in listed] for at, name in enumerate(NAMES)} | {
        "p": list(listed.values())
    }
    if kind == "forbidden":
        return Factor.forbidden(table, NAMES), lambda key: key not in listed
    if kind == "default":
        return Factor.weights(table, NAMES, default=2), lambda key: listed.get(key, 2)
    if kind == "unseen":
        listed = dict.fromkeys({key[:-1]: key for key in listed}.values(), 1.0)
        table = {name: [key[at] for key in listed] for at, name in enumerate(NAMES)} | {
            "p": [1.0] * len(listed)
        }
        seen = {key[:-1] for key in listed}
        factor = Factor.weights(table, NAMES, child="j", unseen="uniform")
        return factor, lambda key: listed.get(key, 0) if key[:-1] in seen else 0.5
    text = (
        "(a = b AND c = 1 AND d = e AND f = 0 AND g <> h) OR NOT (b = 1 OR d = 0 OR f = i OR g = j OR c = h)"
    )

    def holds(key):
        a, b, c, d, e, f, g, h, i, j = key
        return (a == b and c and d == e and not f and g != h) or not (
            b or not d or f == i or g == j or c == h
        )

    return Factor.where(text), holds


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["forbidden", "default", "unseen", "where"])
def test_wide_factor(engine, kind, seed):
    draw = random.Random(seed)
    factor, weight = wide_factor(kind, draw)
    chances = [draw.uniform(0.1, 0.9) for _ in NAMES]
    priors = [Factor.from_array({name: (0, 1)}, [1 - p, p]) for name, p in zip(NAMES, chances)]
    model = Model([factor, *priors])
    weights = {key: weight(key) * math.prod(p if x else 1 - p for x, p in zip(key, chances)) for key in KEYS}
    outer = draw.sample(NAMES, 4)
    order = [draw.sample(sorted(set(NAMES) - set(outer)), 6) + outer, "auto", "min_fill"][seed]
    options = {"engine": engine, "order": order}

    projected = {}
    for key, found in weights.items():
        part = tuple(key[NAMES.index(name)] for name in outer)
        projected[part] = projected.get(part, 0) + found
    assert sqlve.log_partition(model, **options) == pytest.approx(math.log(sum(weights.values())))
    assert sqlve.count(model, **options) == sum(map(bool, weights.values()))
    assert sqlve.count(model, over=outer, **options) == sum(map(bool, projected.values()))
    assert weights[tuple(sqlve.mpe(model, **options).assignment[name] for name in NAMES)] == max(
        weights.values()
    )
    assert sqlve.marginal_map(model, outer, **options).log_value == pytest.approx(
        math.log(max(projected.values()))
    )
    chance = sum(found for key, found in weights.items() if key[0] and key[4]) / sum(
        w for key, w in weights.items() if key[0]
    )
    assert sqlve.marginals(model, evidence={"a": 1}, **options)["e"][1] == pytest.approx(chance)
    assert sqlve.calibrate(model, "count", engine=engine).total == sum(map(bool, weights.values()))
