"""A posterior for each row of a table."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlve.circuits import patterns, score_queries
from sqlve.circuits.batch import Batch
from sqlve.circuits.limits import most_columns, row_prices
from sqlve.circuits.projections import Stack
from sqlve.circuits.row_circuit import RowCircuit
from sqlve.circuits.score_outputs import STATUSES, Outputs
from sqlve.circuits.unroll import Overgrown
from sqlve.compiler.algebra.semirings import Arithmetic, Semiring, Weights
from sqlve.compiler.export.script import Script
from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.sql.syntax import Expr
from sqlve.errors import InputError, TooLarge, listing
from sqlve.model import Model, State
from sqlve.model.evidence import Evidence, observations
from sqlve.model.labels import plain
from sqlve.model.model import check_model
from sqlve.planning.steps import Op
from sqlve.questions.question import need_weights
from sqlve.results.table import Table
from sqlve.results.text import shown
from sqlve.runtime.calls import Attempt, attempt
from sqlve.runtime.problem import Order, Problem, Task
from sqlve.scoring import expected_columns, row_steps
from sqlve.scoring.row_steps import RowSteps
from sqlve.sources.records import Records, mapped, rereadable

# Merging equal rows first costs about this many operations for each column that is joined back.
COSTLY_ROW, MANY_ROWS = 200, 50_000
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
    expect: Mapping[str, str] | None = None,
    semiring: Semiring | None = None,
    evidence: Evidence | None = None,
    engine: Any = None,
    order: Order = "auto",
) -> Scores:
    """For each row of `source`: the `keep` columns, each target's posterior, `log_p` and `status`.

    NULL means unobserved. A column stands for the variable of its name, or as `columns` maps variables
    to columns; a target's own column is ignored. `complete` adds `filled_<variable>`, the row's most
    probable completion, for all variables or for those listed. `evidence` holds for every row.
    `expect` maps the name of one more column to a SQL expression, whose expected value it holds.
    With a `semiring`, each state and each row has the `value` that `eliminate` gives it.

    >>> score(rain, {"day": [1, 2, 3], "wet": ["yes", None, "damp"]}, ["rain"], keep=["day"])
    day  p_rain_yes  p_rain_no  best_rain     log_p  status
    1      0.692308   0.307692  yes        -1.34707  ok
    2           0.2        0.8  no                0  ok
    3                                                unknown_state
    Scored 3 rows: 2 ok, 1 unknown_state. Observed wet.
    """
    options: dict[str, Any] = {"columns": columns, "complete": complete, "semiring": semiring}
    options |= {"expect": expect, "evidence": evidence, "order": order}
    arguments = repeatable({"model": model, "source": source, "targets": targets, "keep": keep, **options})
    return attempt(engine, lambda call: Scoring(call, **arguments).run())


def repeatable(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `score`, with no stream or iterator that a first attempt would use up."""
    found = {**arguments, "source": rereadable(arguments["source"])}
    for name in ("targets", "keep", "complete", "order"):
        if isinstance(found.get(name), Iterator):
            found[name] = list(found[name])
    return found


def _completed(model: Model, complete: Any) -> tuple[str, ...]:
    if not isinstance(complete, Iterable) and plain(complete) in (False, True):
        return tuple(model.variables) if complete else ()
    return model.names(complete)


def _arithmetic(model: Model, semiring: object, completed: Sequence[str], expects: bool) -> Arithmetic:
    if semiring is None:
        need_weights(model)
        return Weights()
    if not isinstance(semiring, Semiring):
        raise InputError(
            f"score takes a Semiring of your own, such as Semiring('MAX', 'a * b'), not {semiring!r}"
        )
    if completed:
        raise InputError("a completion is the most probable assignment, so complete takes no semiring")
    if expects:
        raise InputError("an expectation is taken over probabilities, so expect takes no semiring")
    return semiring.arithmetic()


def _kept(keep: Any) -> list[str]:
    names = [keep] if isinstance(keep, str) else list(keep) if isinstance(keep, Iterable) else None
    if names is None or not all(isinstance(name, Hashable) for name in names):
        raise InputError(f"keep must be a list of columns, not {keep!r}")
    return names


class Scoring:
    """The arguments of `score`, checked and bound, and the statements that answer them."""

    def __init__(
        self,
        call: Attempt,
        model: Model,
        source: Any,
        targets: Iterable[str] = (),
        keep: Iterable[str] = (),
        **options: Any,
    ) -> None:
        check_model(model)
        asked, completed = model.names(targets), _completed(model, options.get("complete", False))
        expected = expected_columns.expressions(model, options.get("expect"))
        self._arithmetic = _arithmetic(model, options.get("semiring"), completed, bool(expected))
        evidence = observations(model, options.get("evidence"))
        scratch, keep = call.scratch, _kept(keep)
        records = Records(source, scratch, [*model.variables, *mapped(options.get("columns")), *keep])
        self.scratch, self.records, kept = scratch, records, dict.fromkeys(map(records.find, keep))
        matched = records.match(model.variables, options.get("columns"))
        self.observed = {name: found for name, found in matched.items() if name not in asked}
        call.open(records, [*kept, *self.observed.values()])
        self.binding, order = call.bind(model), options.get("order", "auto")
        amounts: dict[str, expected_columns.Amounts] = {}
        if expected:
            helped, amounts = expected_columns.with_terms(self.binding, expected)
            self.binding, order = helped, helped.order(order, asked[:1])
        states = {model.index[name]: self._states(name) for name in asked}
        own = {f"keep{index}": name for index, name in enumerate(kept)}
        is_normalized = options.get("semiring") is None
        self.outputs = Outputs(
            self.binding.names, own, states, model.positions(completed), is_normalized, amounts
        )
        self._shared = evidence, order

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
        return Batch(self.binding, observed, rows, *self._shared, arithmetic=self._arithmetic)

    def _carried(self) -> dict[str, Expr]:
        return {own: self.records.cell(name) for own, name in self.outputs.kept.items()}

    def _circuit(self, batch: Batch, dialect: Dialect | None = None) -> RowCircuit:
        prices = row_prices(self.scratch.engine, batch, dialect)
        return RowCircuit(batch, list(self.outputs.posteriors), self.outputs.completed, prices)

    def _summing(self, batch: Batch, count: int, gaps: Mapping[int, float]) -> RowSteps:
        targets = list(self.outputs.posteriors)
        return RowSteps(batch, batch.summing(targets, targets[:1]), count, gaps, targets[1:])

    def run(self) -> Scores:
        records, scratch, outputs = self.records, self.scratch, self.outputs
        records.settle()
        batch, carried = self._batch(records.count()), self._carried()
        if (position := records.position()) is not None:
            carried["position"] = position
        coded = batch.coded(records.rows, carried, self.binding.catalog)
        try:
            stored = scratch.create(self._as_circuit(batch, coded, list(carried)), "scoring the rows")
        except (Overgrown, TooLarge):  # the second if the lanes do not fit in memory
            coded = batch.coded(records.rows, carried, self.binding.catalog, for_circuit=False)
            answers = self._in_chunks(batch, coded, [*carried, "known"])
            stored = scratch.create(outputs.finished(answers, list(carried)), "scoring the rows")
        totals = dict(scratch.engine.run(score_queries.statuses(stored), "counting the statuses"))
        in_order = score_queries.shown(stored, outputs.names, outputs.renamed, position is not None)
        table = Scores(scratch, stored, dict(outputs.names.values()), in_order)
        table.totals, table.observed = {status: totals.get(status, 0) for status in STATUSES}, self.observed
        return table

    def _as_circuit(self, batch: Batch, coded: Expr, carried: list[str]) -> Expr:
        circuit, scratch = self._circuit(batch), self.scratch
        stack, known = Stack(most_columns(scratch.engine.dialect)), [*carried, "known"]
        costly = (
            circuit.operations() > COSTLY_ROW * (8 + len(self.outputs.answers)) and batch.rows >= MANY_ROWS
        )
        if not costly or (packing := patterns.packed(batch, coded, known)) is None:
            answers = circuit.answers(coded, known, stack)
            return stack.statement(self.outputs.finished(answers, carried))
        rows = scratch.create(packing[0], "reading the rows")
        # Stored first, or the engine would not know to spread so few rows over its threads.
        distinct = scratch.create(patterns.distinct_numbers(rows), "merging equal rows")
        answers = circuit.answers(patterns.unpacked(distinct, packing[1]), ["pattern"], stack)
        scored = scratch.create(score_queries.all_columns(stack, answers), "scoring the distinct rows")
        return self.outputs.finished(patterns.matched(rows, known, [(scored, self.outputs.answers)]), carried)

    def _in_chunks(self, batch: Batch, coded: Expr, carried: list[str]) -> Expr:
        scratch, targets, completed = self.scratch, self.outputs.posteriors, self.outputs.completed
        rows = scratch.create(patterns.numbered(batch, coded, carried), "numbering the rows")
        each = patterns.profiled(batch, scratch.create(patterns.distinct(batch, rows), "merging equal rows"))
        if (total := row_steps.log_total(batch, None)) is not None:
            total = score_queries.constant(scratch.engine, total)

        def gathered(parts: Iterator[Expr]) -> Expr:
            table = scratch.create(next(parts), "scoring a chunk of rows")
            for part in parts:
                scratch.append(table, part, "scoring a chunk of rows")
            return table

        sums = self._summing(batch, each.count, each.gaps)
        found = [gathered(sums.posteriors(*chunk, targets, total) for chunk in sums.runs(each))]
        if completed:
            best = RowSteps(batch, Task(Op.MAX, Weights()), each.count, each.gaps)
            found.append(gathered(best.completions(*chunk, completed) for chunk in best.runs(each)))
        return self._matched(rows, carried, found)

    def _matched(self, rows: Expr, carried: list[str], found: Sequence[Expr]) -> Expr:
        names = self.outputs.answers
        sums = len(names) - len(self.outputs.completed)
        return patterns.matched(rows, carried, list(zip(found, (names[:sums], names[sums:]))))

    def problem(self) -> Problem:
        """The elimination that gives the posteriors."""
        batch = self._batch(self.records.count())
        with suppress(Overgrown):
            return self._circuit(batch).problem
        return self._summing(batch, batch.rows, {}).problem

    def exported(self, script: Script) -> Expr:
        """The answer, from the user's rows and the tables that the script holds."""
        self.records.export()
        batch, carried = replace(self._batch(EXPORTED_ROWS), live=False), self._carried()
        coded, known = batch.coded(self.records.rows, carried, script), [*carried, "known"]
        stack = Stack(most_columns(script.dialect))
        try:
            rows = score_queries.underestimated(coded) if script.dialect.compiles_by_estimate else coded
            answers = self._circuit(batch, script.dialect).answers(rows, known, stack)
        except Overgrown:
            answers, stack.layers = self._scripted(script, batch, coded, known), []
        query = self.outputs.finished(answers, list(carried))
        return stack.statement(score_queries.renamed(query, self.outputs.renamed))

    def _scripted(self, script: Script, batch: Batch, coded: Expr, carried: list[str]) -> Expr:
        rows = script.create(patterns.numbered(batch, coded, carried), "rows", "Equal rows share a number")
        each = script.create(patterns.distinct(batch, rows), "patterns", "The distinct rows")
        sums, total = self._summing(batch, row_steps.TRIAL_ROWS, {}), row_steps.log_total(batch, script)
        found = [sums.posteriors(*sums.scripted(script, each), self.outputs.posteriors, total)]
        if self.outputs.completed:
            best = RowSteps(batch, Task(Op.MAX, Weights()), row_steps.TRIAL_ROWS, {})
            found.append(best.completions(*best.scripted(script, each), self.outputs.completed))
        return self._matched(rows, carried, found)
