"""Factors whose rows stay in the engine, and connections that the user opened."""

import math
from datetime import date

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from bad_tables import each_bad_table
from harness import close, tuples

import sqlve
from sqlve import Factor, InputError, Model

COIN = {"x": ["a", "b"], "p": [1, 3]}
CLICKS = {
    "src": ["home", "home", "cart", "cart"],
    "dst": ["home", "cart", "home", "cart"],
    "p": [0.5, 0.5, 0.2, 0.8],
}


@pytest.fixture(params=["table", "view", "query", "csv", "parquet"])
def store(request, connection, tmp_path):
    """Keep columns as one kind of source. A second call replaces the rows."""

    def store(columns):
        connection.execute("DROP TABLE IF EXISTS t")
        connection.from_arrow(pa.table(columns)).create("t")
        if request.param in ("csv", "parquet"):
            path = tmp_path / f"it's.{request.param}"
            getattr(connection.table("t"), f"write_{request.param}")(str(path))
            return path
        connection.execute("CREATE OR REPLACE VIEW v AS FROM t")
        return {"table": "t", "view": "v", "query": sqlve.sql("SELECT * FROM t;")}[request.param]

    return store


def posterior(model, name, db, **options):
    return dict(tuples(sqlve.query(model, [name], engine=db, **options), [name], "probability"))


def snapshot(connection):
    return [
        connection.execute(f"SELECT {columns} FROM duckdb_{things}() ORDER BY ALL").fetchall()
        for things, columns in {
            "settings": "name, value",
            "databases": "database_name",
            "schemas": "database_name, schema_name",
            "tables": "database_name, table_name, estimated_size",
            "views": "database_name, view_name",
        }.items()
    ]


@each_bad_table
def test_a_bad_table_is_refused_as_it_is_in_memory(store, db, bad):
    model = bad.model(store(bad.columns))
    with pytest.raises(InputError) as caught:
        sqlve.count(model, engine=db)
    bad.check(caught.value)


def test_one_table_serves_many_factors(store, db):
    clicks = store(CLICKS)
    model = Model(Factor.weights(clicks, {a: "src", b: "dst"}, child=b) for a, b in ("xy", "yz"))
    assert posterior(model, "z", db, evidence={"x": "home"}) == {"home": close(0.35), "cart": close(0.65)}
    assert posterior(model.do({"y": "cart"}), "z", db) == {"home": close(0.2), "cart": close(0.8)}


def test_an_answer_is_never_stale(store, db):
    model = Model([Factor.weights(store(COIN), ["x"])])
    before = sqlve.query(model, ["x"], engine=db)
    store({"x": ["a", "c"], "p": [4, 1]})
    assert posterior(model, "x", db) == {"a": close(0.8), "c": close(0.2)}
    assert dict(tuples(before, ["x"], "probability")) == {"a": close(0.25), "b": close(0.75)}
    store({"x": ["a", "a"], "p": [4, 1]})
    with pytest.raises(InputError, match="lists a key twice"):
        posterior(model, "x", db)


def test_a_rounded_table_is_normalized(store, db):
    model = Model([Factor.weights(store({"x": list("abcdef"), "p": [0.1667] * 6}), ["x"], child="x")])
    assert sqlve.log_partition(model, evidence={"x": "c"}, engine=db) == close(math.log(1 / 6))


def test_a_missing_column_or_state_is_named(store, db):
    source = store(COIN)
    with pytest.raises(InputError, match="no column 'weight'"):
        sqlve.count(Model([Factor.weights(source, ["x"], value="weight")]), engine=db)
    with pytest.raises(InputError, match="x has no state 'c'"):
        sqlve.count(Model([Factor.weights(source, ["x"])]), evidence={"x": "c"}, engine=db)


def test_a_missing_source_is_named(db, tmp_path):
    for source in (
        "nowhere",
        tmp_path / "nowhere.csv",
        tmp_path / "nowhere.parquet",
        sqlve.sql("FROM nowhere"),
    ):
        with pytest.raises(InputError, match="nowhere"):
            sqlve.count(Model([Factor.allowed(source, ["x"])]), engine=db)


def test_a_pruned_table_is_still_checked(connection, db):
    connection.execute("CREATE TABLE t AS SELECT 0 AS y, 0.5 AS p")
    model = Model([Factor.weights(COIN, ["x"]), Factor.weights("t", ["y"], child="y")])
    with pytest.raises(InputError, match=r"P\(y\) from t has probabilities"):
        posterior(model, "x", db)


def test_states_in_csv_files_are_text(db, tmp_path):
    (tmp_path / "part1.csv").write_text("x,p\n0,1\n00,2\n")
    (tmp_path / "part2.csv").write_text("x,p\n1,5\n")
    model = Model([Factor.weights(str(tmp_path / "part*.csv"), ["x"])])
    assert posterior(model, "x", db) == {"0": close(1 / 8), "00": close(2 / 8), "1": close(5 / 8)}


def test_states_of_different_types_are_not_cast_to_match(db):
    numbers = Factor.allowed(sqlve.sql("SELECT 1 AS x"), ["x"])
    for source in (sqlve.sql("SELECT '1' AS x"), {"x": ["1"]}):
        with pytest.raises(InputError, match="x is .* but .*cast one"):
            sqlve.count(Model([numbers, Factor.allowed(source, ["x"])]), engine=db)


def test_stored_and_in_memory_tables_match_by_label(connection, db):
    connection.execute("CREATE SCHEMA shop; CREATE TABLE shop.sales (day DATE, n TINYINT, p DECIMAL(4, 1))")
    connection.execute("INSERT INTO shop.sales VALUES ('2024-01-02', 7, 1.5), ('2024-01-01', 3, 0.5)")
    model = Model(
        [
            Factor.weights("shop.sales", ["day", "n"]),
            Factor.weights({"n": [3, 7, 999], "p": [9, 1, 5]}, ["n"]),
        ]
    )
    assert posterior(model, "day", db) == {date(2024, 1, 1): close(0.75), date(2024, 1, 2): close(0.25)}
    assert sqlve.marginals(model, engine=db)["n"][999] == 0


def test_a_users_temporary_table_is_a_source(connection, db):
    connection.execute("CREATE TEMP TABLE t AS SELECT range AS x FROM range(5)")
    assert sqlve.count(Model([Factor.allowed("t", ["x"])]), engine=db) == 5


def test_a_connection_comes_back_as_it_was(connection, loopy):
    connection.execute("SET threads = 2; CREATE TABLE t AS SELECT true AS A, 2 AS p")
    model, before = Model([*loopy.factors, Factor.weights("t", ["A"])]), snapshot(connection)
    with sqlve.connect(connection, memory_limit="300MB", threads=1) as db:
        kept = sqlve.marginals(model, engine=db)
        assert kept["B"][True] == close(0.7)
        with pytest.raises(sqlve.Impossible):
            sqlve.mpe(model, evidence={"A": False}, engine=db)
    assert snapshot(connection) == before


@pytest.mark.parametrize("connect_first", [False, True])
def test_a_users_transaction_is_neither_joined_nor_ended(connection, weather, connect_first):
    connection.execute("CREATE TABLE t (n INTEGER)")
    db = sqlve.connect(connection) if connect_first else None
    connection.execute("BEGIN; INSERT INTO t VALUES (1)")
    with pytest.raises(sqlve.SqlveError, match="transaction"):
        sqlve.query(weather, ["rain"], engine=db or sqlve.connect(connection))
    assert connection.execute("FROM t").fetchall() == [(1,)]
    connection.execute("ROLLBACK")
    assert connection.execute("FROM t").fetchall() == []
    with db or sqlve.connect(connection) as db:
        assert sqlve.count(weather, engine=db) == 4


@pytest.mark.parametrize("column", ["x", "p"])
@pytest.mark.parametrize("factor", [Factor.weights, Factor.costs])
def test_a_nan_that_parquet_statistics_omit_is_found(db, tmp_path, column, factor):
    def write(middle):
        columns = {"x": [1.0, 2.0, 3.0], "p": [1.0, 2.0, 3.0]} | {column: [1.0, middle, 3.0]}
        pq.write_table(pa.table(columns), tmp_path / "t.parquet")

    write(2.0)
    db.connection.execute(f"CREATE VIEW seen AS FROM '{tmp_path}/t.parquet'")
    for source in tmp_path / "t.parquet", "seen":
        write(2.0)
        model = Model([factor(source, ["x"], "p")])
        script = sqlve.explain(model, "best", 1, engine=db).to_sql()
        write(math.nan)
        with pytest.raises(InputError, match="nan"):
            sqlve.best(model, 1, engine=db)
        with pytest.raises(duckdb.Error, match="sqlve: "):
            db.connection.cursor().execute(script)


def test_a_total_does_not_group_its_largest_table(db):
    db.connection.execute("""
        CREATE TABLE f AS SELECT i AS a, i % 50 AS b, 2 AS p FROM range(200000) t(i);
        CREATE TABLE g AS SELECT i % 40 AS b, i AS c, 3 AS p FROM range(80000) t(i)
    """)
    model = Model([Factor.weights("f", ["a", "b"]), Factor.weights("g", ["b", "c"])])
    assert sqlve.log_partition(model, engine=db) == pytest.approx(math.log(160_000 * 2 * 2000 * 3))
    assert sqlve.count(model, engine=db) == 160_000 * 2000
    timings = sqlve.explain(model, "log_partition", engine=db, analyze=True).timings
    assert [timing.description for timing in timings] == ["eliminating c", "eliminating a, b"]
