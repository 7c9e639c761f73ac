"""Turn rules into leaves. A small part becomes a table, a long one a chain of tables, and others filters."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import combinations

import numpy as np
import pyarrow as pa

from sqlve.compiler.queries.rows import all_rows, row_count
from sqlve.compiler.queries.states import differ, on_states, satisfying, with_truth
from sqlve.compiler.sql.dialects import DUCKDB
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.sql.translate_predicates import DUCKDB_ONLY, portable, true_division
from sqlve.engines import Engine, Scratch, engine_for
from sqlve.errors import EngineError, InputError
from sqlve.model import Factor, Rows, State
from sqlve.model.expressions.guards import guarded, may_fail
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.kinds.rules import AllDifferent, Definition
from sqlve.planning.network import Domain, Network
from sqlve.planning.rules.cliques import cliques
from sqlve.planning.rules.parts import Link, as_leaves
from sqlve.planning.steps import Leaf
from sqlve.sources.live_catalog import LiveCatalog
from sqlve.sources.rules.chains import FEWEST_DIFFERENT, Chains

TRIED_CELLS = 1 << 18  # a filter that may fail is first tried on so many combinations of states
MOST_LISTED = 1 << 24  # the combinations that are tabulated if the engine cannot take the predicate

_TRUTH = Domain(2, (False, True))
_GATES = {
    is_and: Rows((), np.array([(a, b, a & b if is_and else a | b) for a in (0, 1) for b in (0, 1)], np.int32))
    for is_and in (False, True)
}


class Predicates:
    def __init__(self, catalog: LiveCatalog, index: Mapping[str, int], chains: Chains) -> None:
        self.catalog, self.index, self.chains = catalog, index, chains
        self._tables: dict[object, Rows | None] = {}

    def leaves(self, factors: Sequence[Factor], network: Network) -> dict[Factor, list[Leaf]]:
        """The leaves of each rule. Rules on pairs that make a group all different become one."""
        found: dict[Factor, list[Leaf]] = {factor: [] for factor in factors if is_rule(factor)}
        parts = [(factor, part) for factor in found for part in self._conjuncts(factor, network)]
        pairs = [part.variables for _, part in parts if part.is_disequality]
        group: dict[str, int] = {}
        with self.chains.evaluator:
            for number, names in enumerate(cliques(pairs, FEWEST_DIFFERENT)):
                if chain := self.chains.of_different(names):
                    found[parts[0][0]] += self._linked(Factor.all_different(names), chain, network)
                    group |= dict.fromkeys(names, number)
            for factor, part in parts:
                groups = {group.get(name) for name in part.variables}
                if None in groups or len(groups) != 1 or not part.is_disequality:
                    found[factor] += self._conjunct(factor, part, network)
            for factor, leaves in found.items():
                if isinstance(factor.source, Definition):
                    leaves += self._linked(factor, self.chains.of_definition(factor, factor.source), network)
                elif isinstance(factor.source, AllDifferent):
                    leaves += self._different(factor, network)
        return found

    def _conjuncts(self, factor: Factor, network: Network) -> Iterator[Predicate]:
        if isinstance(predicate := factor.source, Predicate):
            states = {name: network.domains[self.index[name]].labels for name in factor.scope}
            truths = {name for name, found in states.items() if _are_truths(found)}
            is_risky = may_fail(predicate.condition, truths)
            yield from (Predicate(guarded(predicate.condition)) if is_risky else predicate).conjuncts()

    def _linked(self, factor: Factor, chain: Sequence[Link], network: Network) -> list[Leaf]:
        variables = {name: self.index[name] for name in factor.scope}
        if len(chain) > 2 and not network.line:
            network.line = {self.index[name]: rank for name, rank in self.chains.ranks.items()}
        return as_leaves(factor, chain, variables, network, conditional=factor.child is not None)

    def _different(self, factor: Factor, network: Network) -> list[Leaf]:
        if chain := self.chains.of_different(factor.scope):
            return self._linked(factor, chain, network)
        pairs = [differ(*names) for names in combinations(factor.scope, 2)]
        return [self._piece(factor, pair, self._variables(pair), network) for pair in pairs]

    def _conjunct(self, factor: Factor, predicate: Predicate, network: Network) -> list[Leaf]:
        """An OR becomes a clause on the truths of its parts."""
        if self._stays_whole(predicate, network):
            if chain := self.chains.of_predicate(predicate):
                return self._linked(factor, chain, network)
            return [self._piece(factor, predicate, self._variables(predicate), network)]
        leaves: list[Leaf] = []
        truths = tuple(self._truth(factor, part, network, leaves) for part in self._in_line(predicate))
        return [*leaves, Leaf(factor, truths, Rows((), np.zeros((1, len(truths)), np.int32)), absent=1)]

    def _in_line(self, predicate: Predicate) -> list[Predicate]:
        """Its parts, in the order that suits the rest of the model."""
        ranks, (_, parts) = self.chains.ranks, predicate.split()
        return sorted(parts, key=lambda part: max((ranks[name] for name in part.variables), default=0))

    def _variables(self, predicate: Predicate) -> tuple[int, ...]:
        return tuple(self.index[name] for name in predicate.variables)

    def _stays_whole(self, predicate: Predicate, network: Network) -> bool:
        variables = self._variables(predicate)
        return len(variables) <= 3 or network.cells(variables) <= 64 or len(predicate.split()[1]) == 1

    def _truth(self, factor: Factor, predicate: Predicate, network: Network, leaves: list[Leaf]) -> int:
        """An auxiliary variable that is true where the predicate is."""

        def new_truth(determinants: tuple[int, ...]) -> int:
            truth = network.add_auxiliary(f"truth {len(network.auxiliary) + 1}", (False, True), determinants)
            network.domains[truth] = _TRUTH
            return truth

        if self._stays_whole(predicate, network):
            if chain := self.chains.of_predicate(predicate, as_truth=True):
                leaves += self._linked(factor, chain, network)
                return leaves[-1].variables[-1]
            variables = self._variables(predicate)
            truth = new_truth(variables)
            leaves.append(self._piece(factor, with_truth(predicate), (*variables, truth), network))
            return truth
        is_and, parts = predicate.split()[0], self._in_line(predicate)
        truth, *others = (self._truth(factor, part, network, leaves) for part in parts)
        for other in others:
            pair, truth = (truth, other), new_truth((truth, other))
            leaves.append(Leaf(factor, (*pair, truth), _GATES[is_and]))
        return truth

    def _piece(
        self, factor: Factor, predicate: Predicate, variables: tuple[int, ...], network: Network
    ) -> Leaf:
        domains = tuple(network.domains[variable] for variable in variables)
        if (key := (on_states(predicate).sql("duckdb"), *domains)) not in self._tables:
            self._tables[key] = self._table(factor, predicate, domains, network.cells(variables))
        if (rows := self._tables[key]) is not None:
            return Leaf(factor, variables, rows)
        spelled = self._portable(factor, predicate, domains)
        by_name = dict(zip(predicate.variables, variables))
        return Leaf(factor, tuple(by_name[name] for name in spelled.variables), spelled)

    def _table(
        self, factor: Factor, predicate: Predicate, domains: Sequence[Domain], cells: float
    ) -> Rows | None:
        """The states that satisfy a predicate, unless it is to be a filter. Either way it is checked."""
        in_memory, engine = not any(domain.columns for domain in domains), self.catalog.engine
        if in_memory and cells <= 16 * engine.tuning.tabulate_cells:
            return self._tabulated(factor, predicate, domains)
        spelled = self._portable(factor, predicate, domains)
        # A table serves any export. On one variable, it is no larger than the list of states.
        worth_listing = len(domains) == 1 or cells <= (
            TRIED_CELLS if engine.dialect is DUCKDB else MOST_LISTED
        )
        is_portable = DUCKDB_ONLY not in spelled.condition.args
        if in_memory and worth_listing and not is_portable:
            return self._tabulated(factor, predicate, domains)
        by_name = dict(zip(predicate.variables, domains))
        rows = satisfying(self.catalog, spelled, [by_name[name] for name in spelled.variables], False)
        is_tried = (may_fail(predicate.condition) or not is_portable) and cells <= TRIED_CELLS
        _run(engine, row_count(rows) if is_tried else all_rows(rows, limit=0), factor)
        return None

    def _tabulated(self, factor: Factor, predicate: Predicate, domains: Sequence[Domain]) -> Rows:
        """DuckDB gives a predicate its meaning, so it makes the table for any engine."""
        predicate, catalog = Predicate(true_division(predicate.condition)), self.catalog
        with ExitStack() as stack:
            if catalog.engine.dialect is not DUCKDB:
                catalog = LiveCatalog(stack.enter_context(Scratch(engine_for(None))))
            rows = _run(catalog.engine, satisfying(catalog, predicate, domains, True), factor)
        # By their buffers, since any other way imports pandas.
        batches = [np.column_stack(list(map(np.from_dlpack, batch.columns))) for batch in rows.to_batches()]
        codes = np.concatenate([np.empty((0, rows.num_columns), np.int32), *batches])
        return Rows((), codes[np.lexsort(codes.T[::-1]), 1:])

    def _portable(self, factor: Factor, predicate: Predicate, domains: Sequence[Domain]) -> Predicate:
        types = dict(zip(predicate.variables, map(self.catalog.state_type, domains)))
        return Predicate(portable(predicate.condition, types, "BOOLEAN", f"the predicate {factor}"))


def is_rule(factor: Factor) -> bool:
    return isinstance(factor.source, Predicate | Definition | AllDifferent)


def _are_truths(labels: Sequence[State] | Mapping[int, State]) -> bool:
    return isinstance(labels, tuple) and isinstance(labels[0], bool)


def _run(engine: Engine, query: Expr, factor: Factor) -> pa.Table:
    try:
        return engine.arrow(query, factor.title)
    except EngineError as error:
        reason = str(error.__cause__).splitlines()[0]
        raise InputError(f"cannot evaluate the predicate {factor}: {reason}") from None
