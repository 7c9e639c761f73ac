from decimal import Decimal

import pyarrow as pa
import pytest
import selects

import sqlve

PAIRS = "orders o JOIN visits v ON v.customer = o.customer"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COUNT(*) FROM orders JOIN visits USING (customer) WHERE customer < 5",
        "SELECT customer, COUNT(*) FROM (SELECT customer FROM orders) NATURAL JOIN visits GROUP BY ALL",
        f"FROM {PAIRS} SELECT COUNT(*)",
        "SELECT COUNT(*) FROM main.orders JOIN visits ON main.orders.customer = visits.customer",
        "SELECT SUM(amount) FROM orders o, visits v WHERE o.customer = V.Customer;",
        f"SELECT region, COUNT(*) FROM customers c JOIN ({PAIRS}) ON c.id = o.customer GROUP BY region",
        "SELECT COUNT(*), COUNT(o.id) FROM orders o RIGHT JOIN visits v ON v.customer = o.customer + 3",
        "SELECT COUNT(*) FROM visits v LEFT JOIN orders o ON v.customer = o.customer + 3 WHERE o.id IS NULL",
        f"SELECT -page AS p, SUM(amount) AS amount FROM {PAIRS} GROUP BY p ORDER BY amount, p LIMIT 2",
        f"SELECT page, COUNT(*) AS n, n / SUM(COUNT(*)) OVER () FROM {PAIRS} GROUP BY 1 HAVING n > 1",
        f"SELECT o.customer AS v_page, COUNT(*) FROM {PAIRS} GROUP BY 1, page ORDER BY v.page, 1",
        f"SELECT COUNT(*) / (SELECT COUNT(*) FROM customers) FROM {PAIRS}",
        f"SELECT COUNT(*) FROM {PAIRS} WHERE EXISTS (FROM customers c WHERE c.id = v.page * 6)",
        "SELECT COUNT(*) FROM orders o, visits v WHERE o.id = v.id AND page = 1 OR o.id = v.id AND o.id > 2",
        f"SELECT MIN(amount * (page - 2)), MAX(amount * (page - 2)), MAX(amount - page) FROM {PAIRS}",
        f"SELECT COUNT(*), SUM(amount), AVG(page), MAX(page) FROM {PAIRS} WHERE amount > 99",
        f"SELECT 'a\n  b' || page, COUNT(*) FROM {PAIRS} WHERE page || '\n' <> amount || '\n' GROUP BY 1",
        f"WITH sqlve_o AS (FROM orders) SELECT COUNT(*) FROM sqlve_o, {PAIRS} WHERE sqlve_o.id = v.id -- end",
    ],
)
def test_any_spelling_is_eliminated(check, sql):
    assert check(sql).eliminated


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (f"SELECT MEDIAN(page) FROM {PAIRS} GROUP BY page", "median"),
        (f"SELECT COUNT(*) FROM {PAIRS} WHERE RANDOM() < 2", "volatile"),
        ("SELECT COUNT(*) FROM orders o FULL JOIN visits v ON v.id = o.id + 5", "FULL"),
        (f"SELECT COUNT(*) FROM {PAIRS} LEFT JOIN customers c ON c.id = v.page AND c.id = o.id", "tree"),
        (f"SELECT page, COUNT(*) FROM {PAIRS} GROUP BY ROLLUP (page)", "grouping sets"),
        ("SELECT o.id FROM orders o JOIN visits v ON v.id = o.id WHERE o.id < 9", "every joined row"),
        (f"SELECT SUM(page > 1) FROM {PAIRS}", "BOOLEAN"),
        ("SELECT 1 UNION ALL SELECT 2", "single SELECT"),
        ("VALUES (1, 'a')", "single SELECT"),
    ],
)
def test_the_rest_runs_as_written(check, sql, reason):
    plan = check(sql)
    assert not plan.eliminated
    assert reason in str(plan)


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders",
        "SELECT 1; DROP TABLE orders",
        "CREATE TABLE copied AS SELECT 1",
        "WITH gone AS (DELETE FROM orders RETURNING *) SELECT COUNT(*) FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM orders",
        "SELECT * INTO copied FROM orders",
        "EXPLAIN ANALYZE DELETE FROM orders",
        "-- nothing",
        None,
    ],
)
def test_only_one_select_is_run(shop, db, sql):
    with pytest.raises(sqlve.InputError):
        sqlve.aggregate(sql, db)
    assert shop.execute("SELECT COUNT(*), (SELECT COUNT(*) FROM duckdb_tables()) FROM orders").fetchall() == [
        (2000, 3)
    ]


def test_a_wrong_select_gets_the_engines_error(shop, db):
    with pytest.raises(sqlve.EngineError, match="nowhere"):
        sqlve.aggregate(f"SELECT SUM(nowhere) FROM {PAIRS}", db)


def test_nothing_is_computed_on_rows_that_the_join_drops(shop, check):
    shop.execute(
        "CREATE TABLE notes AS FROM (VALUES (1, '5', 2), (99, 'five', 0)) t(customer, text, divisor)"
    )
    rows = "FROM notes JOIN orders USING (customer)"
    assert check(
        f"SELECT CAST(text AS INT), SUM(id // divisor), MAX(CAST(text AS INT)) {rows} GROUP BY 1"
    ).eliminated


def test_an_overflow_on_a_dropped_row_is_no_error(shop, db):
    shop.execute("CREATE TABLE sizes AS FROM (VALUES (1, 2), (99, 2000000000)) t(customer, size)")
    sql = "SELECT SUM(size * size) AS total FROM sizes JOIN orders USING (customer)"
    assert sqlve.aggregate(sql, selects.forced(db)).to_rows() == [{"total": 400}]


def test_a_count_may_pass_64_bits(shop, db):
    joins = "".join(f" JOIN orders o{index} USING (customer)" for index in range(10))
    sql = f"SELECT COUNT(*) AS n, SUM(page) AS pages FROM visits{joins}"
    assert sqlve.aggregate(sql, db).to_rows() == [{"n": 2000 * 100**10, "pages": 4000 * 100**10}]


def test_infinity_is_not_distributed(shop, check):
    shop.execute("CREATE TABLE rates AS SELECT 1 AS customer, CAST('inf' AS DOUBLE) AS rate")
    check("SELECT SUM(rate * amount) FROM rates JOIN orders USING (customer)")
    check("SELECT SUM(page / (amount * amount)) FROM visits JOIN orders USING (customer)")


def test_keys_of_different_types_are_not_chained(shop, check):
    shop.execute(
        f"CREATE TABLE big AS SELECT {2**53} + range AS id, CAST({2**53} AS DOUBLE) AS near FROM range(2)"
    )
    assert check(
        "SELECT COUNT(*) FROM big a JOIN big b ON a.id = b.near JOIN big c ON b.near = c.id"
    ).eliminated


def test_a_collation_is_left_to_the_engine(shop, check):
    shop.execute("CREATE TABLE tags (tag TEXT COLLATE NOCASE); INSERT INTO tags VALUES ('r1'), ('R1')")
    assert "collation" in check("SELECT COUNT(*) FROM tags JOIN customers ON tag = region").reason


def test_the_connections_settings_hold(shop, check):
    shop.execute("SET integer_division = true; SET default_order = 'DESC'")
    check(f"SELECT page, SUM(page / 2) FROM {PAIRS} GROUP BY 1 ORDER BY 1")


def test_a_stream_is_read_once(shop, db):
    shop.register("stream", pa.table({"customer": [1] * 50}).to_reader())
    sql = "SELECT COUNT(*) AS n FROM stream JOIN orders USING (customer) JOIN visits USING (customer)"
    assert sqlve.aggregate(sql, db).to_rows() == [{"n": 50 * 100 * 100}]


def test_columns_have_the_engines_names_and_types(shop, db):
    sql = f"SELECT v.Page, COUNT(*), SUM(amount), AVG(page), MAX(page + o.id) FROM {PAIRS} GROUP BY 1"
    assert sqlve.explain(sql, "aggregate", engine=selects.forced(db)).eliminated
    assert sqlve.aggregate(sql, db).to_arrow().schema == shop.sql(sql).to_arrow_table().schema
    twice = sqlve.aggregate(f"SELECT MIN(amount) AS a, MAX(amount) AS a FROM {PAIRS}", db)
    assert twice.to_rows() == [{"a": Decimal(-2), "a_2": Decimal(4)}]


@pytest.mark.engines("postgres", "spark")
def test_a_report_on_each_engine(bench):
    rows = (
        "SELECT * FROM (VALUES (1, 2, 0.25), (1, -3, 1.50), (2, NULL, 0.10), (NULL, 4, 2.00)) AS v(k, x, d)"
    )
    sql = f"""WITH r AS ({rows})
        SELECT b.x, COUNT(*), COUNT(*), SUM(a.x * b.x), SUM(a.d * c.x), AVG(a.x), AVG(b.d), MAX(a.x + c.x)
        FROM r a JOIN r b ON a.k = b.k LEFT JOIN r c ON c.x = b.x GROUP BY 1 ORDER BY 1 DESC"""
    assert selects.check(selects.forced(bench.tuned("default")), bench.execute, sql, True).eliminated
