"""The BigQuery exports, as Google's own analyzer reads them."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from harness import store

import sqlve
from sqlve import Factor, Model

LABELS = {
    "text": ["a", "it's\n", "É"],
    "integer": [-1, 0, 2**40],
    "double": [0.1, 2.0, 1e300],
    "decimal": [Decimal("0.10"), Decimal("2.50"), Decimal("-3.00")],
    "boolean": [False, True],
    "date": [date(2024, 1, day) for day in (1, 2)],
    "timestamp": [datetime(2024, 1, 1, hour) for hour in (1, 2)],
    "zoned": [datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (1, 2)],
}
VERBS = {
    "query": [["T"]],
    "eliminate": [["T"], "sum_product"],
    "log_partition": [],
    "probability": ["T = A"],
    "marginals": [],
    "expect": ["T = A", ["A"]],
    "information": ["T"],
    "impact": ["T"],
    "count": [],
    "counts": [],
    "mpe": [],
    "marginal_map": [["A"]],
    "minimize": [],
    "maximize": [],
    "best": [2],
    "solutions": [],
    "sample": [1000, 1],
}


@pytest.fixture
def analyze(bigquery, connection):
    """Analyzes each form of a plan, over the tables of the test's connection."""

    def both_forms(plan):
        bigquery.analyze(plan.to_statements("bigquery"), connection)
        bigquery.analyze([plan.to_select("bigquery")], connection)

    return both_forms


def pairs(states):
    rows = [(one, other, 1 + at) for at, one in enumerate(states) for other in states]
    return pa.table(dict(zip(["t", "a", "w"], map(list, zip(*rows)))))


@pytest.mark.parametrize("kind", LABELS)
@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_on_every_type_of_label(analyze, connection, db, verb, kind):
    store(connection, "pairs", rows := pairs(LABELS[kind]))
    make = Factor.costs if verb in ("minimize", "maximize") else Factor.weights
    factors = [make(rows, {"T": "t", "A": "a"}, value="w"), make("pairs", {"A": "t", "B": "a"}, value="w")]
    analyze(sqlve.explain(Model(factors), verb, *VERBS[verb], engine=db))


@pytest.mark.parametrize("kind", LABELS)
@pytest.mark.parametrize("cells", ["t", "CAST(t AS VARCHAR)"])
@pytest.mark.parametrize("stored", [False, True])
def test_scoring(analyze, connection, db, kind, cells, stored):
    store(connection, "pairs", rows := pairs(LABELS[kind]))
    connection.execute(f"CREATE TABLE people AS SELECT {cells} AS t, w AS s FROM pairs")
    model = Model([Factor.weights("pairs" if stored else rows, {"T": "t", "A": "a"}, value="w")])
    analyze(sqlve.explain(model, "score", "people", ["A"], ["s", "t"], complete=True, engine=db))


@pytest.mark.parametrize(
    "predicate",
    [
        "i <> 0 AND 7 // i + 7 % i > ABS(-i) / i",
        "GREATEST(i, 0.5) BETWEEN FLOOR(x) AND CAST(s AS DOUBLE) * 1e0",
        "SUBSTR(s, 1, 2) || CAST(i AS TEXT) NOT LIKE 'a%' OR LENGTH(s) IN (1, NULL)",
        "d - DATE '2023-01-01' > YEAR(d) AND d < '2025-01-01'",
        "CAST(x IS DISTINCT FROM i AS INT) = CASE s WHEN '1' THEN COALESCE(NULLIF(i, 1), 2) END",
    ],
)
def test_predicates(analyze, connection, db, predicate):
    connection.execute("CREATE TABLE kinds AS SELECT 1 AS i, 2e0 AS x, '3' AS s, DATE '2024-01-01' AS d")
    model = Model([Factor.allowed("kinds", list("ixsd")), Factor.where(predicate)])
    analyze(sqlve.explain(model, "count", engine=db))


def test_the_analyzer_refuses_a_window_on_doubles(bigquery, connection):
    with pytest.raises(Exception, match="Partitioning by expressions of type FLOAT64"):
        bigquery.analyze(["SELECT SUM(x) OVER (PARTITION BY x) AS n FROM (SELECT 1.5 AS x)"], connection)


def test_a_script_is_one_request():
    labels = [f"{number:01000}" for number in range(400)]
    plan = sqlve.explain(Model(Factor.from_array({name: labels}, range(400)) for name in "abc"), "query", [])
    with pytest.raises(sqlve.TooLarge, match="to_statements"):
        plan.to_sql("bigquery")
    assert max(map(len, plan.to_statements("bigquery"))) < 1_000_000


@pytest.mark.parametrize("kind", LABELS)
def test_decisions_and_noisy_causes(analyze, connection, db, kind):
    states = LABELS[kind]
    store(connection, "pairs", pairs(states))
    factors = [
        Factor.weights("pairs", {"T": "t", "A": "a"}, "w"),
        Factor.noisy_max("sign", states[:2], {"T": {states[1]: [0.25, 0.75]}}),
        Factor.decision("choice", states, knowing=["sign"]),
        Factor.utilities("pairs", {"A": "t", "choice": "a"}, "w"),
    ]
    analyze(sqlve.explain(Model(factors), "decide", engine=db))
