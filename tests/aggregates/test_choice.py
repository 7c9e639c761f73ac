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


@pytest.mark.engines("postgres")
@pytest.mark.parametrize(("kept", "gains"), [(1, True), (2, False)])
def test_a_filter_may_keep_just_the_common_key(bench, kept, gains):
    bench.execute("DROP TABLE IF EXISTS users")
    bench.execute("CREATE TABLE users AS SELECT i AS k, i AS rank FROM GENERATE_SERIES(1, 20000) AS t(i)")
    sql = f"SELECT COUNT(*) FROM users JOIN facts a USING (k) JOIN facts b USING (k) WHERE rank = {kept}"
    assert plan(bench, "CASE WHEN i % 10 = 0 THEN 1 ELSE i END", sql).eliminated is gains


def test_a_join_that_duckdb_groups_early_is_left_to_it(bench):
    sql = "SELECT k, MAX(b.id) FROM facts a JOIN facts b USING (k) GROUP BY 1"
    assert "itself groups" in plan(bench, "i % 100", sql).reason
