"""Every verb against the oracle, under a drawn order, layout and kind of source."""

import math
from dataclasses import replace
from fractions import Fraction

import oracle
import pytest
from harness import Question, build_factor, by_key, close, close_cost, close_log, predicate
from hypothesis import given
from hypothesis import strategies as st
from strategies import EVERY_KIND, cases, eliminating_last, events, subsets

import sqlve


def check_distribution(answer, expected):
    # A probability below the range of a double may be listed as zero or left out.
    assert set(answer) <= set(expected)
    assert {key: answer.get(key, 0) for key in expected} == {key: close(p) for key, p in expected.items()}


def per_state(question, names, marginal):
    """The oracle's `marginal` of each variable, with zero for the states that no solution has."""
    tables = {name: marginal([name]) for name in names or question.case.names}
    domains = question.network.domains
    return {
        (name, state): table.get((state,), 0) for name, table in tables.items() for state in domains[name]
    }


def check_most_probable(question, names, verb, *args):
    if question.impossible(verb, *args):
        return
    weights = oracle.eliminate(question.found, names, "sum_product")
    assignment, log_value = question.optimum("log_value", verb, *args)
    assert set(assignment) == set(names)
    assert log_value == close_log(max(weights.values()))
    assert log_value == close_log(weights[tuple(map(assignment.get, names))])


@given(cases(), st.data())
def test_query(bench, case, data):
    question, names = Question(bench, case), data.draw(subsets(case.names, 1, 3))
    if not question.impossible("query", names):
        answer = by_key(question.rows(names, "probability", "query", names))
        check_distribution(answer, oracle.posterior(question.found, names))


@given(cases(), st.data())
def test_marginals(bench, case, data):
    question, names = Question(bench, case), data.draw(st.none() | subsets(case.names, 1))
    if not question.impossible("marginals", names):
        expected = per_state(question, names, lambda one: oracle.posterior(question.found, one))
        assert question.per_state("marginals", names) == {key: close(p) for key, p in expected.items()}


@given(cases())
def test_log_partition(bench, case):
    question = Question(bench, case)
    assert question.number("log_partition") == close_log(oracle.partition(question.found))


@given(cases(), st.data())
def test_projected_log_partition(bench, case, data):
    over = data.draw(subsets(case.names))
    question = Question(bench, eliminating_last(case, over), over)
    assert question.number("log_partition") == close_log(oracle.partition(question.found, over))


@given(cases(), st.data())
def test_probability(bench, case, data):
    question, domains = Question(bench, case), case.network.domains
    event = data.draw(events(domains))
    if isinstance(event, dict):
        constraints = [oracle.as_factor(*item) for item in event.items()]
    elif isinstance(event, list):
        constraints, event = event, [build_factor(part, domains, "event") for part in event]
    else:
        constraints, event = [event], predicate(event.formula)
    if question.impossible("probability", event):
        return
    within = oracle.solutions(oracle.with_factors(case.network, constraints), case.evidence)
    expected = oracle.partition(within) / oracle.partition(question.found)
    if question.exported or data.draw(st.booleans()):
        assert question.number("probability", event) == close(expected)
    else:
        assert question.ask("probability", event, log=True) == close_log(expected)


@given(cases())
def test_mpe(bench, case):
    check_most_probable(Question(bench, case), case.names, "mpe")


@given(cases(), st.data())
def test_marginal_map(bench, case, data):
    names = data.draw(subsets(case.names, 1))
    check_most_probable(Question(bench, eliminating_last(case, names)), names, "marginal_map", names)


@given(cases(["costs"]), st.sampled_from([("minimize", min), ("maximize", max)]))
def test_minimize_and_maximize(bench, case, goal):
    question, (verb, choose) = Question(bench, case), goal
    if (verb == "maximize" and question.refuses_bound(verb)) or question.impossible(verb):
        return
    costs = oracle.eliminate(question.found, case.names, "min_sum")
    assignment, cost = question.optimum("cost", verb)
    assert set(assignment) == set(case.names)
    assert Fraction(cost) == close_cost(choose(costs.values()), case.network)
    assert Fraction(cost) == close_cost(costs[tuple(map(assignment.get, case.names))], case.network)


@given(cases(EVERY_KIND), st.sampled_from([3, 1, 2, 7, 40]))
def test_best(bench, case, k):
    question, by_cost = Question(bench, case), case.network.has_costs
    if question.impossible("best", k):
        return
    names = list(question.model.variables)
    scores = oracle.eliminate(question.found, names, "min_sum" if by_cost else "max_product")
    near = (lambda cost: close_cost(cost, case.network)) if by_cost else close_log
    answer = by_key(question.rows(names, "cost" if by_cost else "log_value", "best", k))
    values = [Fraction(value) if by_cost else value for value in answer.values()]
    assert values == [near(score) for score in sorted(scores.values(), reverse=not by_cost)[:k]]
    assert values == [near(scores[key]) for key in answer]


@given(cases(EVERY_KIND))
def test_count(bench, case):
    question = Question(bench, case)
    if not question.refuses_bound("count"):
        answer = question.number("count")
        assert question.exported or type(answer) is int
        assert Fraction(answer) == len(question.found)


@given(cases(EVERY_KIND), st.booleans(), st.data())
def test_projected_count(bench, case, in_model, data):
    over = data.draw(subsets(case.names))
    question = Question(bench, eliminating_last(case, over), over if in_model else None)
    args = () if in_model else (over,)
    if not question.refuses_bound("count", *args):
        assert Fraction(question.number("count", *args)) == oracle.count(question.found, over)


@given(cases(EVERY_KIND), st.data())
def test_counts(bench, case, data):
    question, names = Question(bench, case), data.draw(st.none() | subsets(case.names, 1))
    if not question.refuses_bound("counts", names):
        answer = {key: Fraction(n) for key, n in question.per_state("counts", names).items()}
        assert answer == per_state(
            question, names, lambda one: oracle.eliminate(question.found, one, "count")
        )


@given(cases(EVERY_KIND), st.sampled_from([None, 1, None, 3, 10]))
def test_solutions(bench, case, limit):
    question = Question(bench, case)
    if question.refuses_bound("solutions", limit) or question.impossible("solutions", limit):
        return
    names = list(question.model.variables)
    rows = question.rows(names, None, "solutions", limit)
    assert set(rows) <= {solution.key(names) for solution in question.found}
    assert len(rows) == len(set(rows)) == min(limit or math.inf, len(question.found))


@given(cases())
def test_samples_are_solutions(bench, case):
    question = Question(bench, case)
    if question.impossible("sample", 30, 1):
        return
    names = list(question.model.variables)
    rows, chances = question.rows(names, None, "sample", 30, 1), oracle.posterior(question.found, names)
    assert len(rows) == 30
    assert min(chances[row] for row in rows) > 1e-15


# The answer is a plain double, so weights stay within its range.
@given(cases(EVERY_KIND, extreme=False), st.data())
def test_eliminate_under_built_in_semirings(bench, case, data):
    valued = ["min_sum", "max_sum"] if case.network.has_costs else ["sum_product", "max_product"]
    semiring = data.draw(st.sampled_from([*valued, *valued, "count", "boolean"]))
    question, keep = Question(bench, case), data.draw(subsets(case.names, 0, 3))
    if question.refuses_bound("eliminate", keep, semiring) or question.impossible(
        "eliminate", keep, semiring
    ):
        return
    answer = by_key(question.rows(keep, "value", "eliminate", keep, semiring))
    expected = oracle.eliminate(question.found, keep, semiring)
    near = close if semiring.endswith("product") else lambda value: close_cost(value, case.network)
    assert {key: Fraction(value) for key, value in answer.items()} == {
        k: near(v) for k, v in expected.items()
    }


OWN_SEMIRINGS = {"max_min": ("MAX", "LEAST(a, b)", 1000), "sum_product": ("SUM", "a * b", 1)}


@given(cases(extreme=False), st.sampled_from(list(OWN_SEMIRINGS)), st.data())
def test_eliminate_under_a_users_semiring(bench, case, name, data):
    marginalize, combine, one = OWN_SEMIRINGS[name]
    semiring = sqlve.Semiring(marginalize=marginalize, combine=combine, one=one)
    question, keep = Question(bench, case), data.draw(subsets(case.names, 0, 3))
    if not question.impossible("eliminate", keep, semiring):
        answer = by_key(question.rows(keep, "value", "eliminate", keep, semiring))
        assert answer == {k: close(v) for k, v in oracle.eliminate(question.found, keep, name).items()}


@given(cases(["bayesian"], script=False), st.data())
def test_interventions(bench, case, data):
    name = data.draw(st.sampled_from(case.names))
    state = data.draw(st.sampled_from(case.network.domains[name]))
    # Declared, because some states may be listed only in the stored table that is replaced.
    question = Question(bench, replace(case, declare_all=True))
    model = question.model.do({name: state})
    found = oracle.solutions(oracle.intervene(case.network, name, state), case.evidence)
    if not found:
        with pytest.raises(sqlve.Impossible):
            sqlve.marginals(model, **question.options)
        return
    answer = sqlve.marginals(model, **question.options)
    for (variable, label), p in per_state(question, None, lambda one: oracle.posterior(found, one)).items():
        assert answer[variable][label] == close(p)
