"""Samples against the distribution that they should have."""

from itertools import product

import pytest
from harness import check_fit, tuples

import sqlve
from sqlve import Factor, Model


@pytest.mark.parametrize("evidence", [None, {"F": True}, {"G": False, "D": True}])
def test_many_draws_fit_and_repeat(loopy, engine, evidence):
    names = list(loopy.variables)
    joint = tuples(sqlve.query(loopy, names, evidence, engine=engine), names, "probability")
    first, again = (sqlve.sample(loopy, 150_000, 3, evidence, engine=engine).to_arrow() for _ in range(2))
    assert first.equals(again)
    check_fit(list(zip(*first.to_pydict().values())), {row[:-1]: row[-1] for row in joint})


def test_a_tiny_weight_does_not_take_its_neighbors_share(engine):
    weights = [weight for at in range(1, 40) for weight in (1e-150, at / 7)]
    model = Model([Factor.from_array({"x": range(len(weights))}, weights)])
    chances = {(at,): weight / sum(weights) for at, weight in enumerate(weights) if at % 2}
    check_fit(tuples(sqlve.sample(model, 20_000, 1, engine=engine), ["x"]), chances)


def test_a_network_too_wide_to_eliminate_is_sampled_from_its_roots(engine):
    """In a 30 by 30 grid, each variable is the parity of those above it and on its left."""
    states = dict.fromkeys("abc", (0, 1))
    parity = Factor.from_array(states, [(a + b + c + 1) % 2 for a, b, c in product((0, 1), repeat=3)], "c")
    coin = Factor.from_array({"a": (0, 1)}, [0.5, 0.5], "a")
    model = Model(
        parity.on(f"{i - 1} {j}", f"{i} {j - 1}", f"{i} {j}") if i and j else coin.on(f"{i} {j}")
        for i, j in product(range(30), repeat=2)
    )
    rows = sqlve.sample(model, 20, 1, engine=engine).to_rows()
    assert len({row["29 29"] for row in rows}) == 2
    for row, i, j in product(rows, range(1, 30), range(1, 30)):
        assert row[f"{i} {j}"] == row[f"{i - 1} {j}"] ^ row[f"{i} {j - 1}"]


@pytest.mark.parametrize("seed", [1, None])
def test_a_plan_exports_the_same_draws_each_time(loopy, engine, seed):
    plan = sqlve.explain(loopy, "sample", 50, seed, engine=engine)
    assert plan.to_sql() == plan.to_sql()
