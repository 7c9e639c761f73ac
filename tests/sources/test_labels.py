"""Labels match by value, whatever types their tables have, or they are refused by name."""

from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from harness import close, store, tuples
from optional import require

import sqlve
from sqlve import Factor, InputError, Model

pytestmark = pytest.mark.engines("postgres")

TENTHS = [0.1, 0.2, 0.5]
NUMBERS = {
    "single": pa.array(TENTHS, pa.float32()),
    "double": pa.array(TENTHS),
    "decimal": pa.array([Decimal(str(number)) for number in TENTHS]),
    "long decimal": pa.array([Decimal(str(number)) for number in TENTHS], pa.decimal128(38, 20)),
}
NEAR = [Decimal("0.10000000000000000001"), Decimal("0.10000000000000000002")]
NOON = datetime(2024, 1, 1, 12)
FINE = pd.to_datetime(["2024-01-01 00:00:00.000000001", "2024-01-01 00:00:00.000000002"])
each_place = pytest.mark.parametrize("place", ["arrow", "table"])


def counted(bench, model):
    """The count, which a script must give too."""
    count = sqlve.count(model, engine=bench.tuned("default"))
    assert bench.script(model, "count") == [(count,)]
    return count


@pytest.mark.parametrize("other", NUMBERS)
@pytest.mark.parametrize("one", NUMBERS)
@pytest.mark.parametrize("places", ["arrow arrow", "arrow table", "table arrow", "table table"])
def test_numbers_of_any_two_types(bench, engine, places, one, other):
    first, second = places.split()
    weights = Factor.weights(bench.source(first, "one", pa.table({"x": NUMBERS[one], "p": [1, 1, 2]})), ["x"])
    listed = bench.source(second, "other", pa.table({"x": NUMBERS[other][:2]}))
    assert counted(bench, Model([weights, Factor.allowed(listed, ["x"])])) == 2
    rest = Model([weights, Factor.forbidden(listed, ["x"])])
    assert counted(bench, rest) == 1
    for tenth in 0.1, Decimal("0.10"), np.float32(0.1):
        assert sqlve.probability(Model([weights]), {"x": tenth}, engine=engine) == close(0.25)
        assert sqlve.marginals(Model([weights]), engine=engine)["x"][tenth] == close(0.25)


@pytest.mark.parametrize("column", [*NUMBERS, "text"])
@pytest.mark.parametrize("states", NUMBERS)
@each_place
def test_rows_with_numbers_of_any_type(bench, engine, place, states, column):
    weights = bench.source(place, "one", pa.table({"x": NUMBERS[states], "p": [1, 1, 2]}))
    rows = pa.table({"x": NUMBERS.get(column, ["0.10", "0.2", ".5"]), "id": range(3)})
    scored = sqlve.score(Model([Factor.weights(weights, ["x"])]), rows, keep=["id"], engine=engine)
    assert [np.exp(log_p) for _, log_p in sorted(tuples(scored, ["id"], "log_p"))] == [
        close(p) for p in (0.25, 0.25, 0.5)
    ]


@pytest.mark.parametrize(
    ("states", "good", "bad"),
    [
        ([0.5, 1e200], "1e+200", ["n/a", "1e999", "", "."]),
        ([Decimal("0.5"), Decimal("0.1")], "0.10", ["0.11", "0.100000000000000001", "9" * 50]),
        ([1, 2], "2.0", ["1.5", "-"]),
        ([date(2024, 2, 29), date(2024, 3, 1)], "2024-02-29", ["2024-02-30", "2024-03-01 10:00"]),
        ([NOON, datetime(2024, 1, 1)], "2024-01-01T12:00", ["2023-02-29", "2024-01-01 12:00:00.0000001"]),
        ([NOON.replace(tzinfo=UTC)], "2024-01-01 13:00+01:00", ["2024-01-01 12:00", "noon"]),
        ([True, False], "TRUE", ["maybe"]),
    ],
)
@each_place
def test_text_that_spells_no_state_is_unknown(bench, engine, place, states, good, bad):
    model = Model([Factor.allowed(bench.source(place, "one", pa.table({"x": states})), ["x"])])
    scored = sqlve.score(model, {"x": [good, *bad]}, keep=["x"], engine=engine)
    assert dict(tuples(scored, ["x"], "status")) == {good: "ok"} | dict.fromkeys(bad, "unknown_state")


@pytest.mark.parametrize("column", NUMBERS)
def test_fit_reads_numbers_by_value(engine, column):
    rows = pa.table({"x": NUMBERS[column]})
    for domains in None, {"x": TENTHS}, {"x": NUMBERS["decimal"].to_pylist()}:
        model = sqlve.fit({"x": []}, rows, domains=domains, engine=engine)
        assert sqlve.probability(model, {"x": 0.1}) == close(1 / 3)


@each_place
def test_zero_has_one_sign(bench, engine, place):
    zeros = bench.source(place, "one", pa.table({"x": [-0.0, 0.0, 1.0], "p": [1, 1, 2]}))
    answer = sqlve.query(Model([Factor.weights(zeros, ["x"], duplicates="sum")]), ["x"], engine=engine)
    assert [(str(x), p) for x, p in tuples(answer, ["x"], "probability")] == [("0.0", 0.5), ("1.0", 0.5)]
    assert sqlve.fit({"x": []}, zeros, engine=engine).variables["x"].states == (0, 1)


@each_place
def test_decimals_that_no_double_tells_apart(bench, engine, place):
    model = Model([Factor.allowed(bench.source(place, "one", pa.table({"x": NEAR})), ["x"])])
    assert sqlve.counts(model, evidence={"x": NEAR[1]}, engine=engine)["x"] == {NEAR[0]: 0, NEAR[1]: 1}
    whole = Factor.forbidden(bench.source("table", "other", pa.table({"x": [0]})), ["x"])
    assert counted(bench, model.add(whole)) == 2


@pytest.mark.parametrize("labels", [NEAR, [2**53, 2**53 + 1]], ids=["decimals", "integers"])
def test_stored_numbers_that_doubles_would_merge_are_refused(bench, engine, labels):
    fine, coarse = (pa.table({"x": x}) for x in (labels, [float(labels[0])]))
    tables = [bench.source("table", *pair) for pair in (("one", fine), ("other", coarse))]
    with pytest.raises(InputError, match="cannot be matched exactly"):
        sqlve.count(Model([Factor.allowed(table, ["x"]) for table in tables]), engine=engine)
    assert sqlve.count(Model([Factor.allowed(rows, ["x"]) for rows in (fine, fine)]), engine=engine) == 2


def test_a_script_refuses_numbers_that_came_later(bench, engine):
    tables = [bench.source("table", name, pa.table({"x": [x]})) for name, x in (("one", 1), ("other", 1.0))]
    plan = sqlve.explain(Model([Factor.allowed(table, ["x"]) for table in tables]), "count", engine=engine)
    bench.execute(f"INSERT INTO one VALUES ({2**53 + 1})")
    with pytest.raises(bench.script_errors, match="cannot be matched exactly"):
        bench.run(plan)


@each_place
def test_timestamps_with_and_without_a_zone_are_refused(bench, engine, place):
    naive, zoned = (pa.table({"x": [moment]}) for moment in (NOON, NOON.replace(tzinfo=UTC)))
    listed, forbidden = (
        Factor.allowed(naive, ["x"]),
        Factor.forbidden(bench.source(place, "one", zoned), ["x"]),
    )
    with pytest.raises(InputError, match="x is timestamp .* but timestamp with time zone"):
        sqlve.count(Model([listed, forbidden]), engine=engine)
    with pytest.raises(InputError, match="x is timestamp in the model but timestamp with time zone"):
        sqlve.score(Model([listed]), bench.source(place, "one", zoned), engine=engine)


@each_place
def test_the_hour_that_repeats_has_two_instants(bench, engine, place):
    twice = [datetime(2024, 11, 3, 1, 30, fold=fold, tzinfo=ZoneInfo("America/New_York")) for fold in (0, 1)]
    model = Model([Factor.weights(bench.source(place, "one", pa.table({"x": twice, "p": [1, 3]})), ["x"])])
    assert sqlve.probability(model, {"x": twice[1]}, engine=engine) == close(0.75)
    assert sqlve.marginals(model, engine=engine)["x"][twice[0].astimezone(UTC)] == close(0.25)


def test_nanoseconds_are_refused(connection, db):
    frame = pd.DataFrame({"x": FINE})
    store(connection, "fine", pa.table(frame))
    for ask in (
        lambda: Factor.allowed(frame, ["x"]),
        lambda: Model([], {"x": FINE.to_numpy()}),
        lambda: sqlve.fit({"x": []}, "fine", engine=db),
        lambda: sqlve.count(Model([Factor.allowed("fine", ["x"])]), engine=db),
    ):
        with pytest.raises(InputError, match="microsecond"):
            ask()


@pytest.mark.parametrize(
    "labels", [[NOON, NOON.replace(tzinfo=UTC)], [date(2024, 1, 1), NOON], [True, 2.5], ["1", 1]], ids=str
)
def test_a_list_that_mixes_type_classes_is_refused(labels):
    with pytest.raises(InputError, match="does not hold one type"):
        Factor.allowed({"x": labels}, ["x"])


def test_a_list_may_mix_types_of_number():
    assert len(Model([Factor.allowed({"x": [Decimal("0.1"), 0.1, 2]}, ["x"])]).variables["x"].states) == 2
    costs = Factor.costs({"x": [1, 2], "cost": [Decimal("0.1"), 2]}, ["x"])
    assert sqlve.minimize(Model([costs] * 3)).cost == Decimal("0.3")


@pytest.fixture
def caseless(bench):
    """Makes tables whose engine takes `a` and `A` for the same."""
    on_postgres = bench.engine.dialect.name == "postgres"
    if on_postgres:
        bench.execute("CREATE EXTENSION IF NOT EXISTS citext")

    def make(name, **weights):
        bench.execute(f"DROP TABLE IF EXISTS {name}")
        bench.execute(f"CREATE TABLE {name} (x {'citext' if on_postgres else 'TEXT COLLATE NOCASE'}, p INT)")
        bench.execute(f"INSERT INTO {name} VALUES {', '.join(map(str, weights.items()))}")
        return Factor.weights(name, ["x"])

    return make


def test_caseless_text_that_is_spelled_alike_matches(bench, engine, caseless):
    model = Model([caseless("loose", a=1, B=3), caseless("looser", a=1, B=1)])
    assert sqlve.marginals(model, engine=engine)["x"] == {"a": close(0.25), "B": close(0.75)}
    assert counted(bench, model) == 2
    scored = sqlve.score(
        Model([Factor.allowed({"x": ["A", "a"]}, ["x"])]), "loose", keep=["p"], engine=engine
    )
    assert dict(tuples(scored, ["p"], "status")) == {1: "ok", 3: "unknown_state"}


@pytest.mark.parametrize("word", ["yes", "élan"])
def test_caseless_text_that_differs_in_case_is_refused(engine, caseless, word):
    table = caseless("loose", **{word.title(): 1, "no": 3})
    for other in caseless("looser", **{word: 1, "no": 1}), Factor.allowed({"x": [word, "no"]}, ["x"]):
        with pytest.raises(InputError, match="only in letter case"):
            sqlve.count(Model([table, other]), engine=engine)


def test_intervals_are_their_text(engine):
    frame = pd.DataFrame({"age": pd.cut([1, 2, 7, np.nan], [0, 5, 10]), "n": 1})
    model = sqlve.fit({"age": []}, frame, engine=engine)
    assert model.variables["age"].states == ("(0, 5]", "(5, 10]")
    assert sqlve.probability(model, {"age": pd.Interval(5, 10)}) == pytest.approx(1 / 3, abs=1e-3)
    listed = Factor.weights(frame[:3], ["age"], "n", duplicates="sum")
    assert sqlve.score(Model([listed]), frame, engine=engine).totals["ok"] == 4


@pytest.mark.filterwarnings("ignore")
def test_intervals_from_pgmpy():
    require("pgmpy")
    from pgmpy.models import DiscreteBayesianNetwork

    frame = pd.DataFrame({0: pd.cut([1, 2, 7], [0, 5, 10]), 1: [0, 1, 1]})
    network = DiscreteBayesianNetwork([(0, 1)])
    network.fit(frame)
    for model in sqlve.from_pgmpy(network), sqlve.fit({1: [0]}, frame):
        assert sqlve.probability(model, {"1": 1}, evidence={"0": "(0, 5]"}) == close(0.5)
