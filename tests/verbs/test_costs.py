"""Cost networks and the k best assignments."""

import math
from decimal import Decimal

import pytest
from harness import close, tuples

import sqlve
from sqlve import Factor, Impossible, InputError, Model

pytestmark = pytest.mark.engines("postgres")

TIED = Factor.costs({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "cost": [5, 1, 1, 4]}, ["x", "y"])


def unary(name, *costs, **options):
    return Factor.costs({name: list(range(len(costs))), "cost": list(costs)}, [name], **options)


def test_tied_optima_are_not_mixed(any_engine):
    least = sqlve.minimize(Model([TIED]), engine=any_engine)
    assert least.assignment in ({"x": 0, "y": 1}, {"x": 1, "y": 0})
    assert least.cost == 1
    rows = tuples(sqlve.best(Model([TIED]), 3, engine=any_engine), "xy", "cost")
    assert (sorted(rows[:2]), rows[2:]) == ([(0, 1, 1), (1, 0, 1)], [(1, 1, 4)])


def test_maximize_reads_costs_as_gains(any_engine):
    most = sqlve.maximize(Model([TIED, Factor.where("x + y > 0")]), engine=any_engine)
    assert (most.assignment, most.cost) == ({"x": 1, "y": 1}, 4)


def test_integer_costs_are_exact_past_64_bits(any_engine):
    least = sqlve.minimize(Model([unary("x", 2**62 + 1, 2**62)] * 5), engine=any_engine)
    assert (least.assignment, least.cost, type(least.cost)) == ({"x": 1}, 5 * 2**62, int)


def test_decimal_costs_are_exact(any_engine):
    factors = [
        unary("x", Decimal("0.1"), Decimal("9")),
        unary("y", Decimal("0.205")),
        unary("x", 2**60, 2**60),
    ]
    assert sqlve.minimize(Model(factors), engine=any_engine).cost == 2**60 + Decimal("0.305")


def test_an_absent_row_is_forbidden_or_costs_the_default(any_engine):
    domains = {"x": range(3)}
    assert sqlve.minimize(Model([unary("x", 4, 2)], domains), engine=any_engine).cost == 2
    least = sqlve.minimize(Model([unary("x", 4, 2, default=-0.5)], domains), engine=any_engine)
    assert (least.assignment, least.cost) == ({"x": 2}, -0.5)


def test_a_cost_that_reaches_the_upper_bound_is_forbidden(any_engine):
    factors = [unary("x", 2, 3), unary("y", 2, 4)]
    bounded = Model(factors, upper_bound=6)
    assert tuples(sqlve.best(bounded, 9, engine=any_engine), "xy", "cost") == [(0, 0, 4), (1, 0, 5)]
    with pytest.raises(Impossible):
        sqlve.minimize(Model(factors, upper_bound=4), engine=any_engine)
    assert sqlve.count(Model(factors, upper_bound=8), engine=any_engine) == 4


def test_a_negative_cost_can_bring_a_total_under_the_bound(any_engine):
    assert (
        sqlve.minimize(Model([unary("x", 10), unary("y", -8, 0)], upper_bound=5), engine=any_engine).cost == 2
    )


def test_best_by_probability(weather, any_engine):
    rows = tuples(sqlve.best(weather, 10, engine=any_engine), ["rain", "wet"], "log_value")
    expected = [("no", "no", 0.72), ("yes", "yes", 0.18), ("no", "yes", 0.08), ("yes", "no", 0.02)]
    assert rows == [(rain, wet, close(math.log(p))) for rain, wet, p in expected]


def test_best_does_not_list_every_assignment(engine):
    model = Model(unary(f"x{at}", 0, at + 1) for at in range(70))
    assert [row["cost"] for row in sqlve.best(model, 7, engine=engine).to_rows()] == [0, 1, 2, 3, 3, 4, 4]


@pytest.mark.parametrize(
    ("verb", "args"),
    [("query", [["x"]]), ("marginals", []), ("log_partition", []), ("mpe", []), ("probability", ["x = 0"])],
)
def test_costs_are_not_weights(engine, verb, args):
    with pytest.raises(InputError, match="cost"):
        getattr(sqlve, verb)(Model([TIED]), *args, engine=engine)


@pytest.mark.parametrize("verb", ["minimize", "maximize"])
def test_weights_are_not_costs(weather, engine, verb):
    with pytest.raises(InputError, match="weight"):
        getattr(sqlve, verb)(weather, engine=engine)


def test_a_likelihood_has_no_cost(engine):
    with pytest.raises(InputError, match="likelihood"):
        sqlve.minimize(Model([TIED]), evidence={"x": {0: 1, 1: 2}}, engine=engine)


@pytest.mark.parametrize("unit", [1, 0.5, Decimal("0.5")])
@pytest.mark.parametrize("verb", [sqlve.count, sqlve.counts, sqlve.solutions, sqlve.maximize])
def test_a_bound_that_only_sums_reach_is_not_ignored(verb, unit):
    either = Factor.costs({"x": [0, 1], "cost": [0 * unit, unit]}, ["x"])
    with pytest.raises(sqlve.InputError, match="bound"):
        verb(Model([either, either.on("y")], upper_bound=2 * unit))
    assert sqlve.count(Model([either, either.on("y")], upper_bound=3 * unit)) == 4


@pytest.mark.parametrize(
    "costs", [(9e-13, 1e-13), (1e15 + 1, 1e15), (Decimal("9e-13"), Decimal("1e-13")), (10**17 + 1, 10**17)]
)
def test_costs_that_nearly_tie_are_told_apart(bench, costs):
    model = Model([unary("x", *costs)])
    for layout in "default", "steps", "lanes":
        engine = bench.tuned(layout)
        assert sqlve.minimize(model, engine=engine) == sqlve.Optimum({"x": 1}, costs[1])
        assert tuples(sqlve.best(model, 1, engine=engine), "x", "cost") == [(1, costs[1])]
    assert [state for _, state, _ in bench.script(model, "minimize")] == ["1"]


def test_weights_that_nearly_tie_are_told_apart(any_engine):
    model = Model([Factor.from_array({"x": [0, 1]}, [1, 1 + 4e-13])])
    assert sqlve.mpe(model, engine=any_engine).assignment == {"x": 1}
    assert tuples(sqlve.best(model, 2, engine=any_engine), "x") == [(1,), (0,)]


def test_runners_up_are_ranked_by_their_exact_costs(bench, engine):
    model, expected = Model([unary("x", 0, 10**17 + 1, 10**17)]), [(0, 0), (2, 10**17)]
    assert tuples(sqlve.best(model, 2, engine=engine), "x", "cost") == expected
    assert bench.script(model, "best", 2) == expected


def test_repeated_decimal_costs_add_up_exactly(engine):
    parts = [Decimal("1000000000000000000000000000000.01"), Decimal("0.01")]
    model = Model([Factor.costs({"x": [0, 0], "cost": parts}, ["x"], duplicates="sum")])
    assert sqlve.minimize(model, engine=engine).cost == Decimal("1000000000000000000000000000000.02")
