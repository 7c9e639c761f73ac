import pytest
import selects


@pytest.fixture
def shop(connection):
    """Each customer has 100 orders and 100 visits, so the join of all three multiplies rows."""
    connection.execute("""
        CREATE TABLE customers AS SELECT range AS id, 'r' || range % 3 AS region FROM range(20);
        CREATE TABLE orders AS
            SELECT range AS id, range % 20 AS customer, CAST(range % 7 - 2 AS DECIMAL(9, 2)) AS amount FROM range(2000);
        CREATE TABLE visits AS SELECT range AS id, range % 20 AS customer, range % 5 AS page FROM range(2000)""")
    return connection


@pytest.fixture
def check(shop, db):
    """Compares with the engine's answer, eliminating wherever that can be done. Gives the plan."""
    return lambda sql: selects.check(
        selects.forced(db), lambda text: shop.execute(text).fetchall(), sql, "ORDER BY" in sql
    )
