"""Decompositions and calibrated trees against the oracle."""

from fractions import Fraction

import oracle
import pytest
from harness import Question, by_key, close, close_cost, close_log, tuples, typed
from hypothesis import strategies as st
from strategies import EVERY_KIND, cases, eliminating_last, observations, subsets
from ways import for_all

import sqlve

pytestmark = pytest.mark.engines("postgres", "spark")

# For each task: its semiring and the column of its beliefs.
TASKS = {
    "probability": ("sum_product", "probability"),
    "max": ("max_product", "log_value"),
    "cost": ("min_sum", "cost"),
    "count": ("count", "count"),
    "consistency": ("boolean", None),
}


def check_decomposition(tree, network):
    edges = list(tree.separators)
    assert set().union(*tree.clusters) == set(network.domains)
    for factor in network.factors:
        assert any(set(factor.scope) <= cluster for cluster in tree.clusters)
    for (left, right), separator in tree.separators.items():
        assert separator == tree.clusters[left] & tree.clusters[right]
    for name in network.domains:
        holders = {at for at, cluster in enumerate(tree.clusters) if name in cluster}
        reached = {min(holders)}
        for _ in holders:
            reached |= {at for edge in edges if reached & set(edge) for at in edge} & holders
        assert reached == holders
    assert len(edges) < len(tree.clusters)


def check_calibrated(tree, task, case, found):
    network = case.network
    semiring, column = TASKS[task]
    marginalize = oracle.SEMIRINGS[semiring][0]
    near = {"probability": close, "max": close_log, "cost": lambda cost: close_cost(cost, network)}.get(
        task, int
    )
    total = oracle.eliminate(found, [], semiring)[()]
    assert Fraction(tree.total) == (close_log(total) if task == "probability" else near(total))

    def exact(names):
        return (
            oracle.posterior(found, names)
            if task == "probability"
            else oracle.eliminate(found, names, semiring)
        )

    def check(belief, names):
        expected = exact(names)
        assert set(belief) <= set(expected)
        # Only a probability can be too small to list.
        assert {key: belief.get(key, 0) for key in expected} == {k: near(v) for k, v in expected.items()}
        assert task == "probability" or len(belief) == len(expected)

    def belief(names):
        rows = typed(case, names, tuples(tree.belief(names), names, column))
        return by_key([(*row[: len(names)], Fraction(row[-1]) if column else True) for row in rows])

    for at, cluster in enumerate(tree.clusters):
        if not (names := sorted(cluster)):
            continue
        cells = belief(names)
        check(cells, names)
        # The empty separator gives the normalizing constant.
        for shared in [[], *(sorted(separator) for edge, separator in tree.separators.items() if at in edge)]:
            pairs = (
                (tuple(key[names.index(name)] for name in shared), value) for key, value in cells.items()
            )
            check(oracle.collapse(pairs, marginalize), shared)
    first = [next(iter(network.domains))]
    check(belief(first), first)


@pytest.mark.live
@for_all
def test_calibrate(bench, way, data):
    case = data.draw(cases(way, EVERY_KIND))
    max_separator = data.draw(st.sampled_from([None, None, 0, 1, 2]))
    valued = ["cost"] * 2 if case.network.has_costs else ["probability", "max", "probability"]
    task, question = data.draw(st.sampled_from([*valued, "count", "consistency"])), Question(bench, case)
    if question.refuses_bound("calibrate", task) or question.impossible("calibrate", task):
        return
    tree = question.ask("calibrate", task, max_separator=max_separator)
    check_decomposition(tree, case.network)
    assert set(tree.messages) == {way for edge in tree.separators for way in (tuple(edge), tuple(edge)[::-1])}
    assert max_separator is None or all(len(shared) <= max_separator for shared in tree.separators.values())
    check_calibrated(tree, task, case, question.found)

    evidence = data.draw(observations(case.network.domains))
    if found := oracle.solutions(case.network, evidence):
        check_calibrated(tree.with_evidence(evidence), task, case, found)


@pytest.mark.live
@for_all
def test_calibrate_for_marginal_map(bench, way, data):
    case = data.draw(cases(way))
    names = data.draw(subsets(case.names, 1))
    question = Question(bench, eliminating_last(case, names))
    if question.impossible("calibrate", "map", variables=names):
        return
    tree = question.ask("calibrate", "map", variables=names)
    weights = oracle.eliminate(question.found, names, "sum_product")
    assert tree.total == close_log(max(weights.values()))
    expected = oracle.collapse(((key[:1], weight) for key, weight in weights.items()), max)
    belief = by_key(typed(case, names[:1], tuples(tree.belief(names[:1]), names[:1], "log_value")))
    assert belief == {key: close_log(weight) for key, weight in expected.items()}


@for_all
def test_trees_of_an_order(bench, way, data):
    case = data.draw(cases(way, EVERY_KIND))
    max_separator = data.draw(st.integers(0, 2))
    model, network = Question(bench, case).model, case.network
    clusters = set(map(frozenset, oracle.bucket_tree(network, case.permutation)[0]))
    buckets, joined = sqlve.bucket_tree(model, case.permutation), sqlve.join_tree(model, case.permutation)
    merged = buckets.merged(max_separator)
    for tree in (buckets, joined, merged):
        check_decomposition(tree, network)
    assert set(buckets.clusters) == clusters
    assert set(joined.clusters) == {one for one in clusters if not any(one < other for other in clusters)}
    assert buckets.width == joined.width == max(map(len, clusters)) - 1
    assert all(len(shared) <= max_separator for shared in merged.separators.values())
