"""The tests of every verb, each exported as a script and run on Trino."""

import pytest
from test_edge_cases import test_awkward_names  # noqa: F401
from test_properties import *  # noqa: F403


@pytest.fixture(scope="session")
def bench(trino):
    return trino
