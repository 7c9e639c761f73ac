"""Expressions that are taken apart keep their meaning, and long ones become cheap."""

import os
from collections import Counter
from decimal import Decimal
from itertools import combinations, pairwise, product
from math import comb, factorial
from random import Random

import duckdb
import pyarrow as pa
import pytest
from harness import store, tuples

import sqlve
from sqlve import Factor, InputError, Model
from sqlve.sources.rules.take_apart import Expression

STATES = {
    "i": [-7, 0, 2],
    "j": [3, -2, 0],
    "k": [0, 1],
    "x": [0.1, 0.2, -2.5],
    "y": [0.3, 1e16],
    "m": [Decimal("-1.50"), Decimal("0.10"), Decimal("0.20")],
    "s": ["a", "B"],
    "b": [False, True],
}
# Each letter in braces stands for an expression of that kind: integer, number or boolean.
GRAMMAR = {
    "I": (
        ["i", "j", "k", "k", "2", "-3", "b::INT", "LENGTH(s)", "3 * k", "j * -2"],
        *("{I} + {I} + {I}", "{I} - {I} + {I}", "2 * ({I} + {I})", "-({I} - {I})", "({I}) * ({I})"),
        *("({I} + {I}) // 2", "({I} + {I}) % 3", "ABS({I} - {I})", "({B})::INT + {I}", "({I} + {I} & 3)"),
        *("CASE WHEN {B} THEN {I} END", "CASE WHEN {B} THEN {I} WHEN {B} THEN 1 ELSE {I} END"),
        *("CASE {I} WHEN 0 THEN {I} ELSE k END", "COALESCE(NULLIF({I}, 0), {I}, 5)", "IF({B}, {I}, {I})"),
        *("GREATEST({I}, {I}, 0)", "LEAST({I}, {I}, {I})", "CASE WHEN j <> 0 THEN ({I}) // j ELSE k END"),
    ),
    "N": (
        ["x", "y", "m", "m", "i", "0.1", "0.25 * k", "1e0"],
        *("{N} + {N} + {N}", "{N} - {I} + {N}", "1.5 * ({N} + {N})", "({N}) * m", "({I} + {I}) / 2"),
        *("LEAST({N}, {N}, {I})", "ROUND({N} + {N})", "m + 0.1 * ({I})", "{I}"),
    ),
    "B": (
        ["b", "i > j", "s = 'a'", "k = 1", "x = 0.1", "m = 0.1"],
        *("{I} + {I} <= {I}", "{I} + {I} <> {I}", "i = {I} + {I}", "{N} + {N} = m", "{N} + {N} > {N}"),
        *("{I} + {I} BETWEEN -1 AND 2", "{N} + {I} BETWEEN 0.15 AND 2.2", "{I} NOT BETWEEN {I} AND {N}"),
        *("{I} + {I} IN (0, 2, -4)", "{I} - {I} NOT IN (1, NULL)", "2 IN ({I}, {I}, {I})", "{N} < {N}"),
        *("({B}) = (({B}) OR ({B}) OR ({B}))", "b <> (({B}) AND ({B}))", "({B}) OR ({B})", "NOT ({B})"),
        *("({I} + {I}) IS NULL", "({B}) IS NOT TRUE", "({I} + {I}) IS DISTINCT FROM j", "{I} < {I} IS NULL"),
        *("(m + {I})::TEXT LIKE '%.10'", "(j <> 0 AND ({I} + {I}) / j > 0)"),
    ),
}
SEEDS = range(int(os.environ.get("SQLVE_EXAMPLES", "25")))


def expression(random, kind, depth):
    leaves, *rules = GRAMMAR[kind]
    head, *rest = random.choice(rules if depth else leaves).split("{")
    return head + "".join(expression(random, part[0], random.randrange(depth)) + part[2:] for part in rest)


def plainly(text, names):
    """The expression's value for each combination of states, from DuckDB alone."""
    keys = list(product(*(STATES[name] for name in names)))
    rows = pa.table({"at": range(len(keys))} | dict(zip(names, map(list, zip(*keys)))))
    with duckdb.connect() as connection:
        found = connection.from_arrow(rows).query("t", f'SELECT {text} FROM t ORDER BY "at"').fetchall()
    return {key: value for key, (value,) in zip(keys, found)}


def named(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def added(names):
    return " + ".join(names)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_predicate_keeps_its_meaning(bench, seed):
    factor = Factor.where(text := expression(Random(seed), "B", 3))
    model = Model([factor], {name: STATES[name] for name in factor.scope})
    expected = {key for key, truth in plainly(text, factor.scope).items() if truth}
    engine = bench.tuned("untabulated")
    assert sqlve.count(model, engine=engine) == len(expected), text
    if expected:
        assert set(tuples(sqlve.solutions(model, engine=engine), factor.scope)) == expected, text


@pytest.mark.parametrize("seed", SEEDS)
def test_a_definition_keeps_its_meaning(bench, seed):
    random = Random(seed)
    text = expression(random, kind := random.choice("IINB"), 2)
    factor = Factor.define("z", text := f"COALESCE({text}, {'FALSE' if kind == 'B' else 99})")
    model = Model([factor], {name: STATES[name] for name in factor.parents})
    found = tuples(sqlve.solutions(model, engine=bench.tuned("untabulated")), factor.scope)
    assert Counter(found) == Counter((*key, value) for key, value in plainly(text, factor.parents).items())


def test_the_tuning_forces_small_rules_apart(bench, monkeypatch):
    roots, root = [], Expression.root
    monkeypatch.setattr(Expression, "root", lambda *arguments: roots.append(root(*arguments)) or roots[-1])
    model = Model([Factor.where("i + j + k <= 1")], STATES)
    sqlve.count(model, engine=bench.tuned("untabulated"))
    assert [part.variable is None for part in roots[0].inputs] == [True, False]


@pytest.mark.parametrize(
    ("rules", "states", "count"),
    [
        ([f"{added(named('x', 40))} BETWEEN 2 AND 4"], (0, 1), 102_050),
        ([f"{added(named('x', 1200))} <= 2"], (0, 1), 1 + 1200 + comb(1200, 2)),
        ([f"{added(f'{x}::INT' for x in named('x', 40))} <= 3"], (False, True), 10_701),
        ([added(f"CASE WHEN {x} = 'y' THEN 0.1 ELSE 0 END" for x in named("x", 40)) + " = 0.3"], "ny", 9880),
        ([f"{added(named('x', 40))} <= 1.5"], (0.0, 0.5), 10_701),
        ([f"({added(named('x', 60))}) % 2 = 1"], (0, 1), 2**59),
        ([f"{added(named('x', 40))} <= 1 OR {added(named('x', 40))} >= 39"], (0, 1), 82),
        ([f"{added(named('x', 40))} >= 2", f"{added(named('x', 40)[::-1])} <= 4"], (0, 1), 102_050),
        ([f"{added(named('x', 8))} = 20"], range(21), 888_030),
        (["u = v + w", "w = u - k", "k = 402 - 2 * v"], range(5, 900), 761),
        ([f"fever = ({' OR '.join(named('z', 200))})", "fever"], (False, True), 2**200 - 1),
        ([f"GREATEST({', '.join(named('x', 50))}) = 1"], range(3), 2**50 - 1),
        ([f"2 IN ({', '.join(named('x', 50))})"], range(3), 3**50 - 2**50),
        ([f"{a} <> {b}" for a, b in combinations(named("x", 12), 2)], range(12), factorial(12)),
    ],
    ids=lambda value: value[0][-24:] if isinstance(value, list) else "",
)
def test_a_long_rule_is_counted(engine, rules, states, count):
    factors = list(map(Factor.where, rules))
    model = Model(factors, {name: list(states) for factor in factors for name in factor.scope})
    assert sqlve.count(model, engine=engine) == count


def test_terms_follow_the_rest_of_the_model(engine):
    names = named("x", 80)
    shuffled = Random(0).sample(names, len(names))
    rules = [f"{one} + {other} <= 1" for one, other in pairwise(names)] + [f"{added(shuffled)} = 10"]
    model = Model(map(Factor.where, rules), dict.fromkeys(shuffled, (0, 1)))
    assert sqlve.count(model, engine=engine) == comb(71, 10)
    assert sqlve.explain(model, "count", engine=engine).width <= 4


def test_a_projection_of_a_long_rule(engine):
    names = named("x", 70)
    model = Model([Factor.where(f"{added(names)} = 30")], dict.fromkeys(names, (0, 1)))
    assert sqlve.count(model, over=names[::2], engine=engine) == sum(comb(35, k) for k in range(31))


@pytest.mark.parametrize("layout", ["default", "labels"])
@pytest.mark.engines("postgres")
def test_states_in_the_engine(bench, layout):
    names = named("x", 12)
    store(bench.connection, "rule_tasks", pa.table({"task": range(11, -1, -1)}))
    tasks = [Factor.allowed("rule_tasks", {name: "task"}) for name in names]
    engine = bench.tuned(layout)
    assert sqlve.count(Model([*tasks, Factor.all_different(names)]), engine=engine) == factorial(12)
    model = Model([*tasks, Factor.where(f"{added(names)} <= 3"), Factor.define("both", "x0 + x1")])
    assert sqlve.count(model, evidence={"both": 3, "x0": 1}, engine=engine) == 1
    plan = sqlve.explain(model, "count", engine=engine)
    assert bench.run(plan) == [(comb(15, 3),)]
    bench.connection.execute("INSERT INTO rule_tasks VALUES (-1)")
    with pytest.raises(bench.script_errors, match="export again"):
        bench.run(plan)


def test_all_different_on_other_states(engine):
    domains = {name: range(at, at + 5) for at, name in enumerate(named("x", 7))}
    model = Model([Factor.all_different(domains)], domains)
    assert sqlve.count(model, engine=engine) == sum(len(set(key)) == 7 for key in product(*domains.values()))
    assert sqlve.count(Model(model.factors, dict.fromkeys(domains, range(6))), engine=engine) == 0


def coins(names):
    return [Factor.from_array({name: (0, 1)}, [0.5, 0.5], child=name) for name in names]


def test_a_definition_in_a_bayesian_network(engine):
    names = named("x", 30)
    alarm = Factor.from_array({"many": (False, True), "alarm": (0, 1)}, [[1, 0], [0.5, 0.5]], child="alarm")
    defined = [Factor.define("many", "total > 28"), Factor.define("total", added(names))]
    model = Model([*coins(names), *defined, alarm])
    assert sqlve.marginals(model, engine=engine)["total"] == pytest.approx(
        {total: comb(30, total) / 2**30 for total in range(31)}
    )
    assert sqlve.marginals(model, evidence={"alarm": 1}, engine=engine)["x0"][0] == pytest.approx(1 / 31)
    assert sqlve.probability(model, f"{added(names)} <= 1", engine=engine) == pytest.approx(31 / 2**30)
    assert sqlve.marginals(model.do({"total": 29}), engine=engine)["alarm"][1] == pytest.approx(0.5)
    for row in sqlve.sample(model, 20, seed=1, engine=engine).to_rows():
        assert set(row) == set(model.variables) and row["total"] == sum(row[name] for name in names)
    assert set(sqlve.explain(model, "query", ["x0"], engine=engine).pruned) == set(model.variables) - {"x0"}
    rows = pa.table({"total": [30, 15, 31]})
    scored = sqlve.score(model, rows, ["x0"], engine=engine).to_rows()
    assert [row["status"] for row in scored] == ["ok", "ok", "unknown_state"]
    assert [row["p_x0_1"] for row in scored[:2]] == pytest.approx([1, 0.5])


def test_no_auxiliary_variable_is_shown():
    names = named("x", 30)
    model = Model([Factor.where(f"{added(names)} <= 15")], dict.fromkeys(names, (0, 1)))
    assert "partial" not in repr(plan := sqlve.explain(model, "count"))
    assert set(plan.induced_graph) <= set(names)
    with sqlve.connect(max_work=10) as engine, pytest.raises(sqlve.TooLarge) as refused:
        sqlve.count(model, engine=engine)
    assert "partial" not in str(refused.value) and set(refused.value.variables) <= set(names)


@pytest.mark.parametrize(
    ("expression", "domains", "message"),
    [
        ("i // j", {}, "cannot evaluate z = i // j"),
        ("NULLIF(i, 0)", {}, "can be NULL"),
        ("i + k", {"z": [0, 1, 2, 3]}, "can make z -7, -6, which its domain lacks"),
        ("[i, j]", {}, "of the type"),
        ("z + 1", {}, "twice"),
        ("s = 'A'", {}, "no state 'A'"),
    ],
)
def test_a_bad_definition_is_refused(engine, expression, domains, message):
    with pytest.raises(InputError, match=message):
        sqlve.count(Model([Factor.define("z", expression)], STATES | domains), engine=engine)


def test_rules_are_described_and_saved(tmp_path):
    (path := tmp_path / "model.toml").write_text(
        """
        domains = {a = [1, 2, 3], b = [1, 2, 3]}
        factors = [
            {kind = "define", child = "total", expression = "3 * a + b"},
            {kind = "all_different", variables = ["a", "b"], name = "apart"},
            {where = "total < 10"},
        ]
        """
    )
    assert sqlve.check(path) == []
    sqlve.write(sqlve.read(path), tmp_path / "model.duckdb")
    model = sqlve.read(tmp_path / "model.duckdb")
    assert [factor.title for factor in model.factors] == ["total = 3 * a + b", "apart", "total < 10"]
    assert sorted(tuples(sqlve.solutions(model), ["total"])) == [(5,), (6,), (7,), (9,)]


def test_check_tries_each_rule():
    (problem,) = sqlve.check(Model([Factor.all_different(["i", "s"])], STATES))
    assert "all_different(i, s)" in problem
