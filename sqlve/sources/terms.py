"""The terms of a numeric expression, each in a form that any engine evaluates as DuckDB does."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from math import prod

import numpy as np
from sqlglot import exp

from sqlve.compiler.queries import term_values
from sqlve.compiler.queries.states import on_states
from sqlve.compiler.sql.dialects import DUCKDB
from sqlve.compiler.sql.syntax import Expr, add
from sqlve.compiler.sql.translate_predicates import DUCKDB_ONLY, portable
from sqlve.compiler.tables.labels import type_class_of
from sqlve.engines import Scratch, engine_for
from sqlve.errors import EngineError, InputError
from sqlve.model import Rows
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.expressions.summands import summands
from sqlve.planning.network import Domain
from sqlve.planning.steps import Leaf
from sqlve.sources.binding import Binding
from sqlve.sources.live_catalog import LiveCatalog

MOST_LISTED = 1 << 18


class Terms:
    def __init__(self, binding: Binding) -> None:
        self.binding, self.catalog = binding, binding.catalog
        is_duckdb = binding.engine.dialect is DUCKDB
        self._duckdb = binding.engine if is_duckdb else engine_for(None)
        self._types: dict[object, str] = {}

    def split(self, expression: Predicate) -> list[Predicate]:
        """Doubles that add up to an expression, one for each set of variables. True counts as one."""
        by_scope: dict[frozenset[str], list[Expr]] = {}
        for term in summands(expression.condition, self._is_number):
            is_truth = self._type(term) == "BOOLEAN"
            if not is_truth and not self._is_number(term):
                raise InputError(
                    f"expected a number or a condition, but {Predicate(term)} is {self._type(term)}"
                )
            scope = frozenset(Predicate(term).variables)
            by_scope.setdefault(scope, []).append(term_values.as_double(term, is_truth))
        return [Predicate(add(terms)) for terms in by_scope.values()]

    def leaf(self, term: Predicate) -> Leaf:
        """A term as SQL, or else as a table of its finite values, which serves every engine."""
        domains, index = self._domains(term), self.binding.index
        types = dict(zip(term.variables, map(self.catalog.state_type, domains)))
        spelled = Predicate(portable(term.condition, types, "DOUBLE", "the expression"))
        is_listable = prod(d.size for d in domains) <= MOST_LISTED and not any(d.columns for d in domains)
        if is_listable and (DUCKDB_ONLY in spelled.condition.args or _may_fail(term.condition, types)):
            return Leaf(term, tuple(index[name] for name in term.variables), self._tabulated(term, domains))
        return Leaf(term, tuple(index[name] for name in spelled.variables), spelled)

    def _tabulated(self, term: Predicate, domains: Sequence[Domain]) -> Rows:
        with ExitStack() as stack:
            catalog = self.catalog
            if catalog.engine is not self._duckdb:
                catalog = LiveCatalog(stack.enter_context(Scratch(self._duckdb)))
            query = term_values.finite_values(term, [catalog.states(domain) for domain in domains])
            rows = np.array(self._duckdb.run(query, "evaluating the expression"), float)
        rows = rows.reshape(-1, len(domains) + 1)
        return Rows((), rows[:, :-1].astype(np.int32), rows[:, -1].copy())

    def _domains(self, term: Predicate) -> list[Domain]:
        return [self.binding.domains[self.binding.index[name]] for name in term.variables]

    def _is_number(self, node: Expr) -> bool:
        return type_class_of(self._type(node)) in ("number", "float")

    def _type(self, node: Expr) -> str:
        term = Predicate(node)
        types = [self.catalog.state_type(domain) for domain in self._domains(term)]
        if (key := (on_states(term).sql("duckdb"), *types)) not in self._types:
            try:
                described = self._duckdb.describe(term_values.on_nulls(term, types), "reading the expression")
            except EngineError as error:
                reason = str(error.__cause__).splitlines()[0]
                raise InputError(f"cannot evaluate the expression {term}: {reason}") from None
            (self._types[key],) = described.values()
        return self._types[key]


def _may_fail(term: Expr, types: Mapping[str, str]) -> bool:
    """Whether an expression that all engines share can raise an error, other than by overflow."""
    casts = (cast.this.unnest() for cast in term.find_all(exp.Cast))
    reads_text = any(type_class_of(types[c.name]) == "text" for c in casts if isinstance(c, exp.Column))
    return reads_text or term.find(exp.IntDiv, exp.Mod) is not None
