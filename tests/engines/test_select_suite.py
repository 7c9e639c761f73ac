"""The tests of every verb, each exported as one SELECT."""

import pytest
from test_properties import *  # noqa: F403


@pytest.fixture(scope="session")
def bench(one_select):
    return one_select
