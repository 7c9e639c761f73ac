"""Expectations for each row, and of terms that are too wide for a joint."""

import math
from fractions import Fraction

import oracle
import pytest
from harness import Question, arrow, close, predicate, store
from strategies import cases, draw_formula, pick
from ways import for_all

import sqlve
from sqlve import Factor, InputError, Model

pytestmark = pytest.mark.engines("postgres", "spark")
NAMES = [f"a{index}" for index in range(30)]
COINS = Model(Factor.from_array({name: [0, 1]}, [0.9, 0.1], name) for name in NAMES)
MANY = f"CASE WHEN {' + '.join(NAMES)} > 3 THEN 1 ELSE 0 END"


def at_least(heads, coins):
    return sum(math.comb(coins, k) * 0.1**k * 0.9 ** (coins - k) for k in range(heads, coins + 1))


@for_all
def test_each_row_has_its_expectation(bench, way, data):
    case = data.draw(cases(way))
    question, domains = Question(bench, case), case.network.domains
    name, formula = pick(data.draw, case.names), draw_formula(data.draw, domains)
    seen = [*domains[name], None]
    rows = arrow(oracle.Table("allowed", (name,), tuple(((state,), None) for state in seen)), domains)
    store(bench.connection, "observed_rows", rows.append_column("id", [list(range(len(seen)))]))
    columns = dict.fromkeys(case.names) | {name: "c0"}
    expect = {"gain": f"CASE WHEN {predicate(formula)} THEN 0.5 ELSE -4 END + 1"}
    answer = question.ask("score", "observed_rows", keep=["id"], columns=columns, expect=expect)
    found = {row[0]: row[1] for row in (answer if question.exported else map(list, map(dict.values, answer)))}
    for number, state in enumerate(seen):
        left = [s for s in question.found if state is None or s.assignment[name] == state]
        total = sum(s.weight * (Fraction(3, 2) if oracle.holds(formula, s.assignment) else -3) for s in left)
        assert found[number] == (
            pytest.approx(float(total / oracle.partition(left)), abs=1e-9) if left else None
        )


def test_columns_come_after_the_targets(engine):
    rows = {"a0": [1, None, 7], "a1": [1, 1, 1]}
    expect = {"many": MANY, "net": "2 * a0 - a1 - a2", "three": "3"}
    first, second, third = sqlve.score(COINS, rows, ["a2"], expect=expect, engine=engine)
    assert list(first) == ["p_a2_0", "p_a2_1", "best_a2", *expect, "log_p", "status"]
    assert [first[name] for name in expect] == [close(at_least(2, 28)), close(0.9), close(3)]
    assert [second[name] for name in expect] == [close(at_least(3, 29)), close(-0.9), close(3)]
    assert [third[name] for name in expect] == [None] * 3


@pytest.mark.parametrize("order", ["auto", NAMES, sqlve.join_tree(COINS)], ids=["auto", "list", "tree"])
def test_a_wide_term_is_taken_apart(order):
    plan = sqlve.explain(COINS, "expect", f"{MANY} - a0", order=order)
    assert set(plan.order) == set(NAMES)
    assert sqlve.expect(COINS, f"{MANY} - a0", order=order) == close(at_least(4, 30) - 0.1)
    rows = sqlve.expect(COINS, MANY, by=["a7"], order=order)
    assert [row["expectation"] for row in rows] == [close(at_least(4, 29)), close(at_least(3, 29))]


def test_a_wide_term_is_exported(bench):
    assert bench.script(COINS, "expect", f"POWER({' + '.join(NAMES)} - 3, 2)") == [(close(2.7),)]


@pytest.mark.parametrize(
    ("expect", "message"),
    [("a0", "maps the name"), ({"x": "NULLIF(a0, 1)"}, "NULL"), ({"x": "1 / a0"}, "not finite")],
)
def test_a_column_without_a_value_is_refused(expect, message):
    with pytest.raises(InputError, match=message):
        sqlve.score(COINS, {"a1": [0]}, expect=expect)
