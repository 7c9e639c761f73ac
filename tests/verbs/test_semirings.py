"""Every verb that takes a semiring takes every name, and a user's own."""

import math
from fractions import Fraction

import oracle
import pytest
from harness import Question, by_key, close, close_cost, spelled_state, tuples, typed
from hypothesis import strategies as st
from strategies import EVERY_KIND, cases
from ways import for_all

import sqlve
from sqlve import Factor, InputError, Model, Semiring
from sqlve.cli import main

pytestmark = pytest.mark.engines("postgres")

OWN = {"max_min": Semiring("MAX", "LEAST(a, b)", 1000), "sum_product": Semiring("SUM", "a * b")}
ROWS = {"a": [0, 0, 1], "b": [0, 1, 1], "n": [2, 3, 5]}
WEIGHTS = Model([Factor.weights(ROWS, ["a", "b"], value="n")])
COSTS = Model([Factor.costs(ROWS, ["a", "b"], value="n")])


def check_states(question, answer, name, near):
    case = question.case
    if question.exported:
        found = by_key([(v, spelled_state(case, v, label), value) for v, label, value in answer])
    else:
        found = {(v, state): answer[v][state] for v in case.names for state in case.network.domains[v]}
    expected = {(v, state): None for v in case.names for state in case.network.domains[v]}
    for v in case.names:
        expected |= {(v, *key): near(x) for key, x in oracle.eliminate(question.found, [v], name).items()}
    assert {key: None if x is None else Fraction(x) for key, x in found.items()} == expected


@for_all
def test_marginals_under_a_users_semiring(bench, way, data):
    question = Question(bench, data.draw(cases(way, extreme=False)))
    name = data.draw(st.sampled_from(list(OWN)))
    if not question.impossible("marginals", semiring=OWN[name]):
        check_states(question, question.ask("marginals", semiring=OWN[name]), name, close)


@for_all
def test_marginals_under_built_in_semirings(bench, way, data):
    case = data.draw(cases(way, EVERY_KIND, extreme=False))
    question, has_costs = Question(bench, case), case.network.has_costs
    valued = ["min_sum", "max_sum"] if has_costs else ["sum_product", "max_product"]
    name = data.draw(st.sampled_from([*valued, "boolean"]))
    if question.refuses_bound("eliminate", [], name) or question.impossible("marginals", semiring=name):
        return
    near = close if name.endswith("product") else lambda value: close_cost(value, case.network)
    check_states(question, question.ask("marginals", semiring=name), name, near)


@for_all
def test_calibrate_under_a_users_semiring(bench, way, data):
    case = data.draw(cases(way, extreme=False))
    question, name = Question(bench, case), data.draw(st.sampled_from(list(OWN)))
    if question.impossible("calibrate", OWN[name]):
        return
    tree = question.ask("calibrate", OWN[name], max_separator=data.draw(st.sampled_from([None, 1])))
    if question.exported:
        check_states(question, tree, name, close)
        return
    assert tree.total == close(oracle.eliminate(question.found, [], name)[()])
    for names in map(sorted, tree.clusters):
        belief = by_key(typed(case, names, tuples(tree.belief(names), names, "value")))
        assert belief == {key: close(x) for key, x in oracle.eliminate(question.found, names, name).items()}


@pytest.mark.parametrize(
    ("name", "model", "column", "values", "total"),
    [
        ("sum_product", WEIGHTS, "value", [2, 8], 10),
        ("probability", WEIGHTS, "probability", [0.2, 0.8], math.log(10)),
        ("max_product", WEIGHTS, "value", [2, 5], 5),
        ("max", WEIGHTS, "log_value", [math.log(2), math.log(5)], math.log(5)),
        ("map", WEIGHTS, "log_value", [math.log(2), math.log(8)], math.log(8)),
        ("min_sum", COSTS, "value", [2, 3], 2),
        ("cost", COSTS, "cost", [2, 3], 2),
        ("max_sum", COSTS, "value", [2, 5], 5),
        ("count", WEIGHTS, "count", [1, 2], 3),
        ("boolean", WEIGHTS, "value", [True, True], True),
        ("consistency", WEIGHTS, None, [True, True], True),
    ],
)
def test_a_name_means_the_same_to_each_verb(engine, name, model, column, values, total):
    expected = pytest.approx(values)
    assert [row["value"] for row in sqlve.eliminate(model, ["b"], name, engine=engine).to_rows()] == expected
    assert list(sqlve.marginals(model, ["b"], semiring=name, engine=engine)["b"].values()) == expected
    tree = sqlve.calibrate(model, name, variables=["b"] if name == "map" else None, engine=engine)
    assert [row[column] if column else True for row in tree.belief(["b"]).to_rows()] == expected
    assert tree.total == pytest.approx(total)


def test_a_weight_that_no_double_holds_is_refused(engine):
    model = Model(Factor.weights({name: [0], "p": [1e-200]}, [name]) for name in "ab")
    with pytest.raises(InputError, match="range of a double"):
        sqlve.marginals(model, semiring="sum_product", engine=engine)
    with pytest.raises(InputError, match="range of a double"):
        sqlve.calibrate(model, "max_product", engine=engine).belief(["a"])


@pytest.mark.parametrize("command", [["marginals"], ["calibrate", "b"], ["explain", "marginals"]])
def test_the_command_line_takes_a_users_semiring(tmp_path, capsys, command):
    (path := tmp_path / "pair.uai").write_text("MARKOV 2 2 2 1 2 0 1 4 2 3 0 5")
    words = [sorted(sqlve.read(path).variables)[1] if word == "b" else word for word in command[1:]]
    assert not main([command[0], str(path), *words, "--marginalize", "MIN", "--combine", "a * b"])
    shown = capsys.readouterr().out
    assert "MIN" in shown if command[0] == "explain" else "value" in shown and "3" in shown


def test_the_command_line_scores_under_a_users_semiring(tmp_path, capsys):
    (path := tmp_path / "pair.uai").write_text("MARKOV 2 2 2 1 2 0 1 4 2 3 0 5")
    first, second = sqlve.read(path).variables
    (rows := tmp_path / "rows.csv").write_text(f"{first}\n0\n1\n")
    semiring = ["--marginalize", "MIN", "--combine", "a * b"]
    assert not main(["score", str(path), str(rows), second, *semiring, "--format", "csv"])
    header, *lines = capsys.readouterr().out.split()
    assert header == f"value_{second}_0,value_{second}_1,value,status"
    assert lines == ["2.0,3.0,2.0,ok", ",5.0,5.0,ok"]
