"""The tree of an order, and the passes down it."""

from collections import Counter

import pytest
from networks import chain, dense, grid, star, upward

from sqlve.planning.passes import Downward, decode
from sqlve.planning.steps import Op, postorder, steps_of

SHAPES = pytest.mark.parametrize("scopes", [chain(8), star(8), grid(3)], ids=["chain", "star", "grid"])


def factors(relation):
    """How often each leaf is multiplied in."""
    return sum(map(factors, relation.inputs), Counter()) if relation.inputs else Counter([relation])


@SHAPES
def test_a_tree_takes_each_factor_and_eliminates_each_variable_once(scopes):
    network = dense(scopes)
    steps = steps_of(postorder([root := upward(network)]))
    assert factors(root) == Counter(network.leaves)
    assert sorted(v for step in steps for v in step.cluster - step.scope) == list(range(len(network.names)))
    assert max(len(step.inputs) for step in steps) == 2


@SHAPES
def test_the_message_to_a_node_holds_all_that_is_not_under_it(scopes):
    network = dense(scopes)
    down = Downward(root := upward(network), network, Op.SUM)
    for node in postorder([root]):
        message = down.to(node)
        assert message is None or message.scope <= node.scope
        assert factors(node) + (factors(message) if message else Counter()) == Counter(network.leaves)


@SHAPES
def test_each_marginal_holds_the_whole_model(scopes):
    network = dense(scopes)
    variables = range(len(network.names))
    beliefs = Downward(upward(network), network, Op.SUM).marginals(variables)
    assert {v: belief.scope for v, belief in beliefs.items()} == {v: {v} for v in variables}
    assert all(factors(belief) == Counter(network.leaves) for belief in beliefs.values())


def test_the_marginals_of_a_hubs_neighbors_take_linear_work():
    network = dense(star(500))
    beliefs = Downward(upward(network), network, Op.SUM).marginals(range(501))
    assert sum(len(step.inputs) for step in steps_of(postorder(beliefs.values()))) < 10 * 500


@SHAPES
def test_decoding_picks_each_variable_once_given_earlier_picks(scopes):
    network, picked = dense(scopes), []
    for pick in decode(upward(network, Op.MAX), Op.MAX):
        assert pick.on <= (pick.given.scope if pick.given else set()) <= set(picked)
        picked += pick.scope - pick.on
    assert sorted(picked) == list(range(len(network.names)))
