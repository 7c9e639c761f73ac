"""The tests of every verb, on Spark. An example takes seconds, so keep `SQLVE_EXAMPLES` low."""

import pytest
from test_properties import *  # noqa: F403
from test_properties_trees import *  # noqa: F403
from test_score_properties import test_each_row_is_scored_as_if_alone  # noqa: F401


@pytest.fixture(scope="session")
def bench(spark):
    return spark
