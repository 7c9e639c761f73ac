"""`model.toml`, and the commands that take files and write models."""

from decimal import Decimal
from pathlib import Path

import pytest
from harness import close

import sqlve

RAIN = """
[[factors]]
source = "rain.csv"
scope = ["rain"]
child = "rain"

[[factors]]
source = "wet.csv"
scope = { rain = "given", wet = "wet" }
child = "wet"
"""


def put(folder, **files):
    Path(folder).mkdir(exist_ok=True)
    for name, text in files.items():
        Path(folder, name.replace("_", ".")).write_text(text)


@pytest.fixture
def described(cli):
    wet = "given,wet,p\nyes,yes,0.9\nyes,no,0.1\nno,yes,0.1\nno,no,0.9\n"
    put("a [1]", model_toml=RAIN, rain_csv="rain,p\nyes,0.2\nno,0.8\n", wet_csv=wet)
    return "a [1]/model.toml"


def test_files_are_found_from_the_description(cli, described):
    assert cli.json("probability", described, "rain=yes", "-e", "wet=yes") == {"probability": close(9 / 13)}
    assert "no problems" in cli("check", described)


@pytest.mark.parametrize("target", ["m.bif.gz", "m.xmlbif", "m.net", "m.duckdb"])
def test_convert(cli, described, target):
    cli("convert", described, target)
    assert cli.json("probability", target, "rain=yes", "-e", "wet=yes") == {"probability": close(9 / 13)}


def test_costs_queries_and_predicates(cli):
    text = """upper_bound = 10
        [domains]
        n = [1, 2, 3]
        m = [1, 2, 3]
        [[factors]]
        kind = "costs"
        sql = "SELECT 1 AS n, 0.10 AS cost"
        scope = ["n"]
        default = 0.25
        [[factors]]
        where = "m < n"
        """
    put(".", model_toml=text)
    assert sqlve.minimize(sqlve.read("model.toml")) == sqlve.Optimum({"n": 2, "m": 1}, Decimal("0.25"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[factors]\n", "line 1"),
        ("", "no \\[\\[factors"),
        ("[[factor]]\n", "did you mean 'factors'"),
        ("[factors]\nsource = 't'", "write \\[\\[factors"),
        ("[[factors]]\nsource = 't'\nscope = ['a']\nchlid = 'a'", "factor 1: .*did you mean 'child'"),
        ("[[factors]]\nsource = 't'", "needs a scope"),
        ("[[factors]]\nsource = 7\nscope = ['a']", "text in quotes"),
        ("[[factors]]\nsource = 't'\nscope = [1]", "text in quotes"),
        ("[[factors]]\nkind = 'cost'", "one of weights, costs"),
        ("[domains]\na = 3", "list of states"),
    ],
)
def test_a_bad_description(tmp_path, text, cause):
    put(tmp_path, model_toml=text)
    with pytest.raises(sqlve.InputError, match=f"model.toml.*{cause}"):
        sqlve.read(tmp_path / "model.toml")


def test_check_reports_every_problem(cli):
    more = """
        [[factors]]
        source = "missing.csv"
        scope = ["z"]
        [[factors]]
        where = "z = 1"
        [[factors]]
        where = "a <"
        [[factors]]
        source = "bad.csv"
        scope = ["b"]
        """
    wet = "given,wet,p\nyes,yes,0.5\nyes,no,0.1\n"
    put(
        ".",
        model_toml=RAIN + more,
        rain_csv="rain,p\nyes,0.2\nno,0.8\n",
        wet_csv=wet,
        bad_csv="b,p\n,1\nx,-1\nx,2\n",
    )
    report = cli.error(2, "check", "model.toml")
    causes = ["factor 5", "missing.csv", "NULL in a key", "negative", "key twice", "sum to 1", "no rows for"]
    assert "has 7 problems" in report and all(cause in report for cause in causes)


def test_check_reports_every_table_of_a_file(cli, weather):
    sqlve.write(weather, "rain.bif")
    Path("rain.bif").write_text(Path("rain.bif").read_text().replace("0.8", "0.5").replace("0.9", "0.5"))
    assert [problem.split(" has ")[0].split(": ")[1] for problem in sqlve.check("rain.bif")] == [
        "P(rain)",
        "P(wet | rain)",
    ]
    assert "lists all 2 problems" in cli.error(2, "mpe", "rain.bif")


def test_score_and_fit(cli, described):
    rows = "id,rain,soaked\n01,yes,yes\n02,no,yes\n03,no,no\n04,no,no\n"
    put(".", rows_csv=rows, shape_toml='[parents]\nrain = []\nwet = ["rain"]\n')
    cli("fit", "shape.toml", "rows.csv", "--column", "wet=soaked", "-o", "fitted.bif")
    options = ["rows.csv", "rain", "--keep", "id", "soaked", "--column", "wet=soaked"]
    first = cli.json("score", "fitted.bif", *options)[0]
    assert (first["id"], first["p_rain_yes"], first["status"]) == ("01", close(0.5), "ok")
    assert cli.json("score", described, *options)[0]["p_rain_yes"] == close(9 / 13)
    assert "p_rain_yes" in cli("sql", "fitted.bif", "score", *options)


def test_other_exports(cli, described):
    cli("convert", described, "-o", "m.bif")
    assert "CREATE" not in cli("sql", "m.bif", "wet", "--select", "--dialect", "postgres")
    written = cli("sql", "m.bif", "wet", "--dbt", "models", "--name", "wetness").split()
    assert Path("models/wetness.sql") in map(Path, written) and all(Path(p).exists() for p in written)


def test_check_reports_two_conditional_tables_for_one_child(weather):
    (problem,) = sqlve.check(sqlve.Model([*weather.factors, weather.factors[0]]))
    assert problem.startswith("rain has two conditional tables")
