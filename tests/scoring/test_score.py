"""Scoring: statuses, sources, labels, names, range and bad input."""

import datetime
from math import exp, log

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlglot
from harness import close

import sqlve
from sqlve import Factor, Model
from sqlve.explaining.explain import explain
from sqlve.scoring.score import score

pytestmark = pytest.mark.engines("postgres")


@pytest.fixture(params=["default", "steps"])
def either(request, bench):
    """An engine that scores in lanes, and one that has none."""
    return bench.tuned(request.param)


def cells(table, name):
    return [row[table.columns[name]] for row in table.to_rows()]


def sensor(states):
    prior = Factor.from_array({"on": ["y", "n"]}, [0.5, 0.5], "on")
    return Model([prior, Factor.from_array({"on": ["y", "n"], "x": states}, [[0.9, 0.1], [0.3, 0.7]], "x")])


def test_gaps_in_any_pattern(weather, either):
    rows = {"rain": [None, "yes", None, "yes"], "wet": ["yes", None, None, "yes"]}
    table = score(weather, rows, [], engine=either)
    assert list(table.columns) == ["log_p", "status"]
    assert list(map(exp, cells(table, "log_p"))) == pytest.approx([0.26, 0.2, 1, 0.18])


def test_a_new_label_does_not_stop_the_batch(weather, either):
    table = score(weather, {"wet": ["yes", "damp", "no"]}, ["rain"], ["wet"], engine=either)
    assert cells(table, "p_rain_yes") == [close(9 / 13), None, close(1 / 37)]
    assert cells(table, "best_rain") == ["yes", None, "no"]
    assert cells(table, "status") == ["ok", "unknown_state", "ok"]
    assert table.totals == {"ok": 2, "impossible": 0, "unknown_state": 1}
    assert "2 ok, 1 unknown_state" in repr(table)


def test_an_impossible_row_is_found_apart_from_the_target(either):
    fair = [Factor.from_array({name: [0, 1]}, [0.5, 0.5], name) for name in "ac"]
    model = Model([*fair, Factor.from_array({"a": [0, 1], "b": [0, 1]}, [[1, 0], [0, 1]], "b")])
    table = score(model, {"a": [0, 0], "b": [1, 0]}, ["c"], complete=["b"], engine=either)
    assert table.to_rows() == [
        dict.fromkeys(table.columns) | {"status": "impossible"},
        pytest.approx(
            {"p_c_0": 0.5, "p_c_1": 0.5, "best_c": 0, "filled_b": 0, "log_p": log(0.5), "status": "ok"}
        ),
    ]


def test_a_targets_own_column_is_ignored(weather, engine):
    table = score(weather, {"rain": ["no", "?"], "wet": ["yes"] * 2}, ["rain"], ["rain"], engine=engine)
    assert cells(table, "p_rain_yes") == [close(9 / 13)] * 2 and cells(table, "rain") == ["no", "?"]


def test_a_completion_is_one_assignment_where_choices_tie(either):
    model = Model([Factor.from_array({"x": [0, 1], "y": [0, 1]}, [[1, 5], [5, 2]])])
    table = score(model, {"y": [None, 0, 1]}, complete=True, engine=either)
    filled = list(zip(cells(table, "filled_x"), cells(table, "filled_y")))
    assert filled[0] in [(0, 1), (1, 0)] and filled[1:] == [(1, 0), (0, 1)]


def test_hundreds_of_columns_do_not_underflow(engine):
    likely = [[0.998, 0.002], [0.999, 0.001]]
    children = [
        Factor.from_array({"c": [1, 0], f"x{at}": [0, 1]}, likely[:: 1 if at <= 250 else -1], f"x{at}")
        for at in range(500)
    ]
    model = Model([Factor.from_array({"c": [1, 0]}, [0.5, 0.5], "c"), *children])
    table = score(model, {f"x{at}": [1, None] for at in range(500)}, ["c"], complete=["c"], engine=engine)
    assert cells(table, "p_c_1") == [close(0.8), close(0.5)] and cells(table, "filled_c")[0] == 1
    assert cells(table, "log_p") == pytest.approx([500 * log(0.001) + 249 * log(2) + log(2.5), 0], abs=1e-9)


def test_a_long_chain_of_columns(engine):
    step = Factor.from_array({"a": [0, 1], "b": [0, 1]}, [[0.999, 0.001], [0.001, 0.999]], "b")
    links = [step.on(f"x{at}", f"x{at + 1}") for at in range(300)]
    model = Model([Factor.from_array({"x0": [0, 1]}, [0.5, 0.5], "x0"), *links])
    table = score(model, {f"x{at}": [at % 2] for at in range(300)}, ["x300"], engine=engine)
    assert cells(table, "p_x300_1") == [close(0.999)]
    assert cells(table, "log_p") == [close(log(0.5) + 299 * log(0.001))]


def test_every_source_keeps_its_rows_and_their_order(weather, db, connection, tmp_path):
    size = 150_000
    frame = pd.DataFrame({"id": range(size), "note": [None, "a", "a"] * (size // 3)})
    frame["wet"] = ["yes", None, "no"] * (size // 3)
    connection.from_df(frame).create("days")
    frame.to_csv(tmp_path / "days.csv", index=False)
    frame.to_parquet(tmp_path / "days.parquet")
    sources = [frame, frame.astype({"wet": "category"}), pl.from_pandas(frame), pa.table(frame), "days"]
    for source in *sources, sqlve.sql("FROM days"), tmp_path / "days.csv", tmp_path / "days.parquet":
        found = score(weather, source, ["rain"], ["id", "note"], engine=db).to_pandas()
        assert found["id"].astype(int).tolist() == list(range(size))
        assert found["note"].isna().sum() == size // 3
        assert found["p_rain_yes"][-3:].tolist() == pytest.approx([9 / 13, 0.2, 1 / 37])
    connection.execute("CREATE VIEW wet_days AS SELECT wet FROM days WHERE wet = 'yes'")
    assert len(score(weather, "wet_days", ["rain"], engine=db)) == size // 3
    assert connection.sql("SELECT count(*) FROM information_schema.tables").fetchall() == [(2,)]


def test_no_rows_and_no_columns(weather, either):
    assert len(score(weather, {"wet": pa.array([], pa.string())}, ["rain"], engine=either)) == 0
    table = score(weather, {"humid": [1, 2]}, ["rain"], engine=either)
    assert cells(table, "p_rain_yes") == [close(0.2)] * 2 and "Observed nothing" in repr(table)
    assert cells(score(weather, {"wet": [None]}, ["rain"], engine=either), "p_rain_yes") == [close(0.2)]


DAYS = [datetime.date(2024, 2, 29), datetime.date(1999, 1, 1)]


@pytest.mark.parametrize(
    ("states", "labels"),
    [
        ([1, 0], ["1", "0.0", None, "one"]),
        ([1, 0], pa.array([1.0, 0.0, float("nan"), 0.5])),
        ([2**60 + 1, 2**60], [str(2**60 + 1), str(2**60), None, str(2**60 + 2)]),
        ([0.1, 0.25], ["0.1", ".25", None, "0.3"]),
        ([True, False], ["True", "false", None, "perhaps"]),
        ([True, False], [1, 0, None, 2]),
        ([1, 0], [True, False, None]),
        (["1", "0"], [1.0, 0.0, None, 2.0]),
        (["True", "False"], [True, False, None]),
        (["01", "1"], ["01", "1", None, "001"]),
        (["", "NULL"], ["", "NULL", None, " "]),
        (DAYS, ["2024-02-29", "1999-01-01", None, "soon"]),
        (DAYS, pd.to_datetime(["2024-02-29 00:00", "1999-01-01 00:00", None, "1999-01-01 12:00"])),
    ],
)
def test_labels_are_read_as_the_variables_type(engine, states, labels):
    table = score(sensor(states), {"x": labels}, ["on"], engine=engine)
    assert cells(table, "p_on_y") == [close(0.75), close(0.125), close(0.5), None][: len(labels)]


def test_a_column_of_many_states(either):
    states = [f"zip {at}" for at in range(100)]
    weights = Factor.from_array({"on": ["y", "n"], "x": states}, [range(1, 101), [50] * 100])
    table = score(
        Model([weights]), {"x": ["zip 49", "zip 9", "?", None]}, ["on"], complete=True, engine=either
    )
    assert cells(table, "p_on_y") == [close(0.5), close(1 / 6), None, close(5050 / 10050)]
    assert cells(table, "filled_x") == ["zip 49", "zip 9", None, "zip 99"]


def test_columns_match_by_mapping_or_in_another_case(weather, engine):
    rows = {"WET": ["yes"], "lawn": ["no"]}
    for columns, share in (None, 9 / 13), ({"wet": "lawn"}, 1 / 37), ({"wet": None}, 0.2):
        assert cells(score(weather, rows, "rain", columns=columns, engine=engine), "p_rain_yes") == [
            close(share)
        ]


def test_a_long_name_finds_its_column(db, connection):
    name = "x" * 70
    model = Model([Factor.from_array({name: ["y", "n"]}, [0.25, 0.75], name)])
    connection.execute(f"CREATE TABLE typed AS SELECT 'y' AS {name}")
    sqlve.sample(model, 1, evidence={name: "y"}, engine=db).to_table("drawn")
    for table in "typed", "drawn":
        assert cells(score(model, table, engine=db), "log_p") == [close(log(0.25))]


def test_colliding_names_get_a_suffix(engine):
    model = Model([Factor.from_array({"a": ["b_c", "B_c"], "a_b": ["c", "'; --"]}, [[1, 2], [3, 4]])])
    table = score(
        model, {"status": ["new"], "position": [7]}, ["a", "a_b"], ["status", "position"], engine=engine
    )
    [row] = table.to_rows()
    assert list(row) == [
        *("status_2", "position", "p_a_b_c", "p_a_B_c_2", "best_a", "p_a_b_c_3", "p_a_b_'; --", "best_a_b"),
        *("log_p", "status"),
    ]
    assert row[table.columns["p_a_B_c"]] == close(0.7) and row["p_a_b_c_3"] == close(0.4)
    assert (row["status_2"], row["status"], row["position"]) == ("new", "ok", 7)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (({"wet": ["yes"]}, ["rian"]), {}, "did you mean 'rain'"),
        (({"wet": ["yes"]}, ["rain", "rain"]), {}, "named twice"),
        (({"wet": ["yes"]}, [], ["id"]), {}, "no column 'id'"),
        (({"wet": ["yes"]}, [], 3), {}, "keep must be a list"),
        (({"wet": ["yes"]}, []), {"columns": {"wet": "lawn"}}, "no column 'lawn'"),
        (({"wet": ["yes"]}, []), {"columns": {"lawn": "wet"}}, "no variable 'lawn'"),
        (({"wet": ["yes"]}, []), {"complete": ["snow"]}, "no variable 'snow'"),
        (({"wet": ["yes", 1]}, []), {}, "does not hold one type"),
        (([1, 2], []), {}, "a list is not a source"),
        (("no_such_table", []), {}, "cannot read no_such_table"),
        (("no_such_file.csv", []), {}, "cannot read no_such_file.csv"),
    ],
)
def test_bad_arguments_to_score_are_named(weather, db, arguments, options, message):
    with pytest.raises(sqlve.InputError, match=message):
        score(weather, *arguments, engine=db, **options)


def test_costs_cannot_be_scored(engine):
    with pytest.raises(sqlve.InputError, match="has costs"):
        score(Model([Factor.costs({"a": [0], "cost": [1]}, ["a"])]), {"a": [0]}, engine=engine)


def test_the_exported_select_is_a_view_that_follows_its_table(weather, db, connection):
    connection.execute("CREATE TABLE days AS SELECT 1 AS id, 'yes' AS wet")
    plan = explain(weather, "score", "days", ["rain"], keep=["id"], engine=db, analyze=True)
    assert plan.order == ["wet"] and plan.timings[0].rows == 1 and "the column of wet" in repr(plan)
    connection.execute(f"CREATE VIEW scored AS {plan.to_sql('duckdb')}")
    connection.execute("INSERT INTO days VALUES (2, 'damp'), (3, NULL), (3, NULL)")
    found = connection.sql("SELECT id, p_rain_yes, status FROM scored ORDER BY id").fetchall()
    assert found == [(1, close(9 / 13), "ok"), (2, None, "unknown_state"), *[(3, close(0.2), "ok")] * 2]
    for dialect in "postgres", "spark", "trino", "snowflake", "bigquery":
        [parsed] = sqlglot.parse(plan.to_sql(dialect), dialect=dialect)
        assert [name.lower() for name in parsed.named_selects[:2]] == ["id", "p_rain_yes"]


def test_the_exported_select_follows_a_stored_factor(db, connection):
    connection.execute("CREATE TABLE pairs AS FROM (VALUES ('a', 0, 1), ('a', 1, 3), ('b', 1, 1)) t(x, y, p)")
    connection.execute("CREATE TABLE seen AS FROM (VALUES ('a'), ('c')) t(x)")
    plan = explain(Model([Factor.weights("pairs", ["x", "y"])]), "score", "seen", ["y"], ["x"], engine=db)
    connection.execute(f"CREATE VIEW scored AS {plan.to_sql()}")
    connection.execute("INSERT INTO pairs VALUES ('c', 0, 5)")
    found = connection.sql("SELECT p_y_1, log_p FROM scored ORDER BY x").fetchall()
    assert found == [(close(0.75), close(log(0.4))), (0, close(log(0.5)))]


def test_a_csv_file_as_a_spreadsheet_saves_it(weather, db, tmp_path):
    (path := tmp_path / "days.csv").write_text("Lawn log;\n;\nid;wet\n1; yes \n2;\n", encoding="utf-8-sig")
    table = score(weather, path, ["rain"], ["id"], engine=db)
    assert cells(table, "p_rain_yes") == [close(9 / 13), close(0.2)] and cells(table, "id") == ["1", "2"]


def test_nan_in_a_parquet_file_is_a_gap(db, tmp_path):
    model = sqlve.Model([sqlve.Factor.from_array({"x": [1, 2]}, [0.25, 0.75], "x")])
    pq.write_table(pa.table({"x": [1.0, float("nan"), 2.0]}), path := tmp_path / "rows.parquet")
    assert [row["status"] for row in sqlve.score(model, path, engine=db)] == ["ok"] * 3
    assert sqlve.fit({"x": []}, path, engine=db).variables["x"].states == (1, 2)
