"""Models that range over some of their variables, against the oracle."""

from collections import Counter

from harness import Question, tuples
from hypothesis import given
from hypothesis import strategies as st
from strategies import EVERY_KIND, cases, eliminating_last, subsets


def projected(bench, case, data):
    over = data.draw(subsets(case.names, 1))
    question = Question(bench, eliminating_last(case, over), over)
    return question, over, {solution.key(over) for solution in question.found}


@given(cases(EVERY_KIND), st.data())
def test_projected_solutions_and_samples(bench, case, data):
    question, over, expected = projected(bench, case, data)
    if not question.refuses_bound("solutions") and not question.impossible("solutions"):
        assert Counter(question.rows(over, None, "solutions")) == Counter(expected)
        assert set(question.rows(over, None, "sample", 20, 1)) <= expected


@given(cases(EVERY_KIND), st.data())
def test_projected_counts(bench, case, data):
    question, over, expected = projected(bench, case, data)
    if not question.refuses_bound("counts", over):
        answer = {key: int(n) for key, n in question.per_state("counts", over).items() if int(n)}
        assert answer == Counter(pair for key in expected for pair in zip(over, key))


@given(cases(EVERY_KIND, script=False), st.data())
def test_projected_calibration(bench, case, data):
    question, over, expected = projected(bench, case, data)
    if not question.refuses_bound("calibrate", "count") and not question.impossible("calibrate", "count"):
        tree = question.ask("calibrate", "count")
        assert tree.total == len(expected)
        assert dict(tuples(tree.belief(over[:1]), over[:1], "count")) == Counter(key[0] for key in expected)
