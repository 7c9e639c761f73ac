"""Noisy factors with many causes, and their arguments. The property tests draw small ones for every verb."""

from itertools import pairwise
from math import log, prod

import pyarrow as pa
import pytest
from harness import close

import sqlve
from sqlve import Factor, InputError, Model, TooLarge

BOTH = [False, True]
CAUSES = {f"c{at}": 0.05 + at % 7 / 100 for at in range(1000)}
PRIOR, LEAK = 0.01, 0.02
QUIET = (1 - LEAK) * prod(1 - PRIOR * chance for chance in CAUSES.values())


def priors(names, p=PRIOR):
    return [Factor.from_array({name: BOTH}, [1 - p, p], name) for name in names]


@pytest.fixture(scope="module")
def alarm():
    return Model([*priors(CAUSES), Factor.noisy_or("alarm", CAUSES, LEAK)])


def given_alarm(name):
    quiet_with = QUIET / (1 - PRIOR * CAUSES[name]) * (1 - CAUSES[name])
    return PRIOR * (1 - quiet_with) / (1 - QUIET)


def test_questions_on_a_thousand_causes(alarm):
    assert sqlve.probability(alarm, {"alarm": False}) == close(QUIET)
    beliefs = sqlve.marginals(alarm, evidence={"alarm": True})
    assert (len(beliefs), beliefs["c5"][True]) == (2 * 1001, close(given_alarm("c5")))
    assert sqlve.explain(alarm, "query", ["c5"], evidence={"alarm": True}).width == 2
    assert sqlve.marginal_map(alarm, ["alarm"]).log_value == close(log(max(QUIET, 1 - QUIET)))


def test_rows_are_scored_on_a_thousand_causes(alarm):
    (row,) = sqlve.score(alarm, {"alarm": [True]}, ["c5"])
    assert (row["p_c5_true"], row["log_p"]) == (close(given_alarm("c5")), close(log(1 - QUIET)))


def test_counts_are_of_the_real_variables(alarm):
    assert sqlve.count(alarm) == 2**1001
    assert (
        sqlve.count(alarm.replace(Factor.noisy_or("alarm", CAUSES)), evidence={"alarm": True}) == 2**1000 - 1
    )


def test_the_best_explanation_is_exact_or_refused(alarm):
    assert sqlve.mpe(alarm, {"alarm": False}).log_value == close(log(1 - LEAK) + 1000 * log(1 - PRIOR))
    with pytest.raises(TooLarge) as refusal:
        sqlve.mpe(alarm, {"alarm": True})
    assert set(refusal.value.variables) <= set(alarm.variables) and "effect" not in str(refusal.value)
    with pytest.raises(TooLarge, match="semiring of your own"):
        sqlve.eliminate(alarm, [], sqlve.Semiring("MAX", "LEAST(a, b)"))


def test_a_network_too_wide_to_eliminate_is_drawn_from_parents_to_children():
    diseases = [f"d{at}" for at in range(30)]
    signs = [Factor.noisy_or(f"s{at}", dict.fromkeys(diseases[at % 3 :], 0.05)) for at in range(30)]
    model = Model([*priors(diseases, 0.2), *signs])
    drawn = sqlve.sample(model, 2000, seed=1).to_pandas()
    assert list(drawn.columns) == list(model.variables)
    assert drawn["s0"].mean() == pytest.approx(1 - 0.99**30, abs=0.05)


def test_tiny_chances_keep_their_digits():
    model = Model([*priors("ab", 0.5), Factor.noisy_or("c", {"a": 1e-30, "b": 3e-30})])
    assert sqlve.probability(model, {"c": True}) == close(2e-30)


@pytest.mark.engines("postgres")
def test_a_cause_whose_states_are_in_the_engine(bench, engine):
    doses = bench.source("table", "doses", pa.table({"dose": [0, 1, 2, 3], "p": [0.4, 0.3, 0.2, 0.1]}))
    causes = {"dose": {2: {"mild": 1}, 3: [0, 0.5, 0.5]}}
    rash = Factor.noisy_max("rash", ["none", "mild", "bad"], causes)
    model = Model([Factor.weights(doses, ["dose"], child="dose"), rash])
    expected = [("none", close(0.7)), ("mild", close(0.25)), ("bad", close(0.05))]
    assert list(sqlve.marginals(model, engine=engine)["rash"].items()) == expected
    assert bench.script(model, "query", ["rash"]) == expected
    slip = model.replace(Factor.noisy_max("rash", ["none", "bad"], {"dose": {7: [0, 1]}}))
    assert "dose has no state 7" in sqlve.check(slip, engine=engine)[0]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Factor.noisy_or("c", {"a": 1.5}), "the cause a of c needs a probability"),
        (lambda: Factor.noisy_or("c", {"a": float("nan")}), "needs a probability"),
        (lambda: Factor.noisy_or("c", {"a": 0.5}, leak=-1), "the leak of c"),
        (lambda: Factor.noisy_or("c", ["a"]), "must be a mapping"),
        (lambda: Factor.noisy_or("c", {"c": 0.5}), "twice"),
        (lambda: Factor.noisy_or("c", {"a": 0.5}, states="abc"), "list of states"),
        (lambda: Factor.noisy_or("c", {"a": 0.5}, states=[0, 1, 2]), "two states"),
        (lambda: Factor.noisy_max("c", {0, 1}, {}), "not a set"),
        (lambda: Factor.noisy_max("c", [0, 1], {"a": [0.5, 0.5]}), "must map its states"),
        (lambda: Factor.noisy_max("c", [0, 1], {"a": {True: [1]}}), "1 numbers for 2 states"),
        (lambda: Factor.noisy_max("c", [0, 1], {"a": {True: [0.5, 0.4]}}), "sums to 0.9"),
        (lambda: Factor.noisy_max("c", [0, 1], {"a": {True: {2: 1}}}), "c has no state 2"),
        (lambda: Factor.noisy_max("c", [0, 1], {"a": {"yes": [0, 1]}}), "a has no state 'yes'"),
        (lambda: Factor.noisy_max("c", [0, 1], {"b": {"yes": [0, 1]}}), "no table lists its states"),
        (lambda: Factor.noisy_or("c", {"a": 0.5}, states=["no", "yes"]), "a is boolean"),
        (lambda: Factor.noisy_or("c", {"t": 0.5}, states=["no", "yes"]), "give it y, n"),
        (lambda: Factor.utilities({"a": [True], "utility": [float("inf")]}, ["a"]), "has a utility"),
        (lambda: Factor.decision("d", []), "no states"),
    ],
)
def test_bad_arguments_are_refused_by_name(build, message):
    with pytest.raises(InputError, match=message):
        Model([*priors("a"), Factor.from_array({"t": ["y", "n"]}, [0.5, 0.5], "t"), build()])


def test_causes_are_taken_in_the_order_that_suits_the_model():
    names = [f"x{at}" for at in range(100)]
    step = Factor.from_array(dict.fromkeys("ab", BOTH), [[0.9, 0.1], [0.2, 0.8]], "b")
    effect = Factor.noisy_or("y", dict.fromkeys(sorted(names, key=lambda name: name[::-1]), 0.01))
    model = Model([effect, *priors(names[:1]), *(step.on(*pair) for pair in pairwise(names))])
    assert sqlve.explain(model, "query", ["y"]).width <= 3
