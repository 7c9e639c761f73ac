"""Learning arcs from rows."""

from itertools import product
from math import log

import numpy as np
import pyarrow as pa
import pytest

import sqlve
from sqlve import learn
from sqlve.learning.arcs import search

on_servers = pytest.mark.engines("postgres", "spark")


def arcs(model):
    return {(parent, child) for child, parents in model.parents.items() for parent in parents}


def skeleton(found):
    return set(map(frozenset, found))


def noisy(random, truth, chance=0.1):
    return truth ^ (random.random(len(truth)) < chance)


@pytest.fixture(scope="module")
def rows():
    """a and b cause c, which causes d. e stands alone."""
    random = np.random.default_rng(0)
    a, b, e = random.random((3, 4000)) < 0.5
    c = noisy(random, a & b)
    return {"a": a, "b": b, "c": c, "d": noisy(random, c), "e": e}


@on_servers
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_the_true_arcs_are_found(engine, rows, gaps):
    random = np.random.default_rng(1)
    source = pa.table({name: pa.array(x, mask=random.random(len(x)) < gaps) for name, x in rows.items()})
    model = learn(source, max_iterations=2, engine=engine)
    assert arcs(model) == {("a", "c"), ("b", "c"), ("c", "d")}


def test_no_single_change_improves_bic(loopy):
    drawn = sqlve.sample(loopy, 3000, seed=2).to_arrow().select(["A", "B", "C", "D"])

    def bic(found):
        parents = {name: [p for p, child in found if child == name] for name in drawn.column_names}
        parameters = sum(2 ** len(own) for own in parents.values())
        return sqlve.fit(parents, drawn).report.log_likelihood - parameters * log(3000) / 2

    best, tried = arcs(learn(drawn)), []
    for arc in product(drawn.column_names, repeat=2):
        try:
            tried.append(bic((best - {arc[::-1]}) ^ {arc}))
        except sqlve.InputError:  # a cycle
            continue
    assert len(tried) > 6 and max(tried) <= bic(best) + 1e-6


@pytest.mark.parametrize("method", ["hill_climb", "tree"])
def test_rules_on_arcs_hold(rows, method):
    found = arcs(learn(rows, method=method, require=[("e", "a")], forbid=[("c", "d"), ("d", "c")]))
    assert ("e", "a") in found and {"c", "d"} not in skeleton(found)
    assert max(map(len, learn(rows, method=method, max_parents=1).parents.values())) == 1
    assert not arcs(learn(rows, "c", method=method, max_parents=0))


def test_a_tree_has_the_most_informative_arcs(rows):
    found = arcs(learn(rows, variables=list("abcd"), method="tree"))
    assert skeleton(found) == skeleton(["ac", "bc", "cd"])


def test_a_classifier_is_a_tree_under_its_target(rows):
    found = arcs(learn(rows, "c", method="tree"))
    others = found - {("c", name) for name in "abde"}
    assert len(found) == 7 and len(others) == 3 and {"a", "b"} in skeleton(others)


def test_a_network_stays_narrow(rows, monkeypatch):
    monkeypatch.setattr(search, "MOST_BUCKET_CELLS", 4)
    assert len(arcs(learn(rows))) == 2


@on_servers
def test_a_raw_table_needs_no_preparation(engine):
    random, size = np.random.default_rng(0), 1200
    income = random.lognormal(10, 1, size)
    source = {
        "number": np.arange(size) * 7,
        "shop_id": random.integers(0, 90, size),
        "email": [f"u{at}@x" for at in range(size)],
        "year": [2024] * size,
        "note": pa.nulls(size, pa.string()),
        "income": income,
        "rooms": random.integers(1, 5, size),
        "rich": income > np.median(income),
    }
    model = learn(source, "rich", engine=engine)
    identifiers = dict.fromkeys(["number", "shop_id", "email"], "an identifier")
    assert model.report.left_out == identifiers | {"year": "constant", "note": "empty"}
    assert "email (an identifier)" in str(model.report)
    assert model.parents == {"income": [], "rooms": [], "rich": ["income"]}
    assert model.variables["rooms"].states == (1, 2, 3, 4) and len(model.variables["income"].states) == 5
    (row,) = sqlve.score(model, {"income": [1e9]}, ["rich"], engine=engine).to_rows()
    assert row["p_rich_true"] > 0.99


def test_a_csv_file_with_words_for_gaps(tmp_path):
    lines = [f"{'NA' if at % 9 == 0 else at / 7},{at > 50}" for at in range(100)]
    (path := tmp_path / "rows.csv").write_text("\n".join(["x,big", *lines]), encoding="utf-8")
    model = learn(path, "big")
    assert model.parents["big"] == ["x"] and sqlve.score(model, path, ["big"]).totals["ok"] == 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "method must be one of"),
        ({"target": "z"}, "no column 'z'"),
        ({"require": ["ab"]}, "lists arcs as"),
        ({"require": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"require": [("a", "b")], "forbid": [("a", "b")]}, "both required and forbidden"),
        ({"require": [("a", "b")], "max_parents": 0}, "more parents than"),
        ({"forbid": [("a", "z")]}, "no column 'z'"),
        ({"variables": ["a"], "bins": {"b": 2}}, "no variable 'b'"),
        ({"variables": []}, "no column to learn from"),
    ],
)
def test_bad_arguments_to_learn_are_named(rows, options, message):
    with pytest.raises(sqlve.InputError, match=message):
        learn(rows, **options)
