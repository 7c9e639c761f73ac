"""The tests of every verb, on PostgreSQL. Scripts go through psql."""

import pytest
from test_cluster_trees import *  # noqa: F403
from test_constraints import *  # noqa: F403
from test_costs import *  # noqa: F403
from test_edge_cases import *  # noqa: F403
from test_fit import *  # noqa: F403
from test_properties import *  # noqa: F403
from test_properties_trees import *  # noqa: F403
from test_score import *  # noqa: F403
from test_score_properties import *  # noqa: F403

import sqlve
from sqlve import Factor, Model


@pytest.fixture(scope="session")
def bench(postgres):
    return postgres


def test_counts_are_exact_at_any_size(bench, engine):
    """Here a script's count has no limit either."""
    path = Model(
        [Factor.where(f"x{at} <> x{at + 1}") for at in range(89)], {f"x{at}": range(4) for at in range(90)}
    )
    assert sqlve.count(path, engine=engine) == 4 * 3**89
    assert sqlve.counts(path, ["x5"], engine=engine)["x5"] == dict.fromkeys(range(4), 3**89)
    assert bench.script(path, "count") == [(4 * 3**89,)]
