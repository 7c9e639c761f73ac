"""Where a layout puts each variable."""

import pytest
from networks import chain, dense, grid, upward

from sqlve.compiler.steps.layout import Layout
from sqlve.planning.steps import postorder, steps_of


def packed(network, word_bits):
    clusters = [step.cluster for step in reversed(steps_of(postorder([upward(network)])))]
    return Layout.packed(network, clusters, word_bits), clusters


@pytest.mark.parametrize("word_bits", [3, 7, 62])
def test_variables_that_meet_share_no_bits(word_bits):
    layout, clusters = packed(dense(grid(5), states=5), word_bits)
    for cluster in clusters:
        masks = layout.masks(cluster).values()
        assert sum(mask.bit_count() for mask in masks) == 3 * len(cluster)
        assert all(mask < 2**word_bits for mask in masks)


def test_a_long_chain_reuses_the_bits_of_one_word():
    assert packed(dense(chain(200)), 62)[0].words == 1


def test_a_variable_without_codes_keeps_a_column_of_labels():
    network = dense(chain(3))
    network.domains[1].coded = False
    layout, _ = packed(network, 62)
    assert (set(layout.labelled), set(layout.fields)) == ({1}, {0, 2})
