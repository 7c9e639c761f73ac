"""Small inputs of the kinds on which inference tools go wrong."""

import math
from collections import Counter
from decimal import Decimal
from itertools import pairwise, product

import numpy as np
import pyarrow as pa
import pytest
from harness import by_key, close, store, tuples

import sqlve
from sqlve import Factor, Impossible, InputError, Model

pytestmark = pytest.mark.engines("postgres")

BIT = (0, 1)


def dense(scope, weights, child=None):
    return Factor.from_array(dict.fromkeys(scope, BIT), weights, child)


def conditional(scope, *chances):
    """The last variable is 1 with these chances, one for each combination of the others."""
    return dense(scope, [x for p in chances for x in (1 - p, p)], scope[-1])


def posterior(model, name, **options):
    return dict(tuples(sqlve.query(model, [name], **options), [name], "probability"))


def test_pruning_does_not_hide_impossible_evidence(any_engine):
    model = Model([conditional("A", 0.5), conditional("AB", 0, 1), conditional("C", 0.3)])
    options = {"evidence": {"A": 0, "B": 1}, "engine": any_engine}
    for verb in (sqlve.query, sqlve.marginals, sqlve.marginal_map):
        with pytest.raises(Impossible) as caught:
            verb(model, ["C"], **options)
        assert set(caught.value.conflict) == {"A = 0", "B = 1", "P(B | A)"}
    with pytest.raises(Impossible):
        sqlve.probability(model, {"C": 1}, **options)
    assert sqlve.log_partition(model, **options) == -math.inf
    assert sqlve.probability(model, {"A": 0, "B": 1}, engine=any_engine) == 0


def test_underflow_inside_one_table(bench, engine):
    children = [f"e{at}" for at in range(2200)]
    up, down = conditional(["C", "e"], 0.1, 0.2), conditional(["C", "e"], 0.2, 0.1)
    model = Model(
        [conditional("C", 0.5), *((up if at < 1101 else down).on("C", e) for at, e in enumerate(children))]
    )
    options = {"evidence": dict.fromkeys(children, 1), "engine": engine}
    assert posterior(model, "C", **options)[1] == close(0.8)
    assert sqlve.log_partition(model, **options) / math.log(10) == pytest.approx(-1868.7701, abs=1e-4)
    assert sqlve.mpe(model, **options).assignment["C"] == 1


def test_a_ratio_beyond_a_double_matters_later(bench, any_engine):
    tilt, back = dense("x", [1e-300, 1e300]), dense("y", [1e300, 1e-300])
    model = Model([tilt, tilt, dense("xy", [1, 0, 0, 3]), back, back])
    assert posterior(model, "y", engine=any_engine) == {0: close(0.25), 1: close(0.75)}
    assert sqlve.marginals(model, engine=any_engine)["x"][0] == close(0.25)
    assert bench.script(model, "log_partition") == [(close(math.log(4)),)]


def test_overflow(engine):
    model = Model(dense([f"x{at}", f"x{at + 1}"], [10] * 4) for at in range(399))
    assert sqlve.log_partition(model, engine=engine) / math.log(10) == pytest.approx(519.4120, abs=1e-4)


def test_three_meanings_of_map(any_engine):
    model = Model([dense("XY", [0.4, 0, 0.25, 0.35])])
    joint, partial = sqlve.mpe(model, engine=any_engine), sqlve.marginal_map(model, ["X"], engine=any_engine)
    assert (joint.assignment, joint.log_value) == ({"X": 0, "Y": 0}, close(math.log(0.4)))
    assert (partial.assignment, partial.log_value) == ({"X": 1}, close(math.log(0.6)))
    assert sqlve.marginals(model, engine=any_engine)["Y"][0] == close(0.65)


def test_near_ties_go_by_state_order(any_engine):
    model = Model([Factor.from_array({"x": ["c", "b", "a"]}, [0.1, 0.3, 0.1 + 0.2])])
    assert sqlve.mpe(model, engine=any_engine).assignment == {"x": "b"}


def test_equal_factors_are_not_merged(any_engine):
    model = Model([dense("X", [1, 3])] * 2)
    assert sqlve.log_partition(model, engine=any_engine) == close(math.log(10))
    assert posterior(model, "X", engine=any_engine)[1] == close(0.9)


def test_a_question_leaves_the_model_as_it_was(weather):
    assert posterior(weather, "rain", evidence={"wet": {"no": 1, "yes": 3}})["yes"] == close(7 / 19)
    assert posterior(weather, "rain")["yes"] == close(0.2)


def test_set_evidence(any_engine):
    tiers = {"tier": ["a", "b", "c"]}
    churn = Factor.from_array(tiers | {"churn": BIT}, [0.9, 0.1, 0.8, 0.2, 0.4, 0.6], "churn")
    model = Model([Factor.from_array(tiers, [0.5, 0.3, 0.2], "tier"), churn])
    options = {"evidence": {"tier": {"b", "c"}}, "engine": any_engine}
    assert sqlve.log_partition(model, **options) == close(math.log(0.5))
    assert posterior(model, "churn", **options)[1] == close(0.36)


def test_doing_is_not_seeing(any_engine):
    outcome = conditional("TUVY", *(0.1 + 0.2 * t + 0.4 * u + 0.2 * v for t, u, v in product(BIT, repeat=3)))
    model = Model([conditional("U", 0.5), conditional("V", 0.5), conditional("UT", 0.2, 0.8), outcome])
    treated = model.do({"T": 1})
    assert posterior(treated, "Y", engine=any_engine)[1] == close(0.6)
    assert posterior(treated, "Y", evidence={"V": 1}, engine=any_engine)[1] == close(0.7)
    assert posterior(model, "Y", evidence={"T": 1}, engine=any_engine)[1] == close(0.72)


def test_no_component_is_left_out(weather, any_engine):
    model = Model([*weather.factors, conditional(["coin"], 0.25)])
    log_p = sqlve.log_partition(model, evidence={"wet": "yes", "coin": 1}, engine=any_engine)
    assert log_p == close(math.log(0.065))


def test_a_partition_function_is_not_a_probability(any_engine):
    model = Model([dense("X", [1, 3])])
    assert sqlve.log_partition(model, evidence={"X": 1}, engine=any_engine) == close(math.log(3))
    assert sqlve.probability(model, {"X": 1}, engine=any_engine) == close(0.75)


def test_all_marginals_of_a_long_chain(engine):
    flip = conditional("ab", 0.1, 0.9)
    model = Model([conditional(["X0"], 0.5), *(flip.on(f"X{k}", f"X{k + 1}") for k in range(700))])
    answer = sqlve.marginals(model, evidence={"X0": 1}, engine=engine)
    assert [answer[f"X{k}"][1] for k in range(701)] == [close(0.5 + 0.5 * 0.8**k) for k in range(701)]
    assert answer["X0"][0] == 0


def test_wide_but_sparse(any_engine):
    names = [f"x{at}" for at in range(70)]
    rows = {name: [0, 1, int(name == "x0")] for name in names}
    model = Model([Factor.weights(rows | {"p": [1, 2, 5]}, names)])
    assert sqlve.log_partition(model, engine=any_engine) == close(math.log(8))
    assert posterior(model, "x0", engine=any_engine)[1] == close(7 / 8)
    assert sqlve.marginals(model, engine=any_engine)["x69"][1] == close(2 / 8)
    assert sqlve.mpe(model, engine=any_engine).assignment == {name: row[2] for name, row in rows.items()}


def test_sparse_transitions(engine):
    ring = np.arange(100_000)
    rows = {
        "a": np.tile(ring, 2),
        "b": np.append(ring, np.roll(ring, -1)),
        "p": np.repeat([0.25, 0.75], len(ring)),
    }
    move = Factor.weights(rows, ["a", "b"], child="b")
    model = Model(move.on(f"x{k}", f"x{k + 1}") for k in range(3))
    expected = dict(enumerate(close(n / 64) for n in (1, 9, 27, 27)))
    assert posterior(model, "x3", evidence={"x0": 0}, engine=engine) == expected


def test_a_label_is_not_a_position(any_engine):
    model = Model([Factor.from_array({"X": [2, 0, 1]}, [0.5, 0.3, 0.2], "X")])
    assert posterior(model, "X", engine=any_engine)[0] == close(0.3)
    assert sqlve.probability(model, {"X": 0}, engine=any_engine) == close(0.3)
    with pytest.raises(InputError, match="X has no state 3"):
        sqlve.log_partition(model, evidence={"X": 3}, engine=any_engine)


def test_awkward_names(bench, any_engine):
    names = ["a", "A", "order", 'x"y', "p", "probability", "n" * 69 + "1", "n" * 69 + "2", "line\nbreak"]
    odd, states = "'); DROP TABLE t; --", ["'); DROP TABLE t; --", "plain"]
    links = (Factor.from_array({a: states, b: states}, [0.9, 0.1, 0.1, 0.9], b) for a, b in pairwise(names))
    model, evidence = Model(links), {"a": odd}
    expected = {name: close(0.5 + 0.5 * 0.8**k) for k, name in enumerate(names)}
    answer = sqlve.marginals(model, evidence=evidence, engine=any_engine)
    assert {name: answer[name][odd] for name in names} == expected
    joint = by_key(
        tuples(sqlve.query(model, names, evidence=evidence, engine=any_engine), names, "probability")
    )
    assert joint[(odd,) * 9] == close(0.9**8)
    exported = bench.script(model, "marginals", evidence=evidence)
    assert {name: p for name, state, p in exported if state == odd} == expected


def test_a_rounded_table_is_a_distribution(engine):
    model = Model([Factor.from_array({"die": range(6)}, [0.1667] * 6, "die")])
    assert posterior(model, "die", engine=engine) == dict.fromkeys(range(6), close(1 / 6))


def test_a_sparse_table_with_very_many_parents(engine):
    parents = [f"x{at}" for at in range(45)]
    rows = {name: [0, 0] for name in parents} | {"y": [1, 0], "p": [2 / 3, 1 / 3]}
    table = Factor.weights(rows, [*parents, "y"], child="y", unseen="uniform")
    model = Model([*(conditional([name], 0.01) for name in parents), table])
    assert posterior(model, "y", engine=engine)[1] == close(0.5 + 0.99**45 / 6)


def test_a_model_of_nothing(engine):
    assert sqlve.log_partition(Model([]), engine=engine) == 0
    assert sqlve.count(Model([]), engine=engine) == 1
    assert sqlve.mpe(Model([]), engine=engine).assignment == {}


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"wet": "Yes"}, "wet has no state 'Yes'; its states are yes, no"),
        ({"Wet": "yes"}, "did you mean 'wet'"),
        ({"wet": {"yes", "damp"}}, "wet has no state 'damp'"),
        ({"wet": {"yes": 1, "no": 1, "damp": 1}}, "wet has no state 'damp'"),
        ({"wet": {"yes": 1}}, "wet"),
        ({"wet": {"yes": 1, "no": -1}}, "wet"),
        ({"wet": {"yes": 1, "no": math.nan}}, "wet"),
        ({"wet": None}, "wet"),
    ],
)
def test_wrong_evidence_is_refused(weather, engine, evidence, message):
    with pytest.raises(InputError, match=message):
        sqlve.query(weather, ["rain"], evidence=evidence, engine=engine)


@pytest.mark.parametrize(
    ("verb", "args"),
    [
        ("query", [["snow"]]),
        ("query", [["rain", "rain"]]),
        ("marginals", [["snow"]]),
        ("probability", ["snow = 'yes'"]),
        ("best", [-1]),
        ("sample", [-1]),
        ("solutions", [-1]),
        ("eliminate", [["rain"], "tropical"]),
        ("calibrate", ["everything"]),
        ("explain", ["guess"]),
    ],
    ids=str,
)
def test_wrong_arguments_are_refused(weather, engine, verb, args):
    with pytest.raises(InputError):
        getattr(sqlve, verb)(weather, *args, engine=engine)


def check_fit(drawn, expected):
    """Pearson's statistic stays under a bound that chance passes about once in a million times."""
    seen, freedom = Counter(drawn), len(expected) - 1
    assert set(seen) <= set(expected)
    statistic = sum((seen[key] - len(drawn) * p) ** 2 / (len(drawn) * p) for key, p in expected.items())
    assert statistic < freedom * (1 - 2 / (9 * freedom) + 5 * math.sqrt(2 / (9 * freedom))) ** 3


def test_samples_follow_the_posterior(bench, any_engine):
    pair = np.array([[3, 1], [1, 2]])
    ring = [dense(scope, pair) for scope in ("ab", "bc", "cd", "da")]
    model = Model([*ring, conditional("ae", 0.2, 0.7)], {"free": BIT})
    names, options = list(model.variables), {"evidence": {"e": 1}, "engine": any_engine}
    weights = {}
    for a, b, c, d, free in product(BIT, repeat=5):
        states = {"a": a, "b": b, "c": c, "d": d, "e": 1, "free": free}
        weights[tuple(map(states.get, names))] = (
            pair[a, b] * pair[b, c] * pair[c, d] * pair[d, a] * (0.2, 0.7)[a]
        )
    expected = {key: weight / sum(weights.values()) for key, weight in weights.items()}
    drawn = tuples(sqlve.sample(model, 10_000, seed=1, **options), names)
    assert len(drawn) == 10_000
    check_fit(drawn, expected)
    check_fit(bench.script(model, "sample", 10_000, 1, evidence={"e": 1}), expected)


def test_samples_are_uniform_over_solutions(any_engine):
    model = Model([Factor.where("a <= b"), Factor.where("b <= c")], dict.fromkeys("abc", range(3)))
    expected = {key: 0.1 for key in product(range(3), repeat=3) if list(key) == sorted(key)}
    check_fit(tuples(sqlve.sample(model, 5000, seed=2, engine=any_engine), "abc"), expected)


def test_a_seed_repeats_its_samples(loopy, engine):
    first, again, other = (sqlve.sample(loopy, 50, seed=seed, engine=engine).to_rows() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("default", ["rest", 1e-12])
def test_many_observations_on_a_tiny_default_of_a_stored_table(bench, any_engine, default):
    store(bench.connection, "echo", pa.table({"x": [0, 1], "y": [0, 1], "p": [1.0] * 2, "rest": [1e-12] * 2}))
    echo = Factor.weights("echo", ["x", "y"], child="y", default=default)
    evidence = {f"y{at}": 2 for at in range(30)}
    factors = [Factor.from_array({"x": [0, 1]}, [0.25, 0.75], "x"), *(echo.on("x", y) for y in evidence)]
    model = Model(factors, dict.fromkeys(evidence, range(3)))
    assert sqlve.log_partition(model, evidence, engine=any_engine) == close(30 * math.log(1e-12))
    assert sqlve.marginals(model, ["x"], evidence, engine=any_engine)["x"][1] == close(0.75)


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_number_as_the_value_is_that_of_every_row(bench, engine, tmp_path, is_stored):
    rows = pa.table({"page": ["a", "b", "b", "b"]})
    store(bench.connection, "clicks", rows)
    source = "clicks" if is_stored else rows
    model = Model([Factor.weights(source, ["page"], value=1, duplicates="sum")])
    assert sqlve.marginals(model, engine=engine)["page"]["b"] == close(0.75)
    assert bench.script(model, "log_partition") == [(close(math.log(4)),)]
    for each in 10**17 + 1, Decimal("-0.1"), 0.5:
        model = Model([Factor.costs(source, ["page"], value=each, duplicates="sum")])
        sqlve.write(model, tmp_path / "model.duckdb", engine=engine)
        saved = sqlve.minimize(sqlve.read(tmp_path / "model.duckdb"))
        for least in saved, sqlve.minimize(model, engine=engine):
            assert (least.cost, type(least.cost)) == (min(each, 3 * each), type(each))
        assert [cost for *_, cost in bench.script(model, "minimize")] == [min(each, 3 * each)]
    with pytest.raises(InputError, match="negative"):
        Factor.weights(source, ["page"], value=-1)


def test_a_description_may_give_a_number_as_the_value(tmp_path):
    (tmp_path / "clicks.csv").write_text("page\na\nb\nb\nb\n")
    factor = '[[factors]]\nsource = "clicks.csv"\nscope = ["page"]\nvalue = 0.5\nduplicates = "sum"'
    (tmp_path / "model.toml").write_text(factor)
    assert sqlve.log_partition(sqlve.read(tmp_path / "model.toml")) == close(math.log(2))
