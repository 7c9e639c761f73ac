"""CSV files as people and spreadsheets save them."""

from decimal import Decimal

import duckdb
import pytest
from harness import close

import sqlve
from sqlve import Factor, InputError, Model

CLEAN = "zip,country,p\n01067,NA,0.25\n1067,#1,0.75\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "decimal commas": SEMICOLONS,
    "windows": "\ufeff" + SEMICOLONS.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Shares by country, 2024\n\n" + SEMICOLONS,
    "padded title": "\ufeffZip;;\r\n;;\r\n" + SEMICOLONS.replace("\n", "\r\n"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "line of spaces": CLEAN.replace("0.25\n", "0.25\n  \n") + "\t",
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1).replace("0.25\n", "0.25\r") + "\n",
    "edited under a title": "\ufeffShares\r\n \r\n" + SEMICOLONS,
    "header case": CLEAN.replace("zip,country,p", "ZIP, Country ,P"),
    "spaces": CLEAN.replace(",", " , "),
    "percent": SEMICOLONS.replace("0,25", "25 %").replace("0,75", "75,0%"),
    "three places": SEMICOLONS.replace("0,25", "0,375").replace("0,75", "1,125"),
}


def model_on(tmp_path, content):
    (tmp_path / "f.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return Model([Factor.weights(tmp_path / "f.csv", ["zip", "country"])])


@pytest.mark.parametrize("form", SAVED)
def test_the_same_answer(tmp_path, form):
    model, expected = (
        model_on(tmp_path, SAVED[form]),
        [("01067", "NA", close(0.25)), ("1067", "#1", close(0.75))],
    )
    assert sorted(tuple(row.values()) for row in sqlve.query(model, ["zip", "country"])) == expected
    with duckdb.connect() as connection:
        script = sqlve.explain(model, "query", ["zip", "country"]).to_sql()
        assert sorted(connection.execute(script).fetchall()) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (CLEAN.replace("NA", "é").encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace(".", ","), "without the 3 cells"),
        (CLEAN + "2,a,b,1\n3,c,1\n", "without the 3 cells.*line 4"),
        (CLEAN + "Source: a survey\n", "without the 3 cells.*survey"),
        (CLEAN.replace("0.25", "n/a"), "'n/a', which is not a number"),
        (CLEAN.replace("0.25", '"1,200"'), "both '1,200' and '0.75'"),
        ('zip,country,p\n1,a,"1,200"\n2,a,3\n', "fraction or 1200"),
        ("zip;country;p\n1;a;1.200\n2;a;3\n", "fraction or 1200"),
        (CLEAN + " \n2,a,1,1\n", "without the 3 cells.*2,a,1,1"),
        (CLEAN + " \n2,a\n", "without the 3 cells.*2,a"),
        (CLEAN + ' \n2,a,"1\n3,b,1\n', "quote|without the 3 cells"),
        (CLEAN.replace("0.25", "1e-400"), "1e-400, which is outside the range"),
        (CLEAN + "Total,all,1\n", "'Total', holds the sum of column 'p'"),
        (CLEAN + "Subtotal,,1\n2,a,2\nSubtotal,,2\nGrand total,,3\n", "'Grand total', holds the sum"),
        ("zip,country,p,p\n1,a,1,2\n", "two columns named 'p'"),
    ],
)
def test_the_cause_is_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        sqlve.log_partition(model_on(tmp_path, content))


def test_no_row_is_taken_for_a_title(tmp_path):
    (tmp_path / "f.csv").write_text("x\na b\n\nc;d\n'e'\n")
    found = sqlve.solutions(Model([Factor.allowed(tmp_path / "f.csv", ["x"])]))
    assert {row["x"] for row in found} == {"a b", "c;d", "'e'"}


def test_a_row_that_spells_variables_is_not_the_header(tmp_path):
    rows = ["1,basic,active,stayed", "2,pro,active,stayed", "3,basic,inactive,churned", "4,pro,active,stayed"]
    domains = {"plan": ["basic", "pro"], "inactive": [0, 1], "churned": [0, 1]}
    for header in "id,plan,activity,outcome", "id,tier,activity,outcome":
        (tmp_path / "f.csv").write_text("\n".join([header, *rows]))
        assert len(sqlve.score(Model([], domains), tmp_path / "f.csv")) == 4


@pytest.mark.parametrize(
    "rows", ["none,1\npartial,1\ntotal,3", "total,2\nnone,1\npartial,1", "a,1\nb,1\nc,2"]
)
def test_a_state_that_only_resembles_a_total_is_kept(tmp_path, rows):
    (tmp_path / "f.csv").write_text(f"x,p\n{rows}\n")
    assert sqlve.count(Model([Factor.weights(tmp_path / "f.csv", ["x"])])) == 3


def test_a_total_is_not_fitted(tmp_path):
    (tmp_path / "f.csv").write_text("x,n\na,1\nb,3\nTOTAL,4\n")
    with pytest.raises(InputError, match="'TOTAL', holds the sum"):
        sqlve.fit({"x": []}, tmp_path / "f.csv", weight="n")


def test_costs_with_decimal_commas_stay_exact(tmp_path):
    (tmp_path / "f.csv").write_text("x;cost\na;0,1\nb;2\n")
    price = Factor.costs(tmp_path / "f.csv", ["x"])
    assert sqlve.minimize(Model([price] * 3)).cost == Decimal("0.3")


def test_text_and_integers_are_refused_by_name(tmp_path):
    model = model_on(tmp_path, CLEAN)
    with pytest.raises(InputError, match="zip is number .* but text"):
        sqlve.count(Model([*model.factors, Factor.allowed({"zip": [1067]}, ["zip"])]))
