"""The pipeline that every verb goes through."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sqlve.errors import TooLarge
from sqlve.model import Model
from sqlve.model.evidence import Evidence, observations
from sqlve.questions.conflicts import explain_impossible
from sqlve.questions.question import Question
from sqlve.runtime.calls import Attempt, attempt
from sqlve.runtime.live_run import Empty, Timing
from sqlve.runtime.problem import Order, Problem
from sqlve.runtime.runs import live_run

YOUNG_OBJECTS = 500_000


def ask(question: Question, evidence: Evidence | None, engine: Any, order: Order) -> Any:
    model, observed = question.model, observations(question.model, evidence)

    def work(call: Attempt) -> Any:
        return solve(question, question.pose(call.bind(model), observed, order))[0]

    with collector_slowed(model):
        return attempt(engine, work)


@contextmanager
def collector_slowed(model: Model) -> Iterator[None]:
    """A plan is up to millions of objects. Scanning them for cycles would add up to a third to its time."""
    before = gc.get_threshold()
    slowing = 0 < before[0] < YOUNG_OBJECTS
    if slowing:
        gc.set_threshold(YOUNG_OBJECTS + 100 * len(model.factors), *before[1:])
    try:
        yield
    finally:
        if slowing:
            gc.set_threshold(*before)


def solve(
    question: Question, problems: Sequence[Problem], stepwise: bool = False
) -> tuple[Any, list[Timing]]:
    try:
        trials = [problem.trial() or problem for problem in problems]
        if any(problem.on_trial for problem in trials):
            with suppress(TooLarge):
                return _run(question, trials, stepwise)
        return _run(question, problems, stepwise)
    except Empty:
        pass
    raise explain_impossible(problems[0].binding, problems[question.required].evidence, question.given)


def _run(question: Question, problems: Sequence[Problem], stepwise: bool) -> tuple[Any, list[Timing]]:
    runs = [live_run(problem) for problem in problems]
    for run in runs if stepwise else ():
        run.nesting = 1  # a subquery's rows and time cannot be seen
    solved = [(run, problem.root) for run, problem in zip(runs, problems)]
    try:
        result = question.result(runs[0], solved, problems[0].binding)
    except TooLarge:
        for run in runs:
            run.retain(())
        raise
    return result, [timing for run in runs for timing in run.timings]
