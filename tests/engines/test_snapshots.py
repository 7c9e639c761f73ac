"""A call sees one state of the user's tables, whatever other connections commit meanwhile."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from math import log

import duckdb
import pytest
from harness import close

import sqlve
from sqlve import Factor, InputError, Model

PAIRS = Model([Factor.weights("pairs", ["a", "b"]), Factor.weights("singles", ["a"])])
FILLING = """
    DROP TABLE IF EXISTS pairs; DROP TABLE IF EXISTS singles;
    CREATE TABLE singles AS SELECT a, 1 AS p FROM generate_series(1, 50) AS t(a);
    CREATE TABLE pairs AS SELECT a, b, 9 - 8 * b AS p FROM singles, generate_series(0, 1) AS t(b)"""
# Each state gives the same answers, but no two have a key or a scale in common.
CHANGE = "BEGIN; UPDATE pairs SET a = a + 50, p = 2 * p; UPDATE singles SET a = a + 50; COMMIT"


def before_statement(monkeypatch, engine, number, action):
    """Gives a list that is empty if the call had fewer statements."""
    render, numbers, acted = type(engine.driver).sql, count(), []

    def sql(tree):
        if tree.key == "select" and next(numbers) == number:
            acted.append(action())
        return render(engine.driver, tree)

    monkeypatch.setattr(engine.driver, "sql", sql)
    return acted


def marginal(engine, _):
    return sqlve.marginals(PAIRS, ["b"], engine=engine)["b"][0]


def counted(engine, _):
    return sqlve.count(PAIRS, engine=engine) * 0.009


def scored(engine, _):
    rows = sqlve.score(PAIRS, "singles", ["b"], engine=engine).to_rows()
    return sum(row["p_b_0"] or 0 for row in rows) / 50


def fitted(engine, _):
    model = sqlve.fit({"a": [], "b": ["a"]}, "pairs", weight="p", engine=engine)
    return sqlve.marginals(model, ["b"])["b"][0]


def written(engine, folder):
    sqlve.write(PAIRS, folder / "model.duckdb", engine=engine)
    return sqlve.marginals(sqlve.read(folder / "model.duckdb"), ["b"])["b"][0]


def calibrated(engine, _):
    return sqlve.calibrate(PAIRS, engine=engine).belief(["b"]).to_rows()[0]["probability"]


@pytest.mark.parametrize("verb", [marginal, counted, scored, fitted, written, calibrated])
def test_a_commit_during_a_call_is_not_seen(database, verb, monkeypatch, tmp_path):
    database.elsewhere(FILLING)
    engine = database.engine
    if verb is counted:  # the tables are read in place
        engine.tuning = replace(engine.tuning, encode_rows=0, small_work=0)
    for number in range(2, 18, 5):
        acted = before_statement(monkeypatch, engine, number, lambda: database.elsewhere(CHANGE))
        assert verb(engine, tmp_path) == close(0.9)
        assert acted or number > 2
    assert database.leftovers() == []


@pytest.mark.parametrize(
    "emptying", ["TRUNCATE singles", "DROP TABLE singles; CREATE TABLE singles (a int, p int)"]
)
def test_a_table_that_is_replaced_during_a_call_is_not_taken_for_empty(postgres, monkeypatch, emptying):
    postgres.execute(FILLING)
    with sqlve.connect(postgres.url) as db:
        replacing = f"{emptying}; INSERT INTO singles SELECT generate_series(1, 50), 1"
        acted = before_statement(monkeypatch, db, 1, lambda: postgres.execute(replacing))
        assert sqlve.count(PAIRS, engine=db) == 100 and acted


def test_an_attached_database_is_held_still_too(connection, db, monkeypatch):
    connection.execute(f"ATTACH ':memory:' AS shop; USE shop; {FILLING}; USE memory")
    model = Model([Factor.weights("shop.pairs", ["a", "b"]), Factor.weights("shop.singles", ["a"])])
    acted = before_statement(monkeypatch, db, 6, lambda: connection.cursor().execute(f"USE shop; {CHANGE}"))
    assert sqlve.count(model, engine=db) == 100 and acted


def test_the_next_call_sees_the_commit_and_answers_outlive_theirs(database):
    database.elsewhere(FILLING)
    answer = sqlve.marginals(PAIRS, engine=database.engine)
    tree = sqlve.calibrate(PAIRS, engine=database.engine)
    assert database.leftovers()
    database.elsewhere("DELETE FROM pairs WHERE b = 1")
    assert sqlve.count(PAIRS, engine=database.engine) == 50
    with pytest.raises(InputError, match="no_such_table"):
        sqlve.count(Model([*PAIRS.factors, Factor.weights("no_such_table", ["a"])]), engine=database.engine)
    assert answer["b"][0] == close(0.9) == tree.belief(["b"]).to_rows()[0]["probability"]


def test_threads_share_an_engine_while_some_fail(database, loopy):
    database.elsewhere(FILLING)

    def ask(number):
        if number % 3 == 0:
            with pytest.raises(InputError):
                sqlve.count(Model([Factor.weights("no_such_table", ["a"])]), engine=database.engine)
            return sqlve.marginals(loopy, engine=database.engine)["A"][True] * 3
        return marginal(database.engine, None)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(9))) == [close(0.9)] * 9
    assert database.leftovers() == []


@pytest.mark.parametrize("shared", [False, True], ids=["alone", "shared"])
def test_a_question_that_runs_out_of_memory_is_sliced(shared, monkeypatch):
    with duckdb.connect() as connection, sqlve.connect(connection) as db:
        connection.execute("CREATE TABLE edge AS FROM range(12) AS l(x), range(12) AS r(y) WHERE x <> y")
        other = connection.cursor() if shared else None
        pairs = ["ab", "bc", "cd", "da", "ac", "bd"]
        model = Model([Factor.allowed("edge", {left: "x", right: "y"}) for left, right in pairs])
        db.tuning, create = replace(db.tuning, small_work=0, max_lanes=1, nesting=1), db.driver.create

        def starved(name, query, ordered):
            if db.driver.rows(f"SELECT COUNT(*) FROM ({query})")[0][0] > 500:
                with pytest.raises(duckdb.Error):  # like any failure, it aborts the transaction
                    db.driver.rows("SELECT error('no memory')")
                failures.append(name)
                raise duckdb.OutOfMemoryException("no memory")
            return create(name, query, ordered)

        failures = []
        monkeypatch.setattr(db.driver, "create", starved)
        assert sqlve.count(model, engine=db) == 12 * 11 * 10 * 9 and failures
        del other


def test_a_long_question_takes_few_locks(postgres):
    postgres.execute(
        "CREATE TABLE hop AS SELECT x, y, 1 + x AS p FROM generate_series(0, 1) x, generate_series(0, 1) y"
    )
    model = Model([Factor.weights("hop", {f"v{i}": "x", f"v{i + 1}": "y"}) for i in range(400)])
    locks = []
    with sqlve.connect(postgres.url) as db:
        db.tuning = replace(db.tuning, small_work=0, max_lanes=1, nesting=1)
        counting = f"SELECT COUNT(*) FROM pg_locks WHERE pid = {db.connection.info.backend_pid}"
        db.progress = lambda share, _: share > 0.9 and locks.append(postgres.execute(counting)[0][0])
        order = [f"v{i}" for i in range(401)]
        assert sqlve.log_partition(model, engine=db, order=order) == close(log(2) + 400 * log(3))
        assert (
            db.connection.execute("SELECT FROM pg_class WHERE relnamespace = pg_my_temp_schema()").rowcount
            == 0
        )
    assert 0 < max(locks) < 400
