"""Building factors and models from tables in memory. Nothing here needs an engine."""

import math
import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from bad_tables import each_bad_table

import sqlve
from sqlve import Factor, InputError, Model

COIN = {"x": ["a", "b"], "p": [1, 3]}


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"])
def frame(request):
    return request.param


def cells(model, at=0):
    rows = model.aligned[at]
    return {rows.key(row): rows.values[row] for row in range(len(rows))}


@each_bad_table
def test_a_bad_table_is_refused_with_its_name_and_a_row(frame, bad):
    with pytest.raises(InputError) as caught:
        bad.model(frame(bad.columns))
    bad.check(caught.value)


@pytest.mark.parametrize(
    "states", [["b", "0", "B"], [2, 0, 1], [True, False], [date(2024, 3, 1), date(2020, 1, 1)]], ids=repr
)
def test_states_keep_their_type_and_order(frame, states):
    found = Model([Factor.allowed(frame({"x": states}), ["x"])]).variables["x"].states
    assert [(type(state), state) for state in found] == [(type(state), state) for state in states]


@pytest.mark.parametrize(
    "source",
    [
        pd.DataFrame({"x": pd.Categorical(["b", "a"], ["a", "unused", "b"]), "p": [1, 3]}),
        pl.DataFrame({"x": ["b", "a"], "p": [1, 3]}, schema_overrides={"x": pl.Enum(["a", "unused", "b"])}),
        pa.concat_tables([pa.table({"x": ["b"], "p": [1]}), pa.table({"x": ["a"], "p": [3]})]),
        pd.DataFrame({"x": ["b", "a"], "p": [1, 3], "ignored": [None, object()]}, index=[7, 7]),
    ],
    ids=["categorical", "enum", "chunks", "other columns"],
)
def test_only_the_labels_of_the_rows_matter(source):
    model = Model([Factor.weights(source, ["x"])])
    assert model.variables["x"].states == ("b", "a")
    assert cells(model) == {("b",): 1, ("a",): 3}


def test_states_come_from_tables_whose_absent_rows_are_ruled_out():
    factors = [
        Factor.weights({"x": ["a", "b"], "p": [1, 0]}, ["x"]),
        Factor.allowed({"x": ["c", "a"]}, ["x"]),
        Factor.forbidden({"x": ["d"]}, ["x"]),
        Factor.weights({"x": ["e"], "p": [2]}, ["x"], default=1),
    ]
    assert Model(factors).variables["x"].states == ("a", "b", "c")


@pytest.mark.parametrize(
    "factor",
    [
        Factor.forbidden({"x": ["a"]}, ["x"]),
        Factor.where("x <> 'a'"),
        Factor.weights(COIN, ["x"], default=1),
        Factor.costs(COIN, ["x"], "p", default=0),
    ],
    ids=str,
)
def test_other_variables_need_a_domain(factor):
    with pytest.raises(InputError, match="uses x.*domains="):
        Model([factor])
    assert Model([factor], {"x": ["b", "a"]}).variables["x"].states == ("b", "a")


def test_domains_may_be_partial_and_may_add_variables():
    model = Model([Factor.weights(COIN, ["x"])], {"free": range(3)})
    assert {name: v.states for name, v in model.variables.items()} == {"x": ("a", "b"), "free": (0, 1, 2)}


@pytest.mark.parametrize("source", ["moves", "moves.CSV", "parts/*.parquet", sqlve.sql("SELECT 1")], ids=str)
def test_states_in_an_engine_stay_there(source):
    assert Model([Factor.weights(source, ["x"])]).variables["x"].states is None


def test_one_table_serves_many_factors(frame):
    moves = frame({"src": [0, 1], "dst": [1, 0], "p": [2, 5]})
    model = Model(
        [Factor.weights(moves, {"x": "src", "y": "dst"}), Factor.weights(moves, {"x": "dst", "z": "src"})]
    )
    assert cells(model, 0) == {(0, 1): 2, (1, 0): 5}
    assert cells(model, 1) == {(1, 0): 2, (0, 1): 5}


def test_repeated_keys_add_up_when_asked(frame):
    source = frame({"x": ["a", "b", "a"], "p": [2**62, 1, 2**62]})
    assert cells(Model([Factor.weights(source, ["x"], duplicates="sum")])) == {("a",): 2.0**63, ("b",): 1}
    assert cells(Model([Factor.costs(source, ["x"], "p", duplicates="sum")])) == {("a",): 2**63, ("b",): 1}


def test_a_constraint_may_repeat_a_row(frame):
    assert len(Model([Factor.allowed(frame({"x": [1, 2, 1]}), ["x"])]).aligned[0]) == 2


@pytest.mark.parametrize("kind", [Factor.allowed, Factor.forbidden])
def test_a_constraint_on_no_variables_keeps_its_row(frame, kind):
    assert len(Model([kind(frame({"x": [1]}), [])]).aligned[0]) == 1


def test_decimal_costs_stay_exact(frame):
    source = frame({"x": [0, 1], "cost": [Decimal("0.1"), Decimal("-0.3")]})
    assert cells(Model([Factor.costs(source, ["x"])])) == {(0,): Decimal("0.1"), (1,): Decimal("-0.3")}


@pytest.mark.parametrize("row", [[0.1667] * 6, [0.33] * 3, [0.505] * 2])
def test_a_rounded_conditional_table_is_normalized(frame, row):
    model = Model([Factor.weights(frame({"x": list(range(len(row))), "p": row}), ["x"], child="x")])
    assert list(cells(model).values()) == pytest.approx([1 / len(row)] * len(row), rel=1e-14)


def test_defaults_count_towards_the_sum_of_a_row():
    source = {"x": [0, 1], "y": [0, 2], "p": [0.8, 0.5], "rest": [0.1, 0.25]}
    model = Model(
        [Factor.weights(source, ["x", "y"], child="y", default="rest")], {"x": [0, 1], "y": [0, 1, 2]}
    )
    assert cells(model) == pytest.approx({(0, 0): 0.8, (1, 2): 0.5})
    with pytest.raises(InputError, match="x=1, sum=0.7"):
        Model([Factor.weights(source, ["x", "y"], child="y", default=0.1)], model.domains)


def test_a_cycle_is_refused_by_name():
    copy = {"u": [0, 1], "v": [0, 1], "p": [1, 1]}
    factors = [Factor.weights(copy, {a: "u", b: "v"}, child=b) for a, b in ["ab", "bc", "ca", "cd"]]
    with pytest.raises(InputError, match=r"cycle: [abc]( -> [abc]){3}$"):
        Model(factors)


REFUSALS = {
    "no column 'wieght'; did you mean 'weight'": lambda: Factor.weights(
        {"x": [0], "weight": [1]}, ["x"], "wieght"
    ),
    "not numbers": lambda: Factor.weights({"x": [0], "p": ["1"]}, ["x"]),
    "does not hold one type": lambda: Factor.allowed(pd.DataFrame({"x": [1, "a"]}), ["x"]),
    "differ in length": lambda: Factor.weights({"x": [0, 1], "p": [1]}, ["x"]),
    "list is not a source": lambda: Factor.allowed([(1, 2)], ["x"]),
    "variable twice": lambda: Factor.weights(COIN, ["x", "x"]),
    "must be text": lambda: Factor.weights(COIN, {0: "x"}),
    "as a key and as its value": lambda: Factor.weights(COIN, ["x", "p"]),
    "child 'y' is not in the scope": lambda: Factor.weights(COIN, ["x"], child="y"),
    "negative default": lambda: Factor.weights(COIN, ["x"], default=-1),
    "finite number": lambda: Factor.costs(COIN, ["x"], "p", default=math.inf),
    "duplicates must be": lambda: Factor.weights(COIN, ["x"], duplicates="first"),
    "needs child=": lambda: Factor.weights(COIN, ["x"], unseen="uniform"),
    "cannot read the predicate": lambda: Factor.where("x = "),
    "on the variables alone": lambda: Factor.where("x IN (SELECT 1)"),
    "weights or costs": lambda: Model([Factor.weights(COIN, ["x"]), Factor.costs(COIN, ["x"], "p")]),
    "made of Factor": lambda: Model([COIN]),
    "x is text in .* but number in": lambda: Model(
        [Factor.weights(COIN, ["x"]), Factor.allowed({"x": [0]}, ["x"])]
    ),
    "x is boolean in domains but number": lambda: Model([Factor.allowed({"x": [1]}, ["x"])], {"x": [True]}),
    "has no states": lambda: Model([], {"x": []}),
    "lists a state twice": lambda: Model([], {"x": [1, 1]}),
    "mixes number and text": lambda: Model([], {"x": [1, "a"]}),
    "must be a list of states": lambda: Model([], {"x": "ab"}),
    "no variable 'y'": lambda: Model([], {"x": [1]}, over=["y"]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_wrong_arguments_are_refused(message):
    with pytest.raises(InputError, match=message):
        REFUSALS[message]()


def test_a_factor_does_not_follow_its_frame():
    p = np.array([1.0, 3.0])
    factor = Factor.weights(pd.DataFrame({"x": [0, 1], "p": p}, copy=False), ["x"])
    p[0] = 9
    assert cells(Model([factor])) == {(0,): 1, (1,): 3}


def test_a_model_is_an_immutable_multiset():
    factors = [Factor.weights(COIN, ["x"])] * 2
    model = Model(factors)
    factors.clear()
    assert len(model.factors) == 2
    with pytest.raises(AttributeError):
        model.over = ["x"]
    with pytest.raises(TypeError):
        model.variables["y"] = None


def test_a_model_can_be_pickled(weather):
    copy = pickle.loads(pickle.dumps(weather))
    assert (dict(copy.variables), cells(copy, 1)) == (dict(weather.variables), cells(weather, 1))


def test_an_intervention_replaces_one_table_and_keeps_the_states(weather):
    done = weather.do({"wet": "no"})
    assert [factor.scope for factor in done.factors] == [("rain",), ("wet",)]
    assert cells(done, 1) == {("no",): 1}
    assert dict(done.variables) == dict(weather.variables)
    assert [factor.title for factor in weather.factors] == ["P(rain)", "P(wet | rain)"]


def test_wrong_interventions_are_refused(weather):
    with pytest.raises(InputError, match="wet has no state 'Yes'; its states are yes, no"):
        weather.do({"wet": "Yes"})
    with pytest.raises(InputError, match="did you mean 'rain'"):
        weather.do({"Rain": "yes"})
    with pytest.raises(InputError, match="x has no conditional table"):
        Model([Factor.weights(COIN, ["x"])]).do({"x": "a"})


def test_a_predicate_with_a_misspelled_state_is_refused(weather):
    with pytest.raises(InputError, match="rain has no state 'Yes'; its states are yes, no"):
        sqlve.probability(weather, "wet = 'no' OR rain IN ('no', 'Yes')")
    assert sqlve.probability(weather, "rain <> 'hail'") == pytest.approx(1)


def test_keys_may_be_in_the_index():
    rows = pd.DataFrame({"page": ["a", "b", "b"], "p": [1, 1, 2]}).groupby("page").sum()
    assert sqlve.marginals(Model([Factor.weights(rows, ["page"])]))["page"]["b"] == pytest.approx(0.75)


def test_an_intervention_keeps_states_that_only_the_engine_knows(db):
    db.connection.execute("CREATE TABLE coin AS FROM (VALUES ('heads', 0.5), ('tails', 0.5)) t(side, p)")
    model = Model([Factor.weights("coin", ["side"], child="side")])
    assert sqlve.marginals(model.do({"side": "tails"}), engine=db)["side"] == {"heads": 0, "tails": 1}
    with pytest.raises(
        sqlve.Impossible, match=r"the states of side; do\(side = edge\)|do\(side = edge\); the states"
    ):
        sqlve.marginals(model.do({"side": "edge"}), engine=db)
