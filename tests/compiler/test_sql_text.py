"""The SQL of a step in each layout, of a query in each dialect, and of merged subqueries."""

from dataclasses import replace

import pytest
from networks import chain, dense

from sqlve.compiler.algebra.numbers import Scaled
from sqlve.compiler.sql.dialects import DIALECTS, DUCKDB
from sqlve.compiler.sql.merge_subqueries import tidied
from sqlve.compiler.sql.rendering import render
from sqlve.compiler.sql.syntax import Name, fill, table
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.lowering import lower
from sqlve.compiler.steps.views import View
from sqlve.planning.steps import Op

NETWORK, CLUSTERS = dense(chain(3)), [frozenset({0, 1, 2})]
STEPS = {
    "labels": (
        Layout(NETWORK, dict(enumerate(NETWORK.names))),
        "SELECT a.x0, b.x2, SUM(a.v * b.v) AS v FROM f AS a JOIN g AS b ON a.x1 = b.x1 GROUP BY 1, 2",
    ),
    "one word": (
        Layout.packed(NETWORK, CLUSTERS, 62),
        "SELECT (a.k0 | b.k0) & 5 AS k0, SUM(a.v * b.v) AS v "
        "FROM f AS a JOIN g AS b ON (a.k0 & 2) = (b.k0 & 2) GROUP BY 1",
    ),
    "several words": (
        Layout.packed(NETWORK, CLUSTERS, 2),
        "SELECT a.k0, b.k2, SUM(a.v * b.v) AS v FROM f AS a JOIN g AS b ON a.k1 = b.k1 GROUP BY 1, 2",
    ),
    "lanes": (
        replace(Layout.packed(NETWORK, CLUSTERS, 62), lanes=frozenset({1})),
        "SELECT t.* FROM (SELECT a.k0 | b.k0 AS k0, a.v0 * b.v0 + a.v1 * b.v1 AS v "
        "FROM f AS a CROSS JOIN g AS b) AS t WHERE v > 0",
    ),
}
STANDARD, ESCAPED = r"'it''s a \'", r"'it\'s a \\'"
SPELLINGS = {
    "duckdb": ("DOUBLE", STANDARD, '"my rows"'),
    "postgres": ("DOUBLE PRECISION", STANDARD, '"my rows"'),
    "trino": ("DOUBLE", STANDARD, '"my rows"'),
    "snowflake": ("DOUBLE", ESCAPED, '"my rows"'),
    "spark": ("DOUBLE", ESCAPED, "`my rows`"),
    "databricks": ("DOUBLE", ESCAPED, "`my rows`"),
    "bigquery": ("FLOAT64", ESCAPED, "`my rows`"),
}


@pytest.mark.parametrize(("layout", "expected"), STEPS.values(), ids=STEPS)
def test_a_step_sums_out_the_variable_that_two_tables_share(layout, expected):
    numbers, lanes = Scaled(), tuple(layout.lanes)
    views = [View(table(name), leaf.scope, numbers, 4, lanes) for name, leaf in zip("fg", NETWORK.leaves)]
    step = lower(Op.SUM, views, frozenset({0, 2}), [numbers, numbers], numbers, layout)
    assert render(step.query, DUCKDB) == expected


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_spells_types_text_and_names(dialect):
    query = fill(
        "SELECT CAST(x AS DOUBLE) AS y, :s AS label FROM :t", s="it's a \\", t=table(Name("my rows"))
    )
    double, text, name = SPELLINGS[dialect]
    assert render(query, DIALECTS[dialect]) == f"SELECT CAST(x AS {double}) AS y, {text} AS label FROM {name}"


def test_a_subquery_that_renames_and_filters_is_merged():
    query = fill("SELECT t.c AS x FROM (SELECT u.a AS c FROM f AS u WHERE u.b = 1) AS t WHERE t.c > 2")
    assert tidied(query, {}).sql() == "SELECT t.a AS x FROM f AS t WHERE t.b = 1 AND t.a > 2"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT t.c AS x FROM (SELECT SUM(u.a) AS c FROM f AS u) AS t WHERE t.c > 2",
        "SELECT t.c AS x FROM (SELECT u.a AS c FROM f AS u LIMIT 1) AS t WHERE t.c > 2",
        "SELECT s.c AS y FROM f AS t LEFT JOIN (SELECT u.a AS a, 1 AS c FROM g AS u) AS s ON t.a = s.a",
    ],
    ids=["aggregate", "limit", "constant in an outer join"],
)
def test_a_subquery_stays_where_merging_would_change_the_rows(query):
    assert tidied(fill(query), {}).sql() == query
