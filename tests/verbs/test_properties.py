"""Every verb against the oracle, under a drawn order, layout and kind of source."""

import math
from dataclasses import replace
from fractions import Fraction

import oracle
import pytest
from harness import Question, build_factor, by_key, check_fit, close, close_cost, close_log, predicate
from hypothesis import strategies as st
from strategies import EVERY_KIND, cases, eliminating_last, events, subsets
from ways import for_all

import sqlve

pytestmark = pytest.mark.engines("postgres", "spark", "trino", "one_select")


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


@for_all
def test_query(bench, way, data):
    case = data.draw(cases(way))
    question, names = Question(bench, case), data.draw(subsets(case.names, 1, 3))
    if not question.impossible("query", names):
        answer = by_key(question.rows(names, "probability", "query", names))
        check_distribution(answer, oracle.posterior(question.found, names))


@for_all
def test_marginals(bench, way, data):
    case = data.draw(cases(way))
    question, names = Question(bench, case), data.draw(st.none() | subsets(case.names, 1))
    if not question.impossible("marginals", names):
        expected = per_state(question, names, lambda one: oracle.posterior(question.found, one))
        assert question.per_state("marginals", names) == {key: close(p) for key, p in expected.items()}


@for_all
def test_log_partition(bench, way, data):
    case = data.draw(cases(way))
    question = Question(bench, case)
    assert question.number("log_partition") == close_log(oracle.partition(question.found))


@for_all
def test_projected_log_partition(bench, way, data):
    case = data.draw(cases(way))
    over = data.draw(subsets(case.names))
    question = Question(bench, eliminating_last(case, over), over)
    assert question.number("log_partition") == close_log(oracle.partition(question.found, over))


@for_all
def test_probability(bench, way, data):
    case = data.draw(cases(way))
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


@for_all
def test_mpe(bench, way, data):
    case = data.draw(cases(way))
    check_most_probable(Question(bench, case), case.names, "mpe")


@for_all
def test_marginal_map(bench, way, data):
    case = data.draw(cases(way))
    names = data.draw(subsets(case.names, 1))
    check_most_probable(Question(bench, eliminating_last(case, names)), names, "marginal_map", names)


@for_all
def test_minimize_and_maximize(bench, way, data):
    case = data.draw(cases(way, ["costs"]))
    goal = data.draw(st.sampled_from([("minimize", min), ("maximize", max)]))
    question, (verb, choose) = Question(bench, case), goal
    if (verb == "maximize" and question.refuses_bound(verb)) or question.impossible(verb):
        return
    costs = oracle.eliminate(question.found, case.names, "min_sum")
    assignment, cost = question.optimum("cost", verb)
    assert set(assignment) == set(case.names)
    assert Fraction(cost) == close_cost(choose(costs.values()), case.network)
    assert Fraction(cost) == close_cost(costs[tuple(map(assignment.get, case.names))], case.network)


@for_all
def test_best(bench, way, data):
    case = data.draw(cases(way, EVERY_KIND))
    k = data.draw(st.sampled_from([3, 1, 2, 7, 40]))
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


@for_all
def test_count(bench, way, data):
    case = data.draw(cases(way, EVERY_KIND))
    question = Question(bench, case)
    if not question.refuses_bound("count"):
        answer = question.number("count")
        assert question.exported or type(answer) is int
        assert Fraction(answer) == len(question.found)


@for_all
def test_projected_count(bench, way, data):
    case = data.draw(cases(way, EVERY_KIND))
    in_model = data.draw(st.booleans())
    over = data.draw(subsets(case.names))
    question = Question(bench, eliminating_last(case, over), over if in_model else None)
    args = () if in_model else (over,)
    if not question.refuses_bound("count", *args):
        assert Fraction(question.number("count", *args)) == oracle.count(question.found, over)


@for_all
def test_counts(bench, way, data):
    case = data.draw(cases(way, EVERY_KIND))
    question, names = Question(bench, case), data.draw(st.none() | subsets(case.names, 1))
    if not question.refuses_bound("counts", names):
        answer = {key: Fraction(n) for key, n in question.per_state("counts", names).items()}
        assert answer == per_state(
            question, names, lambda one: oracle.eliminate(question.found, one, "count")
        )


@for_all
def test_solutions(bench, way, data):
    case = data.draw(cases(way, EVERY_KIND))
    limit = data.draw(st.sampled_from([None, 1, None, 3, 10]))
    question = Question(bench, case)
    if question.refuses_bound("solutions", limit) or question.impossible("solutions", limit):
        return
    names = list(question.model.variables)
    rows = question.rows(names, None, "solutions", limit)
    assert set(rows) <= {solution.key(names) for solution in question.found}
    assert len(rows) == len(set(rows)) == min(limit or math.inf, len(question.found))


@for_all
def test_samples_fit_the_posterior(bench, way, data):
    question = Question(bench, data.draw(cases(way)))
    if question.impossible("sample", 2000, 1):
        return
    names = list(question.model.variables)
    rows, chances = question.rows(names, None, "sample", 2000, 1), oracle.posterior(question.found, names)
    assert len(rows) == 2000
    assert min(chances[row] for row in rows) > 1e-15
    check_fit(rows, chances)


# The answer is a plain double, so weights stay within its range.
@for_all
def test_eliminate_under_built_in_semirings(bench, way, data):
    case = data.draw(cases(way, EVERY_KIND, extreme=False))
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


@for_all
def test_eliminate_under_a_users_semiring(bench, way, data):
    case = data.draw(cases(way, extreme=False))
    name = data.draw(st.sampled_from(list(OWN_SEMIRINGS)))
    marginalize, combine, one = OWN_SEMIRINGS[name]
    semiring = sqlve.Semiring(marginalize=marginalize, combine=combine, one=one)
    question, keep = Question(bench, case), data.draw(subsets(case.names, 0, 3))
    if not question.impossible("eliminate", keep, semiring):
        answer = by_key(question.rows(keep, "value", "eliminate", keep, semiring))
        assert answer == {k: close(v) for k, v in oracle.eliminate(question.found, keep, name).items()}


@pytest.mark.live
@for_all
def test_interventions(bench, way, data):
    case = data.draw(cases(way, ["bayesian"]))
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
