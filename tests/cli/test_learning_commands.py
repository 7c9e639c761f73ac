"""`fit` and `learn` on the command line, with bins."""

from pathlib import Path

import pytest

import sqlve


@pytest.fixture
def trips(cli):
    lines = [f"{at},{at % 50 - 9.5},{'late' if at % 50 >= 25 else 'fine'}" for at in range(200)]
    Path("trips.csv").write_text("\n".join(["id,delay,verdict", *lines]), encoding="utf-8")
    return "trips.csv"


def test_learn_prints_the_arcs_and_writes_the_network(cli, trips):
    printed = cli("learn", trips, "verdict", "--bins", "delay=15,", "-o", "m.bif")
    assert printed.splitlines() == ["delay", "verdict <- delay"]
    assert sqlve.read("m.bif").bins == {"delay": [15]}
    assert "0.995" in cli("query", "m.bif", "verdict", "-e", "delay=20.5")
    assert "0.995" in cli("query", "m.bif", "verdict", "--do", "delay=-3")
    forbidden = cli("learn", trips, "--forbid", "delay", "verdict", "--method", "tree", "-o", "m.bif")
    assert "verdict <-" not in forbidden
    assert "is an input" in cli.error(2, "learn", trips, "-o", trips)
    assert "NAME=COUNT" in cli.error(2, "learn", trips, "--bins", "delay", "-o", "m.bif")


def test_fit_takes_bins_from_the_structure_or_an_option(cli, trips):
    Path("s.toml").write_text('[parents]\nverdict = ["delay"]\n[bins]\ndelay = [-0.5, 15]', encoding="utf-8")
    cli("fit", "s.toml", trips, "-o", "m.duckdb")
    assert sqlve.read("m.duckdb").bins == {"delay": [-0.5, 15]}
    cli("fit", "s.toml", trips, "--bins", "delay=2", "-o", "m.bif")
    assert sqlve.read("m.bif").bins == {"delay": [15]}


def test_a_described_model_has_bins_and_can_gain_experience(cli, trips):
    Path("p.csv").write_text('delay,p\n"[0, inf)",0.5\n"(-inf, 0)",0.5\n', encoding="utf-8")
    described = '[bins]\ndelay = [0]\n[[factors]]\nsource = "p.csv"\nscope = ["delay"]\nchild = "delay"'
    Path("model.toml").write_text(described, encoding="utf-8")
    assert sqlve.score(sqlve.read("model.toml"), trips).totals["ok"] == 200
    cli("fit", "model.toml", trips, "--experience", 200, "-o", "m.bif")
    assert sqlve.probability(sqlve.read("m.bif"), {"delay": -1}) == pytest.approx((100 + 40) / 400)
