"""A call sees one state of a source that the engine has no snapshot of."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import close

import sqlve
from sqlve import Factor, Model
from sqlve.engines import Scratch
from sqlve.sources.binding import Binding
from sqlve.sources.live_catalog import LiveCatalog

# Each reading has other labels than the one before.
DRAW = "SELECT nextval('draws') AS x, 1.0 AS p FROM range(4)"


@pytest.fixture(params=["view", "view of a view", "query"])
def volatile(request, connection):
    connection.execute(f"CREATE SEQUENCE draws; CREATE VIEW v AS {DRAW}; CREATE VIEW w AS SELECT * FROM v")
    return {"view": "v", "view of a view": "w", "query": sqlve.sql(DRAW)}[request.param]


def test_a_volatile_factor_is_read_once(volatile, db):
    model = Model([Factor.weights(volatile, ["x"]), Factor.allowed(volatile, ["x"])])
    found = {row["x"]: row["probability"] for row in sqlve.query(model, ["x"], engine=db)}
    assert found == dict.fromkeys([1, 2, 3, 4], close(0.25))


def test_volatile_rows_are_fitted_and_scored_as_they_were_first_read(volatile, db):
    model = sqlve.fit({"x": ["hidden"]}, volatile, domains={"hidden": [0, 1]}, max_iterations=2, engine=db)
    assert model.variables["x"].states == (1, 2, 3, 4)
    assert [row["x"] for row in sqlve.score(model, volatile, keep=["x"], engine=db)] == [5, 6, 7, 8]


def test_only_the_needed_columns_of_a_view_are_read(connection, db, weather):
    connection.execute("CREATE VIEW v AS SELECT 'yes' AS wet, error('read' || range) AS other FROM range(2)")
    assert sqlve.score(weather, "v", engine=db).totals["ok"] == 2
    assert sqlve.count(Model([Factor.allowed("v", ["wet"])]), engine=db) == 1


@pytest.mark.parametrize(
    ("view", "is_copied"),
    [
        ("SELECT x, p * 2 AS p FROM t WHERE x <> 'c'", False),
        ("SELECT * FROM t WHERE random() < 2", True),
        ("SELECT * FROM t USING SAMPLE 2 ROWS", True),
        ("SELECT * FROM t LIMIT 2", True),
        ("SELECT * FROM '{file}'", False),
        ("SELECT * FROM read_parquet('{file}', union_by_name = true)", False),
        ("SELECT * FROM read_parquet('{file}' || '')", True),
    ],
)
def test_a_view_is_read_in_place_only_if_its_tables_decide_its_rows(
    connection, db, tmp_path, view, is_copied
):
    pq.write_table(rows := pa.table({"x": ["a", "b"], "p": [1, 3]}), file := tmp_path / "t.parquet")
    connection.from_arrow(rows).create("t")
    connection.execute(f"CREATE VIEW v AS {view.format(file=file)}")
    with Scratch(db) as scratch:
        catalog = LiveCatalog(scratch)
        assert (catalog.raw(catalog.source(Factor.weights("v", ["x"]))).name != "v") == is_copied


@pytest.mark.parametrize("source", ["halves", sqlve.sql("FROM halves")], ids=["view", "query"])
def test_a_view_means_what_it_means_to_the_user(connection, db, source):
    connection.execute(
        """SET integer_division = true; SET default_collation = 'nocase';
        CREATE TABLE t AS FROM range(6);
        CREATE VIEW halves AS SELECT range / 2 AS x, 1 AS p FROM t WHERE 'a' = 'A'"""
    )
    model = Model([Factor.weights(source, ["x"], duplicates="sum")])
    assert dict(sqlve.marginals(model, engine=db)["x"]) == dict.fromkeys(range(3), close(1 / 3))
    assert sqlve.score(model, source, engine=db).totals["ok"] == 6


@pytest.mark.parametrize("source", ["t.parquet", "*.parquet", "v"])
@pytest.mark.parametrize("verb", ["query", "score", "fit"])
def test_a_file_that_changes_during_a_call_is_noticed(connection, db, tmp_path, monkeypatch, source, verb):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table({"x": ["a", "b"], "p": [1, 3]}), "t.parquet")
    connection.execute("CREATE VIEW v AS SELECT * FROM 't.parquet'")
    run, written = db.run, "u.parquet" if "*" in source else "t.parquet"

    def run_and_change(query, step):
        rows = run(query, step)
        if "COUNT(" in query.sql():
            pq.write_table(pa.table({"x": ["a", "b", "c"], "p": [1, 3, 5]}), written)
        return rows

    monkeypatch.setattr(db, "run", run_and_change)
    calls = {
        "query": lambda: sqlve.query(
            Model([Factor.weights(source, ["x"], duplicates="sum")]), ["x"], engine=db
        ),
        "score": lambda: sqlve.score(Model([], {"x": ["a", "b"]}), source, engine=db),
        "fit": lambda: sqlve.fit({"x": []}, source, engine=db),
    }
    with pytest.raises(sqlve.InputError, match="changed while it was read"):
        calls[verb]()


def test_a_catalog_that_copies_all_never_reads_a_file_again(db, tmp_path):
    pq.write_table(pa.table({"x": ["a", "b"], "p": [1, 3]}), file := tmp_path / "t.parquet")
    model = Model([factor := Factor.weights(file, ["x"])])
    with Scratch(db) as scratch:
        binding = Binding(model, scratch, LiveCatalog(scratch, model.factors, copies_all=True))
        file.unlink()
        source = binding.sources[factor]
        assert sorted(db.run(source.read(binding.catalog.raw(source)), "reading")) == [("a", 1), ("b", 3)]
