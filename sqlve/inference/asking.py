"""The pipeline that every verb goes through."""

from collections.abc import Sequence
from typing import Any

from sqlve.engines import Scratch, engine_for
from sqlve.inference.binding import Binding
from sqlve.inference.conflicts import explain_impossible
from sqlve.inference.execution import Empty, LiveRun, Timing
from sqlve.inference.plan import Plan
from sqlve.inference.problem import Order, Problem
from sqlve.inference.questions import Question
from sqlve.model.evidence import Evidence, observations


def ask(question: Question, evidence: Evidence | None, engine: Any, order: Order) -> Any:
    observed = observations(question.model, evidence)
    with Scratch(engine_for(engine)) as scratch:
        return _solve(question, question.pose(Binding(question.model, scratch), observed, order))[0]


def plan(
    title: str, question: Question, evidence: Evidence | None, engine: Any, order: Order, analyze: bool
) -> Plan:
    observed = observations(question.model, evidence)
    with Scratch(engine_for(engine)) as scratch:
        problems = question.pose(Binding(question.model, scratch), observed, order)
        timings = _solve(question, problems)[1] if analyze else []
    given = f" given {', '.join(map(str, observed[:12]))}{', ...' * (len(observed) > 12)}" if observed else ""
    return Plan(title + given, question, problems, timings)


def _solve(question: Question, problems: Sequence[Problem]) -> tuple[Any, list[Timing]]:
    binding = problems[0].binding
    runs = [LiveRun(binding.catalog, problem.layout(), problem.arithmetic) for problem in problems]
    try:
        result = question.result(runs[0], [(run, p.root) for run, p in zip(runs, problems)], binding)
    except Empty:
        pass
    else:
        return result, [timing for run in runs for timing in run.timings]
    raise explain_impossible(binding, problems[-1].evidence, question.given)
