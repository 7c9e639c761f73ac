"""Scored rows against the oracle, and against the verbs that answer one row."""

from dataclasses import replace
from itertools import product, takewhile
from random import Random

import oracle
import pyarrow as pa
import pytest
from harness import as_state, build_model, build_order, close, close_log, label_column, spelled_state
from hypothesis import strategies as st
from strategies import cases, subsets
from ways import for_all

import sqlve
from sqlve.circuits.row_tree import RowPrices
from sqlve.explaining.explain import explain
from sqlve.scoring import row_steps
from sqlve.scoring import score as scoring
from sqlve.scoring.score import score

pytestmark = pytest.mark.engines("postgres", "spark")

METHODS = ["look-ups", "lanes", "chunks", "merged", "few columns"]
OWN = {"max_min": sqlve.Semiring("MAX", "LEAST(a, b)", 1000), "sum_product": sqlve.Semiring("SUM", "a * b")}


def draw_rows(data, domains, observed):
    cells = [st.sampled_from([*domains[name], None]) for name in observed]
    return data.draw(st.lists(st.tuples(*cells), min_size=1, max_size=8))


def as_table(case, observed, rows):
    domains, random = case.network.domains, Random(case.spelling) if case.spelling else None
    cells = {
        f"column_{at}": label_column([row[at] for row in rows], domains[name][0], random)
        for at, name in enumerate(observed)
    }
    return pa.table({"id": range(len(rows)), **cells}), dict(zip(observed, cells))


def fetched(engine, select):
    if engine.dialect.name == "spark":
        return list(map(tuple, engine.connection.sql(select).collect()))
    return engine.connection.execute(select).fetchall()


def check_row(table, scored, case, labels, targets, complete):
    network, given = case.network, {name: label for name, label in labels.items() if label is not None}
    everything = oracle.solutions(network, case.evidence)
    found = [s for s in everything if s.key(list(given)) == tuple(given.values())]
    cells = {name: scored[own] for name, own in table.columns.items() if name != "id"}
    if not found:
        assert cells == dict.fromkeys(cells) | {"status": "impossible"}
        return
    assert cells["status"] == "ok"
    assert cells["log_p"] == close_log(oracle.partition(found) / oracle.partition(everything))
    for name in targets:
        posterior = oracle.posterior(found, [name])
        shares = list(takewhile(lambda own, name=name: own != f"best_{name}", cells))
        for own in shares[-len(network.domains[name]) :]:
            state = spelled_state(case, name, own.removeprefix(f"p_{name}_"))
            assert cells[own] == close(posterior.get((state,), 0))
        best = as_state(case, name, cells[f"best_{name}"])
        assert float(posterior[best,]) == close(max(posterior.values()))
    if complete:
        filled = tuple(as_state(case, name, cells[f"filled_{name}"]) for name in case.names)
        [weight] = [s.weight for s in found if s.key(case.names) == filled]
        assert oracle.log(weight) == close_log(max(s.weight for s in found))


@pytest.mark.live
@for_all
def test_each_row_is_scored_as_if_alone(bench, way, data):
    case = data.draw(cases(way))
    method = data.draw(st.sampled_from(METHODS))
    complete = data.draw(st.booleans())
    domains, kind = case.network.domains, case.sources[0]
    targets = data.draw(subsets(domains, max_size=3))
    observed = data.draw(subsets([name for name in domains if name not in targets]))
    if method != "chunks" and data.draw(st.booleans()):
        case = replace(case, sources=("arrow",) * len(case.sources), layout="default")
    case = replace(case, order="list" if case.order.endswith("tree") else case.order)
    rows, model = draw_rows(data, domains, observed), build_model(case, bench)
    source, columns = as_table(case, observed, rows)
    source = bench.source(kind, "scored", source)
    order = build_order(case, model) if method == "chunks" or data.draw(st.booleans()) else "auto"
    options = {"evidence": case.evidence, "order": order, "engine": bench.tuned(case.layout)}
    with pytest.MonkeyPatch.context() as patch:
        if method == "look-ups":
            patch.setattr(RowPrices, "lists", lambda self, patterns, cells: patterns <= 16)
            patch.setattr(RowPrices, "fetch", lambda self, patterns, cells: 0.0)
        elif method == "few columns":
            patch.setattr(scoring, "most_columns", lambda dialect: 14)
        elif method == "merged":
            patch.setattr(scoring, "COSTLY_ROW", 0)
            patch.setattr(scoring, "MANY_ROWS", 0)
        elif method == "chunks":
            patch.setattr(RowPrices, "most_gates", 0)
            patch.setattr(row_steps, "LARGEST_MESSAGE", 20)
        options |= {"columns": columns, "complete": complete}
        table = score(model, source, targets, ["id"], **options)
        scored = table.to_rows()
        if data.draw(st.booleans()):
            plan = explain(model, "score", source, targets, ["id"], **options)
            select = plan.to_sql(table.engine.dialect.name)
            scored = [dict(zip(scored[0], row)) for row in fetched(table.engine, select)]
    scored.sort(key=lambda row: int(row["id"]))
    assert [int(row["id"]) for row in scored] == list(range(len(rows)))
    for row, labels in zip(scored, rows):
        check_row(table, row, case, dict(zip(observed, labels)), targets, complete)


@pytest.mark.live
@for_all
def test_rows_under_a_users_semiring(bench, way, data):
    case = data.draw(cases(way, extreme=False))
    name, domains = data.draw(st.sampled_from(list(OWN))), case.network.domains
    targets = data.draw(subsets(domains, max_size=3))
    observed = data.draw(subsets([name for name in domains if name not in targets]))
    if data.draw(st.booleans()):
        case = replace(case, sources=("arrow",) * len(case.sources), layout="default")
    rows, model = draw_rows(data, domains, observed), build_model(case, bench)
    source, columns = as_table(case, observed, rows)
    options = {"evidence": case.evidence, "columns": columns, "engine": bench.tuned(case.layout)}
    table = score(model, source, targets, ["id"], semiring=OWN[name], **options)
    scored = table.to_rows()
    if data.draw(st.booleans()):
        plan = explain(model, "score", source, targets, ["id"], semiring=OWN[name], **options)
        select = plan.to_sql(table.engine.dialect.name)
        scored = [dict(zip(scored[0], row)) for row in fetched(table.engine, select)]
    everything = oracle.solutions(case.network, case.evidence)
    for row, labels in zip(sorted(scored, key=lambda row: row["id"]), rows, strict=True):
        given = {variable: label for variable, label in zip(observed, labels) if label is not None}
        found = [s for s in everything if s.key(list(given)) == tuple(given.values())]
        _, *values, total, status = row.values()
        assert status == ("ok" if found else "impossible")
        expected = [value for v in targets for value in oracle.eliminate(found, [v], name).values()]
        assert sorted(float(x) for x in values if x is not None) == [close(x) for x in sorted(expected)]
        assert total == (close(oracle.eliminate(found, [], name)[()]) if found else None)


def test_many_rows_equal_marginals(loopy, engine):
    """Enough rows for look-ups to pay, in every pattern of gaps."""
    patterns = list(product([False, True, None], repeat=4))
    source = {name: [row[at] for row in patterns] * 2000 for at, name in enumerate("BDFG")}
    scored = score(loopy, source, ["A", "C"], engine=engine).to_rows()
    assert scored == scored[: len(patterns)] * 2000
    for row, labels in zip(scored, patterns):
        evidence = {name: label for name, label in zip("BDFG", labels) if label is not None}
        expected = sqlve.marginals(loopy, ["A", "C"], evidence, engine=engine)
        assert [row["p_A_true"], row["p_C_false"]] == [
            close(expected["A"][True]),
            close(expected["C"][False]),
        ]


def test_a_network_too_wide_for_lanes(engine):
    """A 12 by 12 grid, observed along a diagonal."""
    chances = [[[0.9, 0.1], [0.4, 0.6]], [[0.3, 0.7], [0.2, 0.8]]]
    inner = sqlve.Factor.from_array(dict.fromkeys("abc", (0, 1)), chances, "c")
    edge = sqlve.Factor.from_array({"a": (0, 1)}, [0.3, 0.7], "a")
    model = sqlve.Model(
        inner.on(f"{i - 1} {j}", f"{i} {j - 1}", f"{i} {j}") if i and j else edge.on(f"{i} {j}")
        for i, j in product(range(12), repeat=2)
    )
    source = {f"{at} {at}": [at % 2, None if at % 3 else 1, at % 2] for at in range(12)}
    plan = explain(model, "score", source, ["5 6", "9 2"], engine=engine)
    assert "the column of 0 0" in repr(plan) and plan.width > 10
    for at, row in enumerate(score(model, source, ["5 6", "9 2"], engine=engine)):
        evidence = {name: labels[at] for name, labels in source.items() if labels[at] is not None}
        expected = sqlve.marginals(model, ["5 6", "9 2"], evidence, engine=engine)
        assert [row["p_5 6_1"], row["p_9 2_0"]] == [close(expected["5 6"][1]), close(expected["9 2"][0])]
        assert row["log_p"] == close(sqlve.log_partition(model, evidence, engine=engine))
