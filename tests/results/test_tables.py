"""Answers that stay in the engine until they are asked for."""

import gc

import pandas as pd
import pyarrow.parquet as pq
import pytest
from harness import close

import sqlve
from sqlve import Factor, InputError, Model

ROWS = [{"rain": "no", "probability": close(0.8)}, {"rain": "yes", "probability": close(0.2)}]


def in_order(rows):
    return sorted(rows, key=lambda row: row["rain"])


@pytest.fixture
def answer(weather, db):
    return sqlve.query(weather, ["rain"], engine=db)


def test_rows_and_frames(answer):
    assert len(answer) == 2
    assert in_order(answer.to_rows()) == ROWS
    assert in_order(answer.to_pandas().to_dict("records")) == ROWS
    assert in_order(answer.to_arrow().to_pylist()) == ROWS


def test_files(answer, tmp_path):
    answer.to_csv(tmp_path / "it's.csv")
    answer.to_parquet(str(tmp_path / "it's.parquet"))
    assert in_order(pd.read_csv(tmp_path / "it's.csv").to_dict("records")) == ROWS
    assert in_order(pq.read_table(tmp_path / "it's.parquet").to_pylist()) == ROWS


def test_a_saved_table_outlives_the_engine(weather, tmp_path):
    with sqlve.connect(str(tmp_path / "shop.duckdb")) as db:
        sqlve.query(weather, ["rain"], engine=db).to_table("prior")
    with sqlve.connect(str(tmp_path / "shop.duckdb")) as db:
        saved = Model([Factor.weights("prior", ["rain"], value="probability")])
        assert in_order(sqlve.query(saved, ["rain"], engine=db).to_rows()) == ROWS


def test_a_table_is_overwritten_only_on_request(answer, connection):
    connection.execute("CREATE TABLE kept AS SELECT 42 AS n")
    with pytest.raises(InputError, match="overwrite"):
        answer.to_table("kept")
    assert connection.execute("FROM kept").fetchall() == [(42,)]
    answer.to_table("kept", overwrite=True)
    assert connection.execute("FROM kept ORDER BY rain").fetchall() == [
        ("no", close(0.8)),
        ("yes", close(0.2)),
    ]


def test_an_answer_survives_later_questions(answer, weather, db):
    sqlve.query(weather, ["rain"], evidence={"wet": "yes"}, engine=db)
    assert in_order(answer.to_rows()) == ROWS


def test_an_answer_ends_with_its_engine(weather):
    with sqlve.connect() as db:
        answer = sqlve.query(weather, ["rain"], engine=db)
    with pytest.raises(sqlve.SqlveError, match="closed"):
        answer.to_pandas()


def test_a_dropped_answer_frees_its_storage(connection, db):
    def held():
        gc.collect()
        used = "SELECT memory_usage_bytes FROM duckdb_memory() WHERE tag = 'IN_MEMORY_TABLE'"
        return connection.execute(used).fetchone()[0]

    model = Model([Factor.weights(sqlve.sql("SELECT range AS x, range + 1 AS p FROM range(100000)"), ["x"])])
    before = held()
    answer = sqlve.query(model, ["x"], engine=db)
    assert len(answer) == 100_000
    grown = held() - before
    del answer
    assert held() - before < grown / 2


def test_a_table_prints_briefly(answer, engine):
    for shown in (str(answer), repr(answer), answer._repr_html_()):
        assert all(word in shown for word in ("rain", "probability", "yes", "0.8"))
    long = sqlve.query(Model([], {"x": range(1000)}), ["x"], engine=engine)
    assert len(str(long).splitlines()) < 50


def test_notebooks_show_labels_as_text(engine):
    assert "&lt;b&gt;" in sqlve.solutions(Model([], {"x": ["<b>"]}), engine=engine)._repr_html_()


def test_colliding_columns_get_a_suffix(engine):
    names = ["a", "A", "probability"]
    answer = sqlve.query(Model([], {name: [at] for at, name in enumerate(names)}), names, engine=engine)
    assert [answer.columns[name] for name in names] == ["a", "A_2", "probability_2"]
    assert answer.to_rows() == [{"a": 0, "A_2": 1, "probability_2": 2, "probability": close(1)}]


def test_only_marginals_list_states_of_probability_zero(engine):
    model = Model([Factor.from_array({"x": [True, False]}, [2, 0])])
    assert sqlve.query(model, ["x"], engine=engine).to_rows() == [{"x": True, "probability": close(1)}]
    listed = sqlve.marginals(model, engine=engine).to_arrow()
    assert listed.to_pydict() == {
        "variable": ["x", "x"],
        "state": ["true", "false"],
        "probability": [close(1), 0],
    }


def test_a_count_too_large_for_the_engine_is_saved_as_text(connection, db):
    counts = sqlve.counts(Model([], {f"x{at}": (0, 1) for at in range(201)}), ["x0"], engine=db)
    assert [row["count"] for row in counts.to_rows()] == [2**200] * 2
    counts.to_table("counts")
    assert connection.execute("SELECT count FROM counts").fetchall() == [(str(2**200),)] * 2


def test_a_wide_count_is_exact_in_parquet(db, tmp_path):
    counts = sqlve.counts(Model([], {f"x{at}": (0, 1, 2) for at in range(46)}), ["x0"], engine=db)
    counts.to_parquet(tmp_path / "counts.parquet")
    assert set(map(int, pq.read_table(tmp_path / "counts.parquet")["count"].to_pylist())) == {3**45}


def test_a_long_answer_is_read_in_batches(engine, monkeypatch):
    answer = sqlve.solutions(Model([], {"x": range(25)}), engine=engine)
    monkeypatch.setattr("sqlve.results.table.BATCH_ROWS", 10)
    assert list(map(len, answer.batches())) == [10, 10, 5]
    assert list(answer) == answer.to_rows()
    assert len(list(answer.lines())) == 26


def test_a_spreadsheet_finds_no_formula(engine, tmp_path):
    labels = ["=1+1", "+x", "-2+3", "@cell", "\t=1", "-1", "a=b"]
    answer = sqlve.solutions(Model([], {"=name": labels}), engine=engine)
    answer.to_csv(tmp_path / "safe.csv")
    answer.to_csv(tmp_path / "verbatim.csv", verbatim=True)
    assert set(pd.read_csv(tmp_path / "safe.csv")["'=name"]) == {*(f"'{x}" for x in labels[:5]), *labels[5:]}
    assert set(pd.read_csv(tmp_path / "verbatim.csv")["=name"]) == set(labels)
