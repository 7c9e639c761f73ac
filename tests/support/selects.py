"""Random tables and SELECTs, and the comparison of sqlve's answer with the engine's own."""

import math
from dataclasses import replace
from decimal import Decimal

import pytest

import sqlve

COLUMNS = {
    "k": ("INTEGER", [0, 1, 1, 2, None]),
    "j": ("BIGINT", [0, 1, 1, 2, None]),
    "x": ("INTEGER", [-3, 0, 1, 2, 7, None]),
    "d": ("DECIMAL(8, 2)", ["-1.25", "0.00", "0.10", "1.00", "2.00", None]),
    "f": ("FLOAT8", [-0.5, 0.25, 1, 3, None]),
    "s": ("VARCHAR(4)", ["'a'", "'A'", "''", None]),
}
TABLES = ("ta", "tb", "tc")
JOINS = ["A.k = B.k", "A.j = B.k", "A.k = B.j", "A.s = B.s", "A.k = B.d", "A.k + 1 = B.j", "A.f = B.j"]
OWN_TESTS = ["A.x > 0", "A.s IS NULL", "A.d <> 1 OR A.k = 1", "A.k IN (SELECT j FROM tc)", "A.k = A.j"]
CROSS_TESTS = ["A.x < B.x", "A.x > 0 OR B.d > 0", "NOT (A.s = B.s AND B.x = 1)", "A.x + B.d <> 2"]
KEYS = [
    "A.k",
    "A.s",
    "A.x % 2",
    "A.d > 0",
    "COALESCE(A.j, 9)",
    "A.k + B.j",
    "LOWER(A.s)",
    "A.s || B.s",
    "A.f",
]
NUMBERS = [
    *["A.x", "A.d", "A.f", "A.j * B.x", "A.x + B.d", "A.x - 2 * B.j + 1", "-(A.d * B.d) * C.x", "A.f * B.x"],
    *["(A.x + B.x) * (B.d - C.k)", "COALESCE(A.x, 5) * B.j", "COALESCE(A.x, B.x)", "A.x / 2 * B.x", "3"],
    *["(A.f - B.f) * C.f", "A.f / NULLIF(B.x, 0)", "ABS(A.x - B.j)", "A.x * B.x * C.x", "A.d + B.f"],
    "CASE WHEN A.x > 0 AND B.k = 1 THEN C.d END",
    "CASE WHEN A.x > B.x THEN A.j * B.x WHEN C.s = 'a' THEN 1 ELSE 0 END",
    "CASE WHEN A.k = 1 THEN NULL ELSE B.x + C.d END",
    "CASE WHEN A.x <> 0 THEN B.j % A.x END",
    "CASE A.k WHEN 1 THEN B.x ELSE 2 END",
]


def forced(engine):
    """The same engine, which now eliminates whatever it can."""
    engine.tuning = replace(engine.tuning, least_gain=0)
    return engine


def make_tables(execute, random):
    for name in TABLES:
        execute(f"DROP TABLE IF EXISTS {name}")
        execute(f"CREATE TABLE {name} ({', '.join(f'{c} {kind}' for c, (kind, _) in COLUMNS.items())})")
        rows = [
            [random.choice(cells) for _, cells in COLUMNS.values()]
            for _ in range(random.choice([0, 1, *[7] * 10]))
        ]
        if rows:
            listed = (
                ", ".join("NULL" if cell is None else str(cell) for cell in row) for row in [*rows, rows[0]]
            )
            execute(f"INSERT INTO {name} VALUES ({'), ('.join(listed)})")


def random_select(random):
    """The text, and whether its rows have an order."""
    aliases = [f"t{index}" for index in range(random.randint(2, 4))]

    def on(templates, *chosen):
        text = random.choice(templates)
        for letter, alias in zip("ABC", [*chosen, *random.choices(aliases, k=3)]):
            text = text.replace(f"{letter}.", f"{alias}.")
        return text

    def some(chance):
        return random.random() < chance

    def table():
        return random.choice([*TABLES, *TABLES, "recent", "(SELECT * FROM tb WHERE x <> 7)"])

    def call():
        function = random.choice(["COUNT", "SUM", "SUM", "AVG", "MIN", "MAX"])
        argument = "*" if function == "COUNT" and some(0.4) else "DISTINCT " * some(0.1) + on(NUMBERS)
        argument = on(["A.s"]) if function in ("MIN", "COUNT") and some(0.1) else argument
        return f"{function}({argument})" + f" FILTER (WHERE {on(OWN_TESTS + CROSS_TESTS)})" * some(0.25)

    source, where = f"{table()} AS t0", []
    for index, alias in enumerate(aliases[1:], 1):
        other, kind = random.choice(aliases[:index]), random.choice(["", "", "", "LEFT ", "LEFT ", "CROSS "])
        tests = [on(JOINS, other, alias) for _ in range(1 + some(0.15))]
        tests += [f"({on(OWN_TESTS + CROSS_TESTS, *random.sample([other, alias], 2))})"] * some(0.25)
        source += f" {kind}JOIN {table()} AS {alias}" + f" ON {' AND '.join(tests)}" * (kind != "CROSS ")
        where += tests * (kind == "CROSS " and some(0.7))
    where += [f"({on(kind)})" for kind in (JOINS, OWN_TESTS, CROSS_TESTS) if some(0.2)]
    keys = list(dict.fromkeys(on(KEYS) for _ in range(random.choice([0, 1, 1, 2]))))
    source += f" WHERE {' AND '.join(where)}" * bool(where)
    opening = "WITH recent AS (SELECT * FROM ta UNION ALL SELECT * FROM tc) SELECT"
    if keys and some(0.12):
        return f"{opening} DISTINCT {', '.join(keys)} FROM {source}", False
    text = f"{opening} {', '.join([*keys, *(call() for _ in range(random.randint(1, 3)))])} FROM {source}"
    positions = ", ".join(str(index + 1) for index in range(len(keys)))
    text += f" GROUP BY {random.choice([positions, ', '.join(keys)])}" * bool(keys)
    text += f" HAVING COUNT({on(NUMBERS)}) > 1" * some(0.2)
    is_ordered = bool(keys) and some(0.4)
    return text + f" ORDER BY COUNT(*) DESC, {positions} DESC LIMIT 3" * is_ordered, is_ordered


def assert_same_rows(found, wanted, is_ordered, sql):
    def spelled(row):
        return [str(round(float(cell), 6) + 0 if isinstance(cell, float | Decimal) else cell) for cell in row]

    if not is_ordered:
        found, wanted = (sorted(rows, key=spelled) for rows in (found, wanted))
    assert len(found) == len(wanted), sql
    for cell, expected in zip(
        (cell for row in found for cell in row), (cell for row in wanted for cell in row)
    ):
        assert type(cell) is type(expected), sql
        if isinstance(expected, float) and math.isfinite(expected):
            assert cell == pytest.approx(expected, rel=1e-9, abs=1e-12), sql
        else:
            assert cell == expected or (cell != cell and expected != expected), sql


def check(engine, execute, sql, is_ordered=False):
    """`aggregate` and its exported SELECT give the engine's own rows. Returns the plan."""
    wanted = [tuple(row) for row in execute(sql)]
    plan = sqlve.explain(sql, "aggregate", engine=engine)
    rows = [tuple(row.values()) for row in sqlve.aggregate(sql, engine).to_rows()]
    assert_same_rows(rows, wanted, is_ordered, sql)
    assert_same_rows([tuple(row) for row in execute(plan.to_select())], wanted, is_ordered, sql)
    return plan
