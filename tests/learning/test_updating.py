"""Fitting a network again: its tables as experience, and the tables that its factors share."""

from itertools import pairwise
from math import log

import pytest

import sqlve
from sqlve import Factor, Model, fit

pytestmark = pytest.mark.engines("postgres", "spark")

MOVES = {"src": ["a", "a", "b", "b"], "dst": ["a", "b", "a", "b"], "p": [0.9, 0.1, 0.5, 0.5]}
DAYS = {"rain": ["yes", "yes", "no"], "wet": ["yes", "no", "no"]}


def chance(model, event, **evidence):
    return sqlve.probability(model, event, evidence=evidence)


def test_experience_weighs_the_old_tables_against_the_rows(weather, engine):
    model = fit(weather, DAYS, experience=10, engine=engine)
    rain, wet, dry = (2 + 2) / 13, (9 + 1) / 12, (9 + 1) / 11
    assert chance(model, {"rain": "yes"}) == pytest.approx(rain)
    assert chance(model, {"wet": "yes"}, rain="yes") == pytest.approx(wet)
    assert model.report.rows == 3
    assert model.report.log_likelihood == pytest.approx(log(rain**2 * wet * (1 - wet) * (1 - rain) * dry))


def test_experience_keeps_defaults_and_unseen_parents(db):
    rows = {"b": ["x"], "a": [0], "p": [0.5]}
    old = [
        Factor.weights({"a": [0, 1], "p": [0.5, 0.5]}, ["a"], child="a"),
        Factor.weights(rows, ["b", "a"], child="b", default=0.25, unseen="uniform"),
    ]
    model = fit(Model(old, {"b": ["x", "y", "z"]}), {"a": [0], "b": ["y"]}, experience=4, engine=db)
    assert chance(model, {"b": "y"}, a=0) == pytest.approx(2 / 5)
    assert chance(model, {"b": "y"}, a=1) == pytest.approx(1 / 3)


def test_experience_holds_through_em(weather, engine):
    model = fit(weather, {"wet": ["yes"] * 5}, experience=1e9, engine=engine)
    assert chance(model, {"rain": "yes"}, wet="yes") == pytest.approx(0.18 / 0.26)
    assert model.report.log_likelihood == pytest.approx(5 * log(0.26))


def test_experience_needs_a_network():
    with pytest.raises(sqlve.InputError, match="give fit a network"):
        fit({"wet": ["rain"]}, DAYS, experience=1)


def test_a_shared_table_is_fitted_from_all_its_uses(engine):
    rows = {"x0": ["a", "a"], "x1": ["a", "b"], "x2": ["a", "b"]}
    model = fit(sqlve.chain(MOVES, 2, {"a": 1}), rows, engine=engine)
    assert model.factor("x1").source is model.factor("x2").source
    assert chance(model, {"x1": "a"}) == pytest.approx(2 / 3)
    assert model.report.log_likelihood == pytest.approx(log(2 / 3 * 2 / 3 * 1 / 3))


@pytest.mark.parametrize(("experience", "share"), [(0, 1 / 2), (10, (9 + 1) / 12)])
def test_a_shared_table_in_the_engine(db, connection, experience, share):
    connection.execute("CREATE TABLE moves AS SELECT unnest($src) src, unnest($dst) dst, unnest($p) p", MOVES)
    rows = {"x0": ["a"], "x1": ["a"], "x2": ["b"]}
    model = fit(sqlve.chain("moves", 2, {"a": 1}), rows, experience=experience, engine=db)
    assert chance(model, {"x2": "a"}, x1="a") == pytest.approx(share)


def test_em_on_a_hidden_chain_is_baum_welch(db):
    emissions = {"state": ["a", "a", "b", "b"], "symbol": [0, 1, 0, 1], "p": [0.9, 0.1, 0.2, 0.8]}
    truth = sqlve.chain(MOVES, 3, {"a": 0.5, "b": 0.5}, emissions)
    rows = sqlve.sample(truth, 500, seed=1).to_arrow().select(["y0", "y1", "y2", "y3"])
    before, after = (fit(truth, rows, max_iterations=n, tolerance=0, engine=db) for n in (3, 4))
    assert all(late >= early for early, late in pairwise(after.report.history))
    stays = leaves = 0.0
    for row in rows.group_by(rows.column_names).aggregate([([], "count_all")]).to_pylist():
        times = row.pop("count_all")
        for path in sqlve.query(before, ["x0", "x1", "x2", "x3"], evidence=row).to_rows():
            steps = list(pairwise(path[f"x{at}"] for at in range(4)))
            stays += times * path["probability"] * steps.count(("a", "a"))
            leaves += times * path["probability"] * steps.count(("a", "b"))
    assert chance(after, {"x3": "a"}, x2="a") == pytest.approx(stays / (stays + leaves))
