"""Plans that change with the rows and the room: slices, replanning, semi-joins, sweeps and budgets."""

import itertools
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

import sqlve
from sqlve import Factor, Model


def complete_graph(size, spread=1.0):
    random = np.random.default_rng(size)
    pairs = itertools.combinations(map(str, range(size)), 2)
    return Model(
        Factor.from_array(dict.fromkeys(pair, (0, 1)), np.exp(spread * random.normal(size=4)))
        for pair in pairs
    )


def log_weights(model):
    """Every assignment's log weight, with an axis for each variable."""
    total = np.zeros((2,) * len(model.variables))
    for factor in model.factors:
        shape = [2 if name in factor.scope else 1 for name in model.variables]
        total = total + np.log(factor.source.values).reshape(shape)
    return total


@pytest.fixture(params=[20_000, 50], ids=["levels", "lanes"])
def cramped(request):
    """Room for a quarter of the largest message of 13 variables."""
    with sqlve.connect(max_disk=100_000) as engine:
        engine.tuning = replace(engine.tuning, small_work=request.param, lane_price=0, max_lanes=4)
        yield engine


def test_slices_add_up_to_the_whole(cramped):
    model = complete_graph(13)
    weights, order = np.exp(log_weights(model)), list(model.variables)
    options = {"engine": cramped, "order": order}
    assert sqlve.log_partition(model, **options) == pytest.approx(math.log(weights.sum()), abs=1e-9)
    assert sqlve.count(model, **options) == 2**13
    found = sqlve.marginals(model, **options)
    for axis, name in enumerate(order):
        assert found[name][1] == pytest.approx(weights.take(1, axis).sum() / weights.sum(), rel=1e-9)
    joint = sqlve.query(model, ["11", "12"], **options).to_pandas()["probability"]
    assert list(joint) == pytest.approx(weights.reshape(-1, 4).sum(axis=0) / weights.sum(), rel=1e-9)


def test_the_best_slice_is_decoded(cramped):
    model = complete_graph(13)
    logs = log_weights(model)
    best = sqlve.mpe(model, engine=cramped, order=list(model.variables))
    assert tuple(best.assignment.values()) == np.unravel_index(logs.argmax(), logs.shape)
    assert best.log_value == pytest.approx(logs.max(), abs=1e-9)


def test_slices_are_run_only_when_needed(cramped):
    model = complete_graph(13)
    whole, sliced = (
        sqlve.explain(model, "log_partition", engine=engine, order=list(model.variables), analyze=True)
        for engine in (None, cramped)
    )
    assert max(t.rows for t in sliced.timings) < max(t.rows for t in whole.timings) / 2


def test_a_memory_limit_far_below_the_largest_message():
    model = complete_graph(22)
    with sqlve.connect(memory_limit="24MB", threads=1) as engine:
        bounded = sqlve.log_partition(model, engine=engine, order=list(model.variables))
    assert bounded == pytest.approx(sqlve.log_partition(model), abs=1e-9)


@pytest.mark.parametrize("spread", [30, 150])
def test_large_steps_keep_ranges_beyond_a_double(any_engine, spread):
    model = complete_graph(9, spread)
    logs = log_weights(model)
    expected = np.logaddexp.reduce(logs.ravel())
    assert sqlve.log_partition(model, engine=any_engine) == pytest.approx(expected, abs=1e-9)
    first = np.exp(np.logaddexp.reduce(logs[1].ravel()) - expected)
    assert sqlve.marginals(model, engine=any_engine)["0"][1] == pytest.approx(first, rel=1e-9, abs=1e-300)


def test_hopeless_work_is_refused_by_its_variables():
    with pytest.raises(sqlve.TooLarge, match="max_work") as refused:
        sqlve.log_partition(complete_graph(60), order="min_fill")
    assert len(refused.value.variables) == 60


def test_a_stated_budget_is_kept():
    with sqlve.connect(max_work=1000) as engine:
        assert sqlve.log_partition(complete_graph(4), engine=engine) == pytest.approx(
            sqlve.log_partition(complete_graph(4))
        )
        with pytest.raises(sqlve.TooLarge, match="max_work is 1.0e"):
            sqlve.log_partition(complete_graph(12), engine=engine)
        assert engine.connection.sql("SELECT count(*) FROM duckdb_tables()").fetchall() == [(0,)]


def test_a_wide_model_with_few_solutions_is_swept():
    """At most one of 36 options. A bucket has 2^35 rows, and the model has 37 solutions."""
    names = [f"option {index}" for index in range(36)]
    pair = Factor.forbidden({"a": [True], "b": [True]}, ["a", "b"])
    model = Model(
        itertools.starmap(pair.on, itertools.combinations(names, 2)), dict.fromkeys(names, (False, True))
    )
    with sqlve.connect() as engine:
        engine.tuning = replace(engine.tuning, search_share=0)
        assert sqlve.count(model, engine=engine) == 37
        assert sqlve.counts(model, engine=engine)["option 7"] == {False: 36, True: 1}


def test_a_selective_table_filters_a_large_one_before_it_is_summed(db):
    db.connection.execute("""
        CREATE TABLE visits AS
        SELECT i // 10 AS user, i % 10 AS page, 1.0 + i % 10 AS p FROM range(300000) t(i);
        CREATE TABLE buyers AS SELECT * FROM (VALUES (5, 2.0), (7, 3.0)) t(user, p)
    """)
    model = Model([Factor.weights("visits", ["user", "page"]), Factor.weights("buyers", ["user"])])
    options = {"engine": db, "order": ["page", "user"]}
    assert sqlve.log_partition(model, **options) == pytest.approx(math.log(5 * 55))
    assert sqlve.explain(model, "log_partition", analyze=True, **options).timings[0].rows == 2
    assert sqlve.marginals(model, **options)["user"][7] == pytest.approx(0.6)
    assert sqlve.mpe(model, **options).assignment == {"user": 7, "page": 9}


def test_the_rest_is_planned_again_after_a_surprise(db):
    """A cycle of tables, in which the two that share b have but one of its states in common."""
    spread = "i % 2000, (i // 2000 * {} + i) % 2000 FROM range({})"
    tables = {
        "ab": "i % 2000, i // 2 FROM range(200000)",
        "bc": "99999 + i // 2, i % 2000 FROM range(200000)",
        "cd": spread.format(7, 6000),
        "de": spread.format(31, 60000),
        "ea": spread.format(97, 60000),
    }
    for scope, rows in tables.items():
        named = f"(SELECT {rows} t(i)) t({', '.join(scope)})"
        db.connection.execute(f"CREATE TABLE {scope} AS SELECT *, 1 AS p FROM {named}")
    model = Model(Factor.weights(scope, list(scope)) for scope in tables)
    [(expected,)] = db.connection.sql(f"SELECT count(*) FROM {' NATURAL JOIN '.join(tables)}").fetchall()
    assert sqlve.count(model, engine=db) == expected > 0
    plan = sqlve.explain(model, "count", engine=db, analyze=True)
    assert sum(timing.rows for timing in plan.timings) < 20_000, str(plan)


def test_progress_goes_on_after_the_last_message(db, weather):
    steps = []
    db.progress = lambda _, step: steps.append(step)
    sqlve.marginals(weather, engine=db)
    assert steps[-1] == "writing the answer"


def test_progress_rises_and_names_each_step(engine):
    reports = []
    engine.progress = lambda share, step: reports.append((share, step))
    try:
        sqlve.log_partition(complete_graph(18), engine=engine)
    finally:
        engine.progress = None
    shares = [share for share, _ in reports]
    assert shares == sorted(shares) and shares[0] == 0 and 0 < shares[-1] < 1
    assert any(step.startswith("eliminating") for _, step in reports)


def test_steps_side_by_side_give_the_same_answers(tmp_path):
    model = complete_graph(8)
    weights = np.exp(log_weights(model))
    with sqlve.connect(tmp_path / "shop.duckdb", threads=4) as engine:
        engine.tuning = replace(engine.tuning, small_work=8)
        # Another session cannot see this table, so its step must stay in the user's.
        engine.connection.execute("CREATE TEMP TABLE bias AS FROM (VALUES (0, 1), (1, 3)) t(x, p)")
        model = model.add(Factor.weights("bias", {"0": "x"}))
        weights[1] *= 3
        assert engine.side_by_side == 5
        found = sqlve.marginals(model, engine=engine)
        for axis, name in enumerate(model.variables):
            assert found[name][1] == pytest.approx(weights.take(1, axis).sum() / weights.sum(), rel=1e-9)
        assert sqlve.mpe(model, engine=engine).log_value == pytest.approx(math.log(weights.max()))
        del found
        assert engine.connection.sql("SELECT table_name FROM duckdb_tables()").fetchall() == [("bias",)]


def test_an_interruption_stops_the_steps_that_run_aside():
    def interrupt(share, step):
        if share > 0.5:
            raise KeyboardInterrupt

    with sqlve.connect(threads=4) as engine:
        engine.tuning, engine.progress = replace(engine.tuning, small_work=0), interrupt
        with pytest.raises(KeyboardInterrupt):
            sqlve.marginals(complete_graph(8), engine=engine)
        assert engine.connection.sql("FROM duckdb_tables()").fetchall() == []


def test_a_refusal_can_cross_processes():
    error = pickle.loads(pickle.dumps(sqlve.TooLarge("too wide", ["a", "b"], for_room=False)))
    assert (str(error), error.variables, error.for_room) == ("too wide", ("a", "b"), False)
