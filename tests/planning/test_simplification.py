"""What the planner removes from a network before it orders the variables."""

from networks import network_of, table

from sqlve.model import Kind
from sqlve.planning.costs import Tuning
from sqlve.planning.rewrites.simplify import prune_barren, simplify

LESS = [(a, b) for a in range(3) for b in range(3) if a < b]


def simplified(*scopes):
    network = network_of([table(scope, LESS) for scope in scopes], states=3)
    simplify(network, Tuning(), set(range(len(network.names))))
    return network


def test_propagation_fixes_the_variables_that_have_one_state_left():
    assert simplified((0, 1), (1, 2)).observed == {0: 0, 1: 1, 2: 2}


def test_propagation_rules_out_the_states_without_support():
    network = simplified((0, 1))
    assert [network.codes(variable).tolist() for variable in (0, 1)] == [[0, 1], [1, 2]]


def test_propagation_finds_a_contradiction():
    assert simplified((0, 1), (1, 2), (2, 3)).wiped_out is not None


def test_only_the_ancestors_of_the_needed_variables_stay():
    pairs = [(0, 0), (0, 1), (1, 0), (1, 1)]
    arcs = [(0, 1), (1, 2), (2, 3), (0, 4)]
    network = network_of([table(arc, pairs, Kind.WEIGHTS, child=arc[1]) for arc in arcs])
    prune_barren(network, {2})
    assert [leaf.variables for leaf in network.leaves] == [(0, 1), (1, 2)]
