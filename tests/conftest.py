import json
import os

import duckdb
import pytest
from hypothesis import HealthCheck, Phase, settings

import sqlve
from sqlve import Factor, Model
from sqlve.cli import main

pytest.register_assert_rewrite("bad_tables", "harness")

settings.register_profile(
    "sqlve",
    max_examples=int(os.environ.get("SQLVE_EXAMPLES", "20")),
    derandomize=True,
    database=None,
    deadline=None,
    report_multiple_bugs=False,
    phases=list(Phase) if os.environ.get("SQLVE_SHRINK") else [Phase.generate],  # shrinking takes minutes
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.data_too_large, HealthCheck.large_base_example],
)
settings.load_profile("sqlve")


@pytest.fixture(scope="session")
def bench():
    from harness import Bench  # only now, so that its assertions are rewritten

    with duckdb.connect() as connection, sqlve.connect(connection) as engine:
        yield Bench(connection, engine)


@pytest.fixture
def engine(bench):
    return bench.tuned("default")


@pytest.fixture(params=["default", "steps", "lanes"])
def any_engine(request, bench):
    return bench.tuned(request.param)


@pytest.fixture
def connection():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture
def db(connection):
    """An engine on the test's own connection."""
    with sqlve.connect(connection) as engine:
        yield engine


class CommandLine:
    """Runs `sqlve` in this process."""

    def __init__(self, capfd):
        self.capfd = capfd

    def __call__(self, *words):
        code, (out, err) = main([str(word) for word in words]), self.capfd.readouterr()
        assert code == 0, err
        return out

    def json(self, *words):
        return json.loads(self(*words, "--format", "json"), parse_constant=pytest.fail)

    def error(self, expected_code, *words):
        code, (out, err) = main([str(word) for word in words]), self.capfd.readouterr()
        assert (code, out) == (expected_code, ""), err
        return err


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """The command line, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return CommandLine(capfd)


@pytest.fixture
def weather():
    states = ["yes", "no"]
    rain = Factor.from_array({"rain": states}, [0.2, 0.8], "rain")
    wet = Factor.from_array({"rain": states, "wet": states}, [[0.9, 0.1], [0.1, 0.9]], "wet")
    return Model([rain, wet])


@pytest.fixture
def loopy():
    """P(A) P(B|A) P(C|A) P(D|A,B) P(F|B,C) P(G|F) on boolean variables, with no zeros."""
    chances = {
        "A": [0.3],
        "AB": [0.2, 0.7],
        "AC": [0.6, 0.1],
        "ABD": [0.5, 0.9, 0.25, 0.4],
        "BCF": [0.1, 0.8, 0.35, 0.6],
        "FG": [0.15, 0.75],
    }
    return Model(
        Factor.from_array(dict.fromkeys(scope, (False, True)), [x for p in ps for x in (1 - p, p)], scope[-1])
        for scope, ps in chances.items()
    )
