"""Turn a predicate into leaves: small parts become tables, and a long one a circuit of small parts."""

from collections.abc import Mapping

import numpy as np

from sqlve.compiler.catalog import applied
from sqlve.compiler.syntax import Expr, Name, column, fill, join, literal, select
from sqlve.errors import EngineError, InputError
from sqlve.inference.stored import LiveCatalog
from sqlve.model import Factor, Rows
from sqlve.model.predicate import Predicate
from sqlve.planning.network import Domain, Network
from sqlve.planning.steps import Leaf

_TRUTH = Domain(2, (False, True))
_GATES = {
    is_and: Rows((), np.array([(a, b, a & b if is_and else a | b) for a in (0, 1) for b in (0, 1)], np.int32))
    for is_and in (False, True)
}


class Predicates:
    def __init__(self, catalog: LiveCatalog, index: Mapping[str, int]) -> None:
        self.catalog, self.index = catalog, index
        self._tables: dict[object, Rows | None] = {}

    def leaves(self, factor: Factor, predicate: Predicate, network: Network) -> list[Leaf]:
        is_and, parts = predicate.split()
        if is_and and len(parts) > 1:
            return [leaf for part in parts for leaf in self.leaves(factor, part, network)]
        if self._stays_whole(predicate, network):
            return [self._piece(factor, predicate, self._variables(predicate), network)]
        leaves: list[Leaf] = []
        truths = tuple(self._truth(factor, part, network, leaves) for part in parts)
        return [*leaves, Leaf(factor, truths, Rows((), np.zeros((1, len(truths)), np.int32)), absent=1)]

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
            variables = self._variables(predicate)
            truth, name = new_truth(variables), column(Name("_".join([*predicate.variables, "truth"])))
            tied = Predicate(
                fill("COALESCE(:part, FALSE) = :truth", part=predicate.condition.copy(), truth=name)
            )
            leaves.append(self._piece(factor, tied, (*variables, truth), network))
            return truth
        is_and, parts = predicate.split()
        truth, *others = (self._truth(factor, part, network, leaves) for part in parts)
        for other in others:
            pair, truth = (truth, other), new_truth((truth, other))
            leaves.append(Leaf(factor, (*pair, truth), _GATES[is_and]))
        return truth

    def _piece(
        self, factor: Factor, predicate: Predicate, variables: tuple[int, ...], network: Network
    ) -> Leaf:
        domains = [network.domains[variable] for variable in variables]
        labels: dict[str, Expr] = {
            name: column("label", f"s{i}") for i, name in enumerate(predicate.variables)
        }
        condition = applied(predicate, labels)
        key = (condition.sql("duckdb"), *domains)
        if key not in self._tables:
            limit = 16 * self.catalog.engine.tuning.tabulate_cells
            small = network.cells(variables) <= limit and not any(domain.columns for domain in domains)
            joins = [join(self.catalog.states(domain), f"s{i}", []) for i, domain in enumerate(domains)]
            codes = {f"c{i}": column("code", f"s{i}") for i in range(len(domains) * small)}
            query = select(
                {"one": literal(1), **codes}, select({"one": literal(1)}), joins=joins, where=[condition]
            )
            try:
                # One that stays a filter is not run, but is still checked.
                rows = self.catalog.engine.run(query if small else query.limit(0, copy=False), str(factor))
            except EngineError as error:
                reason = str(error.__cause__).splitlines()[0]
                raise InputError(f"cannot evaluate the predicate {factor}: {reason}") from None
            table = np.array(sorted(rows), np.int32).reshape(len(rows), len(codes) + 1)[:, 1:]
            self._tables[key] = Rows((), table) if small else None
        found = self._tables[key]
        return Leaf(factor, variables, predicate if found is None else found)
