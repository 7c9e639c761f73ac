"""What `explain` returns for a SELECT: whether it is eliminated and why, and its SQL."""

import os
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from sqlve.aggregates.choice import Eliminated, choose
from sqlve.aggregates.verb import answer, parsed
from sqlve.compiler.aggregates.dbt_refs import Refs
from sqlve.compiler.aggregates.factors import JoinFactor
from sqlve.compiler.aggregates.statement import Unsuited
from sqlve.compiler.export.dbt import write_models
from sqlve.compiler.export.statements import comment, dbt_model, require_dbt_name
from sqlve.compiler.sql.dialects import Dialect, get_dialect
from sqlve.engines import Scratch, engine_for
from sqlve.errors import InputError, listing
from sqlve.explaining.plan import amount, in_columns
from sqlve.formats.files import as_path
from sqlve.model.arguments import as_names, as_text
from sqlve.planning.steps import Leaf, Relation, Step, postorder, steps_of
from sqlve.results.text import shown
from sqlve.runtime.live_run import Timing


class AggregatePlan:
    """How `aggregate` would answer a SELECT. `reason` says why it is `eliminated`, or why not.

    >>> import sqlve
    >>> sqlve.explain("SELECT 42", "aggregate")
    Runs as written: its outermost SELECT joins no tables
    """

    def __init__(self, sql: str, engine: Any, analyze: bool) -> None:
        engine = engine_for(engine)
        self._statement = statement = parsed(sql, engine)
        self.timings: tuple[Timing, ...] = ()
        with Scratch(engine) as scratch:
            if engine.warehouse is None:
                engine.columns(statement.as_written(), "the query")  # a wrong statement has no plan
            self._choice = choice = choose(statement, engine)
            if analyze:
                engine.require_rows()
                start = time.perf_counter()
                rows = len(answer(scratch, statement, choice))
                self.timings = (Timing("the query", rows, rows, time.perf_counter() - start),)
        self.eliminated = isinstance(choice, Eliminated)
        if isinstance(choice, str):
            self.reason = choice
        elif choice.joined is None:
            self.reason = "its joins may multiply rows, and there are none here to measure"
        else:
            self.reason = f"its join has about {amount(float(f'{choice.joined:.2g}'))} rows"

    def to_select(self, dialect: str | None = None) -> str:
        """The same question as one SELECT, by default in the dialect that it was asked in."""
        target = self._dialect(dialect)
        return self._text(target, partial(self._statement.spelled, target=target), is_changed=False) + "\n"

    def to_sql(self, dialect: str | None = None) -> str:
        """The same as `to_select`."""
        return self.to_select(dialect)

    def to_statements(self, dialect: str | None = None) -> list[str]:
        return [self.to_select(dialect)]

    def to_dbt(
        self,
        folder: str | os.PathLike[str],
        name: str = "answer",
        dialect: str | None = None,
        refs: Iterable[str] = (),
    ) -> list[Path]:
        """Write one dbt model. `refs` lists the tables that are themselves models of the dbt project."""
        require_dbt_name(as_text(name, "name"))
        target = self._dialect(dialect)
        referring = Refs(self._statement, target, as_names(refs, "refs"))
        text = self._text(target, referring.spelled, is_changed=bool(referring.names))
        return write_models(as_path(folder), name, {name: dbt_model(text)})

    def _dialect(self, name: str | None) -> Dialect:
        return self._statement.dialect if name is None else get_dialect(name)

    def _text(self, target: Dialect, spell: Callable[..., str], is_changed: bool) -> str:
        statement, reason = self._statement, self.reason
        if isinstance(self._choice, Eliminated):
            try:
                return self._choice.text(target, is_vast=(self._choice.joined or 0) >= 2**63, spell=spell)
            except Unsuited as error:
                reason = str(error)
        if target.name == statement.dialect.name and not is_changed:
            return f"{comment(f'As written: {reason}')}\n{statement.text}"
        if statement.tree is None:
            raise InputError("sqlglot cannot parse the statement, so it can only be exported as it is")
        return f"{comment(f'As written: {reason}')}\n{spell(statement.tree, pretty=True)}"

    def __repr__(self) -> str:
        lines = [shown(f"{'Eliminated' if self.eliminated else 'Runs as written'}: {self.reason}")]
        if isinstance(self._choice, Eliminated):
            rows = [("Sums out", "Inputs", "Leaves", "Rows")]
            for step in steps_of(postorder([self._choice.tree.root])):
                inputs = "; ".join(map(self._name, step.inputs))
                size = "" if self._choice.joined is None else amount(step.rows)
                rows.append((self._names(step.cluster - step.scope), inputs, self._names(step.scope), size))
            lines += ["", *in_columns(rows)]
        lines += [f"\nIt gave {found.rows:,} rows in {found.seconds:.3f} s" for found in self.timings]
        return "\n".join(lines)

    def _names(self, variables: Iterable[int]) -> str:
        assert isinstance(self._choice, Eliminated)
        return listing(self._choice.tree.network.named(variables), 30) or "(none)"

    def _name(self, relation: Relation) -> str:
        if isinstance(relation, Step):
            return f"from {self._names(relation.cluster - relation.scope)}"
        assert isinstance(relation, Leaf)
        return (
            relation.origin.table.alias
            if isinstance(relation.origin, JoinFactor)
            else f"where {relation.origin}"
        )
