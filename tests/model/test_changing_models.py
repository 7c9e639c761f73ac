"""Finding, replacing and adding factors."""

import pickle

import pytest
from harness import close

import sqlve
from sqlve import Factor, InputError, Model

DROUGHT = Factor.from_array({"rain": ["yes", "no"]}, [0.01, 0.99], child="rain")


def price(*costs, **options):
    return Factor.costs({"size": ["S", "L"], "cost": costs}, ["size"], **options)


def test_a_table_replaces_that_of_its_child_and_the_rest_stay(weather, engine):
    dry = weather.replace(DROUGHT)
    assert dry.factors == (DROUGHT, weather.factor("wet"))
    assert sqlve.probability(dry, {"wet": "yes"}, engine=engine) == close(0.01 * 0.9 + 0.99 * 0.1)


def test_a_factor_without_a_child_goes_by_its_name(engine):
    model = Model([price(1, 2), price(10, 30, name="freight")], upper_bound=99)
    changed = model.replace(price(30, 10, name="freight"), price(3, 4))
    assert sqlve.minimize(changed, engine=engine) == sqlve.Optimum({"size": "L"}, 14)
    assert (changed.upper_bound, changed.factor("costs(size)")) == (99, changed.factors[0])


def test_variables_keep_their_states_but_go_with_their_last_factor(weather, engine):
    sure = Factor.weights({"rain": ["no"], "p": [1]}, ["rain"], child="rain")
    assert Model([DROUGHT]).replace(sure).variables["rain"].states == ("yes", "no")
    model = Model([Factor.allowed({"a": [1, 2, 3]}, ["a"], name="rule")])
    assert sqlve.count(model.replace(Factor.allowed({"b": [1, 2]}, ["b"], name="rule")), engine=engine) == 2


def test_what_would_replace_nothing_or_several_is_refused(weather):
    with pytest.raises(InputError, match="did you mean 'rain'"):
        weather.replace(DROUGHT.on("rian"))
    with pytest.raises(InputError, match="both replace"):
        weather.replace(DROUGHT, DROUGHT)
    with pytest.raises(InputError, match="2 factors"):
        Model([price(1, 2), price(3, 4)]).replace(price(5, 6))


def test_added_factors_join_the_others(weather, engine):
    assert sqlve.count(weather.add(Factor.where("rain = wet")), engine=engine) == 2


def test_a_fitted_model_keeps_its_report_when_pickled(engine):
    model = sqlve.fit({"a": []}, {"a": [0, 1, 1]}, engine=engine)
    again = pickle.loads(pickle.dumps(model))
    assert (type(again), again.report, repr(again)) == (type(model), model.report, repr(model))


@pytest.mark.parametrize(
    "error",
    [
        InputError("wrong"),
        sqlve.Impossible("none", ["a < 0"]),
        sqlve.TooLarge("big", ["a"], for_room=False),
        sqlve.EngineError("failed", "a step", "SELECT 1"),
    ],
)
def test_errors_survive_pickling(error):
    again = pickle.loads(pickle.dumps(error))
    assert (type(again), str(again), vars(again)) == (type(error), str(error), vars(error))
