"""What is particular to PostgreSQL: logins, schemas, transactions, types and lost connections."""

import os
import signal
import threading
import traceback
from decimal import Decimal

import pyarrow.parquet
import pytest
import servers
from bad_tables import each_bad_table
from benches import ScriptFailed
from harness import close, store

import sqlve
from sqlve import EngineError, Factor, InputError, Model

COIN = Model([Factor.weights("shop.coin", ["x"])])


@pytest.fixture
def psycopg(postgres):
    import psycopg

    return psycopg


@pytest.fixture(scope="module")
def analyst(postgres):
    """The URL of a user who may only read the schema shop, and make tables in the schema work."""
    postgres.execute(
        f"""
        CREATE SCHEMA shop; CREATE SCHEMA work; CREATE USER analyst PASSWORD '{servers.PASSWORD}';
        CREATE TABLE shop.coin AS SELECT * FROM (VALUES ('heads', 1), ('tails', 3)) AS t(x, p);
        GRANT USAGE ON SCHEMA shop TO analyst; GRANT SELECT ON shop.coin TO analyst;
        GRANT ALL ON SCHEMA work TO analyst
        """
    )
    return postgres.url.replace("admin", "analyst")


def in_work(postgres):
    return postgres.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'work'")


def test_scratch_tables_go_where_the_user_says(postgres, analyst):
    with sqlve.connect(analyst, scratch="work") as db:
        answer = sqlve.marginals(COIN, engine=db)
        assert answer["x"]["heads"] == close(0.25)
        assert len(in_work(postgres)) == 1
    assert in_work(postgres) == []
    with sqlve.connect(analyst, scratch="shop") as db, pytest.raises(EngineError, match="permission denied"):
        sqlve.count(COIN, engine=db)


def test_scratch_tables_are_dropped_after_a_lost_connection(postgres, analyst, loopy):
    with sqlve.connect(analyst, scratch="work") as db:
        process = db.connection.info.backend_pid
        db.progress = lambda *_: postgres.execute(f"SELECT pg_terminate_backend({process}, 5000)")
        with pytest.raises(EngineError):
            sqlve.marginals(loopy, engine=db)
        assert in_work(postgres) == []


def test_ctrl_c_cancels_the_statement(postgres, analyst):
    endless = Factor.allowed(sqlve.sql("SELECT 1 AS y FROM pg_sleep(600)"), ["y"])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with sqlve.connect(analyst, scratch="work") as db:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
            sqlve.count(Model([*COIN.factors, endless]), engine=db)
        signal.signal(signal.SIGINT, previous)
        assert in_work(postgres) == []
        assert sqlve.count(COIN, engine=db) == 2


def test_a_full_disk_is_too_large(postgres, psycopg):
    rows = sqlve.sql("SELECT generate_series(1, 300000) AS y")
    with psycopg.connect(postgres.url, options="-c temp_file_limit=64kB") as connection:
        with pytest.raises(sqlve.TooLarge, match="temp_file_limit"):
            sqlve.count(Model([Factor.allowed(rows, ["y"])]), engine=sqlve.connect(connection, "1MB"))
        assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_a_connection_comes_back_as_it_was(psycopg, analyst, loopy):
    state = "SELECT name, setting FROM pg_settings UNION SELECT relname, '' FROM pg_class ORDER BY 1, 2"
    with psycopg.connect(analyst, row_factory=psycopg.rows.dict_row) as connection:
        before = connection.execute(state).fetchall()
        with pytest.raises(InputError, match="transaction"):
            sqlve.connect(connection)
        connection.commit()
        with sqlve.connect(connection, memory_limit="64MB", threads=1) as db:
            answer = sqlve.marginals(loopy, engine=db)
            connection.execute("CREATE TABLE work.mine (n int)")
            assert answer["A"][True] == close(0.3)
            assert connection.execute("SHOW jit").fetchall() == [{"jit": "on"}]
            with pytest.raises(InputError, match="transaction"):
                sqlve.count(loopy, engine=db)
            connection.rollback()
        assert not connection.autocommit and connection.execute(state).fetchall() == before


@pytest.mark.parametrize(
    "spoil",
    [
        lambda url: url.replace("admin", "nobody"),
        lambda url: url + "?no_such_option=1",
        lambda url: url.replace("Pa55", "%zzPa55"),
        lambda url: url.replace("s3cret-", "s3cret@"),
        lambda url: url.replace("s3cret-", "s3cret/"),
        lambda url: url.replace("postgresql", "mysql"),
        lambda url: "host=127.0.0.1 password=s3cret Pa55",
    ],
)
def test_a_failed_login_shows_no_password(postgres, spoil):
    with pytest.raises(InputError) as caught:
        sqlve.connect(spoil(postgres.url))
    shown = "".join(traceback.format_exception(caught.value))
    assert "s3cret" not in shown and "Pa55" not in shown and caught.value.__context__ is None


def test_no_result_shows_the_password(analyst):
    with sqlve.connect(analyst) as db:
        plan = sqlve.explain(COIN, "mpe", engine=db)
        assert servers.PASSWORD not in f"{db!r} {db.connection!r} {plan} {plan.to_sql('postgres')}"


@each_bad_table
def test_a_bad_table_is_refused(postgres, bad):
    store(postgres.connection, "bad", pyarrow.table(bad.columns))
    with pytest.raises(InputError) as caught:
        sqlve.count(bad.model("bad"), engine=postgres.tuned("default"))
    bad.check(caught.value)


def test_a_script_that_finds_a_bad_row_gives_no_answer(postgres, psycopg):
    store(postgres.connection, "coin", pyarrow.table({"x": ["a", "b"], "p": [1.0, 3.0]}))
    plan = sqlve.explain(Model([Factor.weights("coin", ["x"])]), "query", ["x"], engine=postgres.engine)
    script = plan.to_sql("postgres")
    rows, errors = postgres.psql(script + "INSERT INTO coin VALUES ('a', 4);" + script)
    assert [x for x, _ in rows] == ["a", "b"] and "lists a key twice" in errors
    with pytest.raises(psycopg.Error, match="lists a key twice"):
        postgres.execute(plan.to_select("postgres"))
    postgres.execute("UPDATE coin SET x = 'c' WHERE p = 4")
    expected = [("a", close(1 / 8)), ("b", close(3 / 8)), ("c", close(4 / 8))]
    assert postgres.run(plan) == postgres.execute(plan.to_select("postgres")) == expected
    postgres.execute("DELETE FROM coin")
    with pytest.raises(ScriptFailed, match="no assignment"):
        postgres.run(plan)


@pytest.mark.parametrize(("p", "fault"), [([1.0, 0.0, 0.0], "a key twice"), ([1.0, 1.0], "do not sum to 1")])
def test_one_select_runs_the_checks_that_others_wait_for(postgres, psycopg, p, fault):
    store(postgres.connection, "coin", pyarrow.table({"x": ["a"], "p": [1.0]}))
    model = Model([Factor.weights("coin", ["x"], child="x")])
    select = sqlve.explain(model, "query", ["x"], engine=postgres.engine).to_select("postgres")
    store(postgres.connection, "coin", pyarrow.table({"x": ["a", "b", "b"][: len(p)], "p": p}))
    with pytest.raises(psycopg.Error, match=fault):
        postgres.execute(select)


def test_columns_of_postgres_own_types(postgres):
    postgres.execute(
        """
        CREATE TYPE size AS ENUM ('S', 'L');
        CREATE TABLE "Odd Types" (id uuid, size size, code char(3), n smallint, cost numeric, p real);
        INSERT INTO "Odd Types" VALUES
            ('00000000-0000-0000-0000-000000000001', 'S', 'a', 1, 0.125, 1),
            ('00000000-0000-0000-0000-000000000002', 'L', 'b', 2, 0.25, 3)
        """
    )
    scope, engine = ["id", "size", "code", "n"], postgres.tuned("default")
    first = {"id": "00000000-0000-0000-0000-000000000001", "size": "S", "code": "a", "n": 1}
    answer = sqlve.query(Model([Factor.weights("Odd Types", scope)]), scope, engine=engine)
    assert answer.to_rows()[0] == first | {"probability": close(0.25)}
    best = sqlve.minimize(Model([Factor.costs("Odd Types", scope)]), engine=engine)
    assert (best.assignment, best.cost) == (first, Decimal("0.125"))


def test_an_answer_is_saved_and_exported(postgres, weather, tmp_path):
    answer = sqlve.query(weather, ["rain"], engine=postgres.tuned("default"))
    answer.to_table("prior")
    with pytest.raises(InputError, match="overwrite"):
        answer.to_table("prior")
    answer.to_table("prior", overwrite=True)
    assert postgres.execute("TABLE prior") == [("yes", close(0.2)), ("no", close(0.8))]
    answer.to_parquet(tmp_path / "prior.parquet")
    answer.to_csv(tmp_path / "prior.csv")
    assert pyarrow.parquet.read_table(tmp_path / "prior.parquet").to_pylist() == answer.to_rows()
    assert (tmp_path / "prior.csv").read_text().count("\n") == 3


def test_a_file_is_refused_with_a_remedy(postgres):
    with pytest.raises(InputError, match=r"cannot read the file rows\.csv; load it into a table"):
        sqlve.count(Model([Factor.allowed("rows.csv", ["x"])]), engine=postgres.engine)


def test_a_draw_among_many_states(postgres):
    model = Model([Factor.from_array({"x": range(300)}, [700, *[1] * 298, 1002])])
    drawn = sqlve.sample(model, 4000, seed=1, engine=postgres.tuned("default")).to_pandas()["x"]
    assert len(drawn) == 4000
    assert [(drawn == 0).mean(), (drawn == 299).mean()] == pytest.approx([0.35, 0.501], abs=0.03)
