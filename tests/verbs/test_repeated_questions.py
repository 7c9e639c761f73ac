"""A model in memory that is asked again and again gives the same answers and errors, by one statement."""

import gc
import math
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from itertools import pairwise
from random import Random

import pytest

import sqlve
from sqlve import Factor, Model
from sqlve.model.evidence import Spelled
from sqlve.questions import repeats

LABELS = [("a", "=b", "c"), (True, False), (3, -1, 7), ("only",), (0.5, 2.0), (date(2020, 1, 1), date.min)]


@pytest.fixture(scope="module")
def usual():
    with sqlve.connect() as engine:
        engine.tuning = replace(engine.tuning, repeats=0)
        yield engine


@pytest.fixture
def eager():
    with sqlve.connect() as engine:
        engine.tuning = replace(engine.tuning, repeats=1)
        yield engine


def prepared(engine):
    return engine.connection.execute("SELECT COUNT(*) FROM duckdb_prepared_statements()").fetchall()[0][0]


def drawn_model(random):
    states = dict(zip(["x", "X", "probability", "u", "v", "w"], random.sample(LABELS, 6)))
    factors = []
    for at, name in enumerate(states):
        scope = {other: states[other] for other in [*random.sample(list(states)[:at], min(at, 2)), name]}
        size, weights = len(states[name]), []
        for _ in range(math.prod(map(len, scope.values())) // size):
            row = random.sample([1, *(random.choice([0, 0.3, 2]) for _ in range(size - 1))], size)
            weights += [weight / sum(row) for weight in row]
        factors.append(Factor.from_array(scope, weights, name if random.random() < 0.8 else None))
    factors.append(Factor.forbidden({"u": states["u"][:1], "w": states["w"][:1]}, ["u", "w"]))
    factors.append(Factor.weights({"v": states["v"][:1], "p": [5.0]}, ["v"], default=2))
    return Model(factors)


def drawn_evidence(model, random):
    evidence = {}
    for name in random.sample(list(model.variables), random.randint(0, 3)):
        states = model.variables[name].states
        likelihood = {state: random.choice([0, 0.25, 40]) for state in states}
        evidence[name] = random.choice([random.choice(states), list(states[:2]), likelihood])
    return evidence


def outcome(ask, *arguments, **options):
    try:
        answer = ask(*arguments, **options)
    except sqlve.SqlveError as error:
        return type(error), str(error)
    if isinstance(answer, float):
        return f"{answer + 1e-12:.9f}"
    rows = answer.to_rows()
    assert rows == answer.to_arrow().to_pylist()
    rounded = [
        {name: f"{cell:.9f}" if type(cell) is float else cell for name, cell in r.items()} for r in rows
    ]
    return rounded, dict(answer.columns), answer.to_arrow().schema


@pytest.mark.parametrize("seed", range(3))
def test_answers_and_errors_are_those_of_steps(seed, usual, eager):
    random = Random(seed)
    model = drawn_model(random)
    for _ in range(5):
        evidence, names = drawn_evidence(model, random), random.sample(list(model.variables), 2)
        for verb, *arguments in (
            (sqlve.marginals, None),
            (sqlve.marginals, names),
            (sqlve.query, names[:1]),
            (sqlve.query, names),
            (sqlve.log_partition,),
        ):
            found, expected = (outcome(verb, model, *arguments, evidence, engine=e) for e in (eager, usual))
            assert found == expected, evidence
    assert prepared(eager)


def test_a_few_questions_are_enough(loopy):
    with sqlve.connect() as engine:
        counts = [0]
        for _ in range(6):
            sqlve.marginals(loopy, evidence={"G": True}, engine=engine).to_rows()
            counts.append(engine.statements)
        first, *_, last = (after - before for before, after in pairwise(counts))
        assert (first > 1, last) == (True, 1)


def test_bad_evidence_is_refused_as_before(weather, usual, eager):
    numbers = Model([Factor.from_array({"n": [0, 1]}, [1, 3])])
    assert sqlve.marginals(numbers, evidence={"n": Spelled("1")}, engine=eager)["n"] == {0: 0, 1: 1}
    for model, evidence in [
        (numbers, {"n": "1"}),
        (weather, {"wet": "damp"}),
        (weather, {"wet": {"yes": 1}}),
        (weather, {"wet": []}),
        (weather, {"snow": "yes"}),
    ]:
        found = outcome(sqlve.marginals, model, evidence=evidence, engine=eager)
        assert found == outcome(sqlve.marginals, model, evidence=evidence, engine=usual)
        assert issubclass(found[0], sqlve.SqlveError)


def test_values_beyond_a_double_stay_exact(loopy, eager):
    for scale in 1e-160, 1e160:
        evidence = {name: {False: scale, True: scale} for name in "AB"}
        assert sqlve.log_partition(loopy, evidence, engine=eager) == pytest.approx(2 * math.log(scale))
        model = Model(Factor.from_array({"x": [0, 1]}, [scale, 2 * scale]) for _ in range(3))
        assert sqlve.marginals(model, engine=eager)["x"][1] == pytest.approx(8 / 9)


def test_a_stored_table_is_read_each_time(eager):
    eager.connection.execute("CREATE TABLE coin AS FROM (VALUES ('h', 1), ('t', 1)) AS t(side, p)")
    model = Model([Factor.weights("coin", ["side"])], domains={"side": ["h", "t"]})
    for weight in 1, 3, 9:
        eager.connection.execute(f"UPDATE coin SET p = {weight} WHERE side = 'h'")
        assert sqlve.marginals(model, engine=eager)["side"]["t"] == pytest.approx(1 / (weight + 1))


def test_the_answer_is_a_table_like_any_other(weather, usual, eager, tmp_path):
    found, expected = (sqlve.marginals(weather, engine=engine) for engine in (eager, usual))
    assert repr(found) == repr(expected)
    assert found.to_rows(1) == found.to_rows()[:1] == list(found)[:1]
    assert found.to_pandas().dtypes.equals(expected.to_pandas().dtypes)
    found.to_table("kept")
    assert eager.connection.table("kept").to_arrow_table() == found.to_arrow()
    found.to_csv(tmp_path / "kept.csv")
    assert (tmp_path / "kept.csv").read_text().startswith("variable,state,probability\nrain,yes,0.2")
    eager.close()
    for read in found.to_rows, found.to_arrow, lambda: sqlve.marginals(weather, engine=eager):
        with pytest.raises(sqlve.InputError, match="closed"):
            read()


def test_a_borrowed_connection_is_left_as_it_was(weather, connection):
    with sqlve.connect(connection) as engine:
        for _ in range(5):
            sqlve.marginals(weather, engine=engine)
        assert prepared(engine) == 1
        connection.begin()
        with pytest.raises(sqlve.InputError, match="transaction"):
            sqlve.marginals(weather, engine=engine)
        connection.commit()
    assert not connection.execute("FROM duckdb_prepared_statements()").fetchall()


def test_circuits_are_few_and_keep_nothing_alive(monkeypatch):
    monkeypatch.setattr(repeats, "MOST_CIRCUITS", 3)
    engine = sqlve.connect()
    engine.tuning = replace(engine.tuning, repeats=1)
    for weight in range(1, 7):
        model = Model([Factor.from_array({"x": [0, 1]}, [1, weight])])
        assert sqlve.marginals(model, None, {"x": [0, 1]}, engine=engine)["x"][0] == 1 / (1 + weight)
    assert prepared(engine) == 3
    references = [weakref.ref(model), weakref.ref(engine)]
    del model, engine
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_threads_share_circuits_while_they_come_and_go(monkeypatch, eager):
    monkeypatch.setattr(repeats, "MOST_CIRCUITS", 2)
    models = [Model([Factor.from_array({"x": [0, 1]}, [1, weight])]) for weight in range(3)]

    def ask(number):
        found = sqlve.query(models[number % 3], ["x"], {"x": {0: 1, 1: number}}, engine=eager)
        return found.to_rows()[0]["probability"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(40))) == pytest.approx([1 / (1 + n % 3 * n) for n in range(40)])


def test_a_tree_passes_its_messages_only_when_they_are_needed(loopy, usual, eager):
    trees = [sqlve.calibrate(loopy, engine=engine) for engine in (eager, usual)]
    for evidence in {"G": True}, {"G": True, "D": False}, {"A": {True: 2, False: 1}}:
        trees = [tree.with_evidence(evidence) for tree in trees]
        for names in ["B"], ["G", "F"], ["G", "D"]:
            assert outcome(trees[0].belief, names) == outcome(trees[1].belief, names)
    found, expected = trees
    before = eager.statements
    found.with_evidence({"F": False}).belief(["A"]).to_rows()
    assert eager.statements == before + 1
    assert (found.total, found.recomputed) == (pytest.approx(expected.total), expected.recomputed)
    for edge in expected.messages:
        assert outcome(found.messages.get, edge) == outcome(expected.messages.get, edge)
    with pytest.raises(sqlve.Impossible):
        found.with_evidence({"A": []})


def test_a_decision_must_still_be_observed(weather, eager):
    model = weather.add(
        Factor.decision("water", ["yes", "no"]),
        Factor.from_array({"water": ["yes", "no"], "green": ["yes", "no"]}, [0.9, 0.1, 0.3, 0.7], "green"),
    )
    assert sqlve.query(model, ["green"], {"water": "no"}, engine=eager).to_rows()[0]["probability"] > 0.29
    with pytest.raises(sqlve.InputError, match="water"):
        sqlve.query(model, ["green"], engine=eager)
