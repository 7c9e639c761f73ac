"""Samples against the distribution that they should have."""

from collections import Counter
from itertools import product
from math import sqrt

import oracle
import pytest
from harness import Question, tuples
from hypothesis import given, settings
from strategies import cases

import sqlve
from sqlve import Factor, Model


def check_fit(drawn, chances):
    """Pearson's test at about five standard deviations, with the rare outcomes pooled."""
    counts, size = Counter(drawn), len(drawn)
    assert counts.keys() <= chances.keys()
    common = [key for key, chance in chances.items() if size * chance >= 10]
    cells = [(counts[key], size * float(chances[key])) for key in common]
    seen, expected = (size - sum(column) for column in zip((0, 0), *cells))
    assert seen <= 10 + 3 * expected
    statistic = sum((seen - expected) ** 2 / expected for seen, expected in cells)
    assert statistic < len(cells) + 5 * sqrt(2 * len(cells)) + 15


@settings(max_examples=settings().max_examples // 2)
@given(cases())
def test_samples_of_any_model_fit_its_posterior(bench, case):
    question = Question(bench, case)
    if not question.impossible("sample", 5000, 1):
        names = list(question.model.variables)
        check_fit(question.rows(names, None, "sample", 5000, 1), oracle.posterior(question.found, names))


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
