"""A predicate means on every engine what it means on DuckDB, or is refused by name."""

import os
from datetime import date
from decimal import Decimal
from random import Random

import duckdb
import pyarrow as pa
import pytest
from harness import store

import sqlve
from sqlve import Factor, InputError, Model
from sqlve.compiler.sql.dialects import DIALECTS
from sqlve.model.expressions.guards import guarded
from sqlve.model.expressions.predicate import Predicate

STATES = {
    "i": [-7, -1, 0, 2, 2_000_000_000],
    "j": [-2, 0, 3],
    "x": [-2.5, 0.0, 0.1, 2.5, 3.5],
    "m": [Decimal("-1.50"), Decimal("0.10"), Decimal("2.50")],
    "s": ["", "B", "a", "a.c", "abc", "x_", "x\\y", "É", "é ", "12"],
    "b": [False, True],
    "d": [date(2023, 12, 31), date(2024, 2, 29)],
}
# Each letter in braces stands for an expression of that kind.
GRAMMAR = {
    "I": (
        ["i", "j", "0", "2", "-3"],
        *(
            "{I} + {I}",
            "{I} - {I}",
            "({I}) * j",
            "({I}) // 2",
            "({I}) % 3",
            "({I}) // -2",
            "ABS({I})",
            "-({I})",
        ),
        *("LENGTH({S})", "YEAR(d)", "EXTRACT(DAY FROM d)", "d - DATE '2024-01-01'", "CAST({B} AS INT)"),
        *(
            "CASE WHEN {B} THEN {I} END",
            "COALESCE(NULLIF({I}, 0), 5)",
            "GREATEST({I}, {I})",
            "IF({B}, 1, {I})",
        ),
        *("CASE j WHEN 0 THEN 0 ELSE i // j END", "CAST(x AS INT)", "i & 3"),
    ),
    "N": (
        ["x", "m", "i", "0.1", "2.5", "1E0"],
        *(
            "{N} + {N}",
            "({N}) * m",
            "({N}) / ({I})",
            "({I}) / 2",
            "FLOOR({N})",
            "CEIL({N})",
            "LEAST({N}, {N})",
        ),
        *("CAST({N} AS DOUBLE)", "ROUND({N})", "{I}", "x % 2"),
    ),
    "S": (
        ["s", "s", "'a'", "'B'", "'É'"],
        *("{S} || {S}", "SUBSTR({S}, 2)", "SUBSTR({S}, 1, 2)", "CAST({I} AS TEXT)", "IF({B}, {S}, 'Z')"),
        *("LOWER({S})", "SUBSTR({S}, -1)", "CAST(x AS TEXT)", "TRIM({S})"),
    ),
    "B": (
        ["b", "i > j", "s < 'a'", "x = 0.1", "m = 0.1", "d >= '2024-01-01'"],
        *("{I} = {I}", "{I} < {N}", "{N} >= {N}", "{S} < {S}", "{S} = {S}", "{I} IN (0, 2, NULL)"),
        *("{N} BETWEEN 0 AND {N}", "{S} BETWEEN 'B' AND 'b'", "{S} LIKE '_%c'", "{S} NOT LIKE '_'"),
        *("{B} AND {B}", "({B}) OR ({B})", "NOT ({B})", "({I}) IS NULL", "({B}) IS NOT TRUE", "({B}) = b"),
        *("({I}) IS DISTINCT FROM j", "(j <> 0 AND ({I}) // j > 0)", "(({I}) % j = 1 OR j = 0)"),
        *("{S} LIKE 'x\\_'", "{S} ILIKE 'É'"),
    ),
}


def expression(random, kind, depth):
    leaves, *rules = GRAMMAR[kind]
    text = random.choice(rules if depth else leaves)
    head, *rest = text.split("{")
    return head + "".join(expression(random, part[0], random.randrange(depth)) + part[2:] for part in rest)


def in_memory(predicate, states):
    factor = Factor.where(predicate, name="the rule")
    return Model([factor], {name: states[name] for name in factor.scope})


def in_tables(bench, predicate, states):
    factor = Factor.where(predicate, name="the rule")
    for name in factor.scope:
        store(bench.connection, f"states_{name}", pa.table({name: list(states[name])}))
    return Model([*(Factor.allowed(f"states_{name}", [name]) for name in factor.scope), factor])


def counted(bench, model, layout="default"):
    """The live count, which the script must give too."""
    found = sqlve.count(model, engine=bench.tuned(layout))
    assert bench.script(model, "count", engine=bench.tuned(layout)) == [(found,)]
    return found


@pytest.mark.parametrize("seed", range(int(os.environ.get("SQLVE_EXAMPLES", "20"))))
@pytest.mark.engines("postgres")
def test_random_predicates_agree_with_plain_duckdb(bench, seed):
    random = Random(seed)
    predicate = expression(random, "B", 3)
    while not set(STATES) & set(predicate.replace("(", " ").replace(")", " ").split()):
        predicate = expression(random, "B", 3)
    memory = in_memory(predicate, STATES)
    with duckdb.connect() as plain:
        for name in memory.variables:
            plain.register(f"of_{name}", pa.table({name: STATES[name]}))
        rows = ", ".join(f"of_{name}" for name in memory.variables)
        unguarded = predicate.replace("// j", "// NULLIF(j, 0)").replace("% j", "% NULLIF(j, 0)")
        [(expected,)] = plain.execute(f"SELECT COUNT(*) FROM {rows} WHERE {unguarded}").fetchall()
    assert counted(bench, memory) == expected, predicate
    for model, layout in (in_tables(bench, predicate, STATES), "default"), (memory, "untabulated"):
        try:
            assert counted(bench, model, layout) == expected, predicate
        except InputError as error:
            assert "may not mean on PostgreSQL" in str(error), predicate


@pytest.mark.parametrize(
    ("predicate", "states", "count"),
    [
        ("LOWER(a) = 'é'", ["É", "e"], 1),
        ("a ILIKE 'É'", ["é", "e"], 1),
        ("a SIMILAR TO 'a.c'", ["abc", "adc", "a.c"], 3),
        ("SUBSTR(a, -1) = 'c'", ["abc", "c"], 2),
        ("a LIKE 'x\\_'", ["x_", "x\\y", "x\\z"], 2),
        ("CAST(a AS TEXT) = '1.0'", [1.0, 2.5], 1),
        ("ROUND(a) = 3", [2.5, 3.5], 1),
    ],
)
@pytest.mark.engines("postgres")
def test_what_engines_disagree_on_is_tabulated_or_refused(bench, predicate, states, count):
    for layout in "default", "untabulated":
        assert counted(bench, in_memory(predicate, {"a": states}), layout) == count
    stored = in_tables(bench, predicate, {"a": states})
    for dialect in DIALECTS.keys() - {"duckdb"}:
        with pytest.raises(InputError, match="the rule has .*a is .*may not mean on"):
            sqlve.explain(stored, "count", engine=bench.tuned("default")).to_sql(dialect)


@pytest.mark.parametrize("size", [100, 700])
@pytest.mark.engines("postgres")
def test_large_domains_in_memory(bench, size):
    states = {"a": [f"É{n}" for n in range(size)], "b": [f"é{2 * n}" for n in range(size)]}
    assert counted(bench, in_memory("LOWER(a) = b", states)) == size // 2


@pytest.mark.parametrize(
    ("predicate", "count"),
    [
        ("b <> 0 AND a // b = 1", 1),
        ("a // b = 1 AND b <> 0", 1),
        ("b = 0 OR a % b = 0", 2),
        ("a // b = 2 OR b = 0", 1),
        ("NOT (a // b = 2 OR b = 0)", 1),
        ("CASE WHEN b = 0 THEN FALSE ELSE a // b = 1 END", 1),
        ("CASE WHEN a // b = 1 AND b <> 0 THEN 1 ELSE 2 END = 1", 1),
        ("a // b <> 0 AND b <> 0 AND b // (a // b) = 1", 1),
        ("b <> 0 AND (c + d + e = 0 OR c = d OR a // b = 2) AND e < 9", 9),
        ("a // b = 1 AND b > c AND c >= 0", 1),
        ("CAST(s AS INT) > a AND s <> 'n/a'", 1),
    ],
)
@pytest.mark.engines("postgres")
def test_a_guard_protects_the_other_parts(bench, predicate, count):
    states = {"a": [1], "b": [0, 1], "s": ["n/a", "7"], **dict.fromkeys("cde", range(3))}
    assert counted(bench, in_memory(predicate, states)) == count
    assert counted(bench, in_tables(bench, predicate, states)) == count


def test_a_long_predicate_gets_few_guards():
    condition = Predicate.parse(" OR ".join(f"CAST(a AS INT) = {n}" for n in range(300))).condition
    assert len(guarded(condition).sql()) < 20 * len(condition.sql())


@pytest.mark.parametrize(
    "predicate", ["a // b = 1", "a <> 0 AND a % b = 1", "nonesuch(a) = b", "a + 'x' > b"]
)
@pytest.mark.engines("postgres")
def test_a_mistake_is_an_input_error(bench, predicate):
    states = {"a": [1], "b": [0, 1]}
    for model in in_memory(predicate, states), in_tables(bench, predicate, states):
        with pytest.raises(InputError, match="the rule"):
            sqlve.count(model, engine=bench.tuned("default"))


@pytest.mark.parametrize(
    ("combine", "kind", "value"),
    [("LEAST(a, b)", "DOUBLE", 3), ("a * b / 2 * 2", "DOUBLE", 15), ("a | b", "BIGINT", 7)],
)
@pytest.mark.engines("postgres")
def test_a_semiring_combines_alike_everywhere(bench, combine, kind, value):
    model = Model(Factor.from_array({"x": ["only"]}, [weight]) for weight in (3, 5))
    semiring = sqlve.Semiring("MAX", combine, type=kind)
    assert sqlve.eliminate(model, [], semiring, engine=bench.engine).to_rows() == [{"value": value}]
    assert bench.script(model, "eliminate", [], semiring) == [(value,)]


def test_a_semiring_that_engines_disagree_on_is_refused(weather):
    plan = sqlve.explain(weather, "eliminate", [], sqlve.Semiring("MAX", "ROUND(a * b)"))
    with pytest.raises(InputError, match="combine has ROUND"):
        plan.to_sql("postgres")
