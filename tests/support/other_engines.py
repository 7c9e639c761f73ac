"""`SQLVE_ENGINES` lists what to test beside DuckDB: postgres, spark, connect, trino, dbt, bigquery.

Tests of the others are skipped. One that is listed and cannot start is an error.
"""

import os

import benches
import duckdb
import pytest
import servers

import sqlve

ASKED = set(os.environ.get("SQLVE_ENGINES", "").replace(",", " ").split())
assert not ASKED - {"postgres", "spark", "connect", "trino", "dbt", "bigquery"}, f"SQLVE_ENGINES is {ASKED}"


def need(*names):
    if ASKED.isdisjoint(names):
        pytest.skip(f"SQLVE_ENGINES does not list {names[0]}")


@pytest.fixture(scope="session")
def postgres_url():
    need("postgres")
    with servers.postgres() as url:
        yield url


@pytest.fixture(scope="session")
def postgres(postgres_url):
    with sqlve.connect(postgres_url) as engine:
        yield benches.PostgresBench(postgres_url, engine)


@pytest.fixture(scope="session")
def spark():
    """The session is Spark Connect's if `connect` is listed."""
    need("spark", "connect")
    # Compiling each tiny statement to Java, and optimizing the JVM's code, cost more than they save.
    quick = {
        "spark.sql.codegen.wholeStage": "false",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.adaptive.enabled": "false",
    }
    with servers.spark("local[1]", "connect" in ASKED, quick) as session, sqlve.connect(session) as engine:
        yield benches.SparkBench(session, engine)


@pytest.fixture(scope="session")
def trino():
    need("trino")
    with servers.trino() as trino, duckdb.connect() as connection, sqlve.connect(connection) as engine:
        yield benches.TrinoBench(connection, engine, trino)


@pytest.fixture(scope="session")
def one_select():
    with duckdb.connect() as connection, sqlve.connect(connection) as engine:
        yield benches.SelectBench(connection, engine)


@pytest.fixture(scope="session")
def bigquery():
    need("bigquery")
    from analyzer import BigQuery

    return BigQuery()


@pytest.fixture
def dbt():
    need("dbt")
    return os.environ.get("DBT", "dbt")


@pytest.fixture(params=servers.DATABASES)
def database(request, tmp_path):
    place = (
        request.getfixturevalue("postgres_url") if "postgres" in request.param else tmp_path / "shop.duckdb"
    )
    with servers.database(request.param, place) as found:
        yield found
