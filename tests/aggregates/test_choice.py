import pytest

import sqlve

ROWS = 100_000


def plan(bench, keys, sql):
    bench.execute("DROP TABLE IF EXISTS facts")
    bench.execute(
        f"CREATE TABLE facts AS SELECT i AS id, {keys} AS k FROM GENERATE_SERIES(1, {ROWS}) AS t(i)"
    )
    bench.execute("ANALYZE facts")
    return sqlve.explain(sql, "aggregate", engine=bench.tuned("default"))


@pytest.mark.engines("postgres")
@pytest.mark.parametrize(
    ("keys", "gains"),
    [
        ("i", False),
        ("i - i % 2", False),
        ("CASE WHEN i % 10 = 0 THEN NULL ELSE i END", False),
        ("i % 100", True),
        ("CASE WHEN i % 10 = 0 THEN 0 ELSE i END", True),
        ("CASE WHEN i < 10000 THEN 0 ELSE i END", True),
    ],
)
def test_the_choice_sees_skew(bench, keys, gains):
    assert plan(bench, keys, "SELECT COUNT(*) FROM facts a JOIN facts b USING (k)").eliminated is gains


@pytest.mark.engines("postgres")
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COUNT(*) FROM facts a JOIN facts b ON a.k = b.id",
        "SELECT COUNT(*) FROM facts a JOIN facts b USING (k) WHERE a.id = 5",
        "SELECT a.id, b.id, COUNT(*) FROM facts a JOIN facts b USING (k) GROUP BY 1, 2",
        "SELECT COUNT(*) FROM facts JOIN (SELECT k FROM facts GROUP BY k) AS g USING (k)",
    ],
)
def test_a_join_that_would_not_gain_runs_as_written(bench, sql):
    assert not plan(bench, "i % 100", sql).eliminated


def test_a_common_key_that_a_filter_removes_is_no_gain(bench):
    sql = "SELECT COUNT(*) FROM facts u, facts a, facts b WHERE a.k = u.id AND b.k = u.id AND u.id > 1"
    assert not plan(bench, "CASE WHEN i % 10 = 0 THEN 1 ELSE i END", sql).eliminated


def test_a_join_that_duckdb_groups_early_is_left_to_it(bench):
    sql = "SELECT k, MAX(b.id) FROM facts a JOIN facts b USING (k) GROUP BY 1"
    assert "itself groups" in plan(bench, "i % 100", sql).reason
