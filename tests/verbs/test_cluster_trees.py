"""Tree decompositions and calibrated trees."""

import itertools
import math
from dataclasses import replace
from itertools import pairwise

import pyarrow as pa
import pytest
from harness import close, store, tuples

import sqlve
from sqlve import Factor, InputError, Model

pytestmark = pytest.mark.engines("postgres")

CLIQUES = [["A", "B", "D"], ["A", "B", "C"], ["B", "C", "F"], ["F", "G"]]
PATH = [(0, 1), (1, 2), (2, 3)]
PACE = "c vertices are A B C D F G\ns td 4 3 6\nb 1 1 2 4\nb 2 1 2 3\nb 3 2 3 5\nb 4 5 6\n1 2\n2 3\n3 4\n"


def conditional(scope, *chances):
    return Factor.from_array(
        dict.fromkeys(scope, (0, 1)), [x for p in chances for x in (1 - p, p)], scope[-1]
    )


def belief(tree, name):
    return dict(tuples(tree.belief([name]), [name], "probability"))


def test_a_join_tree_has_the_maximal_cliques(loopy):
    tree = sqlve.join_tree(loopy, list("GDFBCA"))
    assert (set(tree.clusters), tree.width) == (set(map(frozenset, CLIQUES)), 2)
    assert sorted(map(sorted, tree.separators.values())) == [["A", "B"], ["B", "C"], ["F"]]
    assert len(sqlve.bucket_tree(loopy, list("GDFBCA")).clusters) == 6


def test_an_acyclic_model_is_its_own_join_tree():
    scopes = ["abc", "bcd", "cde", "cf", "eg"]
    model = Model(Factor.from_array(dict.fromkeys(scope, (0, 1)), [1] * 2 ** len(scope)) for scope in scopes)
    assert set(sqlve.join_tree(model).clusters) == set(map(frozenset, scopes))


def test_merging_bounds_the_separators(loopy, engine):
    tree = sqlve.Decomposition(CLIQUES, PATH)
    assert set(tree.merged(2).clusters) == set(tree.clusters)
    assert set(tree.merged(1).clusters) == {frozenset("ABCDF"), frozenset("FG")}
    calibrated = sqlve.calibrate(loopy, "count", max_separator=1, order=tree, engine=engine)
    assert (set(calibrated.clusters), calibrated.total) == (set(tree.merged(1).clusters), 64)
    assert [len(message) for message in calibrated.messages.values()] == [2, 2]


def test_a_pace_file_is_an_order(loopy, engine, tmp_path):
    (tmp_path / "loopy.td").write_text(PACE)
    tree = sqlve.read_decomposition(tmp_path / "loopy.td", loopy)
    assert tree.clusters == tuple(map(frozenset, CLIQUES))
    assert sorted(map(sorted, tree.edges)) == list(map(list, PATH))
    assert sqlve.explain(loopy, "mpe", order=tree, engine=engine).width == 2
    assert sqlve.marginals(loopy, order=tree, engine=engine)["B"][True] == close(0.35)


@pytest.mark.parametrize(
    ("old", "new", "culprit"),
    [
        ("b 4 5 6", "b 4 5", r"\bG\b"),
        ("b 1 1 2 4", "b 1 1 4", r"\bD\b"),
        ("b 4 5 6", "b 4 4 5 6", r"\bD\b"),
        ("b 4 5 6", "b 4 5 6 7", r"\b7\b"),
        ("3 4\n", "3 4\n1 4\n", "cycle|tree"),
        ("b 4 5 6", "b four", "line"),
    ],
    ids=[
        "variable left out",
        "scope not covered",
        "running intersection",
        "no such vertex",
        "cycle",
        "syntax",
    ],
)
def test_a_wrong_pace_file_is_refused(loopy, engine, tmp_path, old, new, culprit):
    (tmp_path / "wrong.td").write_text(PACE.replace(old, new))
    with pytest.raises(InputError, match=culprit):
        sqlve.mpe(loopy, order=sqlve.read_decomposition(tmp_path / "wrong.td", loopy), engine=engine)


@pytest.mark.parametrize(
    ("clusters", "edges", "culprit"),
    [
        (CLIQUES, [(0, 1), (1, 3), (3, 2)], r"\b[BC]\b"),
        (CLIQUES, [(0, 1), (1, 2)], r"\bF\b"),
        ([*CLIQUES[:3], ["F", "G", "Z"]], PATH, r"\bZ\b"),
        (CLIQUES, [*PATH, (3, 9)], r"\b9\b"),
    ],
    ids=["running intersection", "missing edge", "unknown variable", "unknown cluster"],
)
def test_a_wrong_decomposition_is_refused(loopy, engine, clusters, edges, culprit):
    with pytest.raises(InputError, match=culprit):
        sqlve.calibrate(loopy, "max", order=sqlve.Decomposition(clusters, edges), engine=engine)


def test_a_polytree_passes_pearls_messages(any_engine):
    factors = [conditional("a", 0.3), conditional("ab", 0.2, 0.7), conditional("c", 0.4)]
    model = Model([*factors, conditional("bcd", 0.1, 0.5, 0.6, 0.9), conditional("de", 0.2, 0.8)])
    order = sqlve.join_tree(model)
    tree = sqlve.calibrate(model, "probability", evidence={"e": 1}, order=order, engine=any_engine)
    assert sorted(map(sorted, tree.clusters)) == [list("ab"), list("bcd"), list("de")]

    def ratio(source, target, name):
        message = tree.messages[
            tree.clusters.index(frozenset(source)), tree.clusters.index(frozenset(target))
        ]
        [column] = set(message.to_rows()[0]) - {name}
        values = dict(tuples(message, [name], column))
        return math.exp(values[1] - values[0]) if column == "log_value" else values[1] / values[0]

    # Towards a child goes the prior of the parent, and towards a parent the likelihood of the evidence.
    assert ratio("ab", "bcd", "b") == close(0.35 / 0.65)
    assert ratio("bcd", "de", "d") == close(0.421 / 0.579)
    assert ratio("de", "bcd", "d") == close(0.8 / 0.2)
    assert ratio("bcd", "ab", "b") == close((0.2 + 0.6 * 0.72) / (0.2 + 0.6 * 0.26))
    assert tree.total == close(math.log(0.2 + 0.6 * 0.421))


def test_new_evidence_recomputes_only_the_messages_that_it_reaches(any_engine):
    pairs = ["ab", "bc", "cd", "de"]
    model = Model([conditional("a", 0.5), *(conditional(pair, 0.1, 0.9) for pair in pairs)])
    order = sqlve.Decomposition(list(map(list, pairs)), PATH)
    prior = sqlve.calibrate(model, "probability", order=order, engine=any_engine)
    at = [prior.clusters.index(frozenset(pair)) for pair in pairs]
    forward, backward = set(pairwise(at)), set(pairwise(reversed(at)))

    first = prior.with_evidence({"a": 1})
    assert (set(first.recomputed), belief(first, "e")[1]) == (forward, close(0.5 + 0.5 * 0.8**4))
    both = first.with_evidence({"a": 1, "e": 0})
    assert (set(both.recomputed), belief(both, "c")[1]) == (backward, close(0.5))
    assert not both.with_evidence({"a": 1, "e": 0}).recomputed
    last = both.with_evidence({"e": 0})
    assert (set(last.recomputed), belief(last, "a")[0]) == (forward, close(0.5 + 0.5 * 0.8**4))
    assert belief(prior, "e")[1] == close(0.5)


def test_evidence_can_be_withdrawn_and_can_be_impossible(engine):
    model = Model([conditional("a", 0.25), conditional("ab", 0, 1), conditional("bc", 0, 1)])
    tree = sqlve.calibrate(model, "probability", evidence={"a": 1}, engine=engine)
    assert belief(tree, "c") == {1: close(1)}
    with pytest.raises(sqlve.Impossible):
        tree.with_evidence({"a": 1, "c": 0})
    assert belief(tree.with_evidence({}), "c") == {0: close(0.75), 1: close(0.25)}


def test_consistency_leaves_each_cluster_its_minimal_relation(any_engine):
    model = Model(map(Factor.where, ["a < b", "b < c"]), dict.fromkeys("abc", range(4)))
    tree = sqlve.calibrate(model, "consistency", engine=any_engine)
    rows = sorted(tree.belief(["a", "b"]).to_rows(), key=str)
    assert (rows, tree.total) == ([{"a": 0, "b": 1}, {"a": 0, "b": 2}, {"a": 1, "b": 2}], True)


def test_a_belief_must_lie_inside_one_cluster(loopy, engine):
    tree = sqlve.calibrate(loopy, "probability", order=sqlve.Decomposition(CLIQUES, PATH), engine=engine)
    with pytest.raises(InputError, match="cluster"):
        tree.belief(["A", "G"])


@pytest.mark.parametrize("failing", range(4))
def test_a_tree_still_answers_after_an_interrupted_question(loopy, monkeypatch, failing):
    with sqlve.connect() as engine:
        engine.tuning = replace(engine.tuning, small_work=4)
        tree, insert, calls = sqlve.calibrate(loopy, engine=engine), engine.insert, itertools.count()

        def interrupted(*arguments):
            if next(calls) == failing:
                raise KeyboardInterrupt
            return insert(*arguments)

        monkeypatch.setattr(engine, "insert", interrupted)
        with pytest.raises(KeyboardInterrupt):
            for state in True, False, True, False:
                tree.with_evidence({"G": state}).belief(["A"])
        expected = sqlve.query(loopy, ["A"], evidence={"G": True}).to_rows()
        found = tree.with_evidence({"G": True}).belief(["A"]).to_rows()
        assert [row["probability"] for row in found] == pytest.approx(
            [row["probability"] for row in expected]
        )


@pytest.mark.parametrize(
    ("task", "expected"),
    [("probability", 0.26), ("max", math.log(0.18)), ("count", 2), ("consistency", 0), ("cost", 4)],
)
def test_calibration_exports_each_belief(bench, weather, task, expected):
    rows = {"rain": ["yes", "no", "no"], "wet": ["yes", "yes", "no"], "cost": [7, 4, 1]}
    model = Model([Factor.costs(rows, ["rain", "wet"])]) if task == "cost" else weather
    beliefs = {(name, state): value for name, state, value in bench.script(model, "calibrate", task)}
    assert beliefs["wet", "yes"] == pytest.approx(expected)


def test_a_constraint_that_nothing_meets_beside_a_long_one_is_impossible(engine):
    factors = [Factor.where("a = 1 OR b = 1 OR c = 1 OR d = 1"), Factor.where("a < 0")]
    for listed in factors, factors[::-1]:
        with pytest.raises(sqlve.Impossible, match="a < 0"):
            sqlve.calibrate(Model(listed, dict.fromkeys("abcd", range(3))), "count", engine=engine)


@pytest.mark.parametrize("max_separator", [None, 1, 0])
def test_explain_shows_and_exports_the_tree_that_is_calibrated(bench, loopy, engine, max_separator):
    options = {"max_separator": max_separator, "evidence": {"G": True}, "engine": engine}
    tree = sqlve.calibrate(loopy, "probability", **options)
    plan = sqlve.explain(loopy, "calibrate", "probability", analyze=True, **options)
    assert set(plan.cliques) == set(tree.clusters)
    assert f"Induced width: {max(map(len, tree.clusters)) - 1}" in repr(plan)
    exported = {(name, state): p for name, state, p in bench.run(plan)}
    for name in loopy.variables:
        for state, p in tuples(tree.belief([name]), [name], "probability"):
            assert exported[name, str(state).lower()] == close(p)


def test_a_tree_keeps_its_beliefs_when_a_large_table_changes(bench):
    def fill(*weights):
        store(bench.connection, "drifting", pa.table({"a": [0, 1], "b": [0, 1], "p": weights}))

    fill(1.0, 3.0)
    tree = sqlve.calibrate(Model([Factor.weights("drifting", ["a", "b"])]), engine=bench.tuned("labels"))
    fill(3.0, 1.0)
    assert tuples(tree.belief(["b"]), "b", "probability") == [(0, close(0.25)), (1, close(0.75))]
    assert tree.with_evidence({"a": 1}).total == close(math.log(3))
