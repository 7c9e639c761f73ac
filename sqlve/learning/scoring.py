"""A posterior for each row of a table."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any

from sqlglot import exp

from sqlve.compiler.catalog import Catalog
from sqlve.compiler.numbers import TIE
from sqlve.compiler.projections import Stack
from sqlve.compiler.script import Script
from sqlve.compiler.semirings import Weights
from sqlve.compiler.syntax import (
    Columns,
    Expr,
    Name,
    call,
    column,
    columns,
    distinct_names,
    equal,
    fill,
    join,
    literal,
    select,
)
from sqlve.engines import Scratch, engine_for
from sqlve.errors import InputError, TooLarge, listing
from sqlve.inference.binding import Binding
from sqlve.inference.problem import Order, Problem, Task
from sqlve.inference.questions import need_weights
from sqlve.inference.table import Table, shown
from sqlve.learning import keyed
from sqlve.learning.batch import Batch, completion_column, probability_column
from sqlve.learning.keyed import Keyed
from sqlve.learning.lanes import Lanes
from sqlve.learning.limits import most_columns, row_prices
from sqlve.learning.records import Records
from sqlve.model import Model, State
from sqlve.model.evidence import Evidence, observations
from sqlve.model.variable import state_text
from sqlve.planning.steps import Op
from sqlve.planning.unrolling import Overgrown

STATUSES = ("ok", "impossible", "unknown_state")
MOST_TARGET_STATES = 5000
EXPORTED_ROWS = 1_000_000  # what a view is planned for, whatever its table holds today


class Scores(Table):
    """A row for each scored row. `totals` counts each status; `observed` has each variable's column."""

    totals: Mapping[str, int]
    observed: Mapping[str, str]

    def summary(self) -> str:
        """One line with the totals."""
        totals = ", ".join(f"{count:,} {status}" for status, count in self.totals.items() if count)
        used = listing(self.observed) or "nothing, as no other column is named like a variable"
        return shown(f"Scored {len(self):,} rows{': ' * bool(totals)}{totals}. Observed {used}.")

    def __repr__(self) -> str:
        is_usual = self.totals["ok"] == len(self) and self.observed
        return super().__repr__() + ("" if is_usual else f"\n{self.summary()}")


def score(
    model: Model,
    source: Any,
    targets: Iterable[str] = (),
    keep: Iterable[str] = (),
    *,
    columns: Mapping[str, str | None] | None = None,
    complete: bool | Iterable[str] = False,
    evidence: Evidence | None = None,
    engine: Any = None,
    order: Order = "auto",
) -> Scores:
    """For each row of `source`: the `keep` columns, each target's posterior, `log_p` and `status`.

    NULL means unobserved. A column stands for the variable of its name, or as `columns` maps variables
    to columns; a target's own column is ignored. `complete` adds `filled_<variable>`, the row's most
    probable completion, for all variables or for those listed. `evidence` holds for every row.

    >>> score(rain, {"day": [1, 2, 3], "wet": ["yes", None, "damp"]}, ["rain"], keep=["day"])
    day  p_rain_yes  p_rain_no  best_rain     log_p  status
    1      0.692308   0.307692  yes        -1.34707  ok
    2           0.2        0.8  no                0  ok
    3                                                unknown_state
    Scored 3 rows: 2 ok, 1 unknown_state. Observed wet.
    """
    with Scratch(engine_for(engine)) as scratch, ExitStack() as exposed:
        options = {"columns": columns, "complete": complete, "evidence": evidence, "order": order}
        return Scoring(scratch, exposed, model, source, targets, keep, **options).run()


class Scoring:
    """The arguments of `score`, checked and bound, and the statements that answer them."""

    def __init__(
        self,
        scratch: Scratch,
        exposed: ExitStack,
        model: Model,
        source: Any,
        targets: Iterable[str] = (),
        keep: Iterable[str] = (),
        **options: Any,
    ) -> None:
        need_weights(model)
        asked, complete = model.names(targets), options.get("complete", False)
        completed = model.names((model.variables if complete else ()) if complete in (0, 1) else complete)
        evidence = observations(model, options.get("evidence"))
        self.scratch, self.records = scratch, Records(source, scratch)
        records = self.records
        if not isinstance(keep, Iterable):
            raise InputError(f"keep must be a list of columns, not {keep!r}")
        kept = dict.fromkeys(map(records.find, [keep] if isinstance(keep, str) else keep))
        self.kept = {f"keep{index}": name for index, name in enumerate(kept)}
        matched = records.match(model.variables, options.get("columns"))
        self.observed = {name: found for name, found in matched.items() if name not in asked}
        records.open([*kept, *self.observed.values()], exposed)
        self.binding = Binding(model, scratch)
        self.targets = {model.index[name]: self._states(name) for name in asked}
        self.completed, self._shared = model.positions(completed), (evidence, options.get("order", "auto"))

    def _states(self, name: str) -> Sequence[State]:
        states = self.binding.states(name, MOST_TARGET_STATES + 1)
        if len(states) > MOST_TARGET_STATES:
            raise TooLarge(
                f"{name} has over {MOST_TARGET_STATES:,} states, and a target gets a column for each; "
                f"pass complete=[{name!r}] for its state in the most probable completion",
                [name],
            )
        return states

    def _batch(self, rows: int) -> Batch:
        index, labels = self.binding.index, self.records.labels
        observed = {index[name]: labels(found) for name, found in self.observed.items()}
        return Batch(self.binding, observed, rows, *self._shared)

    def _carried(self) -> dict[str, Expr]:
        return {own: self.records.cell(name) for own, name in self.kept.items()}

    def _lanes(self, batch: Batch) -> Lanes:
        prices = row_prices(self.scratch.engine, batch.rows)
        return Lanes(batch, list(self.targets), self.completed, prices)

    def _summing(self, batch: Batch, count: int, gaps: Mapping[int, float]) -> Keyed:
        targets = list(self.targets)
        return Keyed(batch, batch.summing(targets, targets[:1]), count, gaps, targets[1:])

    def run(self) -> Scores:
        records, scratch = self.records, self.scratch
        records.settle()
        batch, carried = self._batch(records.count()), self._carried()
        if (position := records.position()) is not None:
            carried["position"] = position
        coded = batch.coded(records.rows, carried, self.binding.catalog)
        try:
            query = self._stacked(batch, coded, list(carried), self.binding.catalog)
        except Overgrown:
            query = self._finished(self._in_chunks(batch, coded, [*carried, "known"]), list(carried))
        stored = scratch.create(query, "scoring the rows")
        counted = select({"status": column("status"), "n": fill("COUNT(*)")}, stored, group=[literal(1)])
        totals = dict(scratch.engine.run(counted, "counting the statuses"))
        cells: Columns = {found: column(own, "t") for own, (_, found) in self._names.items()}
        in_order = select(cells, stored, order=[] if position is None else [column("position", "t")])
        table = Scores(scratch, stored, dict(self._names.values()), in_order)
        table.totals, table.observed = {status: totals.get(status, 0) for status in STATUSES}, self.observed
        return table

    def _stacked(self, batch: Batch, coded: Expr, carried: list[str], catalog: Catalog) -> exp.Select:
        stack = Stack(most_columns(self.scratch.engine))
        answers = self._lanes(batch).answers(coded, [*carried, "known"], stack, catalog)
        return stack.statement(self._finished(answers, carried))

    def _in_chunks(self, batch: Batch, coded: Expr, carried: list[str]) -> Expr:
        scratch = self.scratch
        rows = scratch.create(keyed.numbered(batch, coded, carried), "numbering the rows")
        patterns = keyed.profiled(batch, scratch.create(keyed.distinct(batch, rows), "numbering the rows"))
        total = literal(scratch.engine.run(select({"z": keyed.log_total(batch, None)}), "summing")[0][0])

        def gathered(parts: Iterable[Expr]) -> Expr:
            parts = iter(parts)
            table = scratch.create(next(parts), "scoring a chunk of rows")
            for part in parts:
                scratch.append(table, part, "scoring a chunk of rows")
            return table

        sums = self._summing(batch, patterns.count, patterns.gaps)
        found = [gathered(sums.posteriors(*chunk, self.targets, total) for chunk in sums.runs(patterns))]
        if self.completed:
            best = Keyed(batch, Task(Op.MAX, Weights()), patterns.count, patterns.gaps)
            found.append(gathered(best.completions(*chunk, self.completed) for chunk in best.runs(patterns)))
        return self._matched(rows, carried, found)

    def _matched(self, rows: Expr, carried: list[str], found: Sequence[Expr]) -> Expr:
        """Each row with the answers for its pattern, which an impossible one does not have."""
        asked = [probability_column(v, code) for v in self.targets for code in range(len(self.targets[v]))]
        cells = columns(carried, "t") | columns(["log_p", *asked], "a")
        cells |= columns(map(completion_column, self.completed), "b")
        joins = [
            join(table, alias, [equal(column("pattern", alias), column("pattern", "t"))], "LEFT")
            for alias, table in zip("ab", found)
        ]
        return select(cells, rows, joins=joins)

    def _finished(self, answers: Expr, carried: list[str]) -> exp.Select:
        """Give each row its status, and a row that is not ok nothing else."""

        def if_ok(value: Expr) -> Expr:
            return fill("CASE WHEN t.known >= 0 AND t.log_p IS NOT NULL THEN :value END", value=value)

        cells = columns(carried, "t")
        for variable, states in self.targets.items():
            shares = columns([probability_column(variable, code) for code in range(len(states))], "t")
            cells |= {name: if_ok(share) for name, share in shares.items()}
            cells[f"best{variable}"] = if_ok(_first_best(list(shares.values()), states, f"top{variable}"))
        cells |= {name: if_ok(column(name, "t")) for name in map(completion_column, self.completed)}
        cells["log_p"] = if_ok(column("log_p", "t"))
        template = "CASE WHEN t.known < 0 THEN :unknown WHEN t.log_p IS NULL THEN :impossible ELSE :ok END"
        cells["status"] = fill(template, **dict(zip(("ok", "impossible", "unknown"), STATUSES)))
        topped = select({}, answers)
        for variable, states in self.targets.items():
            each = [column(probability_column(variable, code), "t") for code in range(len(states))]
            least = fill(":top - :tie", top=call("GREATEST", *each, literal(0.0)), tie=TIE)
            topped.append("expressions", exp.alias_(least, f"top{variable}"))
        return select(cells, topped)

    @cached_property
    def _names(self) -> dict[str, tuple[str, Name]]:
        """For each column of the stored answer, in order, the name that it should have and the one it has."""
        names, wanted = self.binding.names, dict(self.kept)
        for variable, states in self.targets.items():
            for code, state in enumerate(states):
                wanted[probability_column(variable, code)] = f"p_{names[variable]}_{state_text(state)}"
            wanted[f"best{variable}"] = f"best_{names[variable]}"
        wanted |= {completion_column(variable): f"filled_{names[variable]}" for variable in self.completed}
        wanted |= {"log_p": "log_p", "status": "status"}
        found: dict[str, tuple[str, Name]] = {}
        taken, asked = set[str](), set[str]()
        for own in sorted(wanted, key=self.kept.__contains__):  # a kept column gives way
            name = wanted[own]
            clashes = name.casefold() in taken or not name or "\0" in name
            chosen = distinct_names([name], taken)[name] if clashes else Name(name)
            found[own] = str(chosen) if name in asked else name, chosen
            taken.add(chosen.casefold())
            asked.add(found[own][0])
        return {own: found[own] for own in wanted}

    def problem(self) -> Problem:
        """The elimination that gives the posteriors."""
        batch = self._batch(self.records.count())
        with suppress(Overgrown):
            return self._lanes(batch).problem
        return self._summing(batch, batch.rows, {}).problem

    def exported(self, script: Script) -> exp.Select:
        """The answer, from tables that the script holds."""
        self.records.export()
        batch, carried = self._batch(EXPORTED_ROWS), self._carried()
        coded = batch.coded(self.records.rows, carried, script)
        try:
            query = self._stacked(batch, coded, list(carried), script)
        except Overgrown:
            query = self._finished(self._scripted(script, batch, coded, [*carried, "known"]), list(carried))
        cells = {cell.alias_or_name: cell.unalias() for cell in query.selects}
        query.set(
            "expressions", select({found: cells[own] for own, (_, found) in self._names.items()}).selects
        )
        return query

    def _scripted(self, script: Script, batch: Batch, coded: Expr, carried: list[str]) -> Expr:
        rows = script.create(keyed.numbered(batch, coded, carried), "rows", "Equal rows share a number")
        patterns = script.create(keyed.distinct(batch, rows), "patterns", "")
        sums = self._summing(batch, keyed.TRIAL_ROWS, {})
        total = keyed.log_total(batch, script)
        found = [sums.posteriors(*sums.scripted(script, patterns), self.targets, total)]
        if self.completed:
            best = Keyed(batch, Task(Op.MAX, Weights()), keyed.TRIAL_ROWS, {})
            found.append(best.completions(*best.scripted(script, patterns), self.completed))
        return self._matched(rows, carried, found)


def _first_best(shares: Sequence[Expr], states: Sequence[State], top: str) -> Expr:
    cases = [
        exp.If(this=fill(":share >= :top", share=share, top=column(top, "t")), true=literal(state))
        for share, state in zip(shares, states)
    ]
    return exp.Case(ifs=cases)
