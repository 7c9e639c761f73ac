"""Orders that sweep a graph, and the search that tries them."""

from random import Random

import pytest
from networks import chain, dense, grid

from sqlve.planning.costs import Tuning
from sqlve.planning.orders import search
from sqlve.planning.orders.heuristics import primal_graph
from sqlve.planning.orders.sweeps import sweep_order
from sqlve.planning.steps import Op, postorder


def shuffled_grid(side):
    numbers = Random(side).sample(range(side * side), side * side)
    return [(numbers[one], numbers[other]) for one, other in grid(side)]


def summing(scopes):
    network = dense(scopes)
    ops = dict.fromkeys(range(len(network.names)), Op.SUM)
    return search.Elimination(network, ops, frozenset(), Op.SUM, Tuning())


def width(root):
    return max(len(relation.scope) for relation in postorder([root]))


@pytest.mark.parametrize("patience", search.PATIENCES)
def test_a_sweep_of_a_grid_is_as_wide_as_its_side(patience):
    elimination = summing(scopes := shuffled_grid(12))
    assert width(elimination.tree(sweep_order(primal_graph(scopes), elimination.phases, patience))) == 12


def test_a_sweep_keeps_to_phases_and_reaches_every_component():
    graph = primal_graph([*chain(5), (5, 6), (7,)])
    order = sweep_order(graph, {0: 1, 1: 0, 3: 0, 4: 0, 5: 1, 6: 0, 7: 0}, 2)
    assert (set(order[:5]), set(order[5:])) == ({1, 3, 4, 6, 7}, {0, 5})


def test_the_search_sweeps_even_when_it_has_little_time(monkeypatch):
    monkeypatch.setattr(search, "LONGEST_SEARCH", 0.8)
    order, root = summing(shuffled_grid(26)).search(passes=1)
    assert (sorted(order), width(root)) == (list(range(26 * 26)), 26)
