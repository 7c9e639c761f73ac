"""No setting or state of the user's connection changes an answer, and sqlve leaves none changed."""

from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pytest

import sqlve
from sqlve import Factor, InputError, Model

DUCKDB = [
    "default_order = 'DESC'",
    "default_null_order = 'NULLS FIRST'",
    "default_collation = 'nocase'",
    "integer_division = true",
    "ieee_floating_point_ops = false",
    "preserve_insertion_order = false",
    "preserve_identifier_case = false",
    "TimeZone = 'Asia/Tokyo'",
    "Calendar = 'buddhist'",
    "errors_as_json = true",
    "arrow_lossless_conversion = true",
    "arrow_large_buffer_size = true",
    "arrow_output_version = '1.5'",
    "disable_timestamptz_casts = true",
    "immediate_transaction_mode = true",
    "search_path = 'main,other'",
]
POSTGRES = [
    "TimeZone = 'Asia/Tokyo'",
    "DateStyle = 'German'",
    "extra_float_digits = -10",
    "client_encoding = 'LATIN1'",
    "client_encoding = 'SQL_ASCII'",
    "standard_conforming_strings = off",
    "transform_null_equals = on",
    "array_nulls = off",
    "search_path = public, pg_temp, pg_catalog",
    "default_transaction_isolation = serializable",
]
EVENING = datetime(2024, 1, 1, 20, tzinfo=UTC)
SHOP = r"""
    DROP TABLE IF EXISTS shop;
    CREATE TABLE shop AS SELECT * FROM (VALUES
        ('a', 1, TIMESTAMPTZ '2024-01-01 20:00+00', 0.1::float8 / 3, 1.5),
        ('A', 2, '2024-01-02 20:00+00', 0.3, 2.25),
        ('b', 3, '2024-01-01 20:00+00', 0, 0.5)) AS t("Kind", n, seen, p, cost)"""
SCOPE = ["Kind", "n", "seen"]


def answers(engine):
    memory = Factor.from_array({"n": [1, 2, 3], "word": ["x", "X", "雪\\"]}, range(1, 10))
    days = Factor.from_array({"day": [date(2024, 1, 2), date(2024, 2, 1)]}, [1, 3])
    model = Model([Factor.weights("shop", SCOPE), memory, days])
    halves = Model([Factor.where("a / b > 1")], {"a": range(5), "b": range(1, 4)})
    many = Model([Factor.from_array({f"v{i}": range(7)}, [1] * 7) for i in range(40)])
    marginals = sqlve.marginals(model, engine=engine)
    tables = [
        sqlve.query(model, ["Kind", "word", "seen"], engine=engine),
        sqlve.best(model, 3, engine=engine),
        sqlve.sample(model, 5, seed=1, engine=engine),
        sqlve.counts(many, ["v0"], engine=engine),
        sqlve.score(model, "shop", ["word"], keep=["cost"], engine=engine),
    ]
    return [
        *(table.to_rows() for table in tables),
        *(dict(marginals[name]) for name in ("Kind", "seen", "day")),
        sqlve.count(halves, engine=engine),
        sqlve.minimize(Model([Factor.costs("shop", SCOPE)]), engine=engine).cost,
    ]


def rounded(found):
    if isinstance(found, dict):
        return {key: rounded(value) for key, value in found.items()}
    if isinstance(found, list):
        return [rounded(item) for item in found]
    return round(found, 12) if isinstance(found, float) else found


@pytest.fixture(scope="module")
def usual():
    with sqlve.connect() as engine:
        engine.connection.execute(SHOP)
        found = rounded(answers(engine))
    assert found[-2:] == [6, Decimal("0.5")] and EVENING in found[-4]
    return found


@pytest.mark.parametrize("setting", DUCKDB)
def test_a_setting_of_duckdb(connection, db, usual, setting):
    connection.execute(f"CREATE SCHEMA other; {SHOP}; SET {setting}")
    listing = "SELECT name, value FROM duckdb_settings()"
    before = connection.execute(listing).fetchall()
    assert rounded(answers(db)) == usual
    assert connection.execute(listing).fetchall() == before


def test_settings_of_the_whole_database_reach_no_session(usual):
    with sqlve.connect() as db:
        db.connection.execute(";".join([SHOP, *(f"SET GLOBAL {setting}" for setting in DUCKDB[:6])]))
        assert rounded(answers(db)) == usual


def test_settings_and_adapters_of_postgres(postgres):
    import psycopg
    from psycopg.types.numeric import FloatLoader

    postgres.execute(SHOP)
    with psycopg.connect(postgres.url, autocommit=True) as connection, sqlve.connect(connection) as db:
        usual = rounded(answers(db))
        connection.adapters.register_loader("numeric", FloatLoader)
        for settings in POSTGRES[:4], POSTGRES[4:]:
            connection.execute(";".join(f"SET {setting}" for setting in settings))
            assert rounded(answers(db)) == usual


def test_an_answer_is_read_alike_under_later_settings(connection, db):
    answer = sqlve.counts(
        Model([Factor.from_array({f"v{i}": ["a", "A"]}, [1, 1]) for i in range(70)]), engine=db
    )
    before = answer.to_arrow()
    connection.execute(";".join(f"SET {setting}" for setting in DUCKDB[:11]))
    connection.execute("SELECT 42").fetchone()
    assert answer.to_arrow() == before


def test_a_partly_read_result(weather):
    with sqlve.connect() as db:
        db.connection.execute("SELECT 42").fetchone()
        assert sqlve.count(weather, engine=db) == 4
        with db.connection.sql("FROM range(10000000)").to_arrow_reader(10) as reader:
            reader.read_next_batch()
            with pytest.raises(InputError, match="busy with another result"):
                sqlve.count(weather, engine=db)


def test_a_shared_database_gets_its_settings_back(tmp_path, weather):
    listing = "SELECT name, value FROM duckdb_settings()"
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        before = connection.execute(f"SET memory_limit = '300MB'; {listing}").fetchall()
        with sqlve.connect(tmp_path / "shop.duckdb", memory_limit="100MB", threads=1) as db:
            assert sqlve.count(weather, engine=db) == 4
        assert connection.execute(listing).fetchall() == before


@pytest.mark.parametrize(
    "name, value",
    [
        *(("max_work", value) for value in ("many", None, -1, float("nan"), True)),
        *(("max_disk", value) for value in ([1], -1, float("nan"))),
        *(("threads", value) for value in ("two", 1.5, 0, True)),
        *(("memory_limit", value) for value in (["1GB"], True)),
        ("temp_directory", 5),
    ],
)
def test_connect_names_a_wrong_argument(name, value):
    with pytest.raises(InputError, match=name):
        sqlve.connect(**{name: value})
