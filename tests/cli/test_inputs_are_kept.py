"""An export never takes the place of a file that went into it."""

import pytest

from sqlve.cli import main

FILES = {
    "pair.uai": "MARKOV 2 2 2 1 2 0 1 4 2 3 0 5",
    "rows.csv": "0\n1\n",
    "tables.sql": "CREATE TABLE a (k INT); CREATE TABLE b (k INT);",
    "report.sql": "SELECT COUNT(*) FROM a JOIN b USING (k)",
}


@pytest.mark.parametrize(
    "words", [["report.sql", "--schema", "tables.sql"], ["pair.uai", "score", "rows.csv"]], ids=" ".join
)
def test_an_input_is_not_overwritten(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    assert main(["sql", *words, "-o", words[-1]]) == 2
    assert "is an input of this command" in capsys.readouterr().err
    assert (tmp_path / words[-1]).read_text() == FILES[words[-1]]
