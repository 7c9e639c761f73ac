"""Walks over hundreds of variables, which take strides and leave finished variables behind."""

import math
from itertools import pairwise

import numpy as np
import pytest
from harness import tuples

import sqlve
from sqlve import Factor, Model

LENGTH = 150
NAMES = [f"x{at}" for at in range(LENGTH)]


@pytest.fixture(scope="module")
def links():
    return np.exp(np.random.default_rng(5).normal(size=(LENGTH - 1, 3, 3)))


@pytest.fixture(scope="module")
def path(links):
    return Model(
        Factor.from_array(dict.fromkeys(pair, range(3)), link) for pair, link in zip(pairwise(NAMES), links)
    )


def heaviest(links, k):
    """The k greatest log weights, by the list form of Viterbi's recursion."""
    ending = [[0.0]] * 3
    for link in np.log(links):
        ending = [sorted(w + link[a, b] for a in range(3) for w in ending[a])[-k:] for b in range(3)]
    return sorted((w for found in ending for w in found), reverse=True)[:k]


@pytest.mark.parametrize("layout", ["default", "mixed strides", "script"])
def test_the_best_of_a_long_path(bench, path, links, layout):
    if layout == "script":
        rows = bench.script(path, "best", 7)
    else:
        rows = tuples(sqlve.best(path, 7, engine=bench.tuned(layout)), NAMES, "log_value")
    assert len(set(rows)) == 7
    assert [row[-1] for row in rows] == pytest.approx(heaviest(links, 7))
    for *states, log_value in rows:
        assert np.log(links[range(LENGTH - 1), states[:-1], states[1:]]).sum() == pytest.approx(log_value)


def test_draws_from_a_long_path_have_its_marginals(engine, path):
    before, size = engine.statements, 4000
    drawn = sqlve.sample(path, size, 1, engine=engine).to_pandas()
    assert engine.statements - before < LENGTH / 4
    assert drawn.equals(sqlve.sample(path, size, 1, engine=engine).to_pandas())
    chances = sqlve.marginals(path, engine=engine)
    for name in NAMES:
        assert (drawn[name] == 0).mean() == pytest.approx(chances[name][0], abs=2.5 / math.sqrt(size))
    both = sqlve.probability(path, {"x70": 0, "x71": 1}, engine=engine)
    assert ((drawn.x70 == 0) & (drawn.x71 == 1)).mean() == pytest.approx(both, abs=2.5 / math.sqrt(size))


def test_steps_and_draws_do_not_share_random_numbers(engine):
    coin = Factor.from_array({"x": (0, 1)}, [0.5, 0.5], "x")
    drawn = sqlve.sample(Model(map(coin.on, NAMES)), 1000, 1, engine=engine).to_pandas().to_numpy()
    for lag in 0, 1:
        series = np.hstack([drawn[lag:], drawn[: len(drawn) - lag]]) if lag else drawn
        assert np.abs(np.triu(np.corrcoef(series.T), 1)).max() < 0.2


def test_a_chain_on_a_stored_table_is_drawn_from(db):
    db.connection.execute(
        "CREATE TABLE ring AS SELECT i AS src, (i + 1) % 7 AS dst, 1 AS p FROM range(7) t(i)"
    )
    rows = sqlve.sample(sqlve.chain("ring", LENGTH - 1, {0: 0.5, 3: 0.5}), 20, 1, engine=db)
    expected = {tuple((start + at) % 7 for at in range(LENGTH)) for start in (0, 3)}
    assert set(tuples(rows, NAMES)) == expected


@pytest.mark.parametrize(("limit", "count"), [(None, LENGTH + 1), (40, 40), (0, 0)])
def test_the_solutions_of_a_long_path(engine, limit, count):
    rising = Factor.allowed({"a": [0, 0, 1], "b": [0, 1, 1]}, ["a", "b"])
    rows = tuples(sqlve.solutions(Model(map(rising.on, NAMES, NAMES[1:])), limit, engine=engine), NAMES)
    assert len(set(rows)) == len(rows) == count
    assert all(list(row) == sorted(row) for row in rows)
