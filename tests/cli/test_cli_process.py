"""The command line as a process: signals, pipes and terminals."""

import os
import signal
import subprocess
import sys
from itertools import combinations

import duckdb
import pytest

import sqlve

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")


def start(*words, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.Popen([sys.executable, "-m", "sqlve", *map(str, words)], text=True, **streams)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "terminate"])
def test_a_signal_stops_the_query_and_cleans_up(tmp_path, number):
    pairs = list(combinations(range(10), 2))  # a clique of 10 ** 10 assignments
    scopes = " ".join(f"2 {one} {other}" for one, other in pairs)
    table = " 100 " + " ".join(str(1 + cell % 7) for cell in range(100))
    (tmp_path / "dense.uai").write_text(f"MARKOV 10 {'10 ' * 10} {len(pairs)} {scopes} {table * len(pairs)}")
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute("CREATE TABLE kept AS SELECT 42 AS n")
    before = set(tmp_path.iterdir())
    options = ["--engine", tmp_path / "shop.duckdb", "--temp-directory", tmp_path, "--memory-limit", "1GB"]
    options += ["--max-disk", "1TB", "--threads", 1, "-o", tmp_path / "answer.csv"]
    with start("log-partition", tmp_path / "dense.uai", *options) as process:
        try:
            while "planning" in (progress := process.stderr.readline()):
                pass
            process.send_signal(number)
            out, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert any(step in progress for step in ("eliminating", "joining", "small steps"))
    assert (process.returncode, out, err.splitlines()[-1]) == (128 + number, "", "sqlve: stopped")
    assert "Traceback" not in err
    assert set(tmp_path.iterdir()) == before
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        assert connection.execute("SHOW TABLES").fetchall() == [("kept",)]


@pytest.mark.parametrize("form", ["table", "csv"])
def test_a_closed_pipe_is_silent(tmp_path, form):
    (tmp_path / "free.cnf").write_text("p cnf 13 0\n")
    with start("solutions", tmp_path / "free.cnf", "--format", form, "-q") as process:
        assert "13" in process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_a_terminal_gets_bars(tmp_path, weather):
    sqlve.write(weather, tmp_path / "rain.bif")
    ours, theirs = os.openpty()
    environment = {**os.environ, "PYTHONIOENCODING": "utf-8"}
    with start("marginals", tmp_path / "rain.bif", "rain", "-q", stdout=theirs, env=environment) as process:
        assert process.wait() == 0
    lines = os.read(ours, 4096).decode().splitlines()
    os.close(ours)
    os.close(theirs)
    assert lines == [
        "variable  state  probability",
        "rain      yes       0.200000  ████▊",
        "          no        0.800000  ███████████████████▎",
    ]
