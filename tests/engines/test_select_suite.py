"""A verb of each shape, exported as one SELECT."""

import pytest
from test_properties import test_best, test_counts, test_mpe, test_probability  # noqa: F401


@pytest.fixture(scope="session")
def bench(one_select):
    return one_select
