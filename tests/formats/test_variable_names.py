"""A DIMACS file's names work wherever its numbers do."""

import pickle
from pathlib import Path

import pytest
from format_samples import load

import sqlve
from sqlve import Factor, InputError

FEATURES = "c 1 USB\nc 2 usb-hub\np cnf 3 2\n1 -2 0\n2 3 0\n"


@pytest.fixture
def model(tmp_path):
    return pickle.loads(pickle.dumps(load(tmp_path, "a.dimacs", FEATURES)))


@pytest.mark.parametrize(
    ("comments", "names"),
    [
        ("c 2 B\r\nc 1$ A ", ["A", "B", "3"]),
        ("c 3 variables\nc 2 of them matter\nc 9 X", ["1", "2", "3"]),
        ("c 1 Base Plan\nc 2 B\nc 3 C", ["Base Plan", "B", "C"]),
        ("c 1 A\nc 2 A\nc 3 1", ["1", "2", "3"]),
        ("c 1 A\nc 1 B\nc 2 C", ["1", "C", "3"]),
    ],
)
def test_a_comment_is_a_name_only_if_that_is_clear(tmp_path, comments, names):
    assert list(load(tmp_path, "a.cnf", f"{comments}\np cnf 3 0").variables) == names


@pytest.mark.parametrize(("usb", "hub"), [("USB", "usb-hub"), ("1", "2")])
def test_either_spelling_serves_in_questions_and_answers(model, engine, usb, hub):
    assert sqlve.count(model, evidence={usb: False}, engine=engine) == 1
    assert sqlve.count(model, [hub], engine=engine, order=[usb, "3", hub]) == 2
    assert sqlve.counts(model, engine=engine)[usb] == {False: 1, True: 3}
    assert sqlve.mpe(model, evidence={hub: True}, engine=engine).assignment[usb] is True
    assert sqlve.probability(model, f'"{usb}" AND "{hub}"', engine=engine) == pytest.approx(0.5)
    assert (
        sqlve.count(model.add(Factor.allowed({hub: [True]}, [hub])), evidence={usb: True}, engine=engine) == 2
    )
    assert sqlve.query(model, [usb], engine=engine).to_rows()[1]["USB"] is True
    both = model.add(Factor.define("both", f'"{usb}" AND "{hub}"'))
    assert sqlve.count(both, evidence={"both": True}, engine=engine) == 2
    assert sqlve.expect(model, f'CASE WHEN "{usb}" THEN 4 ELSE 0 END', engine=engine) == pytest.approx(3)
    (row,) = sqlve.score(model, {usb: [False]}, ["3"], engine=engine)
    assert row["log_p"] == pytest.approx(-1.3862943611)


def test_answers_show_the_names(model, engine):
    assert list(sqlve.solutions(model, engine=engine).to_pandas()) == ["USB", "usb-hub", "3"]
    with pytest.raises(InputError, match="USB is named twice"):
        sqlve.count(model, evidence={"1": True, "USB": False}, engine=engine)


def test_projections_events_and_uai_files_go_by_the_numbers(cli):
    Path("a.cnf").write_text(f"c ind 1 0\n{FEATURES}")
    Path("b.cnf").write_text(FEATURES)
    Path("event.cnf").write_text("p cnf 1 1\n-1 0\n")
    assert cli("count", "a.cnf").strip() == "2"
    assert float(cli("probability", "b.cnf", "--event-file", "event.cnf")) == pytest.approx(0.25)
    cli("convert", "b.cnf", "b.uai")
    assert {cli("count", name, "-e", "1=0").strip() for name in ("b.cnf", "b.uai")} == {"1"}
