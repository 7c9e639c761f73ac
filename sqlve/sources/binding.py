"""A model as one engine has it during one call."""

import weakref
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from sqlve.compiler.queries.rows import row_count
from sqlve.compiler.queries.states import codes_and_labels, first_labels, has_code, has_label
from sqlve.compiler.sql.syntax import Expr, literal
from sqlve.compiler.tables.factor_tables import Source
from sqlve.engines import Scratch
from sqlve.errors import InputError, listing
from sqlve.model import Factor, Kind, Model, Rows, State
from sqlve.model.evidence import Observation, Spelled
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.kinds.noisy import NoisyMax
from sqlve.model.kinds.structure import Choice, Structure
from sqlve.model.labels import plain, type_class
from sqlve.model.variable import no_such_state
from sqlve.planning.network import Domain, Network
from sqlve.planning.steps import Leaf
from sqlve.sources.label_types import conform
from sqlve.sources.live_catalog import LiveCatalog
from sqlve.sources.predicates import Predicates, is_rule
from sqlve.sources.rules.chains import Chains
from sqlve.sources.rules.defined_states import with_defined_states

_MEASURES = {Kind.WEIGHTS: Kind.WEIGHTS, Kind.COSTS: Kind.COSTS, Kind.UTILITIES: Kind.COSTS}


class Binding:
    """Checks and profiles the model's stored tables, and finds the domains that they list."""

    def __init__(self, model: Model, scratch: Scratch, catalog: LiveCatalog | None = None) -> None:
        self.scratch, self.engine = scratch, scratch.engine
        self.catalog = catalog or LiveCatalog(scratch, model.factors)
        self.model = model = with_defined_states(model, self.engine.tuning, self._lone_states)
        self.names = list(model.variables)
        self.index = model.index
        self.fetched: dict[Domain, tuple[str, dict[State, int]]] = {}
        """The open domains whose states a rule has read, each with a variable's name and those codes."""
        self._codes: dict[Domain, dict[State, int]] = {}
        unchecked = [
            factor
            for factor, rows in zip(model.factors, model.aligned)
            if rows is None and not isinstance(factor.source, Predicate | Structure)
        ]
        self.types, profiles = conform(model, {factor: self.catalog.source(factor) for factor in unchecked})
        self.domains = self._domains(unchecked, profiles)
        self.sources = self._sources(unchecked, profiles)
        self._predicates: dict[tuple[str, ...], Predicates] = {}

    def _lone_states(self, model: Model) -> list[State]:
        return list(Binding(model, self.scratch, self.catalog).every_code(*model.variables))

    def _domains(self, factors: list[Factor], profiles: dict[Factor, Source]) -> list[Domain]:
        """Variables whose states come from the same columns share a domain, and so its encoding."""
        uses = Counter(factor.source for factor in factors)
        columns: dict[str, dict[tuple[Source, int], None]] = {name: {} for name in self.model.open}
        for factor in factors:
            for index, name in enumerate(factor.scope if factor.lists_states else ()):
                if name in columns:
                    columns[name][profiles[factor], index] = None
        shared: dict[object, Domain] = {}
        domains = []
        for name, variable in self.model.variables.items():
            key = frozenset(columns[name]) if name in columns else id(variable.states)
            if key not in shared and name in columns:
                limit = self.engine.tuning.encode_rows
                coded = all(source.rows <= limit * uses[source.factor.source] for source, _ in columns[name])
                size = max(min(source.distinct[index], source.rows) for source, index in columns[name])
                shared[key] = domain = Domain(size, {}, tuple(columns[name]), coded)
                if coded:
                    domain.size = self.scratch.sizes[self.catalog.states(domain).name]
            elif key not in shared:
                shared[key] = Domain(len(variable.states or ()), variable.states or ())
            domains.append(shared[key])
        return domains

    def _sources(self, factors: list[Factor], profiles: dict[Factor, Source]) -> dict[Factor, Source]:
        """A table is checked against its variables' domains, and encoded, once for each set of domains."""
        checked: dict[object, Source] = {}
        sources, catalog = {}, self.catalog
        for factor in factors:
            domains = tuple(self.domains[self.index[name]] for name in factor.scope)
            declared = tuple(name in self.model.domains for name in factor.scope)
            if (key := (profiles[factor], domains, declared)) not in checked:
                checked[key] = source = profiles[factor].on(factor, domains, declared)
                catalog.refuse(source, source.label_checks(catalog.raw(source), catalog.states))
                if factor.child is not None:
                    catalog.refuse(source, source.conditional_checks(catalog.sums(source), catalog.states))
            sources[factor] = checked[key]
        return sources

    def network(
        self,
        evidence: Sequence[Observation],
        factors: Iterable[int] | None = None,
        utilities: bool = False,
        outer: tuple[str, ...] = (),
    ) -> Network:
        """A new network of the evidence and the factors at some positions, by default all.

        `outer` are the variables that must outlast the others, if any must.
        """
        network = Network(list(self.names), list(self.domains))
        network.leaves += [self.observe(observation) for observation in evidence]
        chosen = list(range(len(self.model.factors)) if factors is None else factors)
        rules = self._rules(outer).leaves([self.model.factors[at] for at in chosen], network)
        for position in chosen:
            factor = self.model.factors[position]
            if is_rule(factor):
                network.leaves += rules.pop(factor, ())
            elif isinstance(factor.source, Choice):
                network.leaves.append(self._choice(factor, factor.source))
            elif factor.kind is not Kind.UTILITIES or utilities:
                network.leaves.append(self._leaf(factor, self.model.aligned[position]))
        return network

    def _rules(self, outer: tuple[str, ...]) -> Predicates:
        if outer not in self._predicates:
            # A cycle would keep a dropped tree's tables in the engine until the collector runs.
            every_code = partial(Binding.every_code, weakref.proxy(self))
            chains = Chains(self.model, self.domains, self.engine.tuning, every_code, outer)
            self._predicates[outer] = Predicates(self.catalog, self.index, chains)
        return self._predicates[outer]

    def ranks(self) -> Mapping[str, int]:
        """The order in which a chain of small tables should read its variables."""
        return self._rules(()).chains.ranks

    def _choice(self, factor: Factor, choice: Choice) -> Leaf:
        """Any state may be chosen. What is known then matters only to `decide`."""
        variable = self.index[factor.scope[-1]]
        codes = np.array(self.codes(factor.scope[-1], choice.states), np.int32)
        return Leaf(factor, (variable,), Rows((), codes[:, None]), child=variable)

    def _leaf(self, factor: Factor, rows: Rows | None) -> Leaf:
        variables = tuple([self.index[name] for name in factor.scope])
        child = None if factor.child is None else self.index[factor.child]
        if isinstance(factor.source, NoisyMax):  # its rows depend on the task
            return Leaf(factor, variables, None, Kind.WEIGHTS, child=child)
        absent: Any = None
        if factor.has_default:
            by_child = child is not None and 1 / max(self.domains[child].size, 1)
            absent = by_child or (1 if factor.kind is Kind.FORBIDDEN else factor.default)
        measure = _MEASURES.get(factor.kind)
        return Leaf(factor, variables, self.sources[factor] if rows is None else rows, measure, absent, child)

    def observe(self, observation: Observation) -> Leaf:
        """An observation as a factor on its variable."""
        name, variable = observation.variable, self.index[observation.variable]
        states = [self._meant(name, state) for state in observation.states]
        codes = np.array(self._look_up(name, states), np.int32)
        if observation.likelihoods is None:
            return Leaf(observation, (variable,), Rows((), np.unique(codes)[:, None]))
        if self.model.has_costs:
            raise InputError(
                f"{name} has a likelihood, but the model has costs; observe a state or a set of states"
            )
        if len(set(codes.tolist())) < self._size(self.domains[variable]):
            missing = (state for state in self.states(name, len(states) + 5) if state not in states)
            raise InputError(
                f"the likelihood of {name} must give every state, but lacks {listing(missing, 5)}"
            )
        weights = np.array(observation.likelihoods)
        return Leaf(
            observation, (variable,), Rows((), codes[:, None], weights).take(weights > 0), Kind.WEIGHTS
        )

    def codes(self, name: str, states: Iterable[State]) -> list[int]:
        return self._look_up(name, [self._meant(name, state) for state in states])

    def _meant(self, name: str, state: State) -> State:
        """A label in the variable's own type, if it has that value."""
        kind = self.types[name]
        meant = kind.read(str(state)) if isinstance(state, Spelled) else kind.equivalent(state)
        return state if meant is None else meant

    def _look_up(self, name: str, states: Sequence[State]) -> list[int]:
        domain = self.domains[self.index[name]]
        codes = self._known_codes(domain)
        new = [
            state
            for state in states
            if state not in codes and type_class(state) == self.types[name].type_class
        ]
        if domain.columns and new:
            self._learn_codes(domain, has_label(new))
        for state in states:
            if state not in codes:
                raise no_such_state(name, state, self.states(name, 13))
        return [codes[state] for state in states]

    def every_code(self, name: str) -> dict[State, int]:
        """The code of each state of an open variable, in the order of the states."""
        if (domain := self.domains[self.index[name]]) not in self.fetched:
            self.fetched[domain] = name, self._learn_codes(domain, literal(True))
        return self.fetched[domain][1]

    def _known_codes(self, domain: Domain) -> dict[State, int]:
        if domain not in self._codes:
            self._codes[domain] = {} if domain.columns else {s: code for code, s in enumerate(domain.labels)}
        return self._codes[domain]

    def _learn_codes(self, domain: Domain, where: Expr) -> dict[State, int]:
        assert isinstance(domain.labels, dict)
        codes, found = self._known_codes(domain), {}
        for code, label in self._fetch_states(domain, where):
            found[label] = codes.setdefault(label, code if domain.coded else len(domain.labels))
            domain.labels[found[label]] = label
        return found

    def labels(self, assignment: dict[int, int]) -> dict[int, State]:
        """The states that some codes stand for."""
        wanted: dict[Domain, set[int]] = {}
        for variable, code in assignment.items():
            if isinstance((domain := self.domains[variable]).labels, dict) and code not in domain.labels:
                wanted.setdefault(domain, set()).add(code)
        for domain, codes in wanted.items():
            assert isinstance(domain.labels, dict)
            domain.labels.update(self._fetch_states(domain, has_code(codes)))
        return {variable: self.domains[variable].labels[code] for variable, code in assignment.items()}

    def states(self, name: str, limit: int) -> Sequence[State]:
        """The first states of a variable."""
        domain = self.domains[self.index[name]]
        if not isinstance(domain.labels, dict):
            return domain.labels
        query = first_labels(self.catalog.states(domain), limit)
        return [plain(label) for (label,) in self.engine.run(query, f"listing the states of {name}")]

    def _fetch_states(self, domain: Domain, where: Expr) -> list[Any]:
        query = codes_and_labels(self.catalog.states(domain), domain.coded, where)
        return [(code, plain(label)) for code, label in self.engine.run(query, "looking up states")]

    def _size(self, domain: Domain) -> int:
        if domain.coded:
            return domain.size
        query = row_count(self.catalog.states(domain))
        return int(self.engine.run(query, "counting states")[0][0])
