"""Bins, from fitting to evidence, scoring, files and exports."""

import pickle
from decimal import Decimal
from math import inf, nan

import numpy as np
import pyarrow as pa
import pytest

import sqlve
from sqlve import Factor, Model, fit, score

LATE = {"late": ["delay"]}
STATES = ("(-inf, 0)", "[0, 15)", "[15, 45)", "[45, inf)")
ROWS = {"delay": [-3, -1, 0, 14, 14, 15, 44, 45], "late": [0, 0, 0, 0, 1, 1, 1, 1]}
on_servers = pytest.mark.engines("postgres", "spark")


@pytest.fixture
def flights(engine):
    return fit(LATE, ROWS, bins={"delay": [0, 15, 45]}, engine=engine)


def bins_read(model, cells, engine):
    """The bin of each cell, or its status if it has none."""
    rows = pa.table({"i": range(len(cells)), "x": cells})
    found = score(model, rows, ["copy"], ["i"], engine=engine).to_rows()
    return [row["best_copy"] if row["status"] == "ok" else "?" for row in sorted(found, key=lambda r: r["i"])]


def copying(edges):
    """A model in which `copy` is the number of the bin of `x`. A gap gives the last."""
    size = len(edges) + 1
    rows = {"x": [edges[0] - 1, *edges, edges[-1]], "copy": [*range(size), size - 1]}
    return fit({"copy": ["x"]}, rows, bins={"x": edges})


@on_servers
def test_a_bin_holds_its_lower_edge(flights, engine):
    assert flights.variables["delay"].states == STATES
    shares = sqlve.marginals(flights, engine=engine)["delay"]
    assert shares == pytest.approx(dict(zip(STATES, [2 / 8, 3 / 8, 2 / 8, 1 / 8])))


@pytest.mark.parametrize("delay", [0, 14.999, Decimal("7.5"), np.float32(3), "[0, 15)", "12", [1, 2]])
def test_evidence_may_be_a_number(flights, engine, delay):
    found = sqlve.marginals(flights, ["late"], evidence={"delay": delay}, engine=engine)
    assert found["late"][1] == pytest.approx(1 / 3)


def test_evidence_that_is_no_number_is_refused(flights, engine):
    for delay, message in ("soon", "no state 'soon'"), (True, "no state True"), ({1: 1, 2: 1}, "twice"):
        with pytest.raises(sqlve.InputError, match=message):
            sqlve.marginals(flights, evidence={"delay": delay}, engine=engine)


@on_servers
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pa.array([0.09999999, 0.1, 0.7, 0.6999999, -inf, inf, nan, None]), [0, 1, 2, 1, 0, 3, 3, 3]),
        (pa.array([0.09999999, 0.1, 0.7, 0.6999999, nan], pa.float32()), [0, 1, 2, 1, 3]),
        (pa.array(map(Decimal, ["0.09", "0.10", "0.70", "2.00"])), [0, 1, 2, 3]),
        (pa.array([0, 1, 2, None], pa.int8()), [0, 2, 3, 3]),
        (pa.array(["0.1", "-1e3", "[0.7, 2)", "NA", None, "soon"]), [1, 0, 2, 3, 3, "?"]),
        (pa.array([True, None]), ["?", 3]),
    ],
    ids=["double", "float", "decimal", "integer", "text", "boolean"],
)
def test_score_reads_a_raw_column_of_any_type(engine, cells, expected):
    assert bins_read(copying([0.1, 0.7, 2]), cells, engine) == expected


def test_large_integers_keep_their_digits(engine):
    assert bins_read(copying([2**60 + 1]), [2**60, 2**60 + 1], engine) == [0, 1]


@on_servers
@pytest.mark.parametrize(
    ("cells", "weights", "count", "states"),
    [
        (list(range(1, 101)), None, 4, ("(-inf, 26)", "[26, 51)", "[51, 76)", "[76, inf)")),
        ([0] * 90 + list(range(1, 11)), None, 2, ("(-inf, 1)", "[1, inf)")),
        ([0.2871, 0.3112, inf, None], None, 2, ("(-inf, 0.3)", "[0.3, inf)")),
        ([1, 2, 3, 4], [3, 1, 1, 1], 2, ("(-inf, 2)", "[2, inf)")),
        (["9", "10", "NA"], None, 2, ("(-inf, 10)", "[10, inf)")),
        ([5, 5], None, 3, ("(-inf, inf)",)),
    ],
)
def test_quantiles(engine, cells, weights, count, states):
    rows = {"x": cells, "w": weights or [1] * len(cells)}
    assert fit({"x": []}, rows, bins={"x": count}, weight="w", engine=engine).variables["x"].states == states


@pytest.mark.parametrize("suffix", ["duckdb", "bif", "xmlbif", "net"])
def test_a_saved_model_keeps_its_bins(flights, tmp_path, suffix):
    sqlve.write(flights, path := tmp_path / f"flights.{suffix}")
    copy = sqlve.read(path)
    assert copy.variables["delay"].states == STATES
    assert sqlve.probability(copy, {"delay": 20}) == pytest.approx(0.25)
    assert score(copy, {"delay": [20]}).to_rows()[0]["log_p"] == pytest.approx(np.log(0.25))


def test_a_changed_or_refitted_model_keeps_its_bins(flights):
    refitted = fit(flights, {"delay": [20, 99, None], "late": [1, 1, 1]})
    changed = flights.add(Factor.where("late >= 0")).do({"late": 0})
    assert refitted.bins == changed.bins == {"delay": [0, 15, 45]}
    assert sqlve.probability(flights.do({"delay": 3}), {"late": 1}) == pytest.approx(1 / 3)
    assert sqlve.probability(refitted, {"delay": 30}) == pytest.approx(0.5, abs=1e-4)
    for model in changed, pickle.loads(pickle.dumps(flights)):
        assert sqlve.probability(model, {"delay": 30}) == pytest.approx(0.25)


def test_samples_can_be_scored_and_fitted(flights):
    drawn = sqlve.sample(flights, 200, seed=1).to_arrow()
    assert score(flights, drawn).totals["ok"] == fit(flights, drawn).report.rows == 200


def test_an_exported_view_reads_the_raw_column(flights, db, connection):
    connection.execute("CREATE TABLE today AS SELECT unnest([-0.5, 3, 50, NULL]) AS delay")
    plan = sqlve.explain(flights, "score", "today", ["late"], ["delay"], engine=db)
    found = connection.sql(f"SELECT p_late_1 FROM ({plan.to_select()}) ORDER BY delay").fetchall()
    assert [p for (p,) in found] == pytest.approx([0, 1 / 3, 1, 0.5])


@pytest.mark.parametrize("event", ["delay > 15", "delay >= '15'", "delay = '3'", "delay < '[15, 45)'"])
def test_a_predicate_cannot_take_bins_for_numbers(flights, event):
    assert sqlve.probability(flights, "delay IN ('[15, 45)', '[45, inf)')") == pytest.approx(3 / 8)
    with pytest.raises(sqlve.InputError, match="delay is cut into bins"):
        sqlve.probability(flights, event)


def test_labels_that_leave_a_hole_are_no_bins():
    model = Model([Factor.from_array({"x": ["(-inf, 0)", "[1, inf)"]}, [1, 1])])
    with pytest.raises(sqlve.InputError, match="no state 0.5"):
        sqlve.probability(model, {"x": 0.5})


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        ({"delay": [5, 5]}, "must ascend"),
        ({"delay": [0, nan]}, "must be numbers"),
        ({"delay": ["0"]}, "must be numbers"),
        ({"delay": 1}, "from 2 to"),
        ({"delay": 2.5}, "from 2 to"),
        ({"dealy": 4}, "no variable 'dealy'"),
        ({"late": [1]}, "late has the labels 'no'"),
        ({"late": 2}, "no numbers"),
        (4, "must be a mapping"),
    ],
)
def test_bad_bins_are_named(bins, message):
    with pytest.raises(sqlve.InputError, match=message):
        fit(LATE, {"delay": [1], "late": ["no"]}, bins=bins)


def test_a_fit_that_numbers_make_too_large_suggests_bins():
    rows = {"a": [*range(3000), None], "b": [*range(3001)], "c": ["x"] * 3001}
    with pytest.raises(sqlve.TooLarge, match="Each number in a, b is .*bins={'a': 8, 'b': 8}"):
        fit({"c": ["a", "b"]}, rows)
