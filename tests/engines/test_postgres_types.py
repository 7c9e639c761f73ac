"""Columns of any PostgreSQL type, kept by `score` or used by a factor, and the server's limits on width."""

import csv
from datetime import date, time, timedelta
from decimal import Decimal

import pyarrow.parquet
import pytest

import sqlve
from sqlve import Factor, InputError, Model, TooLarge
from sqlve.compiler.sql.syntax import select, table

# A type, two cells as PostgreSQL spells them, and their values unless those are the same text.
KEPT = [
    ("numeric", ["1", "2.25"], [Decimal(1), Decimal("2.25")]),
    ("numeric", ["1.5", "Infinity"], [1.5, float("inf")]),
    ("numeric(30, 2)", ["1234567890123456789.25", "NaN"], None),
    ("numeric", ["1", "9" * 50], [Decimal(1), Decimal("9" * 50)]),
    ("numeric", ["1", "9" * 90], None),
    ("bytea", [r"\x00ff", r"\x"], [b"\x00\xff", b""]),
    ("jsonb", ['{"a": [true, null]}', '"b"'], None),
    ("json", ["1", "null"], None),
    ("int[]", ["{1,NULL}", "{}"], [[1, None], []]),
    ("text[]", ['{a,"b c"}', "{d}"], [["a", "b c"], ["d"]]),
    ("int[]", ["{{1},{2}}", "{3}"], None),
    ("numeric[]", ["{1.5}", "{2}"], None),
    ("interval", ["1 day 02:00:00", "00:00:01"], [timedelta(hours=26), timedelta(seconds=1)]),
    ("interval", ["1 mon", "1 day"], None),
    ("date", ["2024-01-02", "9999-12-31"], [date(2024, 1, 2), date.max]),
    ("date", ["2024-01-02", "infinity"], None),
    ("time", ["01:02:03", "00:00:00"], [time(1, 2, 3), time()]),
    ("inet", ["10.0.0.0/8", "10.0.0.1"], None),
    ("int4range", ["[1,3)", "empty"], None),
    ("point", ["(1,2)", "(3,4)"], None),
]


def test_kept_columns_come_back_whole(postgres, weather, tmp_path):
    names = [f"k{index}" for index in range(len(KEPT))]
    rows = [[f"'{cells[row]}'::{kind}" for kind, cells, _ in KEPT] for row in (0, 1)] + [["NULL"] * len(KEPT)]
    listed = ", ".join(f"({number}, {', '.join(row)})" for number, row in enumerate(rows))
    postgres.execute(f"CREATE TABLE kept AS SELECT * FROM (VALUES {listed}) AS t(id, {', '.join(names)})")
    scores = sqlve.score(weather, "kept", ["rain"], keep=["id", *names], engine=postgres.tuned("default"))
    found = sorted(scores.to_rows(), key=lambda row: row["id"])
    assert [[row[name] for row in found] for name in names] == [
        [*(values or cells), None] for _, cells, values in KEPT
    ]
    assert len(scores.to_pandas()) == 3 and "infinity" in repr(scores)
    scores.to_parquet(tmp_path / "kept.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "kept.parquet").to_pylist() == scores.to_rows()
    scores.to_csv(tmp_path / "kept.csv")
    with open(tmp_path / "kept.csv") as file:
        first = next(row for row in csv.DictReader(file) if row["id"] == "0")
    assert [first[name] for name in names[1:]] == [cells[0] for _, cells, _ in KEPT[1:]]


def test_cents_that_come_late(postgres, weather, monkeypatch):
    monkeypatch.setattr("sqlve.engines.postgres.driver.BATCH_ROWS", 10)
    rows = sqlve.sql("SELECT CASE WHEN n < 30 THEN n ELSE 0.25 END AS paid FROM generate_series(1, 30) AS n")
    scores = sqlve.score(weather, rows, keep=["paid"], engine=postgres.tuned("default"))
    assert sum(row["paid"] for row in scores) == Decimal("435.25")


@pytest.mark.parametrize("row", ["1, 'NaN'", "1, 'Infinity'", "1, '-Infinity'", "'NaN', 1"])
def test_a_numeric_that_is_no_number_is_refused_as_a_double_is(postgres, row):
    messages = []
    for kind in "float8", "numeric", *["numeric(9, 2)"] * ("NaN" in row):
        postgres.execute(f"DROP TABLE IF EXISTS odd; CREATE TABLE odd (x {kind}, cost {kind})")
        postgres.execute(f"INSERT INTO odd VALUES (2, 2), ({row})")
        with pytest.raises(InputError) as caught:
            sqlve.minimize(Model([Factor.costs("odd", ["x"])]), engine=postgres.tuned("default"))
        messages.append(str(caught.value).split("\n")[0].split(":")[0])
    assert len(set(messages)) == 1


def test_text_with_a_loose_equality_is_told_apart(postgres):
    postgres.execute(
        """
        CREATE EXTENSION IF NOT EXISTS citext; CREATE DOMAIN email AS citext;
        CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE DOMAIN word AS text COLLATE caseless;
        CREATE TABLE texts (a citext, b email, c varchar COLLATE caseless, d word, e text, f uuid, g name)
        """
    )
    found = postgres.engine.describe(select({}, table("texts")), "describing")
    assert list(found.values()) == ["CITEXT"] * 4 + ["TEXT"] * 3


@pytest.mark.parametrize("states", [1100, 1700])
def test_an_answer_wider_than_a_row_names_the_limit(postgres, states):
    model = Model([Factor.from_array({"x": range(states)}, [1] * states)])
    with pytest.raises(TooLarge, match="8,160 bytes|a column for each"):
        sqlve.score(model, {"id": [1]}, ["x"], engine=postgres.tuned("default"))


def test_a_sample_wider_than_a_row_names_the_limit(postgres):
    model = Model([Factor.from_array({f"v{i}": [0.5, 1.5]}, [1, 1]) for i in range(1100)])
    with pytest.raises(TooLarge, match="8,160 bytes"):
        sqlve.sample(model, 1, engine=postgres.tuned("default"))
