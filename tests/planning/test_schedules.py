"""How steps are grouped into statements, and which variables become lanes."""

import pytest
from networks import chain, dense, grid, upward

from sqlve.planning.costs import Tuning
from sqlve.planning.lanes import choose_lanes
from sqlve.planning.schedule import schedule
from sqlve.planning.steps import postorder, steps_of


def planned(scopes):
    network = dense(scopes)
    return steps_of(postorder([upward(network)])), network


@pytest.mark.parametrize("tuning", [Tuning(), Tuning(levels=1), Tuning(small_work=16), Tuning(small_work=0)])
def test_each_step_runs_once_and_after_its_inputs(tuning):
    steps, network = planned(grid(4))
    done = list(network.leaves)
    for level in (level for statement in schedule(steps, network, tuning) for level in statement.levels):
        assert all(need in done for step in level for need in step.needs)
        done += level
    assert (set(steps_of(done)), len(steps_of(done))) == (set(steps), len(steps))


def test_small_steps_share_a_statement_and_large_ones_do_not():
    steps, network = planned(chain(50))
    assert len(schedule(steps, network, Tuning())) == 1
    assert len(schedule(steps, network, Tuning(small_work=0))) == len(steps)


@pytest.mark.parametrize("most", [2, 4, 16])
def test_no_table_gets_more_lanes_than_allowed(most):
    steps, network = planned(grid(5))
    lanes = choose_lanes(steps, (), network, Tuning(lane_price=0, max_lanes=most))
    assert max(network.cells(step.scope & lanes) for step in steps) == most


def test_lanes_are_chosen_only_where_they_save_time():
    for side, pays in (3, False), (18, True):
        steps, network = planned(grid(side))
        assert bool(choose_lanes(steps, (), network, Tuning())) is pays
