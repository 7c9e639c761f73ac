"""The plan of `score_chain`."""

import time

from sqlve.compiler.algebra.numbers import Logs
from sqlve.compiler.export.script import Script
from sqlve.compiler.sql.syntax import Expr
from sqlve.errors import InputError
from sqlve.explaining.plan import Plan
from sqlve.results.text import shown
from sqlve.runtime.live_run import Timing
from sqlve.sequences.schedule import is_dense
from sqlve.sequences.score_chain import ChainScoring
from sqlve.sources.binding import Binding
from sqlve.verbs.cte_bel import Marginals


class ChainPlan(Plan):
    """How the sequences go through the chain. Its order and buckets are those of one step."""

    def __init__(self, scoring: ChainScoring, analyze: bool) -> None:
        self._scoring, self._schedule = scoring, scoring.schedule()
        timings, start = [], time.perf_counter()
        if analyze:
            rows = len(scoring.run())
            timings.append(Timing("scoring the sequences", rows, rows, time.perf_counter() - start))
        step = Marginals(scoring.tables.step, None)
        problems = step.pose(Binding(step.model, scoring.scratch), [], "auto")
        super().__init__(f"score_chain({scoring.log.records})", step, problems, timings)

    def to_select(self, dialect: str = "duckdb") -> str:
        if dialect.lower() == "bigquery":
            raise InputError("BigQuery cannot nest a recursive query; export a script, or dbt models")
        return super().to_select(dialect)

    def _answer(self, script: Script) -> Expr:
        return self._scoring.exported(script, self._schedule)

    def __repr__(self) -> str:
        scoring, tables = self._scoring, self._scoring.tables
        lengths, spans = self._schedule.lengths, self._schedule.spans
        dense = is_dense(tables)
        in_logs = not dense or isinstance(tables.numbers(), Logs)
        passes = ["forward", *["backward"] * scoring.posterior, *["Viterbi"] * scoring.path]
        blocks = [span.block for span in spans if span.block]
        facts = {
            "Chain": f"{len(tables.states):,} states and {len(tables.symbols):,} symbols",
            "Events": f"{sum(found.events for found in lengths):,}, and at most "
            f"{max((found.longest for found in lengths), default=0):,} in a sequence",
            "Passes": ", ".join(passes),
            "Messages": f"a {'column' if dense else 'row'} for each state, "
            f"in {'logarithms' if in_logs else 'scaled doubles'}",
            "Chunks": f"{len(spans):,}",
            "Blocks": f"of up to {max(blocks):,} events" if blocks else "none",
        }
        for timing in self.timings:
            facts["Run"] = f"{timing.rows:,} rows in {timing.seconds:.3f} s"
        return "\n".join([shown(self.title), *(f"{name}: {text}" for name, text in facts.items())])
