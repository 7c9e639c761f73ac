"""Orders and their widths on graphs whose treewidth is known."""

from itertools import combinations

import pytest
from networks import chain, dense, grid, star

from sqlve.planning.orders.heuristics import heuristic_order, primal_graph, remove_ears
from sqlve.planning.steps import Op, postorder, steps_of
from sqlve.planning.trees import bucket_steps

HEURISTICS = ["min_fill", "weighted_min_fill", "min_neighbors", "min_weight", "max_cardinality"]
GRAPHS = {
    "chain": (chain(9), 1),
    "star": (star(9), 1),
    "cycle": ([*chain(9), (0, 8)], 2),
    "clique": (list(combinations(range(5), 2)), 4),
    "band": ([(at, at + 1, at + 2, at + 3) for at in range(8)], 3),
}


def ordered(heuristic, scopes, last=()):
    network = dense(scopes)
    phases = {variable: int(variable in last) for variable in range(len(network.names))}
    return heuristic_order(heuristic, primal_graph(scopes), network.sizes, phases)


def width(scopes, order):
    root = bucket_steps(dense(scopes), order, dict.fromkeys(order, Op.SUM), Op.SUM)
    assert not root.scope
    return max(len(step.cluster) for step in steps_of(postorder([root]))) - 1


@pytest.mark.parametrize("heuristic", HEURISTICS)
@pytest.mark.parametrize(("scopes", "treewidth"), GRAPHS.values(), ids=GRAPHS)
def test_each_heuristic_finds_the_treewidth(heuristic, scopes, treewidth):
    assert width(scopes, ordered(heuristic, scopes)) == treewidth


def test_min_fill_finds_the_treewidth_of_a_small_grid():
    assert width(grid(4), ordered("min_fill", grid(4))) == 4


@pytest.mark.parametrize("heuristic", HEURISTICS)
def test_a_hub_that_must_go_first_joins_all_its_neighbors(heuristic):
    order = ordered(heuristic, star(5), last=range(5))
    assert (order[0], width(star(5), order)) == (5, 5)


def test_ears_come_off_until_only_a_cycle_is_left():
    order, rest = remove_ears(map(frozenset, [*chain(6), (0, 2)]), lambda variable: True)
    assert order == [5, 4, 3]
    assert sorted(map(sorted, rest)) == [[0, 1], [0, 2], [1, 2]]
