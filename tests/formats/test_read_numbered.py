from functools import partial

import pytest
from format_samples import CNF, SAMPLES, UAI, WCNF, WCSP, load, meaning, refusal, states_of

from sqlve.formats import read_evidence, read_query

F, T = False, True


def test_uai_tables_are_used_as_written(tmp_path):
    model = load(tmp_path, "a.uai", UAI.replace("MARKOV", "BAYES"))
    assert states_of(model) == {"0": (0, 1), "1": (0, 1, 2), "2": (0,), "3": (0, 1)}
    weights = {key[:2]: weight for key, weight in meaning(model).items()}
    assert weights == {(0, 0): 5, (1, 0): 10, (0, 1): 15, (1, 1): 20, (1, 2): 30}


def test_equal_uai_tables_on_other_shapes_are_not_confused(tmp_path):
    model = load(tmp_path, "a.uai", "MARKOV 2 2 3 3  2 0 1  2 1 0  2 0 1" + " 6 1 2 3 4 5 6" * 3)
    assert meaning(model)[0, 2] == 3 * 5 * 3
    assert model.factors[0].source is model.factors[2].source


@pytest.mark.parametrize(
    ("text", "evidence"),
    [
        ("0", {}),
        ("1\n0\n", {}),
        ("1 4 2", {"4": 2}),
        ("1\n1 4 2", {"4": 2}),
        ("2 7 0 3 1 # seen", {"7": 0, "3": 1}),
    ],
)
def test_evidence(tmp_path, text, evidence):
    assert load(tmp_path, "a.evid", text, read_evidence) == evidence


def test_faults_in_evidence_and_queries(tmp_path):
    evidence = partial(refusal, tmp_path, "a.evid", reader=read_evidence)
    assert "cut off" in evidence("3 1 0 2 1")
    assert "only one sample" in evidence("2\n1 0 1\n1 0 0")
    assert evidence("2 1 0\n1 1") == "line 2: variable 1 is observed in two states"
    assert load(tmp_path, "a.query", "3 9 2 5", read_query) == ["9", "2", "5"]
    assert "listed twice" in refusal(tmp_path, "a.query", "2 9 9", read_query)


@pytest.mark.parametrize(
    ("clauses", "count"),
    [
        ("2 0 -2 0 1 3 0", 0),
        ("0", 0),
        ("1 -1 0", 8),
        ("1 1 2 0", 6),
        ("1\n2 0 -3\n0", 3),
        ("c ind is no list here\nc weights are not given\n1 0\n%\n0\n", 4),
    ],
)
def test_degenerate_cnf(tmp_path, clauses, count):
    model = load(tmp_path, "a.dimacs", f"p cnf 3 1\n{clauses}")
    assert len(meaning(model)) == count
    assert model.over is None


def test_a_file_with_fewer_clauses_than_promised_is_cut_off(tmp_path):
    assert "promises 2 clauses, but there are 1" in refusal(tmp_path, "a.cnf", "p cnf 3 2\n1 2 0\n")
    assert "cut off" in refusal(tmp_path, "a.wcnf", "p wcnf 3 2 9\n1 2 0\n")
    assert meaning(load(tmp_path, "a.cnf", "p cnf 1 2\nw 1 0.25\n1 0\n")) == {(T,): 0.25}


def test_an_independent_support_is_a_projection_unless_one_is_shown(tmp_path):
    assert load(tmp_path, "a.cnf", "c ind 1 0\np cnf 3 0\nc ind 3 0").over == ("1", "3")
    assert load(tmp_path, "a.cnf", "p cnf 3 0\nc p show 2 0\nc ind 3 0").over == ("2",)
    assert "cut off" in refusal(tmp_path, "a.cnf", "p cnf 3 0\nc ind 1 2")


def test_a_clause_is_one_row_with_a_name(tmp_path):
    text = f"p cnf 100 3\n1 -1 0\n1 -5 7 0\n{' '.join(map(str, range(1, 101)))} 0"
    short, long = load(tmp_path, "a.cnf", text).factors
    assert (short.title, short.scope, short.source.key(0)) == (
        "clause 2 (1 -5 7)",
        ("1", "5", "7"),
        (F, T, F),
    )
    assert long.source.codes.shape == (1, 100)


def test_weights_and_projection_whatever_the_suffix(tmp_path):
    model = load(tmp_path, "a.wcnf", CNF)
    assert model.over == ("1", "2")
    assert meaning(model) == {(F, F, T): 0.5, (T, F, T): 0.25, (T, T, F): 0.25, (T, T, T): 0.25}
    assert load(tmp_path, "a.cnf", "p cnf 1 0\nc p show 0").over == ()


def test_other_spellings_of_weights(tmp_path):
    cachet = meaning(load(tmp_path, "a.cnf", SAMPLES["cachet.cnf"]))
    assert (cachet[T, F, F], cachet[F, T, T]) == (0.125, 0.375)
    assert meaning(load(tmp_path, "a.cnf", SAMPLES["minic2d.cnf"])) == {(F, T): 15, (T, F): 14, (T, T): 10}


@pytest.mark.parametrize("name", ["a.wcnf", "a.cnf", "a.mcc2020_wcnf"])
def test_a_literal_without_a_weight_weighs_one_in_the_format_of_2020(tmp_path, name):
    model = load(tmp_path, name, "p wcnf 2 1\n1 2 0\nw 1 0.25 0\nw -1 3 0\nw 2 0.5 0\n")
    assert meaning(model) == {(F, T): 1.5, (T, F): 0.25, (T, T): 0.125}


def test_projections_of_2020(tmp_path):
    model = load(tmp_path, "a.pcnf", "p pcnf 3 1 2\nvp 3 0\n1 2 0\nvp 1 0\n")
    assert (model.over, len(meaning(model))) == (("3", "1"), 6)


def test_a_lone_weight_leaves_the_exact_rest_to_its_negation(tmp_path):
    model = load(tmp_path, "a.cnf", "p cnf 1 0\nc p weight 1 0.999999999999 0")
    assert meaning(model) == {(F,): 1e-12, (T,): 0.999999999999}


def test_top_marks_hard_clauses_and_bounds_nothing(tmp_path):
    assert meaning(load(tmp_path, "a.wcnf", WCNF)) == {(F, T): 8, (T, F): 3, (T, T): 15}


def test_wcnf_without_header_keeps_large_costs_exact(tmp_path):
    model = load(tmp_path, "a.wcnf", f"h 1 2 0\n{2**70 + 1} -1 0\n5 0\n7 2 -2 0\n")
    assert meaning(model) == {(F, T): 5, (T, F): 2**70 + 6, (T, T): 2**70 + 6}


def test_wcsp_with_a_shared_table_a_constant_and_a_bound(tmp_path):
    model = load(tmp_path, "a.wcsp", WCSP)
    assert meaning(model) == {(0, 1, 1): 6, (1, 0, 1): 4, (1, 1, 1): 8}
    assert model.factors[0].source is model.factors[1].source
    assert model.factors[3].default is None


@pytest.mark.parametrize(("arity", "default"), [(3, 7), (4, 1)])
def test_the_default_of_a_shared_table_follows_toulbar2(tmp_path, arity, default):
    scope = " ".join(map(str, range(arity)))
    text = f"x 4 2 2 99 2 2 2 2\n-{arity} {scope} 7 0\n{arity} {scope} 1 -1"
    assert set(meaning(load(tmp_path, "a.wcsp", text)).values()) == {7 + default}


@pytest.mark.parametrize("cost", [2**53 + 1, 2**64 + 1])
def test_wcsp_costs_are_exact(tmp_path, cost):
    model = load(tmp_path, "a.wcsp", f"x 1 2 1 {cost + 1}\n2\n1 0 {cost + 1} 1\n1 {cost}")
    assert meaning(model) == {(1,): cost}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.uai", UAI.replace("MARKOV", "ID"), "line 1: expected BAYES or MARKOV, not 'ID'"),
        ("a.uai", UAI.replace("2 1 0", "2 1 4"), "line 5: there is no variable 4"),
        ("a.uai", UAI.replace("2 1 0", "2 1 1"), "line 5: a scope has a variable twice"),
        ("a.uai", UAI.replace("6  1 2", "5  1 2"), "line 8: table 0 has 5 entries, but its scope needs 6"),
        ("a.uai", UAI.replace("0.5", "-0.5"), "line 10: the negative weight -0.5"),
        ("a.uai", UAI.replace("0.5", ""), "line 10: expected the entries of a table, but the file ends"),
        ("a.uai", UAI + "7", "line 11: expected the end of the file after 3 tables"),
        ("a.uai", "MARKOV 2\n2 0 0", "line 2: variable 1 has no states"),
        ("a.uai", "MARKOV 1\n9999999999 0", "line 2: 9,999,999,999 states in all are over the limit"),
        ("a.uai", "MARKOV 1 2\n9999999999", "line 2: expected the size of a scope, but the file ends"),
        ("a.cnf", "", "line 1: the file has no header and no clauses"),
        ("a.cnf", "1 2 0", "line 1: expected the header"),
        ("a.cnf", "p cnf 9999999999 0", "line 1: 9,999,999,999 variables are over the limit"),
        ("a.cnf", "p cnf 2 1\n1 3 0", "line 2: there is no variable 3; the header declares 2"),
        ("a.cnf", "p cnf 2 1\n1 2", "line 2: expected the 0 that ends a clause, but the file ends"),
        ("a.cnf", "p cnf 2 1\n1 b 0", "line 2: expected a literal, not 'b'"),
        ("a.cnf", "p cnf 2 1\nx1 2 0", "line 2: XOR clauses are not supported"),
        ("a.cnf", "p cnf 2 1\n%\n1 0", "line 2: the file goes on after its end mark"),
        ("a.cnf", "p cnf 2 1\np cnf 2 1", "line 2: the header must come once"),
        ("a.cnf", "c p show 3 0\np cnf 2 0", "line 1: there is no variable 3"),
        ("a.cnf", "p cnf 2 0\nc p weight 1 -0.5 0", "line 2: the negative weight -0.5"),
        ("a.cnf", "p cnf 2 0\nc p weight 1 2 0", "line 2: literal 1 weighs over 1, and -1 has no weight"),
        ("a.cnf", "p cnf 2 0\nw 1 0.5\nw 1 0.4", "line 3: literal 1 has another weight on line 2"),
        ("a.cnf", "p cnf 2 0\nw 1 0.5\nc p weight 2 1 0", "line 3: weights are given both as"),
        ("a.cnf", "p cnf 2 0\nc weights 1 2 3", "line 2: 2 variables need 4 weights, not 3"),
        ("a.wcnf", "p wcnf 2 0 9\nw 1 0.5 0", "line 2: weights on literals need the header 'p cnf'"),
        ("a.pcnf", "p pcnf 3 0 2\nvp 1 0", "line 1: the header projects on 2 variables, but 1 are listed"),
        ("a.pcnf", "p pcnf 3 0 1\nvp 4 0", "line 2: there is no variable 4"),
        ("a.wcnf", "h 1 0\n-3 1 0", "line 2: expected 'h' or a non-negative integer cost, not '-3'"),
        ("a.wcnf", "h 9999999999 0", "line 1: 9,999,999,999 variables are over the limit"),
        ("a.wcsp", "x 2 2 1 9\n2 2\n2 0 1 -1 salldiff var 1", "line 3: the global constraint 'salldiff'"),
        ("a.wcsp", "x 1 2 0 9\n-2", "line 2: expected the size of a domain (interval variables"),
        ("a.wcsp", WCSP.replace("1 1 3", "1 2 3"), "line 5: state 2 is outside a domain of 2 states"),
        ("a.wcsp", WCSP.replace("1 1 3", "0 0 3"), "line 5: the tuple (0, 0) is listed with two costs"),
        ("a.wcsp", WCSP.replace("1 -1", "1 -2"), "line 6: there is no shared table 2"),
        ("a.wcsp", WCSP.replace("2 2 2", "2 2 3"), "line 6: shared table 1 was defined on domains of other"),
    ],
)
def test_faults_give_line_and_cause(tmp_path, name, text, message):
    assert refusal(tmp_path, name, text).startswith(message)
