"""A key that the engine enforces is not checked again, and no other is trusted."""

import pytest

import sqlve
from sqlve import Factor, Model
from sqlve.sources import live_catalog

MODEL = Model([Factor.weights("keyed", ["a", "b"])])
ROWS = "(1, 'x', 1, 1), (2, 'y', 2, 3)"


@pytest.fixture
def statements(bench, engine, monkeypatch):
    """The text of each statement, where even the smallest table is looked up."""
    monkeypatch.setattr(live_catalog, "KEYED_ROWS", 0)
    texts, render = [], engine.driver.sql
    monkeypatch.setattr(engine.driver, "sql", lambda tree: texts.append(render(tree)) or texts[-1])
    yield texts
    bench.execute("DROP TABLE IF EXISTS keyed CASCADE")


def make(bench, constraint="", rows=ROWS):
    bench.execute(f"CREATE TABLE keyed (a INT, b VARCHAR, c INT, p INT{constraint and ', '}{constraint})")
    bench.execute(f"INSERT INTO keyed VALUES {rows}")


@pytest.mark.engines("postgres")
@pytest.mark.parametrize(
    ("constraint", "is_counted"),
    [("PRIMARY KEY (b, a)", False), ("UNIQUE (a)", False), ("UNIQUE (a, b, c)", True), ("", True)],
)
def test_keys_are_counted_unless_one_lies_within_the_scope(bench, engine, statements, constraint, is_counted):
    make(bench, constraint)
    assert sqlve.marginals(MODEL, engine=engine)["a"][2] == pytest.approx(0.75)
    assert any("SELECT COUNT(*) AS n FROM" in text for text in statements) == is_counted


@pytest.mark.engines("postgres")
@pytest.mark.parametrize(
    ("constraint", "rows", "fault"),
    [
        ("UNIQUE (a, c), UNIQUE (b, p)", "(1, 'x', 1, 1), (1, 'x', 2, 3)", "twice"),
        ("UNIQUE (a, b)", "(1, NULL, 1, 1), (1, NULL, 2, 3)", "NULL"),
    ],
)
def test_faults_that_a_key_allows_are_found(bench, engine, statements, constraint, rows, fault):
    make(bench, constraint, rows)
    with pytest.raises(sqlve.InputError, match=fault):
        sqlve.marginals(MODEL, engine=engine)


@pytest.mark.engines("postgres")
def test_a_key_of_other_rows_is_not_trusted(bench, engine, statements):
    twice = "(1, 'x', 1, 1), (1, 'x', 2, 3)"
    ways = [["CREATE SCHEMA aside", "CREATE TABLE aside.keyed (a INT PRIMARY KEY)"]]
    if engine.dialect.name == "postgres":
        ways += [
            ["CREATE UNIQUE INDEX ON keyed (a, b) WHERE c > 1"],
            ["CREATE UNIQUE INDEX ON keyed (a, (c + 1))"],
            ["CREATE UNIQUE INDEX ON keyed (c) INCLUDE (a, b)"],
            [
                "CREATE TABLE heir () INHERITS (keyed)",
                "WITH moved AS (DELETE FROM keyed RETURNING *) INSERT INTO heir SELECT * FROM moved",
                "CREATE UNIQUE INDEX ON keyed (a, b)",
            ],
        ]
    for way in ways:
        make(bench, rows=twice)
        for statement in way:
            bench.execute(statement)
        with pytest.raises(sqlve.InputError, match="twice"):
            sqlve.marginals(MODEL, engine=engine)
        bench.execute("DROP TABLE keyed CASCADE")
        bench.execute("DROP SCHEMA IF EXISTS aside CASCADE")


def test_all_tables_are_looked_up_at_once(bench, engine, statements):
    make(bench)
    bench.execute("CREATE VIEW keyed_view AS SELECT * FROM keyed")
    model = Model(Factor.weights(name, ["a"]) for name in ("keyed", "KEYED", "keyed_view"))
    assert sqlve.marginals(model, engine=engine)["a"][2] == pytest.approx(27 / 28)
    assert sum("duckdb_views" in text.lower() for text in statements) == 1
    bench.execute("DROP VIEW keyed_view")
