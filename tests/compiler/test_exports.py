"""Scripts, single SELECTs and dbt models, and the sql folder."""

import json
import math
import os
import re
import runpy
import subprocess
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
import sqlglot
from harness import close
from sqlglot import exp

import sqlve
from sqlve import Factor, InputError, Model
from sqlve.compiler.sql.dialects import DIALECTS

FOLDER = Path(__file__).parents[2] / "sql"
TABLES = (FOLDER / "1_factor_tables.sql").read_text(encoding="utf-8")
ODD = ["{{ 1 + 1 }} {% raw %} {# ${env:HOME} :name \\", "it's; --\n  /* two lines"]
CLICKS = Model(
    [
        Factor.weights("landing", {"page0": "page"}),
        Factor.weights("clicks", {"page0": "src", "page1": "dst"}, child="page1"),
        Factor.weights("clicks", {"page1": "src", "page2": "dst"}, child="page2"),
    ]
)
SHOP = """
    CREATE TABLE landing AS SELECT 'home' AS page, 1e0 AS p;
    CREATE TABLE clicks AS FROM (VALUES
        ('home', 'home', 0.5), ('home', 'cart', 0.5), ('cart', 'home', 0.2), ('cart', 'cart', 0.8)
    ) AS t(src, dst, p)
"""
THIRD_PAGE = [("cart", close(0.65)), ("home", close(0.35))]

BICYCLES = [
    ("road", "slim", "rim", "none"),
    ("road", "slim", "disc", "none"),
    ("trail", "wide", "disc", "none"),
    *(
        ("city", wheels, brakes, rack)
        for wheels, brakes in [("slim", "rim"), ("slim", "disc"), ("wide", "disc")]
        for rack in ("none", "rear")
    ),
]
OPTIONS = {
    "frame": "road city trail",
    "wheels": "slim wide fat",
    "brakes": "rim disc drum",
    "rack": "none rear",
}
EXPLANATION = {"grass": "wet", "rain": "yes", "season": "rainy", "sprinkler": "off"}
ANSWERS = {
    "be_bel": [("no", close(0.2256 / 0.5374)), ("yes", close(0.3118 / 0.5374))],
    "be_mpe": [(*pair, close(math.log(0.4 * 0.7 * 0.9 * 0.9))) for pair in EXPLANATION.items()],
    "cte_cons": sorted(BICYCLES),
    "cte_count": sorted(
        (name, state, sum(bicycle[at] == state for bicycle in BICYCLES))
        for at, (name, states) in enumerate(OPTIONS.items())
        for state in states.split()
    ),
}


@pytest.fixture(params=["duckdb", "postgres"])
def example(request, connection):
    """A dialect, and a function that runs text after the example tables and gives all the rows."""

    def on_duckdb(text):
        with connection.cursor() as cursor:
            cursor.execute(TABLES)
            results = [(cursor.execute(s).fetchall(), s.type) for s in cursor.extract_statements(text)]
        return [row for rows, kind in results if kind == duckdb.StatementType.SELECT for row in rows]

    def on_postgres(text):
        rows, errors = request.getfixturevalue("postgres").psql(TABLES + text)
        assert not errors
        return [tuple(float(c) if c.lstrip("-")[:1].isdigit() else c for c in row) for row in rows]

    return request.param, on_duckdb if request.param == "duckdb" else on_postgres


def test_the_generated_scripts_are_current():
    written = {path.name: path.read_text(encoding="utf-8") for path in (FOLDER / "generated").iterdir()}
    assert written == runpy.run_path(str(FOLDER / "generate.py"))["scripts"](), "run python sql/generate.py"


@pytest.mark.parametrize("name", ANSWERS)
def test_a_generated_script_gives_its_answer(example, name):
    dialect, run = example
    assert (
        sorted(run((FOLDER / f"generated/{name}.{dialect}.sql").read_text(encoding="utf-8"))) == ANSWERS[name]
    )


def test_the_files_written_by_hand(example):
    _, run = example
    finding, eliminating = (path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("[23]_*.sql")))
    assert run(eliminating) == ANSWERS["be_bel"]
    assert run(finding) == []
    spoiled = run(
        "DELETE FROM grass WHERE rain = 'no' AND sprinkler = 'off';"
        "INSERT INTO grass VALUES ('yes', 'on', 'wet', -1), ('yes', 'off', NULL, 0);" + finding
    )
    assert [len(row) for row in spoiled] == [4, 4, 4, 3, 2]


@pytest.mark.parametrize("form", ["to_sql", "to_select"])
@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("INSERT INTO clicks VALUES ('home', NULL, 0)", "NULL in a key"),
        ("INSERT INTO clicks VALUES ('home', 'cart', 0)", "a key twice"),
        ("UPDATE landing SET p = -1", "negative"),
        ("UPDATE clicks SET p = 0.4 WHERE src = 'home'", "do not sum to 1"),
        ("INSERT INTO landing VALUES ('blog', 1)", "no rows for a combination"),
        ("DELETE FROM landing", "no assignment"),
    ],
)
def test_an_export_checks_the_rows_that_it_finds(connection, db, form, change, fault):
    connection.execute(SHOP)
    text = getattr(sqlve.explain(CLICKS, "query", ["page2"], engine=db), form)()
    assert connection.execute(text).fetchall() == THIRD_PAGE
    connection.execute(change)
    connection.execute("SET threads = 8")
    for _ in range(10):  # the parts of a SELECT race, and the cause must win each time
        with pytest.raises(duckdb.InvalidInputException, match=fault):
            connection.execute(text).fetchall()


@pytest.mark.parametrize("form", ["to_sql", "to_select"])
def test_a_plan_made_on_empty_tables_serves_full_ones(connection, db, form):
    connection.execute(SHOP + "; DELETE FROM landing; DELETE FROM clicks")
    text = getattr(sqlve.explain(CLICKS, "query", ["page2"], engine=db), form)()
    connection.execute("DROP TABLE landing; DROP TABLE clicks;" + SHOP)
    assert connection.execute(text).fetchall() == THIRD_PAGE


@pytest.mark.parametrize("value", ["p", "v", "c0", "total", "d"])
def test_a_table_in_memory_meets_a_stored_one(connection, db, value):
    connection.execute(SHOP + f"; ALTER TABLE clicks RENAME p TO _; ALTER TABLE clicks RENAME _ TO {value}")
    clicks = Factor.weights("clicks", {"v": "src", "c0": "dst"}, value=value, child="c0")
    model = Model([Factor.from_array({"v": ["home", "cart"]}, [1, 3]), clicks])
    script = sqlve.explain(model, "query", ["c0"], engine=db).to_sql()
    assert connection.execute(script).fetchall() == [("cart", close(0.725)), ("home", close(0.275))]


def test_a_client_that_goes_on_after_an_error_gets_no_answer(connection, db):
    connection.execute(SHOP)
    *steps, last = sqlve.explain(CLICKS, "query", ["page2"], engine=db).to_statements()
    for statement in [*steps, "INSERT INTO landing VALUES ('home', 1)", *steps]:
        with suppress(duckdb.Error):
            connection.execute(statement)
    with pytest.raises(duckdb.CatalogException):
        connection.execute(last)


@pytest.mark.parametrize("source", ["changing", sqlve.sql("SELECT * FROM changing")])
@pytest.mark.engines("postgres")
def test_a_script_reads_each_source_once(bench, source):
    """The view gives other keys and other weights each time that it is read."""
    run = bench.connection.execute
    run("CREATE SEQUENCE IF NOT EXISTS readings")
    run("DROP VIEW IF EXISTS changing")
    run(
        "CREATE VIEW changing AS WITH reading AS MATERIALIZED (SELECT nextval('readings') AS n)"
        " SELECT n + b AS a, b, (1 + 8 * b) * (n + 1)::FLOAT8 AS p FROM reading, (VALUES (0), (1)) AS t(b)"
    )
    model = Model([Factor.weights(source, ["a", "b"]), Factor.allowed(source, ["a"])])
    assert bench.script(model, "query", ["b"]) == [(0, close(0.1)), (1, close(0.9))]


def test_the_line_breaks_of_a_users_query_are_kept(connection, db):
    model = Model([Factor.allowed(sqlve.sql("SELECT 'a\n b' AS x -- a comment"), ["x"])])
    plan = sqlve.explain(model, "solutions", engine=db)
    assert connection.execute(plan.to_sql()).fetchall() == [("a\n b",)]


def test_a_union_of_many_variables_is_made_in_parts(bench):
    model = Model(Factor.from_array({f"x{n}": [0, 1]}, [1, n + 1]) for n in range(70))
    rows = bench.script(model, "marginals")
    assert [(name, p) for name, state, p in rows if state == "0"] == [
        (f"x{n}", close(1 / (n + 2))) for n in range(70)
    ]
    with pytest.raises(sqlve.TooLarge, match="as a script"):
        sqlve.explain(model, "marginals").to_select("trino")


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "databricks"])
@pytest.mark.parametrize(
    ("verb", "args"),
    [
        ("marginals", []),
        ("mpe", []),
        ("counts", []),
        ("best", [2]),
        ("sample", [5]),
        ("probability", ["x = t"]),
    ],
)
def test_dialects_that_cannot_be_run_here_parse(connection, db, dialect, verb, args):
    connection.execute(SHOP)
    odd = Factor.from_array({"x": ODD, "t": ODD, "a (b)": [1, 2]}, range(8))
    plan = sqlve.explain(Model([*CLICKS.factors, odd]), verb, *args, engine=db)
    for text in plan.to_statements(dialect):
        tree = sqlglot.parse_one(text, dialect=dialect)
        assert isinstance(tree, exp.Create | exp.Drop | exp.Select)
        unknown = {found.name.upper() for found in tree.find_all(exp.Anonymous)}
        assert unknown <= {"ERROR", "RAISE_ERROR", "HASH", "XXHASH64", "SHIFTRIGHTUNSIGNED", "RANGE"}
        assert not re.search(r"HUGEINT|INT128|LIST_|ASOF", text)


def test_what_a_dialect_cannot_do_is_refused(weather, tmp_path):
    with pytest.raises(InputError, match=", ".join(DIALECTS)):
        sqlve.explain(weather, "mpe").to_sql("oracle")
    (tmp_path / "t.csv").write_text("x\na\n")
    with pytest.raises(InputError, match="Trino cannot read the file"):
        sqlve.explain(Model([Factor.allowed(tmp_path / "t.csv", ["x"])]), "count").to_sql("trino")
    fine = Model([Factor.costs({"x": [0], "cost": [Decimal("0.0000001")]}, ["x"])])
    with pytest.raises(InputError, match="decimal places"):
        sqlve.explain(fine, "minimize").to_sql("spark")


def test_dbt_models_replace_their_own_files_only(weather, tmp_path):
    (tmp_path / "mine.sql").write_text("SELECT 1")
    sqlve.explain(weather, "marginals").to_dbt(tmp_path)
    written = sqlve.explain(weather, "count").to_dbt(tmp_path)
    with pytest.raises(InputError, match="not written by sqlve"):
        sqlve.explain(weather, "count").to_dbt(tmp_path, "mine")
    assert set(tmp_path.iterdir()) == {*written, tmp_path / "mine.sql"}
    assert (tmp_path / "mine.sql").read_text() == "SELECT 1"


def test_dbt_runs_the_models(dbt, tmp_path):
    database, models = tmp_path / "shop.duckdb", tmp_path / "models"
    profile = {"target": "dev", "outputs": {"dev": {"type": "duckdb", "path": str(database)}}}
    (tmp_path / "profiles.yml").write_text(json.dumps({"shop": profile}))
    (tmp_path / "dbt_project.yml").write_text(json.dumps({"name": "shop", "profile": "shop"}))
    with sqlve.connect(database) as db:
        db.connection.execute(SHOP)
        sqlve.explain(CLICKS, "query", ["page2"], engine=db).to_dbt(models, "third_page", refs=["landing"])
        sqlve.explain(Model([Factor.from_array({ODD[0]: ODD}, [3, 1])]), "mpe").to_dbt(models, "odd")
        db.connection.execute("DROP TABLE landing")
    (models / "landing.sql").write_text("SELECT 'home' AS page, 1e0 AS p")

    def run():
        options = {"cwd": tmp_path, "env": os.environ | {"DO_NOT_TRACK": "1"}, "capture_output": True}
        return subprocess.run([dbt, "run", "--profiles-dir", tmp_path], text=True, **options)

    assert (done := run()).returncode == 0, done.stdout
    with duckdb.connect(database) as connection:
        assert connection.execute("FROM third_page ORDER BY 1").fetchall() == THIRD_PAGE
        assert connection.execute("FROM odd").fetchall() == [(ODD[0], ODD[0], close(math.log(3)))]
        connection.execute("INSERT INTO clicks VALUES ('home', 'cart', 0)")
    assert (done := run()).returncode and "lists a key twice" in done.stdout
