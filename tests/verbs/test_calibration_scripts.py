"""The script of a cluster tree against the oracle."""

import oracle
from harness import Question, close_log, spelled_state
from hypothesis import strategies as st
from strategies import EVERY_KIND, cases, eliminating_last, subsets
from ways import for_all

import sqlve


def beliefs(question, *args, **options):
    plan = sqlve.explain(question.model, "calibrate", *args, **question.options, **options)
    assert f"Induced width: {plan.width}" in repr(plan)
    rows = question.bench.run(plan)
    return {(name, spelled_state(question.case, name, text)): v for name, text, v in rows if v is not None}


@for_all
def test_the_script_counts_each_state(bench, way, data):
    case, max_separator = data.draw(cases(way, EVERY_KIND)), data.draw(st.sampled_from([None, 0, 1]))
    question = Question(bench, case)
    if question.refuses_bound("calibrate", "count") or question.impossible("calibrate", "count"):
        return
    counted = {key: int(n) for key, n in beliefs(question, "count", max_separator).items() if int(n)}
    by_name = {name: oracle.eliminate(question.found, [name], "count") for name in case.names}
    assert counted == {(name, *key): n for name, table in by_name.items() for key, n in table.items()}


@for_all
def test_the_script_for_map_maximizes_over_the_other_variables_that_were_named(bench, way, data):
    case = data.draw(cases(way))
    names = data.draw(subsets(case.names, 1))
    question = Question(bench, eliminating_last(case, names))
    if question.impossible("calibrate", "map", variables=names):
        return
    weights = oracle.eliminate(question.found, names, "sum_product")
    best = oracle.collapse(((pair, w) for key, w in weights.items() for pair in zip(names, key)), max)
    assert beliefs(question, "map", variables=names) == {pair: close_log(w) for pair, w in best.items()}
