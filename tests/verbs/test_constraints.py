"""Constraint networks, exact counts and mixed networks."""

import math
from itertools import combinations

import duckdb
import pytest
from harness import close, tuples

import sqlve
from sqlve import Factor, Impossible, Model

pytestmark = pytest.mark.engines("postgres")

TRUTH = (False, True)


def clause(*literals):
    return Factor.forbidden({str(abs(n)): [n < 0] for n in literals}, [str(abs(n)) for n in literals])


def cnf(size, *factors, over=None):
    return Model(factors, {str(n): TRUTH for n in range(1, size + 1)}, over)


@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ([clause(2), clause(-2), clause(1, 3)], 0),
        ([Factor.where("FALSE")], 0),
        ([], 8),
        ([Factor.where('"1" OR NOT "1"')], 8),
    ],
    ids=["contradiction", "empty clause", "no clauses", "tautology"],
)
def test_degenerate_formulas(bench, any_engine, factors, expected):
    model = cnf(3, *factors)
    assert sqlve.count(model, engine=any_engine) == expected
    assert sqlve.counts(model, engine=any_engine)["3"][True] == expected // 2
    assert int(bench.script(model, "count")[0][0]) == expected


@pytest.mark.parametrize(
    "factor",
    [clause(*range(1, 101)), Factor.where(" OR ".join(f'"{n}"' for n in range(1, 101)))],
    ids=["forbidden row", "predicate"],
)
def test_a_clause_of_a_hundred_literals(engine, factor):
    model = cnf(100, factor)
    assert sqlve.count(model, engine=engine) == 2**100 - 1
    counts = sqlve.counts(model, engine=engine)
    assert (counts["50"][False], counts["50"][True]) == (2**99 - 1, 2**99)
    # One minus the chance that all are false would round to zero here.
    rare = Model(Factor.from_array({name: TRUTH}, [1, 1e-30], name) for name in model.variables)
    assert sqlve.probability(rare, [factor], engine=engine) == close(1e-28)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (cnf(200, clause(1, 2)), 3 * 2**198),
        (Model([], {f"x{at}": range(3) for at in range(90)}), 3**90),
        (cnf(127), 2**127),
        (cnf(63), 2**63),
        (
            Model(
                [Factor.where(f"x{at} <> x{at + 1}") for at in range(89)],
                {f"x{at}": range(4) for at in range(90)},
            ),
            4 * 3**89,
        ),
    ],
    ids=["free variables", "ternary", "past 128 bits", "past 64 bits", "coloured path"],
)
def test_counts_are_exact_at_any_size(bench, engine, model, expected):
    assert sqlve.count(model, engine=engine) == expected
    assert sqlve.log_partition(model, engine=engine) == close(math.log(expected))
    if expected < 2**127 or engine.dialect.name == "postgres":
        [(exported,)] = bench.script(model, "count")
        assert int(exported) == expected
    else:  # an error, never a rounded number
        with pytest.raises(duckdb.OutOfRangeException):
            bench.script(model, "count")


def test_counts_keep_their_runs_of_zeros(any_engine):
    """With `all` true, each `x` is 0. Otherwise they are free."""
    names = [f"x{at}" for at in range(60)]
    model = Model(
        [Factor.where(f'NOT "all" OR {name} = 0') for name in names],
        {"all": TRUTH, **dict.fromkeys(names, range(10))},
    )
    counts = sqlve.counts(model, ["all", "x7"], engine=any_engine)
    assert counts["all"] == {False: 10**60, True: 1}
    assert counts["x7"] == dict.fromkeys(range(10), 10**59) | {0: 10**59 + 1}


def test_an_infeasible_model_names_its_conflict(any_engine):
    rules = ["a <> b", "b <> c", "a <> c", "d = e"]
    model = Model(map(Factor.where, rules), dict.fromkeys("abcde", (0, 1)))
    assert sqlve.count(model, engine=any_engine) == 0
    with pytest.raises(Impossible) as caught:
        sqlve.solutions(model, engine=any_engine)
    assert sorted(caught.value.conflict) == sorted(rules[:3])
    assert [rule in str(caught.value) for rule in rules] == [True, True, True, False]


def test_a_conflict_leaves_out_harmless_observations(engine):
    model = Model(map(Factor.where, ["a = b", "b = c", "c <= d"]), dict.fromkeys("abcd", (0, 1)))
    with pytest.raises(Impossible) as caught:
        sqlve.solutions(model, evidence={"d": 1, "a": 0, "c": 1}, engine=engine)
    assert set(caught.value.conflict) == {"a = 0", "a = b", "b = c", "c = 1"}


def test_counts_show_dead_and_forced_options(any_engine):
    fits = Factor.allowed({"frame": ["road", "road", "trail"], "tyre": [25, 32, 60]}, ["frame", "tyre"])
    model = Model([fits, Factor.where("NOT guards OR tyre < 30")], {"guards": TRUTH, "bell": TRUTH})
    counts = sqlve.counts(model, evidence={"guards": True}, engine=any_engine)
    assert [counts["tyre"][width] for width in (25, 32, 60)] == [2, 0, 0]
    assert (counts["frame"]["road"], counts["frame"]["trail"], counts["bell"][True]) == (2, 0, 1)
    assert type(counts["bell"][True]) is int


def test_a_limit_does_not_build_every_solution(engine):
    model = cnf(202, clause(1, 2), clause(-1, -2), clause(2, 3), clause(-2, -3))
    assert sqlve.count(model, engine=engine) == 2**200
    rows = tuples(sqlve.solutions(model, limit=5, engine=engine), list(model.variables))
    assert len(rows) == len(set(rows)) == 5
    assert all(row[0] != row[1] != row[2] for row in rows)
    with pytest.raises(sqlve.TooLarge):
        sqlve.solutions(model, engine=engine)


def test_queens(any_engine):
    rules = [f"q{i} <> q{j} AND abs(q{i} - q{j}) <> {j - i}" for i, j in combinations(range(4), 2)]
    model = Model(map(Factor.where, rules), {f"q{i}": range(4) for i in range(4)})
    found = tuples(sqlve.solutions(model, engine=any_engine), list(model.variables))
    assert sorted(found) == [(1, 3, 0, 2), (2, 0, 3, 1)]


def test_a_predicate_that_is_null_permits_nothing(any_engine):
    for rule in ("nullif(x, 1) < 2", "NOT (nullif(x, 1) >= 2 OR x = 5)"):
        model = Model([Factor.where(rule)], {"x": range(3)})
        assert tuples(sqlve.solutions(model, engine=any_engine), "x") == [(0,)]


def test_rows_on_states_that_no_table_lists_have_no_effect(any_engine):
    model = Model([Factor.allowed({"x": [1, 2, 3]}, ["x"]), Factor.forbidden({"x": [3, 4]}, ["x"])])
    assert sqlve.count(model, engine=any_engine) == 2


def test_projection_ignores_the_weights_of_other_variables(any_engine):
    weights = [Factor.from_array({"1": TRUTH}, [2, 3]), Factor.from_array({"2": TRUTH}, [10, 100])]
    model = cnf(3, clause(1, 2), clause(-1, 3), *weights, over=["1", "3"])
    assert sqlve.count(model, engine=any_engine) == 3
    assert sqlve.count(model, over=["2"], engine=any_engine) == 2
    assert sqlve.log_partition(model, engine=any_engine) == close(math.log(2 + 2 + 3))


CLAUSES = {
    "rows": [
        Factor.forbidden({name: [state] for name, state in row.items()}, list(row))
        for row in ({"B": False, "C": False}, {"G": False, "D": False}, {"D": True, "B": True}, {"G": True})
    ],
    "predicates": list(map(Factor.where, ["B OR C", "G OR D", "NOT D OR NOT B", "NOT G"])),
    "one predicate": [Factor.where("(B OR C) AND (G OR D) AND (NOT D OR NOT B) AND NOT G")],
}


@pytest.mark.parametrize("clauses", CLAUSES.values(), ids=list(CLAUSES))
def test_unit_clauses_propagate_before_the_order_is_chosen(loopy, engine, clauses):
    mixed, fixed = Model([*loopy.factors, *clauses]), {"G": False, "D": True, "B": False, "C": True}
    assert sqlve.probability(loopy, clauses, engine=engine) == close(0.0629925)
    assert sqlve.log_partition(mixed, engine=engine) == close(math.log(0.0629925))
    for question in ((mixed, "log_partition"), (loopy, "probability", clauses)):
        plan = sqlve.explain(*question, engine=engine)
        assert dict(plan.observed) == fixed
        assert (set(plan.order), plan.width) == ({"A", "F"}, 0)


def test_a_model_is_counted_listed_and_drawn_on_the_variables_that_it_ranges_over(bench, any_engine):
    factors = [Factor.where("a < b"), Factor.where("h >= b")]
    model, engine = Model(factors, dict.fromkeys("abh", range(4)), over=["a", "b"]), any_engine
    pairs = [(a, b) for a in range(4) for b in range(a + 1, 4)]
    listed = sqlve.solutions(model, engine=engine)
    assert (list(listed.columns), sorted(tuples(listed, "ab"))) == (["a", "b"], pairs)
    assert sqlve.counts(model, engine=engine)["b"] == {0: 0, 1: 1, 2: 2, 3: 3}
    assert sqlve.count(model, engine=engine) == sqlve.calibrate(model, "count", engine=engine).total == 6
    by_h = tuples(sqlve.eliminate(model, ["h"], "count", engine=engine), "h", "value")
    assert by_h == [(1, 1), (2, 3), (3, 6)]
    drawn = tuples(sqlve.sample(model, 3000, 1, engine=engine), "ab")
    assert all(400 < drawn.count(pair) < 600 for pair in pairs)
    with pytest.raises(sqlve.InputError, match="not over h"):
        sqlve.counts(model, ["h"], engine=engine)
    assert sorted(bench.script(model, "solutions")) == pairs


def test_a_repeated_key_is_allowed_once(engine):
    assert sqlve.count(Model([Factor.allowed({"x": [1, 1, 2]}, ["x"])]), engine=engine) == 2
