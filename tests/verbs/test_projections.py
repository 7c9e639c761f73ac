"""Models that range over some of their variables, against the oracle."""

from collections import Counter

import pytest
from harness import Question, tuples, typed
from strategies import EVERY_KIND, cases, eliminating_last, subsets
from ways import for_all

pytestmark = pytest.mark.engines("postgres")


def projected(bench, way, data):
    case = data.draw(cases(way, EVERY_KIND))
    over = data.draw(subsets(case.names, 1))
    question = Question(bench, eliminating_last(case, over), over)
    return question, over, {solution.key(over) for solution in question.found}


@for_all
def test_projected_solutions_and_samples(bench, way, data):
    question, over, expected = projected(bench, way, data)
    if not question.refuses_bound("solutions") and not question.impossible("solutions"):
        assert Counter(question.rows(over, None, "solutions")) == Counter(expected)
        assert set(question.rows(over, None, "sample", 20, 1)) <= expected


@for_all
def test_projected_counts(bench, way, data):
    question, over, expected = projected(bench, way, data)
    if not question.refuses_bound("counts", over):
        answer = {key: int(n) for key, n in question.per_state("counts", over).items() if int(n)}
        assert answer == Counter(pair for key in expected for pair in zip(over, key))


@pytest.mark.live
@for_all
def test_projected_calibration(bench, way, data):
    question, over, expected = projected(bench, way, data)
    if not question.refuses_bound("calibrate", "count") and not question.impossible("calibrate", "count"):
        tree = question.ask("calibrate", "count")
        assert tree.total == len(expected)
        belief = tuples(tree.belief(over[:1]), over[:1], "count")
        assert dict(typed(question.case, over[:1], belief)) == Counter(key[0] for key in expected)
