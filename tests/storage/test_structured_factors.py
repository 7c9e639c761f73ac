"""Factors that are given by their arguments, in saved models and in `model.toml`."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from harness import close

import sqlve
from sqlve import Factor, InputError, Model


@pytest.mark.parametrize(
    "states",
    [
        ["no", "sí"],
        [0, 2**70],
        [0.5, float("inf")],
        [Decimal("0.10"), Decimal("2.50")],
        [date(2024, 2, 29), date(1999, 1, 1)],
        [datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (5, 6)],
    ],
)
def test_saved_arguments_keep_the_types_of_their_states(states, tmp_path):
    factors = [
        Factor.decision("d", states),
        Factor.noisy_or("or", {"d": 0.3}, 0.1, states, name="either"),
        Factor.noisy_max("max", states, {"or": {states[1]: {states[1]: 1}}}),
    ]
    sqlve.write(Model(factors), tmp_path / "m.duckdb")
    for saved, factor in zip(sqlve.read(tmp_path / "m.duckdb").factors, factors, strict=True):
        assert repr(saved) == repr(factor)
        assert repr(saved.source.arguments(saved.scope)) == repr(factor.source.arguments(factor.scope))


def described(tmp_path, text):
    (path := tmp_path / "model.toml").write_text(text)
    return path


def test_the_keys_of_a_description_are_read_as_states(tmp_path):
    path = described(
        tmp_path,
        """
        domains = { dose = [0, 5] }
        [[factors]]
        kind = "noisy_max"
        child = "pain"
        states = [0, 1]
        causes = { dose = { 5 = { 0 = 0.25, 1 = 0.75 } } }
        [[factors]]
        kind = "noisy_or"
        child = "cry"
        states = [0, 1]
        causes = { pain = 0.5 }
        leak = 0.2
        """,
    )
    assert sqlve.probability(sqlve.read(path), {"cry": 1}, evidence={"dose": 5}) == close(0.5)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('kind = "decision"\nname = "d"', "needs states"),
        ('kind = "decision"\nname = "d"\nstates = [1]\nscope = ["d"]', "no key 'scope'"),
        ('kind = "noisy_or"\nchild = "c"\ncauses = { a = "high" }', "needs a probability"),
    ],
)
def test_a_wrong_description_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=f"factor 1: .*{message}"):
        sqlve.read(described(tmp_path, f"[[factors]]\n{keys}"))
