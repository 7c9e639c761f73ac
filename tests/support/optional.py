from importlib.util import find_spec

import pytest


def require(library):
    """Skip without it. It is not imported here, since pyAgrum crashes if its warnings are errors."""
    if find_spec(library) is None:
        pytest.skip(f"needs {library}")
