"""Ctrl-C at any moment ends the call, and leaves the engine as good as before."""

import os
import random
import re
import signal
import sys
from dataclasses import replace

import pytest
from harness import close

import sqlve
from sqlve import Factor, Model

TRIES = int(os.environ.get("SQLVE_EXAMPLES", "20"))
WATCHED = re.compile(r"sqlve.engines|psycopg|threading|concurrent")
HOPS = "SELECT x, y, 1 + x AS p FROM generate_series(0, 1) AS l(x), generate_series(0, 1) AS r(y)"


@pytest.fixture
def ask(database, loopy):
    """A question with statements that run side by side, on a table and on factors in memory."""
    database.elsewhere(f"DROP TABLE IF EXISTS hops; CREATE TABLE hops AS {HOPS}")
    database.engine.tuning = replace(database.engine.tuning, small_work=0)
    model = Model([*loopy.factors[:3], Factor.weights("hops", ["x", "y"])])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: sqlve.probability(model, {"x": 1}, engine=database.engine)
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


def with_ctrl_c(ask, moment):
    """Send the signal as that many functions have been called or have returned. Gives how many were."""
    seen = 0

    def watch(frame, event, _):
        nonlocal seen
        seen += event in ("call", "c_return") and bool(WATCHED.search(frame.f_code.co_filename))
        if seen == moment:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

    sys.setprofile(watch)
    try:
        ask()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return seen


# Python discards what is raised inside a finalizer.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_random_moments(database, ask):
    moments, draws = with_ctrl_c(ask, -1), random.Random(1)
    for _ in range(TRIES):
        with_ctrl_c(ask, draws.randrange(1, moments))
        assert database.leftovers() == []
    assert ask() == close(2 / 3)
