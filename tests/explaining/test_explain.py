"""Plans, orders and exported scripts."""

import math
from itertools import combinations

import pytest
from harness import HEURISTICS, close

import sqlve
from sqlve import Factor, InputError, Model


def markov(edges):
    return Model(Factor.from_array({str(a): (0, 1), str(b): (0, 1)}, [2, 1, 1, 2]) for a, b in edges)


def grid(size):
    cells = range(size * size)
    return markov([(n, n + 1) for n in cells if (n + 1) % size] + [(n, n + size) for n in cells[:-size]])


def spelled(sets):
    return sorted("".join(sorted(names)) for names in sets)


@pytest.mark.parametrize(
    ("order", "width", "fill", "cliques"),
    [("GDFBCA", 2, [], ["ABC", "ABD", "BCF", "FG"]), ("GBCDFA", 4, ["AF", "CD", "DF"], ["ABCDF", "FG"])],
)
def test_an_order_is_followed_exactly(loopy, engine, order, width, fill, cliques):
    plan = sqlve.explain(loopy, "mpe", order=list(order), engine=engine)
    assert (plan.order, plan.width) == (list(order), width)
    assert spelled(plan.fill_edges) == fill
    assert spelled(plan.cliques) == cliques
    neighbours = {name: set("".join(c for c in cliques if name in c)) - {name} for name in order}
    assert dict(plan.induced_graph) == neighbours


def test_an_observed_variable_adds_no_width(loopy, engine):
    plan = sqlve.explain(loopy, "mpe", evidence={"B": True}, order=list("GBCDFA"), engine=engine)
    assert (plan.order, plan.width, dict(plan.observed)) == (list("GCDFA"), 2, {"B": True})


def test_barren_variables_are_pruned_only_when_summed(loopy, engine):
    options = {"evidence": {"B": True}, "order": list("GDFBCA"), "engine": engine}
    assert sqlve.explain(loopy, "log_partition", **options).order == ["A"]
    assert sqlve.explain(loopy, "mpe", **options).order == list("GDFCA")


@pytest.mark.parametrize("order", HEURISTICS)
def test_every_heuristic_is_optimal_on_a_tree(engine, order):
    tree = markov((n, (n - 1) // 2) for n in range(1, 31))
    plan = sqlve.explain(tree, "mpe", order=order, engine=engine)
    assert (sorted(plan.order), plan.width) == (sorted(tree.variables), 1)


@pytest.mark.parametrize("restarts", [False, True])
def test_plans_repeat(engine, restarts):
    order = sqlve.Restarts("min_fill", trials=8, seed=1) if restarts else "auto"
    first, again = (sqlve.explain(grid(5), "log_partition", order=order, engine=engine) for _ in range(2))
    assert (first.order, first.to_sql("duckdb")) == (again.order, again.to_sql("duckdb"))
    assert 5 <= first.width <= 8


@pytest.mark.parametrize(
    ("order", "culprit"),
    [
        ("fastest", "fastest"),
        (list("GDFBCAZ"), "'Z'"),
        (list("GDFBCAG"), r"\bG\b"),
        (list("GDBCA"), r"\bF\b"),
    ],
    ids=["heuristic", "unknown", "repeated", "missing"],
)
def test_a_wrong_order_is_refused(loopy, engine, order, culprit):
    with pytest.raises(InputError, match=culprit):
        sqlve.mpe(loopy, order=order, engine=engine)


def test_maximizing_before_summing_is_refused(loopy, engine):
    with pytest.raises(InputError, match=r"\bG\b"):
        sqlve.marginal_map(loopy, ["G"], order=list("GDFBCA"), engine=engine)


def test_a_plan_prints_its_order_and_width(weather):
    printed = str(sqlve.explain(weather, "mpe", order=["wet", "rain"]))
    assert all(words in printed for words in ("wet, rain", "P(wet | rain)"))
    assert "width" in printed.lower()


def test_a_plan_over_the_budget_is_explained_but_not_run(engine):
    model = markov(combinations(range(48), 2))
    assert sqlve.explain(model, "log_partition", order="min_fill", engine=engine).width == 47
    with pytest.raises(sqlve.TooLarge) as caught:
        sqlve.log_partition(model, order="min_fill", engine=engine)
    assert len(set(caught.value.variables) & set(model.variables)) > 30


def test_a_script_is_readable_and_runs_alone_twice(weather, connection):
    script = sqlve.explain(weather, "query", ["rain"], evidence={"wet": "yes"}).to_sql("duckdb")
    assert all(word in script for word in ("rain", "'yes'"))
    for _ in range(2):
        assert dict(connection.execute(script).fetchall()) == {"yes": close(9 / 13), "no": close(4 / 13)}


@pytest.mark.parametrize(
    ("verb", "args", "columns"),
    [
        ("query", [["wet", "rain"]], ["wet", "rain", "probability"]),
        ("marginals", [], ["variable", "state", "probability"]),
        ("log_partition", [], ["log_partition"]),
        ("probability", ["rain = wet"], ["probability"]),
        ("mpe", [], ["variable", "state", "log_value"]),
        ("count", [], ["count"]),
        ("counts", [], ["variable", "state", "count"]),
        ("eliminate", [["wet"], "max_product"], ["wet", "value"]),
        ("best", [2], ["rain", "wet", "log_value"]),
        ("solutions", [], ["rain", "wet"]),
        ("sample", [3], ["rain", "wet"]),
    ],
)
def test_a_script_returns_the_columns_of_its_verb(weather, engine, connection, verb, args, columns):
    script = sqlve.explain(weather, verb, *args, engine=engine).to_sql("duckdb")
    assert [column[0] for column in connection.execute(script).description] == columns


def test_a_script_assumes_nothing_about_stored_rows(connection, db):
    connection.execute("CREATE TABLE t AS FROM (VALUES (0, 1::DOUBLE), (1, 3)) AS v(x, p)")
    model = Model([Factor.weights("t", ["x"])] * 2)
    script = sqlve.explain(model, "log_partition", engine=db).to_sql("duckdb")
    connection.execute("INSERT INTO t VALUES (2, 1e300), (3, 0)")
    assert connection.execute(script).fetchall() == [(close(600 * math.log(10)),)]
