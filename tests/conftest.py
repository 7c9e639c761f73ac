import json
import os

import duckdb
import pytest
from hypothesis import HealthCheck, Phase, settings

import sqlve
from sqlve import Factor, Model
from sqlve.cli import main

pytest.register_assert_rewrite("bad_tables", "harness")
pytest_plugins = ["other_engines"]

settings.register_profile(
    "sqlve",
    max_examples=20 * int(os.environ.get("SQLVE_EXAMPLES", "1")),
    derandomize=True,
    database=None,
    deadline=None,
    report_multiple_bugs=False,
    phases=list(Phase) if os.environ.get("SQLVE_SHRINK") else [Phase.generate],  # shrinking takes minutes
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("sqlve")


def pytest_generate_tests(metafunc):
    """A test runs on DuckDB, and on each engine that its mark `engines` and `SQLVE_ENGINES` both list."""
    from ways import ways

    if "bench" not in metafunc.fixturenames:
        return
    mark = metafunc.definition.get_closest_marker("engines")
    asked = os.environ.get("SQLVE_ENGINES", "").replace("connect", "spark") + " one_select"
    engines = ["duckdb", *(name for name in (mark.args if mark else ()) if name in asked)]
    if "way" in metafunc.fixturenames:
        scripts = not metafunc.definition.get_closest_marker("live")
        pairs = [(name, way) for name in engines for way in ways(name, scripts) if scripts or name != "trino"]
        ids = [f"on_{name}-{way.name}" for name, way in pairs]
        metafunc.parametrize(("bench", "way"), pairs, indirect=["bench"], ids=ids)
    elif mark:
        metafunc.parametrize("bench", engines, indirect=True, ids=[f"on_{name}" for name in engines])


@pytest.fixture(scope="session")
def embedded():
    from harness import Bench  # only now, so that its assertions are rewritten

    with duckdb.connect() as connection, sqlve.connect(connection) as engine:
        yield Bench(connection, engine)


@pytest.fixture
def bench(request, tmp_path_factory):
    name = getattr(request, "param", "duckdb")
    found = request.getfixturevalue("embedded" if name == "duckdb" else name)
    found.folder = found.folder or tmp_path_factory.mktemp(name)
    return found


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
