"""Work that is large: it is refused early, or done in bounded room."""

from random import Random

import numpy as np
import pytest
from harness import close

import sqlve
from sqlve import Factor, Model
from sqlve.learning import counting, estimates
from sqlve.scoring import row_steps


def on_random_scopes(factor, variables, factors):
    random, names = Random(1), [f"x{at}" for at in range(variables)]
    scopes = [random.sample(names, len(factor.scope)) for _ in range(factors)]
    return [factor.on(*scope) for scope in scopes]


@pytest.mark.parametrize(("verb", "order"), [("count", "auto"), ("calibrate", "min_weight")])
def test_a_hopeless_model_is_refused_before_it_is_planned_in_full(verb, order):
    unlike = Factor.from_array(dict.fromkeys("abc", (0, 1)), [0, 1, 1, 1, 1, 1, 1, 0])
    model = Model(on_random_scopes(unlike, 1500, 2000))
    with sqlve.connect(max_work=1e6) as engine, pytest.raises(sqlve.TooLarge) as refusal:
        sqlve.explain(model, verb, order=order, engine=engine)
    assert 150 < len(refusal.value.variables) < 400


def test_a_very_wide_model_with_few_solutions_is_solved(engine):
    same = Factor.allowed({"a": [0, 1], "b": [0, 1], "c": [0, 1]}, ["a", "b", "c"])
    assert sqlve.count(Model(on_random_scopes(same, 450, 1050)), engine=engine) == 2


def test_a_family_that_is_fitted_in_slices_is_the_same(engine, monkeypatch):
    random = np.random.default_rng(1)
    rows = {name: random.integers(0, 9, 200).astype(str).tolist() for name in "ab"}

    def fitted():
        model = sqlve.fit({"b": ["a"]}, rows, 0.5, {"a": list("012345678")}, engine=engine)
        joint = sqlve.query(model, ["a", "b"], engine=engine)
        return [model.report.rows, model.report.log_likelihood, *(row["probability"] for row in joint)]

    whole = fitted()
    monkeypatch.setattr(counting, "BATCH_ROWS", 11)
    monkeypatch.setattr(estimates, "SLICE_ROWS", 11)
    assert fitted() == [close(number) for number in whole]


@pytest.fixture
def tables_held(engine, monkeypatch):
    """The most scratch tables that the engine holds at once while something runs."""
    held, sizes = set(), []

    def watch(method, change):
        original = getattr(engine, method)

        def watched(names, *rest):
            change(names)
            sizes.append(len(held))
            return original(names, *rest)

        monkeypatch.setattr(engine, method, watched)

    watch("create", held.add)
    watch("expose", held.add)
    watch("drop", held.difference_update)

    def most(work):
        held.clear()
        sizes.clear()
        work()
        return max(sizes)

    return most


def test_em_holds_no_more_tables_for_more_iterations(engine, tables_held):
    rows = {"a": [*range(260), None, 3], "b": [*range(260), 5, None]}

    def held(iterations):
        options = {"max_iterations": iterations, "tolerance": 0, "engine": engine}
        return tables_held(lambda: sqlve.fit({"b": ["a"]}, rows, 1, **options))

    assert held(1) == held(3)


def test_scoring_holds_no_more_tables_for_more_chunks(bench, loopy, tables_held, monkeypatch):
    monkeypatch.setattr(row_steps, "LARGEST_MESSAGE", 1)
    rows = {"A": [True, True, False, False, None], "G": [True, False, True, False, True]}

    def held(size):
        first = {name: cells[:size] for name, cells in rows.items()}
        return tables_held(
            lambda: sqlve.score(loopy, first, ["F"], complete=True, engine=bench.tuned("steps"))
        )

    assert held(5) <= held(3) <= held(2)
