"""Markov chains and hidden Markov models, against the forward, backward and Viterbi recursions."""

import math

import numpy as np
import pytest

import sqlve
from sqlve import Factor

STEPS = 12


def long_form(matrix, first, second):
    rows, columns = matrix.nonzero()
    return {first: rows, second: columns, "p": matrix[rows, columns]}


@pytest.fixture(scope="module")
def hmm():
    random = np.random.default_rng(3)
    moves = random.random((5, 5)) * (random.random((5, 5)) < 0.6) + np.eye(5)
    moves /= moves.sum(axis=1, keepdims=True)
    return (
        random.dirichlet(np.ones(5)),
        moves,
        random.dirichlet(np.ones(3), 5),
        random.integers(3, size=STEPS + 1),
    )


@pytest.mark.parametrize("layout", ["default", "steps", "labels", "unsliced"])
@pytest.mark.parametrize("stored", [False, True])
def test_hidden_markov_model(bench, hmm, layout, stored):
    initial, moves, emits, symbols = hmm
    tables = {"moves": long_form(moves, "src", "dst"), "emits": long_form(emits, "state", "symbol")}
    for name, columns in tables.items() if stored else ():
        lists = ", ".join(
            f"UNNEST({cells.tolist()}::{'DOUBLE' if key == 'p' else 'INT'}[]) AS {key}"
            for key, cells in columns.items()
        )
        bench.connection.execute(f"CREATE OR REPLACE TABLE {name} AS SELECT {lists}")
        tables[name] = name
    model = sqlve.chain(tables["moves"], STEPS, dict(enumerate(initial)), tables["emits"])
    options = {"evidence": {f"y{t}": y for t, y in enumerate(symbols)}, "engine": bench.tuned(layout)}

    forward, backward, best = [initial * emits[:, symbols[0]]], [np.ones(5)], initial * emits[:, symbols[0]]
    for early, late in zip(symbols[1:], symbols[:0:-1]):
        forward.append(forward[-1] @ moves * emits[:, early])
        backward.insert(0, moves @ (emits[:, late] * backward[0]))
        best = (best[:, None] * moves).max(axis=0) * emits[:, early]
    likelihood = forward[-1].sum()

    assert sqlve.log_partition(model, **options) == pytest.approx(math.log(likelihood))
    smoothed = sqlve.marginals(model, **options)
    for t in range(STEPS + 1):
        assert [smoothed[f"x{t}"][state] for state in range(5)] == pytest.approx(
            forward[t] * backward[t] / likelihood
        )
    path = sqlve.mpe(model, **options)
    states = [path.assignment[f"x{t}"] for t in range(STEPS + 1)]
    weight = initial[states[0]] * moves[states[:-1], states[1:]].prod() * emits[states, symbols].prod()
    assert path.log_value == pytest.approx(math.log(best.max())) == math.log(weight)
    options["evidence"] = {f"y{t}": symbols[t] for t in range(11)}
    filtered = sqlve.marginals(model, ["x10"], **options)["x10"]
    assert [filtered[state] for state in range(5)] == pytest.approx(forward[10] / forward[10].sum())


def test_no_step_forms_states_by_states(db):
    db.connection.execute("""
        CREATE TABLE ring AS
        SELECT i AS here, (i + hop) % 50000 AS there, 0.25 + 0.5 * hop AS chance
        FROM range(50000) t(i), range(2) u(hop)
    """)
    moves = Factor.weights("ring", {"a": "here", "b": "there"}, "chance", child="b")
    model = sqlve.chain(moves, 12, {0: 1}, state="at")
    assert sqlve.marginals(model, ["at12"], engine=db)["at12"][12] == pytest.approx(0.75**12)
    plan = sqlve.explain(model, "mpe", engine=db, analyze=True)
    assert max(timing.rows for timing in plan.timings) <= 50_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((-1, {"a": 1}), "steps must be"),
        ((2.5, {"a": 1}), "steps must be"),
        ((1, {"a": 0.5}), "do not sum to 1"),
        ((2, {"a": 1}), "x1='b'"),
    ],
)
def test_bad_chains(arguments, message):
    with pytest.raises(sqlve.InputError, match=message):
        sqlve.chain({"src": ["a"], "dst": ["b"], "p": [1.0]}, *arguments)


@pytest.mark.parametrize("spread", [1, 200])
def test_the_steps_of_a_chain_share_statements(bench, spread):
    """The second table has weights so far apart that a message has to be measured every few steps."""
    weights = np.exp(spread * np.array([[0.0, -1.0], [-0.5, -0.25]]))
    link = Factor.from_array({"a": (0, 1), "b": (0, 1)}, weights)
    model, engine = sqlve.Model(link.on(f"x{t}", f"x{t + 1}") for t in range(64)), bench.tuned("nested")
    before = engine.statements
    found = sqlve.log_partition(model, engine=engine)
    assert spread > 1 or engine.statements - before < 16
    assert found == pytest.approx(math.log(np.linalg.matrix_power(weights, 64).sum()), abs=1e-9)
    timings = sqlve.explain(model, "log_partition", engine=engine, analyze=True).timings
    assert len(timings) >= 63
    assert all(timing.seconds > 0 and timing.rows <= 2 for timing in timings)
