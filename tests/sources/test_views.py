"""Which of a server's views are read once, and which in place."""

import pytest
from harness import close

import sqlve
from sqlve import Factor, Model
from sqlve.engines import Scratch
from sqlve.sources.live_catalog import LiveCatalog


@pytest.fixture(scope="module")
def db(postgres):
    postgres.execute(
        """CREATE SCHEMA seen; CREATE SEQUENCE seen.draws;
        CREATE TABLE seen.base AS SELECT * FROM (VALUES ('a', 1), ('b', 3)) AS t(x, p);
        CREATE VIEW seen.plain AS SELECT x, 2 * p AS p FROM seen.base WHERE x <> 'c';
        CREATE VIEW seen.drawn AS SELECT nextval('seen.draws') AS x, p FROM seen.base;
        CREATE VIEW seen.wrapped AS SELECT * FROM seen.drawn;
        CREATE VIEW seen.sampled AS SELECT * FROM seen.base TABLESAMPLE BERNOULLI (100)"""
    )
    yield postgres.tuned("default")
    postgres.execute("DROP SCHEMA seen CASCADE")


def test_a_volatile_view_is_read_once(db):
    answer = sqlve.marginals(Model([Factor.weights("seen.wrapped", ["x"])]), engine=db)
    assert dict(answer["x"]) == {1: close(0.25), 2: close(0.75)}


@pytest.mark.parametrize(("name", "stays"), [("base", True), ("plain", True), ("sampled", False)])
def test_only_tables_and_plain_views_are_read_in_place(db, name, stays):
    with Scratch(db) as scratch:
        catalog = LiveCatalog(scratch)
        assert (catalog.raw(catalog.source(Factor.weights(f"seen.{name}", ["x"]))).name == name) == stays
