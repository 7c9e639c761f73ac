"""Interrupted, starved and killed runs on DuckDB, each in a process of its own."""

import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from harness import close

import sqlve
from sqlve import EngineError, Factor, InputError, Model

PRELUDE = """
import os, resource, signal, sys, threading
import duckdb, sqlve
from sqlve import Factor, Model

coin = Model([Factor.weights("coin", ["x"])])
endless = Model([Factor.allowed(sqlve.sql(
    "SELECT SUM(a.range * b.range) AS y FROM range(1000000) AS a, range(10000000) AS b"), ["y"])])
spilling = Model([Factor.allowed(sqlve.sql("SELECT hash(range) >> 1 AS y FROM range(8000000)"), ["y"])])

def still_works(db):
    assert db.connection.sql("FROM duckdb_tables() WHERE table_name LIKE 'sqlve%'").fetchall() == []
    assert sqlve.marginals(coin, engine=db)["x"]["heads"] == 0.25
"""


@pytest.fixture
def shop(tmp_path):
    """A database file. It must hold its one table afterwards, and no spill file may be left."""
    path = tmp_path / "shop.duckdb"
    (tmp_path / "spill").mkdir()
    with duckdb.connect(path) as connection:
        connection.execute("CREATE TABLE coin AS FROM (VALUES ('heads', 1), ('tails', 3)) AS t(x, p)")
    before = path.read_bytes()
    yield path
    assert path.read_bytes() == before
    assert sorted(found.name for found in tmp_path.rglob("*")) == ["shop.duckdb", "spill"]


def start(shop, program):
    # Without this capability, root too is refused by a file's permissions.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    return subprocess.Popen(
        [*unprivileged, sys.executable, "-c", PRELUDE + textwrap.dedent(program)],
        cwd=shop.parent,
        env=os.environ | {"TMPDIR": str(shop.parent / "spill")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output(shop, program):
    with start(shop, program) as process:
        try:
            return process.communicate(timeout=120)[0].strip()
        finally:
            process.kill()


def test_ctrl_c_stops_a_statement(shop):
    program = """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with sqlve.connect("shop.duckdb") as db:
        still_works(db)
        for _ in range(4):
            try:
                threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
                sqlve.count(Model([*coin.factors, *endless.factors]), engine=db)
            except KeyboardInterrupt:
                still_works(db)
                print("stopped")
    """
    assert output(shop, program).split() == ["stopped"] * 4


def test_a_full_disk_is_too_large(shop):
    program = """
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    with sqlve.connect("shop.duckdb", memory_limit="30MB", threads=1) as db:
        try:
            sqlve.count(spilling, engine=db)
        except sqlve.TooLarge as error:
            print(error)
        still_works(db)
    """
    assert output(shop, program).endswith("File too large")


def test_kill_leaves_the_database_as_it_was(shop):
    program = """
    db = sqlve.connect("shop.duckdb", memory_limit="100MB", threads=1)
    db.progress = lambda *_: (print("running", flush=True), signal.pause())
    sqlve.count(spilling, engine=db)
    """
    with start(shop, program) as process:
        line = process.stdout.readline()
        process.send_signal(signal.SIGKILL)
    assert line == "running\n"
    assert any((shop.parent / "spill").glob("*/duckdb*")), "the run had spilled"
    # The next engine removes the files that the dead one could not.
    assert output(shop, "still_works(sqlve.connect('shop.duckdb'))") == ""


def test_a_read_only_file_in_a_read_only_directory(shop):
    program = """
    assert not os.access(".", os.W_OK)
    with sqlve.connect("shop.duckdb", memory_limit="100MB", threads=1) as db:
        print(sqlve.count(spilling, engine=db))
        still_works(db)
        try:
            sqlve.query(coin, ["x"], engine=db).to_table("saved")
        except sqlve.InputError as error:
            print(error)
    """
    shop.chmod(0o444)
    shop.parent.chmod(0o555)
    try:
        count, refusal = output(shop, program).splitlines()
    finally:
        shop.parent.chmod(0o755)
    assert count == "8000000"
    assert "cannot write saved" in refusal and "read-only" in refusal


def test_an_engine_error_carries_its_sql_and_leaves_nothing(shop, weather):
    broken = sqlve.Semiring(marginalize="NO_SUCH_AGGREGATE", combine="a * b")
    with sqlve.connect(shop) as db:
        with pytest.raises(EngineError) as caught:
            sqlve.eliminate(weather, ["wet"], broken, engine=db)
        assert caught.value.step and "NO_SUCH_AGGREGATE" in caught.value.sql
        assert db.connection.sql("FROM duckdb_tables() WHERE table_name LIKE 'sqlve%'").fetchall() == []
        assert sqlve.count(weather, engine=db) == 4


@pytest.mark.parametrize("shared", [False, True], ids=["two engines", "one engine"])
def test_runs_on_one_database_do_not_collide(shop, shared):
    def ask(weight):
        model = Model(
            [Factor.weights("coin", ["x"]), Factor.from_array({"x": ["heads", "tails"]}, [weight, 1])]
        )
        return sqlve.marginals(model, engine=first if shared or weight % 2 else second)["x"]["heads"]

    with sqlve.connect(shop) as first, sqlve.connect(shop) as second, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(1, 13))) == [close(w / (w + 3)) for w in range(1, 13)]


def test_a_file_that_another_process_holds_is_named(shop):
    with start(shop, "db = sqlve.connect('shop.duckdb'); print(flush=True); signal.pause()") as process:
        try:
            process.stdout.readline()
            with pytest.raises(InputError, match=r"shop\.duckdb.*lock"):
                sqlve.connect(shop)
        finally:
            process.kill()
    assert output(shop, "still_works(sqlve.connect('shop.duckdb'))") == ""


def test_a_file_that_another_process_reads_is_answered(shop):
    program = """
    with sqlve.connect("shop.duckdb") as db:
        still_works(db)
        try:
            sqlve.query(coin, ["x"], engine=db).to_table("saved")
        except sqlve.InputError as error:
            print(error)
    """
    with duckdb.connect(shop, read_only=True):
        assert output(shop, program).startswith("cannot write saved")


def test_the_workers_of_a_pool_leave_no_folder(shop):
    program = """
    import multiprocessing

    def ask(states):
        global db
        if states == 1:
            db = sqlve.connect("shop.duckdb", memory_limit="40MB", threads=1)
            rows = sqlve.sql("SELECT hash(range) >> 1 AS y FROM range(2000000)")
            for _ in range(2):  # it spills, before and after the folder is removed
                assert sqlve.count(Model([Factor.allowed(rows, ["y"])]), engine=db) == 2000000
        return sqlve.query(Model([Factor.from_array({"x": range(states)}, [1] * states)]), ["x"]).to_rows()

    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(*map(len, pool.map(ask, [1, 2, 3, 4])))
    """
    assert output(shop, program) == "1 2 3 4"
