"""The command line: what it reads, what it prints, and how it fails."""

import json
import math
import subprocess
import sys
from decimal import Decimal

import duckdb
import pyarrow.parquet as pq
import pytest
from harness import close

import sqlve
from sqlve import Factor, Model
from sqlve.cli.arguments import COMMANDS, QUESTIONS
from sqlve.verbs import registry


@pytest.fixture(autouse=True)
def files(cli, weather, tmp_path):
    sqlve.write(weather, "rain.bif")
    labels = Factor.from_array(
        {"a=b": [">=7.5", "1,2", "x:y", "=1+1", "-1"]}, [0.1, 0.2, 0.3, 0.25, 0.15], "a=b"
    )
    sqlve.write(Model([labels]), "labels.bif")
    (tmp_path / "or.cnf").write_text("p cnf 3 1\n1 2 0\n")
    (tmp_path / "pair.uai").write_text("MARKOV 2 2 3 1 2 0 1 6 1 2 3 4 0 10")
    (tmp_path / "pair.wcsp").write_text("pair 2 2 1 100\n2 2\n2 0 1 0 4\n0 0 5\n0 1 1\n1 0 2\n1 1 4\n")


def posterior(cli, *words):
    return {row["state"]: row["probability"] for row in cli.json("marginals", *words)}


def test_every_verb_has_a_command():
    assert {name.replace("-", "_") for name in QUESTIONS} | {"calibrate"} == set(registry.QUESTIONS)
    assert "calibrate" in COMMANDS


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("query rain.bif -e wet=yes rain", [("yes", close(9 / 13)), ("no", close(4 / 13))]),
        ("marginals rain.bif wet", [("wet", "yes", close(0.26)), ("wet", "no", close(0.74))]),
        ("query rain.bif rain --do wet=yes", [("yes", close(0.2)), ("no", close(0.8))]),
        ("query rain.bif rain -l wet=yes:3 -l wet=no:1", [("yes", close(7 / 19)), ("no", close(12 / 19))]),
        ("best pair.wcsp -k 2", [(0, 1, 1), (1, 0, 2)]),
        ("counts or.cnf 1 -e 2=false", [("1", "false", 0), ("1", "true", 2)]),
        ("solutions or.cnf -e 1=0 -e 3=TRUE --limit 5", [(False, True, True)]),
        ("sample rain.bif -n 2 --seed 1 -e rain=no -e wet=yes", [("no", "yes")] * 2),
        ("eliminate pair.wcsp 0 --semiring min_sum", [(0, 1), (1, 2)]),
        ("eliminate pair.uai 0 --marginalize MAX --combine LEAST(a,b) --one inf", [(0, 3), (1, 10)]),
        ("calibrate pair.wcsp 1 --task cost", [(0, 2), (1, 1)]),
        ("calibrate pair.uai 0 --task map --map 0", [(0, close(math.log(6))), (1, close(math.log(14)))]),
    ],
)
def test_tables(cli, line, answer):
    assert [tuple(row.values()) for row in cli.json(*line.split())] == answer


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("log-partition rain.bif -e wet=yes", {"log_partition": close(math.log(0.26))}),
        ("log_partition or.cnf -e 1=0 -e 2=0", {"log_partition": "-Infinity"}),
        ("probability rain.bif rain=yes -e wet=yes", {"probability": close(9 / 13)}),
        ("probability rain.bif rain<>wet --log", {"log_probability": close(math.log(0.1))}),
        ("probability rain.bif rain='yes'", {"probability": close(0.2)}),
        ("probability or.cnf --event-file or.cnf", {"probability": close(1)}),
        ("count or.cnf", {"count": 6}),
        ("count or.cnf 1 2", {"count": 3}),
        ("mpe pair.uai", {"assignment": {"0": 1, "1": 2}, "log_value": close(math.log(10))}),
        ("marginal-map pair.uai 1", {"assignment": {"1": 2}, "log_value": close(math.log(13))}),
        ("minimize pair.wcsp", {"assignment": {"0": 0, "1": 1}, "cost": 1}),
        ("maximize pair.wcsp", {"assignment": {"0": 0, "1": 0}, "cost": 5}),
    ],
)
def test_numbers_and_assignments(cli, line, answer):
    assert cli.json(*line.split()) == answer
    assert cli(*line.split()).strip()
    assert list(answer)[-1] in cli(*line.split(), "--format", "csv").splitlines()[0]


def test_calibrate_is_explained_and_exported_with_its_options(cli, connection):
    assert "calibrate(max, 1" in cli(
        "explain", "rain.bif", "calibrate", "--task", "max", "--max-separator", 1
    )
    assert "--map goes with" in cli.error(2, "explain", "rain.bif", "calibrate", "--map", "rain")
    script = cli("sql", "rain.bif", "calibrate", "-e", "wet=yes")
    assert close(0.18 / 0.26) in [row[-1] for row in connection.execute(script).fetchall()]


def test_a_database_is_only_read_unless_a_table_is_saved(cli):
    duckdb.connect("shop.duckdb").close()
    with duckdb.connect("shop.duckdb", read_only=True):
        assert cli("count", "or.cnf", "--engine", "shop.duckdb") == "6\n"
        assert "read-only" in cli.error(2, "counts", "or.cnf", "--engine", "shop.duckdb", "--to-table", "t")


def test_calibrate_lists_clusters(cli):
    only = {"cluster": 0, "variables": ["rain", "wet"], "parent": None, "separator": []}
    assert cli.json("calibrate", "rain.bif", "-e", "wet=yes") == {
        "clusters": [only],
        "total": close(math.log(0.26)),
    }
    assert "total: 6" in cli("calibrate", "or.cnf", "--task", "count")


def test_names_and_labels_may_hold_the_separators(cli):
    found = posterior(cli, "labels.bif", "-e", "a=b=>=7.5", "-e", "a=b=1,2")
    assert (found[">=7.5"], found["1,2"], found["x:y"]) == (close(1 / 3), close(2 / 3), 0)
    weights = [f"-la=b={state}:{int(state == 'x:y')}" for state in found]
    assert posterior(cli, "labels.bif", *weights)["x:y"] == close(1)


@pytest.mark.parametrize(
    ("name", "text", "chance"),
    [
        ("e.json", '{"wet": "yes", "rain": null}', 9 / 13),
        ("e.json", '\ufeff{"wet": ["yes", "no"]}', 0.2),
        ("e.JSON", '{"wet": {"yes": 3, "no": 1}}', 7 / 19),
        ("e.csv", "variable,state\nwet,yes\n", 9 / 13),
        ("e.csv", "Seen;;\r\nState;Variable;Likelihood\r\nyes;wet;1,5\r\nno;wet;0,5\r\n;;\r\n", 7 / 19),
        ("e.csv", "Rain,Wet\n,yes\n", 9 / 13),
    ],
)
def test_evidence_files(cli, tmp_path, name, text, chance):
    (tmp_path / name).write_bytes(text.encode())
    assert posterior(cli, "rain.bif", "rain", "--evidence-file", name)["yes"] == close(chance)
    assert posterior(cli, "rain.bif", "rain", "--evidence-file", name, "-e", "wet=no")["yes"] == close(1 / 37)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("e.json", '{"wet": "yes",\n}', "line 2"),
        ("e.json", '{"wet": "yes", "wet": "no"}', "twice"),
        ("e.json", '["wet"]', "an object"),
        ("e.json", '{"wet": [["yes"]]}', "cannot be a state"),
        ("e.json", '{"wet": {"yes": "high"}}', "must be numbers"),
        ("e.csv", "wet\nyes\nno\n", "use score"),
        ("e.csv", "variable,state,likelihood\nwet,,2\n", "no state in that row"),
        ("e.json", '{"wet": {"yes": NaN, "no": 1}}', "must be finite"),
        ("e.csv", "wett\nyes\n", "did you mean 'wet'"),
        ("e.csv", "variable,state\n,yes\n", "no variable"),
    ],
)
def test_bad_evidence_files(cli, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    assert cause in cli.error(2, "marginals", "rain.bif", "--evidence-file", name)


def test_uai_files_and_results(cli, tmp_path):
    (tmp_path / "pair.uai.evid").write_text("1 0 0")
    (tmp_path / "pair.uai.query").write_text("1 1")

    def result(*words):
        task, *numbers = cli(
            *words, "pair.uai", "--evidence-file", "pair.uai.evid", "--format", "uai"
        ).split()
        return task, list(map(float, numbers))

    assert result("log-partition") == ("PR", [close(math.log10(6))])
    assert result("marginals") == ("MAR", [2, 2, close(1), 0, 3, close(1 / 6), close(2 / 6), close(3 / 6)])
    assert result("mpe") == ("MAP", [2, 0, 2])
    assert result("marginal-map", "--query-file", "pair.uai.query") == ("MMAP", [1, 1, 2])
    assert cli("mpe", "rain.bif", "--format", "uai") == "MAP\n2 1 1\n"


def test_orders(cli, tmp_path):
    (tmp_path / "pair.td").write_text("s td 1 2 2\nb 1 1 2\n")
    assert "Order: wet, rain" in cli("explain", "rain.bif", "mpe", "--order", "wet, rain")
    assert "Order: rain, wet" in cli("explain", "rain.bif", "--verb", "mpe", "--order", "rain,wet")
    for order in ("pair.td", "min-fill", "max_cardinality"):
        assert posterior(cli, "rain.bif", "wet", "--order", order)["yes"] == close(0.26)
    assert "Actual rows" in cli("explain", "rain.bif", "wet", "--analyze")


@pytest.mark.parametrize("words", [["query", "rain"], ["rain"]])
def test_the_script_runs_alone(cli, words):
    with duckdb.connect() as connection:
        rows = connection.execute(cli("sql", "rain.bif", *words, "-e", "wet=yes")).fetchall()
    assert dict(rows) == {"yes": close(9 / 13), "no": close(4 / 13)}


def test_a_huge_count_prints_whole(cli, tmp_path):
    (tmp_path / "free.uai").write_text(f"MARKOV 2200 {'100 ' * 2200} 0")
    digits = str(Decimal(100**2200))
    assert cli("count", "free.uai") == f"{digits}\n"
    assert cli("count", "free.uai", "--format", "csv") == f"count\n{digits}\n"
    assert json.loads(cli("count", "free.uai", "--format", "json"), parse_int=str) == {"count": digits}
    assert str(Decimal(100**2199)) in cli("counts", "free.uai", "1")


def test_a_formula_stays_text(cli):
    states = [
        line.split(",")[0] for line in cli("query", "labels.bif", "a=b", "--format", "csv").splitlines()
    ]
    assert {"'=1+1", "-1"} <= set(states)
    assert "\n=1+1," in cli("query", "labels.bif", "a=b", "--format", "csv", "--verbatim")


def test_output_goes_by_suffix(cli, tmp_path):
    for name in ("a.csv", "a.json", "a.parquet", "a.txt"):
        assert cli("query", "rain.bif", "rain", "-e", "rain=no", "-o", name) == ""
    assert (tmp_path / "a.csv").read_text() == "rain,probability\nno,1.0\n"
    rows = [{"rain": "no", "probability": 1}]
    assert json.loads((tmp_path / "a.json").read_text()) == pq.read_table("a.parquet").to_pylist() == rows
    assert (tmp_path / "a.txt").read_text().split() == ["rain", "probability", "no", "1"]


def test_a_failure_leaves_files_as_they_were(cli, tmp_path):
    (tmp_path / "kept.txt").write_text("kept")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "name none" in cli.error(2, "marginals", "rain.bif", "wet", "--format", "uai", "-o", "kept.txt")
    assert "is an input" in cli.error(2, "marginals", "rain.bif", "--format=csv", "-o./rain.bif")
    assert "no database" in cli.error(2, "marginals", "rain.bif", "--engine", "typo.duckdb")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_answer_becomes_a_table(cli):
    line = ["query", "rain.bif", "wet", "--engine", "shop.duckdb", "--to-table", "prior"]
    cli(*line)
    assert "--overwrite" in cli.error(2, *line)
    cli(*line, "--overwrite", "-e", "wet=no")
    with duckdb.connect("shop.duckdb") as connection:
        assert connection.execute("FROM prior").fetchall() == [("no", 1)]


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("querry rain.bif", 2, "did you mean 'query'"),
        ("query", 2, "MODEL"),
        ("query rain.bif", 2, "one or more variables"),
        ("query nowhere.bif rain", 2, "nowhere.bif"),
        ("query rain.bif rain wet=yes", 2, "-e wet=yes"),
        ("query rain.bif rain -o answer.xlsx", 2, "does not tell the format"),
        ("query rain.bif rain -e wet", 2, "NAME=STATE"),
        ("query rain.bif rain -e Wet=yes", 2, "did you mean 'wet'"),
        ("query rain.bif rain -e wet=Yes", 2, "wet has no state 'Yes'; its states are yes, no"),
        ("query rain.bif rain -e wet=yes,no", 2, "-e wet=yes -e wet=no"),
        ("query rain.bif rain -e wet=yes -l wet=no:1", 2, "give one"),
        ("query rain.bif rain -l wet=no", 2, "WEIGHT"),
        ("query rain.bif rain --order minfill", 2, "min_fill"),
        ("query rain.bif rain --memory-limit lots", 2, "lots"),
        ("query rain.bif rain --format uai", 2, "marginals"),
        ("query rain.bif rain -o no/where.csv", 2, "no folder"),
        ("query rain.bif rain -e wet=\x1b[2J", 2, "\\x1b"),
        ("sql rain.bif rain --dialect cobol", 2, "cobol"),
        ("mpe or.cnf -e 1=0 -e 2=0", 3, "clause 1"),
        ("marginals rain.bif --max-work 1", 4, "max_work"),
        ("eliminate pair.uai 0 --marginalize NO_SUCH --combine a*b", 5, "no_such"),
    ],
)
def test_errors(cli, line, code, cause):
    assert cause.lower() in cli.error(code, *line.split()).lower()


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(cli, capfd, command):
    with pytest.raises(SystemExit):
        cli(command, "--help")
    assert f"usage: sqlve {command}" in capfd.readouterr().out


def test_help_imports_nothing_heavy():
    line = [sys.executable, "-X", "importtime", "-m", "sqlve", "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = {entry.split("|")[-1].strip() for entry in done.stderr.splitlines()}
    assert "sqlve.cli" in imported and "marginals" in done.stdout
    assert imported.isdisjoint({"duckdb", "matplotlib", "numpy", "pandas", "pyarrow", "sqlglot"})
