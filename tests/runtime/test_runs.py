"""Every call gets the same runs, and a run leaves its plan as it was."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import sqlve
from sqlve import Factor, Model
from sqlve.circuits.unroll import Overgrown
from sqlve.compiler.sql.syntax import fill
from sqlve.engines import Scratch
from sqlve.planning.steps import postorder
from sqlve.questions.ask import solve
from sqlve.runtime import adaptive_run
from sqlve.scoring.score import Scoring
from sqlve.sources.binding import Binding
from sqlve.verbs.be_bel import LogPartition


def clique(size):
    random, pairs = np.random.default_rng(size), itertools.combinations(map(str, range(size)), 2)
    return Model(Factor.from_array(dict.fromkeys(pair, (0, 1)), random.random(4) + 0.5) for pair in pairs)


def spy(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or original(*args))
    return calls


@pytest.fixture
def slices(monkeypatch):
    return spy(monkeypatch, adaptive_run, "conditioned")


def contents(problem):
    fields = ("rows", "work", "scope", "inputs", "inline", "within", "table")
    relations = [[getattr(found, name, None) for name in fields] for found in postorder([problem.root])]
    return relations, list(problem.network.sizes), list(problem.network.live)


def run_twice(model, engine, order):
    question = LogPartition(model)
    with Scratch(engine) as scratch:
        (problem,) = question.pose(Binding(model, scratch), [], order)
        before = contents(problem)
        first, second = (solve(question, [problem])[0] for _ in range(2))
        assert contents(problem) == before
    assert first == pytest.approx(second, abs=1e-9)
    return first


@pytest.mark.parametrize("max_disk", [10**9, 100_000])
def test_a_plan_is_unchanged_by_running(max_disk, slices):
    model = clique(13)
    with sqlve.connect(max_disk=max_disk) as engine:
        engine.tuning = replace(engine.tuning, small_work=50)
        found = run_twice(model, engine, list(model.variables))
    assert bool(slices) == (max_disk == 100_000)
    assert found == pytest.approx(sqlve.log_partition(model), abs=1e-9)


def test_a_plan_is_unchanged_by_replanning(db, monkeypatch):
    handed_over = spy(monkeypatch, adaptive_run.AdaptiveRun, "hand_over")
    spread = "i % 2000, (i // 2000 * {} + i) % 2000 FROM range({})"
    tables = {
        "ab": "i % 2000, i // 2 FROM range(200000)",
        "bc": "99999 + i // 2, i % 2000 FROM range(200000)",
        "cd": spread.format(7, 6000),
        "de": spread.format(31, 60000),
        "ea": spread.format(97, 60000),
    }
    for scope, rows in tables.items():
        db.connection.execute(
            f"CREATE TABLE {scope} AS SELECT *, 1 AS p FROM (SELECT {rows} t(i)) t({', '.join(scope)})"
        )
    [(count,)] = db.connection.sql(f"SELECT count(*) FROM {' NATURAL JOIN '.join(tables)}").fetchall()
    model = Model(Factor.weights(scope, list(scope)) for scope in tables)
    assert run_twice(model, db, "auto") == pytest.approx(math.log(count))
    assert handed_over


def test_scoring_is_sliced(slices, monkeypatch):
    def overgrown(*_):
        raise Overgrown

    model = clique(11)
    arguments = model, {"0": [0, 1, None, 1], "10": [None, 0, 1, 1]}, ["9", "3"]
    expected = sqlve.score(*arguments).to_rows()
    monkeypatch.setattr(Scoring, "_as_circuit", overgrown)
    with sqlve.connect(max_disk=100_000) as engine:
        found = sqlve.score(*arguments, engine=engine, order=list(model.variables)).to_rows()
    assert found == [pytest.approx(row, abs=1e-9) for row in expected]
    assert slices


def stream(**columns):
    return pa.table(columns).to_reader()


CALLS = {
    "verb": lambda model, db: sqlve.log_partition(model, engine=db),
    "explain": lambda model, db: sqlve.explain(model, "count", engine=db, analyze=True).order,
    "score": lambda model, db: sqlve.score(model, "t", iter(["a"]), iter(["p"]), engine=db).to_rows(),
    "stream": lambda model, db: sqlve.score(model, stream(a=[1, 0]), engine=db).to_rows(),
    "fit": lambda model, db: sqlve.fit({"a": []}, "t", weight="p", engine=db).report.log_likelihood,
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_starts_again_from_copies_when_its_snapshot_is_lost(name, db, monkeypatch):
    db.connection.execute("CREATE TABLE t AS FROM (VALUES (0, 1), (1, 3)) t(a, p)")
    model = Model([Factor.weights("t", ["a"])])
    expected, failed, run = CALLS[name](model, db), [], type(db).run

    def fail_once(engine, query, step, *rest, **options):
        if not failed and step.startswith(("reading", "counting")):
            failed.append(step)
            return run(engine, fill("SELECT ERROR('no room')"), step)
        return run(engine, query, step, *rest, **options)

    monkeypatch.setattr(type(db), "run", fail_once)
    with db.connection.cursor():  # with another connection open, a snapshot cannot be renewed
        assert CALLS[name](model, db) == expected
    assert failed


def test_a_tree_with_no_room_for_its_messages_answers_in_slices(slices):
    model, evidence = clique(13), {"4": 1}
    with sqlve.connect(max_disk=100_000) as engine:
        tree = sqlve.calibrate(model, engine=engine, order=list(model.variables))
        assert tree.total == pytest.approx(sqlve.log_partition(model), abs=1e-9)
        found = tree.with_evidence(evidence).belief(["11", "12"]).to_rows()
    assert found == [pytest.approx(row) for row in sqlve.query(model, ["11", "12"], evidence).to_rows()]
    assert slices
