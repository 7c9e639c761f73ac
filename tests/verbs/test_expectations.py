"""Expectations, conditional tables, information and impact, against the oracle and by hand."""

import math
from datetime import date
from fractions import Fraction

import duckdb
import oracle
import pytest
from harness import Question, by_key, close, predicate, spelled_state
from hypothesis import strategies as st
from strategies import cases, draw_formula, pick, subsets
from ways import for_all

import sqlve
from sqlve import Factor, InputError, Model

pytestmark = pytest.mark.engines("postgres", "spark", "trino", "one_select")


def grouped(found, names):
    return oracle.collapse(((solution.key(names), solution) for solution in found), list)


def plain_rows(question, verb, *args):
    answer = question.ask(verb, *args)
    return answer if question.exported else [tuple(row.values()) for row in answer]


@for_all
def test_expect(bench, way, data):
    case = data.draw(cases(way))
    question, by = Question(bench, case), data.draw(subsets(case.names, 0, 2))
    terms = [
        (draw_formula(data.draw, case.network.domains, pick(data.draw, [0, 1, 2])), *amounts)
        for amounts in data.draw(
            st.lists(st.sampled_from([(3, -2), (-7, 0), (0.5, 4)]), min_size=1, max_size=3)
        )
    ]
    parts = [f"CASE WHEN {predicate(formula)} THEN {a} ELSE {b} END" for formula, a, b in terms]
    expression = f"1 - ({' + '.join(parts)}) / 2"
    if question.impossible("expect", expression, by):
        return

    def value(solution):
        return 1 - sum(Fraction(a if oracle.holds(f, solution.assignment) else b) for f, a, b in terms) / 2

    expected = {
        key: pytest.approx(float(sum(s.weight * value(s) for s in group) / oracle.partition(group)), abs=1e-9)
        for key, group in grouped(question.found, by).items()
    }
    if by:
        assert by_key(question.rows(by, "expectation", "expect", expression, by)) == expected
    else:
        assert question.number("expect", expression) == expected[()]


@for_all
def test_conditional_query(bench, way, data):
    case = data.draw(cases(way))
    question, names = Question(bench, case), data.draw(subsets(case.names, 1, 3))
    given, asked = names[:-1], names[-1:]
    if question.impossible("query", asked, given=given):
        return
    ask = question.ask
    question.ask = lambda *args: ask(*args, given=given)
    assert by_key(question.rows(names, "probability", "query", asked)) == {
        (*key, *own): close(p)
        for key, group in grouped(question.found, given).items()
        for own, p in oracle.posterior(group, asked).items()
    }


def entropy(found, names):
    return -sum(float(p) * oracle.log(p) for p in oracle.posterior(found, names).values()) / math.log(2)


@for_all
def test_information(bench, way, data):
    case = data.draw(cases(way))
    question, target = Question(bench, case), pick(data.draw, case.names)
    names = data.draw(st.none() | subsets(case.names))
    if question.impossible("information", target, names):
        return
    rows, found = plain_rows(question, "information", target, names), question.found
    known = [n for n, seen in case.evidence.items() if not isinstance(seen, set | dict)]
    known += [n for n, seen in case.evidence.items() if isinstance(seen, set) and len(seen) == 1]
    assert dict(rows) == {
        name: pytest.approx(
            entropy(found, [name]) + entropy(found, [target]) - entropy(found, [name, target]), abs=1e-9
        )
        for name in (set(case.names) - {target, *known} if names is None else names)
    }
    bits = [round(amount, 7) for _, amount in rows]
    assert bits == sorted(bits, reverse=True)


@for_all
def test_impact(bench, way, data):
    case = data.draw(cases(way))
    question, target = Question(bench, case), pick(data.draw, case.names)
    if question.impossible("impact", target):
        return
    expected, whole = {}, oracle.posterior(question.found, [target])
    for name in case.evidence:
        rest = {other: seen for other, seen in case.evidence.items() if other != name}
        without = oracle.posterior(oracle.solutions(case.network, rest), [target])
        for state in case.network.domains[target]:
            expected[name, state] = close(whole.get((state,), 0)), close(without.get((state,), 0))
    rows = plain_rows(question, "impact", target)
    assert {(name, spelled_state(case, target, s)): (p, q) for name, s, p, q in rows} == expected


def independent(**states):
    return Model(Factor.from_array({name: listed}, [1] * len(listed)) for name, listed in states.items())


DICE = independent(a=[1, 2, 3], b=[0, 1, 4], day=[date(2024, 1, 1), date(2024, 1, 4)], word=["x", "yy"])


@pytest.mark.parametrize(
    ("expression", "evidence", "expected"),
    [
        ("-3", {}, -3),
        ("SQRT(4)", {}, 2),
        ("a - b", {"a": 3}, 3 - 5 / 3),
        ("a * b", {}, 10 / 3),
        ("a > b", {}, 5 / 9),
        ("SQRT(b) + POWER(a, 2)", {}, 1 + 14 / 3),
        ("(a + b) // 2", {}, 14 / 9),
        ("a / b", {"b": {1, 4}}, 1.25),
        ("LN(b)", {"b": 4}, math.log(4)),
        ("a + (day - DATE '2024-01-01') - LENGTH(word)", {}, 2),
        ("CAST(a > 1 AS DOUBLE) * 3", {}, 2),
        ("CASE WHEN b = 0 THEN 0 ELSE 4 // b END", {}, 5 / 3),
        ("CASE WHEN word = 'x' THEN a + b ELSE DAY(day) - a END", {}, (11 / 3 + 0.5) / 2),
    ],
)
def test_expressions_mean_what_they_do_in_duckdb(bench, expression, evidence, expected):
    engine = bench.tuned("default")
    assert bench.script(DICE, "expect", expression, evidence=evidence) == [(close(expected),)]
    if not bench.only_scripts:
        assert sqlve.expect(DICE, expression, evidence=evidence, engine=engine) == close(expected)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("CASE WHEN a = 1 THEN 5 END", "NULL or not finite"),
        ("a / b", "NULL or not finite"),
        ("a // b", "NULL or not finite"),
        ("LN(b)", "NULL or not finite"),
        ("word", "word is VARCHAR"),
        ("day + 1", "day is DATE"),
        ("a + word", "cannot evaluate"),
        ("a +", "cannot read the expression"),
        ("SUM(a)", "variables alone"),
        ("c", "no variable 'c'"),
        ("word = 'X'", "'X'"),
        (3, "must be text"),
    ],
)
def test_an_expression_without_a_value_is_refused(expression, message):
    with pytest.raises(InputError, match=message):
        sqlve.expect(DICE, expression)


def test_a_script_stops_at_an_expression_without_a_value():
    with pytest.raises(duckdb.InvalidInputException, match="NULL or not finite"):
        duckdb.connect().execute(sqlve.explain(DICE, "expect", "NULLIF(a, 1)").to_sql())


NAMES = [f"a{index}" for index in range(60)]
TOTAL = " + ".join(NAMES)


def sticky_chain():
    step = Factor.from_array({"x": [0, 1], "y": [0, 1]}, [[0.9, 0.1], [0.1, 0.9]], "y")
    return Model([Factor.from_array({"a0": [0, 1]}, [0.5, 0.5], "a0"), *map(step.on, NAMES, NAMES[1:])])


@pytest.mark.parametrize("form", ["{}", "2 * ({}) / 2", "a0 * ({})", "CASE WHEN a0 = 1 THEN {} ELSE 0 END"])
def test_a_long_sum_builds_no_joint(form):
    model, expression = sticky_chain(), form.format(TOTAL)
    assert sqlve.explain(model, "expect", expression).width <= 2
    _, row = sqlve.expect(model, expression, by=["a0"])
    assert row == {"a0": 1, "expectation": close(sum(0.5 + 0.5 * 0.8**step for step in range(60)))}


def test_a_group_too_rare_for_a_double_has_its_expectation(engine):
    rare = Factor.from_array({"g": ["usual", "rare"], "x": [-1, 3]}, [[1, 1], [1e-300, 2e-300]])
    rows = sqlve.expect(Model([rare, rare]), "x", by=["g"], engine=engine)
    assert [row["expectation"] for row in rows] == [close(1), close(11 / 5)]


def test_a_vast_value_makes_up_for_a_tiny_weight(engine):
    rare = Factor.from_array({"x": [0.0, 1e300]}, [1, 1e-200])
    assert sqlve.expect(Model([rare, rare]), "-x", engine=engine) == close(-1e-100)


def test_information_on_a_rare_target_keeps_its_digits(engine):
    target = Factor.from_array({"t": [0, 1]}, [1, 1e-15])
    sign = Factor.from_array({"t": [0, 1], "s": [0, 1]}, [[0.7, 0.3], [0.1, 0.9]], "s")
    model = Model([target, sign, Factor.from_array({"other": [0, 1, 2]}, [1, 2, 4])])
    bits = 1e-15 * (0.1 * math.log2(1 / 7) + 0.9 * math.log2(3))
    assert sqlve.information(model, "t", engine=engine).to_rows() == [
        {"variable": "s", "bits": close(bits)},
        {"variable": "other", "bits": 0},
    ]


def test_impact_takes_an_order_that_leaves_out_the_evidence():
    rows = sqlve.impact(sticky_chain(), "a1", {"a3": 1, "a0": 1}, order=["a2"])
    assert [row["variable"] for row in rows] == ["a0", "a0", "a3", "a3"]


def test_commands(cli, weather, tmp_path):
    sqlve.write(weather, "rain.bif")
    loss = "CASE WHEN wet = 'yes' THEN -10 ELSE 0 END"
    assert cli.json("expect", "rain.bif", loss) == {"expectation": close(-2.6)}
    assert cli.json("expect", "rain.bif", loss, "--by", "rain")[0] == {
        "rain": "yes",
        "expectation": close(-9),
    }
    assert cli.json("query", "rain.bif", "wet", "--given", "rain")[0]["probability"] == close(0.9)
    assert [row["variable"] for row in cli.json("information", "rain.bif", "rain")] == ["wet"]
    assert cli.json("impact", "rain.bif", "rain", "-e", "wet=yes")[0]["probability_without"] == close(0.2)
    assert duckdb.connect().execute(cli("sql", "rain.bif", "expect", loss)).fetchall() == [(close(-2.6),)]
    (tmp_path / "days.csv").write_text("rain\nyes\n")
    assert cli.json("score", "rain.bif", "days.csv", "--expect", f"loss={loss}")[0]["loss"] == close(-9)
    for command in "information", "impact":
        assert command in cli("explain", "rain.bif", command, "rain", "-e", "wet=yes", "--analyze")
    cli("impact", "rain.bif", "rain", "-e", "wet=yes", "-o", "impact.svg")
    assert ">wet = yes<" in (tmp_path / "impact.svg").read_text(encoding="utf-8")
