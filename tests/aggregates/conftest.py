import pytest
import selects


@pytest.fixture
def shop(connection):
    """Each customer has 100 orders and 100 visits, so the join of all three multiplies rows."""
    connection.execute("""
        CREATE TABLE customers AS SELECT range AS id, 'r' || range % 3 AS region FROM range(20);
        CREATE TABLE orders AS
            SELECT id, id % 20 AS customer, CAST(id % 7 - 2 AS DECIMAL(9,2)) AS amount FROM range(2000) t(id);
        CREATE TABLE visits AS SELECT id, id % 20 AS customer, id % 5 AS page FROM range(2000) t(id)""")
    return connection


@pytest.fixture
def check(shop, db):
    """Compares with the engine's answer, eliminating wherever that can be done. Gives the plan."""
    return lambda sql: selects.check(
        selects.forced(db), lambda text: shop.execute(text).fetchall(), sql, "ORDER BY" in sql
    )
