"""Looking at a model and intervening in it, on the command line."""

from pathlib import Path

import pytest

import sqlve


@pytest.fixture
def files(cli, weather):
    sqlve.write(weather, "rain.bif")
    factor = "[[factors]]\nsql = 'SELECT range AS n, 0.001 AS p FROM range(1000)'\nscope = ['n']\nchild = 'n'"
    Path("model.toml").write_text(factor)


def test_show_prints_a_table_or_lists_the_factors(cli, files):
    assert cli("show", "rain.bif", "rain").splitlines() == ["P(rain)", "rain    p", "yes   0.2", "no    0.8"]
    assert cli("show", "rain.bif").splitlines()[2].split() == ["wet", "weights", "rain,", "wet"]


def test_a_long_table_is_cut_short_as_text_but_whole_in_a_file(cli, files):
    assert cli("show", "model.toml", "n").splitlines()[-2:] == ["199  0.001", "... and more rows"]
    cli("show", "model.toml", "n", "-o", "n.csv")
    assert len(Path("n.csv").read_text().splitlines()) == 1001


def test_do_takes_a_distribution(cli, files):
    words = ["--do", "rain=yes:0.25", "--do", "rain=no:0.75"]
    assert float(cli("probability", "rain.bif", "wet=yes", *words)) == pytest.approx(0.3)
    assert float(cli("probability", "rain.bif", "wet=yes", "--do", "rain=yes:1")) == pytest.approx(0.9)


def test_do_reads_states_in_the_type_that_the_engine_has(cli, files):
    assert float(cli("probability", "model.toml", "n > 6", "--do", "n=7")) == 1
    words = ["--do", "n=7:0.25", "--do", "n=3:0.75"]
    assert float(cli("probability", "model.toml", "n > 6", *words)) == pytest.approx(0.25)
