"""The likelihood, the smoothed states and the Viterbi path of each sequence in a table of events."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlve.circuits import score_queries
from sqlve.circuits.limits import most_columns
from sqlve.circuits.score_outputs import STATUSES, shown_names
from sqlve.compiler.chains.answers import finished
from sqlve.compiler.chains.passes import Chunk, Passes, ScriptWorkspace, Workspace
from sqlve.compiler.chains.tables import ChainTables
from sqlve.compiler.export.script import Script
from sqlve.compiler.queries.rows import all_rows
from sqlve.compiler.sql.syntax import Expr
from sqlve.errors import TooLarge
from sqlve.model import Model, Stored
from sqlve.model.arguments import as_flag
from sqlve.model.chain import as_chain, chain
from sqlve.model.labels import state_text
from sqlve.runtime.calls import Attempt, attempt
from sqlve.scoring.score import Scores
from sqlve.sequences import schedule
from sqlve.sequences.event_log import EventLog, column_list
from sqlve.sequences.schedule import LiveWorkspace, Schedule
from sqlve.sources.records import rereadable
from sqlve.storage.copies import in_memory


def score_chain(
    model: Model,
    source: Any,
    id: str,
    order: str | Iterable[str],
    symbol: str,
    keep: Iterable[str] = (),
    posterior: bool = True,
    path: bool = True,
    *,
    engine: Any = None,
) -> Scores:
    """For each event: its `id`, `order` and `keep` columns, `p_<state>`, `best`, `log_p` and `status`.

    `p_<state>` is given the whole sequence, `best` is its Viterbi path, and `log_p` its log-likelihood.
    A NULL symbol is unobserved. With neither `posterior` nor `path` there is a row for each sequence.

    >>> moves = {"src": ["dry", "dry", "wet"], "dst": ["dry", "wet", "dry"], "p": [0.9, 0.1, 1.0]}
    >>> days = {"town": [1, 1, 1], "day": [1, 2, 3], "sky": ["dry", None, "dry"]}
    >>> score_chain(chain(moves, 1, {"dry": 1}), days, "town", "day", "sky")
    town  day    p_dry    p_wet  best       log_p  status
    1     1          1        0  dry   -0.0943107  ok
    1     2    0.89011  0.10989  dry   -0.0943107  ok
    1     3          1        0  dry   -0.0943107  ok
    """
    arguments = prepared(engine, model, source, id, order, symbol, keep, posterior, path)
    return attempt(engine, lambda call: ChainScoring(call, *arguments).run())


def prepared(
    engine: Any,
    model: Model,
    source: Any,
    id: str,
    order: str | Iterable[str],
    symbol: str,
    keep: Iterable[str] = (),
    posterior: bool = True,
    path: bool = True,
) -> tuple[Any, ...]:
    """The arguments of `ChainScoring`, checked, with nothing that a first attempt would use up."""
    flags = as_flag(posterior, "posterior"), as_flag(path, "path")
    columns = id, column_list(order), symbol, column_list(keep)
    return tables_of(model, engine), (rereadable(source), *columns), *flags


def tables_of(model: Model, engine: Any) -> ChainTables:
    """Tables in an engine are fetched, since a pass is written for their shape."""
    found = as_chain(model)
    if any(f and isinstance(f.source, Stored) for f in (found.initial, found.transitions, found.emissions)):
        state = found.initial.scope[0][:-1]
        symbol = found.emissions.scope[1][:-1] if found.emissions else f"{state}_"
        step = chain(found.transitions, 1, found.initial, found.emissions, state=state, symbol=symbol)
        domains = {name: states for name, states in found.domains.items() if name in step.variables}
        found = as_chain(in_memory(Model(step.factors, domains), engine))
    return ChainTables.of(found)


class ChainScoring:
    def __init__(
        self, call: Attempt, tables: ChainTables, log: tuple[Any, ...], posterior: bool, path: bool
    ) -> None:
        self.scratch, self.tables, self.posterior, self.path = call.scratch, tables, posterior, path
        if posterior and len(tables.states) > (most := most_columns(call.scratch.engine.dialect) * 3 // 5):
            raise TooLarge(
                f"the chain has {len(tables.states):,} states, and over {most:,} cannot each have a column; "
                "pass posterior=False"
            )
        self.log = EventLog(call, *log)
        self.kept = dict(self.log.kept)
        if not posterior and not path:  # what is kept is the first event's
            unasked = set(self.log.order) - {self.log.id, *map(self.log.records.find, log[-1])}
            self.kept = {own: name for own, name in self.kept.items() if name not in unasked}
        self.shares = {f"p{at}": f"p_{state_text(s)}" for at, s in enumerate(tables.states) if posterior}
        wanted = self.kept | self.shares | ({"best": "best"} if path else {})
        self.names = shown_names(wanted | {"log_p": "log_p", "status": "status"}, self.kept)

    def _renamed(self, cells: Mapping[str, Expr]) -> dict[str, Expr]:
        return {found: cells[own] for own, (_, found) in self.names.items()}

    def _labels(self, work: Workspace) -> Expr | None:
        if not self.path:
            return None
        states = {"x": list(range(len(self.tables.states))), "label": list(self.tables.states)}
        return work.create(all_rows(work.upload(states)), "states", "The name of each state")

    def _answer(self, passes: Passes, chunk: Chunk, labels: Expr | None) -> Expr:
        if not self.posterior and not self.path:
            return finished(chunk, passes.totals(chunk), None, list(self.kept), [], None)
        totals, answers = passes.decoded(chunk, self.posterior, self.path)
        return finished(chunk, totals, answers, list(self.kept), list(self.shares), labels)

    def schedule(self) -> Schedule:
        return Schedule.of(self.scratch, self.log.read(self.tables.symbols), self.tables)

    def run(self) -> Scores:
        scratch, work, planned = self.scratch, LiveWorkspace(self.scratch), self.schedule()
        passes, labels = schedule.passes(self.tables, work), self._labels(work)
        stored, owner = None, scratch
        for number, chunk in enumerate(planned.chunks()):
            if (progress := scratch.engine.progress) is not None:
                progress(number / len(planned.spans), "scoring the sequences")
            answer = self._answer(passes, chunk, labels)
            if stored is None:
                stored = scratch.create(answer, "scoring the sequences")
                owner = scratch.hand_over(stored)  # so that it outlasts its chunk
            else:
                owner.append(stored, answer, "scoring the sequences")
        assert stored is not None
        totals = dict(scratch.engine.run(score_queries.statuses(stored), "counting the statuses"))
        in_order = score_queries.shown(stored, self.names, self._renamed, has_position=True)
        table = Scores(owner, stored, dict(self.names.values()), in_order)
        table.totals = {status: totals.get(status, 0) for status in STATUSES}
        table.observed = {self.log.symbol: self.log.symbol}
        return table

    def exported(self, script: Script, planned: Schedule) -> Expr:
        """Blocks suit the lengths of today, but are right for any."""
        tables, work, dialect = self.tables, ScriptWorkspace(script), script.dialect
        can_group = schedule.groups_in_recursion(dialect)
        if not can_group and not schedule.is_dense(tables, can_group):
            raise TooLarge(
                f"{dialect.title} cannot group rows in a recursive query, so a chain may have "
                f"{schedule.DENSE_STATES} states there, not {len(tables.states):,}"
            )
        block = schedule.block_length(planned.lengths, len(tables.states), dialect)
        chunk = self.log.scripted(tables.symbols, script, block)
        answer = self._answer(schedule.passes(tables, work, can_group), chunk, self._labels(work))
        return score_queries.shown(answer, self.names, self._renamed, has_position=False)
