import pytest
import sqlglot

import sqlve
from sqlve import Factor, Model

REPORT = """SELECT c.region, COUNT(*) AS n, AVG(o.amount) AS mean, SUM(o.amount * v.page) AS total
FROM customers c JOIN orders o ON o.customer = c.id LEFT JOIN visits v ON v.customer = c.id
GROUP BY 1 ORDER BY 1"""
SCHEMA = """CREATE TABLE customers (id INT PRIMARY KEY, region VARCHAR(20));
CREATE TABLE orders (id INT, customer INT, amount NUMERIC(9, 2) NOT NULL);
CREATE TABLE shop.visits (id INT, customer INT, page INT);"""
DIALECTS = ["duckdb", "postgres", "spark", "databricks", "trino", "snowflake", "bigquery"]


@pytest.fixture
def schema(tmp_path):
    (path := tmp_path / "tables.sql").write_text(SCHEMA)
    return path


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_schema_is_enough_to_rewrite_a_query(shop, schema, dialect):
    with sqlve.connect(schema=schema, dialect=dialect) as engine:
        text = sqlve.explain(REPORT, "aggregate", engine=engine).to_select()
    assert "sqlve_o AS" in text
    text = sqlglot.transpile(text.replace("BIGNUMERIC", "INT64"), read=dialect, write="duckdb")[0]
    if "RAISE_ERROR" not in text:
        rows, wanted = (shop.execute(sql).fetchall() for sql in (text, REPORT))
        assert [row[:2] + row[3:] for row in rows] == [row[:2] + row[3:] for row in wanted]


def test_bigquery_accepts_the_rewrite(shop, db, bigquery):
    bigquery.analyze(sqlve.explain(REPORT, "aggregate", engine=db).to_statements("bigquery"), shop)


def test_a_schema_serves_any_export_and_runs_nothing(shop, schema):
    model = Model([Factor.allowed("orders", ["id", "customer"])])
    with sqlve.connect(schema=schema) as engine:
        assert shop.execute(sqlve.explain(model, "count", engine=engine).to_select()).fetchall() == [(2000,)]
        for run in (
            lambda: sqlve.count(model, engine=engine),
            lambda: sqlve.calibrate(model, "count", engine=engine),
            lambda: sqlve.explain(model, "count", engine=engine, analyze=True),
            lambda: sqlve.aggregate(REPORT, engine),
        ):
            with pytest.raises(sqlve.InputError, match="has no rows"):
                run()


def test_an_integer_division_is_not_translated_into_another(schema):
    with sqlve.connect(schema=schema, dialect="postgres") as engine:
        plan = sqlve.explain(REPORT.replace("v.page", "(v.page / 2)"), "aggregate", engine=engine)
    assert "v.page / 2" in plan.to_select()
    with pytest.raises(sqlve.InputError, match="round"):
        plan.to_select("duckdb")


def test_a_dbt_model(shop, db, tmp_path):
    (path,) = sqlve.explain(REPORT, "aggregate", engine=db).to_dbt(tmp_path, "report", refs=["orders"])
    text = path.read_text().replace("{{ config(materialized='table') }}", "")
    assert "{{ ref('orders') }} AS o" in text
    assert (
        shop.execute(text.replace("{{ ref('orders') }}", "orders")).fetchall()
        == shop.execute(REPORT).fetchall()
    )


def test_the_commands(cli, shop, schema, tmp_path):
    shop.execute(f"ATTACH '{tmp_path}/shop.duckdb' AS copy; COPY FROM DATABASE memory TO copy; DETACH copy")
    (tmp_path / "report.sql").write_text(REPORT + ";\n")
    rows = cli.json("aggregate", "report.sql", "--engine", "shop.duckdb")
    assert [row["n"] for row in rows] == [70_000, 70_000, 60_000]
    assert cli.json("aggregate", "-c", "SELECT 1 AS one") == [{"one": 1}]
    assert cli("explain", "report.sql", "--engine", "shop.duckdb").startswith("Eliminated")
    assert (
        shop.execute(cli("sql", "report.sql", "--schema", schema)).fetchall()
        == shop.execute(REPORT).fetchall()
    )
    assert "IS NOT DISTINCT" in cli("sql", "report.sql", "--schema", schema, "--dialect", "snowflake")
    assert "one SELECT" in cli.error(2, "aggregate", "-c", "DROP TABLE orders")
    assert "-c" in cli.error(2, "aggregate")
