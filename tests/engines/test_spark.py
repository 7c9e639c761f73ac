"""Spark takes about a second a statement, so it gets one case of each kind of SQL."""

import gc
import math
import os
import signal
import threading
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from unittest.mock import MagicMock

import duckdb
import pyarrow as pa
import pyarrow.parquet
import pytest
from harness import close, store, tuples

import sqlve
from sqlve import Factor, InputError, Model

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully", "ignore:Failed to set spark")

ODD = ["it's \\ ${env:HOME}", "two\nlines"]
NAME = "a `b`.${c}"


@pytest.fixture
def engine(spark):
    yield spark.tuned("default")
    gc.collect()
    assert spark.leftovers() == []


def test_marginals(weather, engine):
    answer = sqlve.marginals(weather, evidence={"wet": {"yes": 3, "no": 1}}, engine=engine)
    assert answer["rain"] == {"yes": close(7 / 19), "no": close(12 / 19)}


def test_a_timestamp_is_an_instant(spark, engine):
    noon, night = (datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (12, 23))
    stored = spark.source("table", "moments", pa.table({"x": [noon, night], "p": [1.0, 3.0]}))
    model = Model([Factor.weights(stored, ["x"])])
    assert sqlve.marginals(model, engine=engine)["x"] == {noon: close(0.25), night: close(0.75)}


def test_a_connect_url(spark, weather):
    if ".connect." not in type(spark.connection).__module__:
        pytest.skip("SQLVE_ENGINES does not list connect")
    with sqlve.connect(f"sc://{spark.connection.client._builder.endpoint}") as engine:
        assert sqlve.probability(weather, {"wet": "yes"}, engine=engine) == close(0.26)
    assert spark.leftovers() == []


def test_tables_in_a_schema_and_in_parquet(spark, engine, tmp_path):
    spark.execute("CREATE SCHEMA shop")
    spark.execute("CREATE SCHEMA work")
    days = [date(2024, 1, 1), date(2024, 1, 2)]
    store(spark.connection, "shop.sales", pa.table({"day": days, "n": [3, 7], "p": [1.0, 3.0]}))
    pyarrow.parquet.write_table(pa.table({"n": [3, 7], "p": [9, 1]}), tmp_path / "n.parquet")
    model = Model([Factor.weights("shop.sales", ["day", "n"]), Factor.weights(tmp_path / "n.parquet", ["n"])])
    with sqlve.connect(spark.connection, scratch="work") as db:
        db.tuning = replace(db.tuning, encode_rows=0)
        answer = sqlve.query(model, ["day"], engine=db)
        assert len(spark.execute("SHOW TABLES IN work")) == 1
        answer.to_parquet(tmp_path / "answer.parquet")
        answer.to_table("shop.answer")
        with pytest.raises(InputError, match="overwrite"):
            answer.to_table("shop.answer")
        with pytest.raises(InputError, match="nowhere"):
            sqlve.count(Model([Factor.allowed("shop.nowhere", ["x"])]), engine=db)
    expected = [(days[0], close(0.75)), (days[1], close(0.25))]
    assert spark.execute("SELECT * FROM shop.answer ORDER BY 1") == expected
    assert [
        tuple(r.values()) for r in pyarrow.parquet.read_table(tmp_path / "answer.parquet").to_pylist()
    ] == expected
    assert spark.execute("SHOW TABLES IN work") == []


def test_awkward_names_live_and_in_a_script(spark, engine):
    model = Model([Factor.from_array({NAME: ODD, "t": [True, False]}, [1, 2, 4, 3])])
    best = sqlve.best(model, 2, engine=engine)
    expected = [(ODD[1], True, close(math.log(4))), (ODD[1], False, close(math.log(3)))]
    assert tuples(best, [NAME, "t"], "log_value") == expected
    assert [row[:2] for row in spark.script(model, "mpe")] == [(NAME, ODD[1]), ("t", "true")]


def test_counts_are_exact_or_an_error(spark, engine):
    model = Model([], {f"x{at}": range(999) for at in range(14)})
    assert sqlve.count(model, engine=engine) == 999**14
    with duckdb.connect() as connection:
        connection.execute("CREATE TABLE wide AS SELECT 1 AS x")
        many = Model([Factor.allowed("wide", {f"x{at}": "x"}) for at in range(8)])
        select = sqlve.explain(many, "count", engine=connection).to_select("spark")
    spark.execute("CREATE TEMPORARY VIEW wide AS SELECT id AS x FROM RANGE(9999)")
    assert spark.execute(select) == [(9999**8,)]
    spark.execute("CREATE OR REPLACE TEMPORARY VIEW wide AS SELECT id AS x FROM RANGE(99999)")
    for ansi, message in ("false", "overflow would go unnoticed"), ("true", "OUT_OF_RANGE|OVERFLOW"):
        spark.connection.conf.set("spark.sql.ansi.enabled", ansi)
        with pytest.raises(spark.script_errors, match=message):
            spark.execute(select)


def test_decimal_costs_are_exact(engine):
    tiny = Decimal("0.000000001")
    model = Model([Factor.costs({"x": [0, 1], "cost": [3 * tiny, tiny]}, ["x"])] * 2)
    assert sqlve.minimize(model, engine=engine) == sqlve.Optimum({"x": 1}, 2 * tiny)


def test_a_script_checks_its_tables(spark, engine):
    store(spark.connection, "coin", pa.table({"x": ["a", "b"], "p": [0.25, 0.75]}))
    plan = sqlve.explain(Model([Factor.weights("coin", ["x"], child="x")]), "query", ["x"], engine=engine)
    assert spark.run(plan) == [("a", close(0.25)), ("b", close(0.75))]
    spark.execute("INSERT INTO coin VALUES ('a', 0)")
    with pytest.raises(spark.script_errors, match="lists a key twice"):
        spark.run(plan)
    with pytest.raises(spark.script_errors, match="lists a key twice"):
        spark.execute(plan.to_select("spark"))


def test_sample_fit_and_score(weather, engine):
    sqlve.sample(weather, 20_000, seed=1, engine=engine).to_table("days")
    fitted = sqlve.fit({"rain": [], "wet": ["rain"]}, "days", engine=engine)
    assert sqlve.probability(fitted, {"rain": "yes", "wet": "yes"}) == pytest.approx(0.18, abs=0.01)
    scored = sqlve.score(
        weather, {"id": [1, 2, 3], "wet": ["yes", "damp", None]}, ["rain"], ["id"], engine=engine
    )
    assert sorted((row["id"], row["p_rain_yes"], row["status"]) for row in scored) == [
        (1, close(9 / 13), "ok"),
        (2, None, "unknown_state"),
        (3, close(0.2), "ok"),
    ]


def test_ctrl_c_cancels_the_job(spark, engine):
    endless = Model(
        [Factor.allowed(sqlve.sql("SELECT MAX(XXHASH64(id)) AS x FROM RANGE(100000000000000)"), ["x"])]
    )
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(3, os.kill, [os.getpid(), signal.SIGINT]).start()
        sqlve.count(endless, engine=engine)
    signal.signal(signal.SIGINT, previous)
    assert spark.execute("SELECT COUNT(*) FROM RANGE(3)") == [(3,)]


@pytest.mark.parametrize("place", ["cluster", "client", "elsewhere"])
def test_a_databricks_session_gets_its_own_rules_for_names(monkeypatch, place):
    pytest.importorskip("pyspark")
    from sqlve.engines.spark import Spark

    session = MagicMock()
    type(session).__module__ = "pyspark.sql.connect.session"
    version = "struct<dbr_version:string>" if place == "client" else "string"
    session.sql.return_value.schema.simpleString.return_value = version
    monkeypatch.setattr(os, "environ", {"DATABRICKS_RUNTIME_VERSION": "17.3"} if place == "cluster" else {})
    name = Spark(session, None).dialect.column_name("a (b)")
    assert (name == "a (b)") == (place == "elsewhere")


def test_a_parquet_path_means_its_files(weather, engine, tmp_path):
    (folder := tmp_path / "p=1").mkdir()
    pyarrow.parquet.write_table(pa.table({"x": ["z"], "p": [1]}), folder / "t1.parquet")
    pyarrow.parquet.write_table(pa.table({"x": ["a", "b"], "p": [1, 3]}), folder / "t[1].parquet")
    coin = Model([Factor.weights(folder / "t[1].parquet", ["x"])])
    assert sqlve.probability(coin, {"x": "b"}, engine=engine) == close(0.75)
    pyarrow.parquet.write_table(pa.table({"x": ["y"], "wet": ["yes"]}), folder / "u.parquet")
    assert dict(sqlve.score(weather, folder / "*.parquet", engine=engine).observed) == {"wet": "wet"}
