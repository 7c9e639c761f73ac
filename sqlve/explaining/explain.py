"""`explain`, for the verbs that ask one question and for `score`."""

import time
from collections.abc import Callable
from inspect import signature
from typing import Any, overload

from sqlve.compiler.export.script import Script
from sqlve.compiler.sql.syntax import Expr
from sqlve.errors import InputError, listing
from sqlve.explaining.aggregate_plan import AggregatePlan
from sqlve.explaining.chain_plan import ChainPlan
from sqlve.explaining.plan import Plan
from sqlve.model import Model
from sqlve.model.arguments import as_flag, as_text
from sqlve.model.evidence import Evidence, observations
from sqlve.questions.ask import solve
from sqlve.questions.question import Question
from sqlve.runtime.calls import Attempt, attempt
from sqlve.runtime.live_run import Timing
from sqlve.runtime.problem import Order
from sqlve.scoring.score import Scoring, repeatable, score
from sqlve.sequences.score_chain import ChainScoring, prepared, score_chain
from sqlve.verbs.cte_bel import Marginals
from sqlve.verbs.registry import QUESTIONS


@overload
def explain(model: str, verb: str, *, engine: Any = None, analyze: bool = False) -> AggregatePlan: ...


@overload
def explain(model: Model, verb: str, *args: Any, **options: Any) -> Plan: ...


def explain(
    model: Model | str,
    verb: str,
    *args: Any,
    evidence: Evidence | None = None,
    engine: Any = None,
    order: Order = "auto",
    analyze: bool = False,
    **options: Any,
) -> Plan | AggregatePlan:
    """The plan for a verb and its arguments. Tables are checked and profiled, but no inference runs.

    With `analyze` it does run, and the plan shows each statement's actual rows and time. For the verb
    `aggregate`, a SELECT takes the place of the model.

    >>> explain(rain, "query", ["wet"]).order
    ['rain']
    """
    name = as_text(verb, "the verb").replace("-", "_")
    if name == "aggregate":
        if args or options or evidence is not None or order != "auto":
            raise InputError("aggregate takes a SELECT and an engine, and nothing else")
        return AggregatePlan(as_text(model, "the query"), engine, as_flag(analyze, "analyze"))
    verbs: dict[str, Callable[..., Any]] = {**QUESTIONS, "score": score, "score_chain": score_chain}
    if name not in verbs:
        raise InputError(f"there is no verb {verb!r} to explain; use {listing([*verbs, 'aggregate'], 30)}")
    if name == "score_chain" and order != "auto":  # there it is a column
        options["order"] = order
    try:
        arguments = signature(verbs[name]).bind(model, *args, **options).arguments
    except TypeError as error:
        raise InputError(f"cannot explain {name}: {error}") from None
    analyze = as_flag(analyze, "analyze")
    if name == "score_chain":
        return _chain_plan(arguments, evidence, engine, analyze)
    if name == "score":
        scored = repeatable({**arguments, "evidence": evidence, "order": order})
        return attempt(engine, lambda call: ScorePlan(Scoring(call, **scored), analyze), not analyze)
    given = [
        listing(value) if isinstance(value, list | tuple) else str(value)
        for value in list(arguments.values())[1:]
    ]
    return plan(f"{name}({', '.join(given)})", QUESTIONS[name](**arguments), evidence, engine, order, analyze)


def _chain_plan(arguments: dict[str, Any], evidence: Evidence | None, engine: Any, analyze: bool) -> Plan:
    if evidence:
        raise InputError("score_chain takes no evidence, since the events are its evidence")
    given = prepared(engine, **arguments)
    return attempt(engine, lambda call: ChainPlan(ChainScoring(call, *given), analyze), not analyze)


class ScorePlan(Plan):
    """The elimination that each row goes through."""

    def __init__(self, scoring: Scoring, analyze: bool) -> None:
        self._scoring, model = scoring, scoring.binding.model
        targets = [scoring.outputs.variables[variable] for variable in scoring.outputs.targets]
        problem, timings, start = scoring.problem(), [], time.perf_counter()
        if analyze:
            rows = len(scoring.run())
            timings.append(Timing("scoring the rows", rows, rows, time.perf_counter() - start))
        title = f"score({listing([scoring.records, *targets])})"
        super().__init__(title, Marginals(model, targets), [problem], timings)

    def to_sql(self, dialect: str = "duckdb") -> str:
        """One SELECT, which can be a view or a dbt model."""
        return self.to_select(dialect)

    def _answer(self, script: Script) -> Expr:
        return self._scoring.exported(script)


def plan(
    title: str, question: Question, evidence: Evidence | None, engine: Any, order: Order, analyze: bool
) -> Plan:
    observed = observations(question.model, evidence)
    given = f" given {', '.join(map(str, observed[:12]))}{', ...' * (len(observed) > 12)}" if observed else ""

    def work(call: Attempt) -> Plan:
        problems = question.pose(call.bind(question.model), observed, order)
        timings = solve(question, problems, stepwise=True)[1] if analyze else []
        return Plan(title + given, question, problems, timings)

    return attempt(engine, work, only_plans=not analyze)
