"""Fitting by counting and by EM."""

import pickle
from collections import Counter
from itertools import pairwise, product
from math import log, prod

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from harness import close, tuples
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import draw_domains, draw_scope

import sqlve
from sqlve.circuits.row_tree import RowPrices
from sqlve.learning import completions, counting
from sqlve.learning.fitting import fit
from sqlve.scoring.score import score

pytestmark = pytest.mark.engines("postgres")

CHAIN = {"a": [], "b": ["a"]}


def joint(model, engine):
    names = list(model.variables)
    found = tuples(sqlve.query(model, names, engine=engine), names, "probability")
    return {frozenset(zip(names, row)): row[-1] for row in found}


@st.composite
def tables(draw, gaps):
    domains = dict(list(draw_domains(draw).items())[:4])
    names = list(domains)
    parents = {name: list(draw_scope(draw, names[:at], [1, 2, 0])) for at, name in enumerate(names)}
    cells = [st.sampled_from([*states, *[None] * gaps]) for states in domains.values()]
    rows = draw(st.lists(st.tuples(*cells, st.sampled_from([1.0, 2.5, 0.0])), min_size=3, max_size=12))
    rows.append((*(states[0] for states in domains.values()), 1.0))
    return parents, domains, pa.table(dict(zip([*names, "times"], map(list, zip(*rows))))), rows


def estimated(parents, domains, weighed, prior):
    """The joint of the tables that counting gives, from pairs of an assignment and its weight."""

    def chance(name, assignment):
        counted = [(row, w) for row, w in weighed if name in row]
        alike = [(row, w) for row, w in counted if all(row[p] == assignment[p] for p in parents[name])]
        total = sum(w for _, w in alike) + prior * len(domains[name])
        own = sum(w for row, w in alike if row[name] == assignment[name]) + prior
        return own / total if total else 1 / len(domains[name])

    assignments = [dict(zip(domains, states)) for states in product(*domains.values())]
    return {frozenset(a.items()): prod(chance(name, a) for name in domains) for a in assignments}


def check_joint(model, expected, engine):
    found = joint(model, engine)
    assert {key: found.get(key, 0) for key in expected} == pytest.approx(expected, abs=1e-12)


@given(tables(gaps=0), st.sampled_from([0, 0.5, 0, 2]), st.sampled_from([20_000, 1]))
def test_tables_are_shares_of_counts(bench, drawn, prior, packed):
    (parents, domains, source, rows), engine = drawn, bench.tuned("default")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "PACKED_KEYS", packed)
        patch.setattr(counting, "PACKS_IN_A_SCAN", 2)
        model = fit(parents, source, prior, domains, weight="times", engine=engine)
    weighed = [(dict(zip(domains, row)), row[-1]) for row in rows if row[-1]]
    expected = estimated(parents, domains, weighed, prior)
    check_joint(model, expected, engine)
    assert model.report.rows == len(weighed)
    likelihood = sum(w * log(expected[frozenset(row.items())]) for row, w in weighed)
    assert model.report.log_likelihood == pytest.approx(likelihood)


@pytest.mark.parametrize("form", ["completions", "circuit", "steps"])
@settings(max_examples=settings().max_examples // 3)
@given(tables(gaps=1), st.sampled_from([0, 0.5]))
def test_an_iteration_counts_each_completion_by_its_posterior(bench, form, drawn, prior):
    (parents, domains, source, rows), engine = drawn, bench.tuned("default")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RowPrices, "most_gates", 0 if form == "steps" else RowPrices.most_gates)
        patch.setattr(completions, "MOST_GAP_SETS", 100 if form == "completions" else -1)
        before, after = (
            fit(parents, source, prior, domains, weight="times", max_iterations=n, tolerance=0, engine=engine)
            for n in (0, 1)
        )
    chances, weighed, likelihood = joint(before, engine), [], 0
    for *labels, weight in (row for row in rows if row[-1]):
        seen = {(name, label) for name, label in zip(domains, labels) if label is not None}
        agreeing = {key: chance for key, chance in chances.items() if seen <= key}
        bearing = {name for name, _ in seen} if form == "completions" else set(domains)
        for name in reversed(domains):  # a gap with nothing observed below it says nothing about its table
            bearing.update(parents[name] if name in bearing else ())
        for key, chance in agreeing.items():
            weighed.append(({n: s for n, s in key if n in bearing}, weight * chance / sum(agreeing.values())))
        likelihood += weight * log(sum(agreeing.values()))
    assert before.report.log_likelihood == pytest.approx(likelihood, abs=1e-9)
    check_joint(after, estimated(parents, domains, weighed, prior), engine)
    assert all(late >= early - 1e-9 for early, late in pairwise(after.report.history))


def test_em_uses_the_rows_with_gaps(engine):
    model = fit(CHAIN, {"a": [1, 0, None, None, None], "b": [1, 0, 1, 1, None]}, engine=engine)
    assert sqlve.marginals(model, engine=engine)["a"][1] == pytest.approx(0.75, abs=1e-6)
    report = model.report
    assert report.converged and report.rows == 4
    assert all(late >= early for early, late in pairwise(report.history))
    assert report.log_likelihood == pytest.approx(3 * log(0.75) + log(0.25), abs=1e-6)


def test_em_gives_one_answer_with_gaps_in_many_variables(db, monkeypatch):
    random, names = np.random.default_rng(0), [f"x{at}" for at in range(70)]
    rows = {name: pa.array(random.integers(0, 2, 60), mask=random.random(60) < 0.05) for name in names}
    parents = {late: [early] for early, late in pairwise(names)}
    listed = fit(parents, rows, 1, engine=db).report
    monkeypatch.setattr(completions, "MOST_GAP_SETS", 0)
    assert fit(parents, rows, 1, engine=db).report.history[-1] == pytest.approx(listed.history[-1], abs=1e-5)


def test_em_finds_a_hidden_class(engine):
    def chance(answers):
        return sum(share * prod(p if a else 1 - p for a in answers) for share, p in ((0.3, 0.9), (0.7, 0.2)))

    rows = [(*answers, 1000 * chance(answers)) for answers in product([0, 1], repeat=4)]
    source = dict(zip("wxyzn", map(list, zip(*rows))))
    options = {"domains": {"kind": ["one", "other"]}, "weight": "n", "engine": engine}
    model = fit({name: ["kind"] for name in "wxyz"}, source, **options)
    assert sorted(sqlve.marginals(model, engine=engine)["kind"].values()) == pytest.approx(
        [0.3, 0.7], abs=2e-3
    )
    assert all(late >= early for early, late in pairwise(model.report.history))
    assert not fit({name: ["kind"] for name in "wxyz"}, source, max_iterations=2, **options).report.converged


@pytest.mark.parametrize(("prior", "share"), [(0, 2 / 3), (1, 3 / 5)])
def test_a_table_of_many_parents_stays_sparse(engine, prior, share):
    names = [f"x{at}" for at in range(45)]
    source = {**{name: [0, 0, 0] for name in names}, "y": [1, 1, 0]}
    model = fit({"y": names}, source, prior, {name: [0, 1] for name in source}, engine=engine)
    assert len(model.factors[0].source) == 2
    rows = {name: [0, 0] for name in names} | {"x7": [0, 1]}
    seen, unseen = score(model, rows, ["y"], engine=engine).to_rows()
    assert seen["p_y_1"] == close(share)
    assert unseen["p_y_1"] == (close(0.5) if prior else None)


def test_every_source_gives_the_same_model(db, connection, tmp_path):
    frame = pd.DataFrame({"a": ["u", "v", "u", "u"], "b": ["x", "y", "y", None], "other": [1, 2, 3, 4]})
    connection.from_df(frame).create("seen")
    frame.to_csv(tmp_path / "seen.csv", index=False)
    frame.to_parquet(tmp_path / "seen.parquet")
    sources = [frame.astype("category"), pl.from_pandas(frame), "seen", sqlve.sql("FROM seen")]
    expected = joint(fit(CHAIN, frame, engine=db), db)
    for source in *sources, tmp_path / "seen.csv", tmp_path / "seen.parquet":
        assert joint(fit(CHAIN, source, engine=db), db) == pytest.approx(expected)
    assert connection.sql("SELECT table_name FROM information_schema.tables").fetchall() == [("seen",)]


def test_labels_keep_their_type(db, tmp_path):
    model = fit(CHAIN, pd.DataFrame({"a": [2, None, 1], "b": [True, False, True]}), engine=db)
    assert [repr(variable.states) for variable in model.variables.values()] == ["(1, 2)", "(False, True)"]
    (path := tmp_path / "rows.csv").write_text("a,b,n\n2,true,3\n1.0,False,1\n", encoding="utf-8")
    model = fit(CHAIN, path, domains={"a": [2, 1, 0], "b": [True, False]}, weight="n", engine=db)
    assert sqlve.marginals(model, engine=db)["a"] == pytest.approx({2: 0.75, 1: 0.25, 0: 0})


def test_a_network_is_refitted_from_its_samples(loopy, engine, tmp_path):
    model = fit(loopy, sqlve.sample(loopy, 50_000, seed=1, engine=engine).to_arrow(), 1, engine=engine)
    assert joint(model, engine) == pytest.approx(joint(loopy, engine), abs=0.005)
    assert Counter(map(repr, model.factors)) == Counter(map(repr, loopy.factors))
    sqlve.write(model, tmp_path / "fitted.bif")
    for copy in sqlve.read(tmp_path / "fitted.bif"), pickle.loads(pickle.dumps(model)):
        assert sorted(joint(copy, engine).values()) == pytest.approx(sorted(joint(model, engine).values()))


ROWS = {"a": [0, 1], "b": [1, 1], "n": [1, -1], "gap": [1.0, None], "word": ["1", "many"]}


@pytest.mark.parametrize(
    ("parents", "options", "message"),
    [
        ({"a": ["b"], "b": ["a"]}, {}, "cycle"),
        ({"a": ["a"]}, {}, "twice"),
        ({"a": None}, {}, "must be a list"),
        (["a", "b"], {}, "maps each variable"),
        ({"a": ["bb"]}, {}, "no column 'bb'.*never observed"),
        (CHAIN, {"prior": -1}, "prior must be 0 or more"),
        (CHAIN, {"prior": "1"}, "prior must be a finite number"),
        (CHAIN, {"weight": "n"}, "negative .* in 1 rows"),
        (CHAIN, {"weight": "gap"}, "NULL"),
        (CHAIN, {"weight": "word"}, "holds .*, not numbers"),
        (CHAIN, {"weight": "m"}, "no column 'm'"),
        (CHAIN, {"domains": {"a": [0]}}, "a has the labels 1, but its domain is 0"),
        (CHAIN, {"domains": {"c": [0]}}, "no variable 'c'"),
        (CHAIN, {"max_iterations": 1.5}, "whole number"),
    ],
)
def test_bad_arguments_to_fit_are_named(engine, parents, options, message):
    with pytest.raises(sqlve.InputError, match=message):
        fit(parents, ROWS, engine=engine, **options)


def test_no_rows(db, connection):
    connection.execute("CREATE TABLE empty (a INT, b INT)")
    with pytest.raises(sqlve.InputError, match="no row of empty has a label for a"):
        fit(CHAIN, "empty", engine=db)
    model = fit(CHAIN, "empty", 1, {"a": [0, 1], "b": [0, 1]}, engine=db)
    assert model.report.rows == 0 and set(joint(model, db).values()) == {0.25}


def test_em_refuses_a_family_that_it_cannot_list(engine):
    names = [f"x{at}" for at in range(45)]
    with pytest.raises(sqlve.TooLarge, match="the family of y has gaps"):
        fit({"y": names}, {**{name: [0, 1] for name in names}, "y": [1, None]}, engine=engine)
