"""The tests of every verb, on Spark. They are slow, so they run only if `SQLVE_SPARK_SUITE` is set."""

import os

import pytest
from test_properties import *  # noqa: F403
from test_properties_trees import *  # noqa: F403
from test_score_properties import test_each_row_is_scored_as_if_alone  # noqa: F401

pytestmark = pytest.mark.skipif(
    not os.environ.get("SQLVE_SPARK_SUITE"), reason="SQLVE_SPARK_SUITE is not set"
)


@pytest.fixture(scope="session")
def bench(spark):
    return spark
