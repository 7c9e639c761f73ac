"""A model in the planner's terms: numbered variables, coded states and leaves."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from math import inf, prod
from typing import cast

import numpy as np

from sqlve.model import Rows, State
from sqlve.model.rows import Codes
from sqlve.planning.steps import Bound, Leaf, Op, Pick, Relation, Scope, Step


@dataclass(eq=False)
class Domain:
    """The states of one or more variables. `labels` maps a code to its state.

    An open domain is the union of some `columns` of tables in the engine, and `labels` holds only
    the states that the question names. If it is not `coded`, tables keep their labels, `size` is an
    estimate, and codes mean nothing to the engine.
    """

    size: int
    labels: Sequence[State] | dict[int, State]
    columns: tuple[tuple[Bound, int], ...] = ()
    coded: bool = True

    @property
    def span(self) -> int:
        """One more than the highest code."""
        return self.size if self.coded else len(self.labels)


@dataclass(eq=False)
class Network:
    """Variables are positions in `names`. Simplification fills in `observed` and `live`."""

    names: list[str]
    domains: list[Domain]
    leaves: list[Leaf] = field(default_factory=list)
    observed: dict[int, int] = field(default_factory=dict)
    live: dict[int, Codes] = field(default_factory=dict)
    """The codes that are left to a variable, if any were ruled out."""
    pruned: set[int] = field(default_factory=set)
    auxiliary: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """Variables that break up a long factor, each a function of the variables that it maps to."""
    chance: set[int] = field(default_factory=set)
    """The auxiliary variables that no others determine. Only a sum may eliminate them."""
    line: dict[int, int] = field(default_factory=dict)
    """The rank of each variable in the order that long rules read them in, if there are any."""
    wiped_out: Leaf | None = None
    """The leaf that propagation left with no rows, if any."""
    sizes: list[float] = field(init=False)

    def __post_init__(self) -> None:
        self.sizes = [float(max(domain.size, 1)) for domain in self.domains]

    def add_auxiliary(self, name: str, labels: Sequence[State], determinants: tuple[int, ...]) -> int:
        self.names.append(name)
        self.domains.append(Domain(len(labels), labels))
        self.sizes.append(float(len(labels)))
        self.auxiliary[len(self.names) - 1] = determinants
        return len(self.names) - 1

    def add_chance(self, kind: str, labels: Sequence[State]) -> int:
        variable = self.add_auxiliary(f"{kind} {len(self.auxiliary) + 1}", labels, (len(self.names),))
        self.chance.add(variable)
        return variable

    def codes(self, variable: int) -> Codes:
        """The codes that the variable may still take."""
        live = self.live.get(variable)
        return np.arange(self.domains[variable].span, dtype=np.int32) if live is None else live

    def label(self, variable: int, code: int) -> State:
        return self.domains[variable].labels[code]

    def named(self, variables: Iterable[int]) -> list[str]:
        """The names of those that are the model's own."""
        return [self.names[variable] for variable in sorted(variables) if variable not in self.auxiliary]

    def behind(self, variables: Iterable[int]) -> set[int]:
        """The variables, and all that the auxiliary ones among them are functions of."""
        found, waiting = set[int](), list(variables)
        while waiting:
            if (variable := waiting.pop()) not in found:
                found.add(variable)
                waiting += self.auxiliary.get(variable, ())
        return found

    def cells(self, scope: Iterable[int]) -> float:
        """The size of a dense table on the scope."""
        return prod(map(self.sizes.__getitem__, scope))

    def most_rows(self, scope: Iterable[int]) -> float:
        """A sure bound. A table that is read in place may have rows on states that were ruled out."""
        domains = [self.domains[variable] for variable in scope]
        return prod(float(domain.size) if domain.coded else inf for domain in domains)

    def states_of(self, variable: int) -> Leaf:
        """A leaf that is one on each state of the variable."""
        origin = f"the states of {self.names[variable]}"
        if self.domains[variable].columns and variable not in self.live:
            leaf = Leaf(origin, (variable,), None)
            leaf.rows = self.sizes[variable]
            return leaf
        return Leaf(origin, (variable,), Rows((), self.codes(variable)[:, None]))

    def step(self, op: Op, inputs: tuple[Relation, ...], scope: Scope | None = None) -> Step:
        """A step that keeps `scope`, or everything, with its rows estimated."""
        cluster = inputs[0].scope
        for relation in inputs[1:]:
            # Reusing a set that is there saves much of the memory of a plan with many steps.
            scope_in = relation.scope
            cluster = (
                cluster if scope_in <= cluster else scope_in if cluster <= scope_in else cluster | scope_in
            )
        if inputs[0].is_filter or inputs[-1].is_filter:
            inputs = self._with_rows_to_filter(inputs, cluster)
        step = Step(op, inputs, cluster, cluster if scope is None or len(scope) == len(cluster) else scope)
        self.estimate(step)
        return step

    def rebuilt(self, relations: Sequence[Relation], leaves: Mapping[Leaf, Leaf]) -> dict[Relation, Relation]:
        """Each of some relations, given in postorder, over other leaves and estimated for this network."""
        copies: dict[Relation, Relation] = {}
        for relation in relations:
            if isinstance(relation, Leaf):
                copies[relation] = leaves.get(relation, relation)
                continue
            copies[relation] = step = copy(cast(Step, relation))
            step.inputs = tuple(copies[source] for source in step.inputs)
            step.within = step.within and copies[step.within]
            if not isinstance(step, Pick):
                self.estimate(step)
            elif step.given is not None:
                step.given = cast(Pick, copies[step.given])
        return copies

    def resized(self, variable: int, size: int) -> "Network":
        """The network in which a variable has the states 0 to `size` - 1."""
        network = copy(self)
        network.domains, network.sizes = list(self.domains), list(self.sizes)
        network.domains[variable], network.sizes[variable] = Domain(size, range(size)), float(size)
        return network

    def estimate(self, step: Step) -> None:
        """Estimate a step from its inputs' rows, taking keys as uniform and independent."""
        first = step.inputs[0]
        if len(step.cluster) <= 4 and (cells := self.cells(step.cluster)) <= 16:  # not worth a thought
            step.work, step.rows = cells, self.cells(step.scope)
            return
        scope, rows = first.scope, first.rows
        for other in step.inputs[1:]:
            if not other.is_filter:
                rows = self.joined(scope, rows, other)
                scope = scope | other.scope
        step.work = rows
        step.rows = rows if len(step.scope) == len(step.cluster) else min(rows, self.cells(step.scope))

    def joined(self, scope: Scope, rows: float, other: Relation) -> float:
        """The rows of the larger side, times the rows of the smaller side for each shared key.

        Taking constraints as independent would make every one of them shrink the join, but real ones
        tend to agree. So only a table with few of one variable's states is trusted to cut rows.
        """
        shared = scope & other.scope
        fewer, more = (rows, other.rows) if rows < other.rows else (other.rows, rows)
        matches = fewer / self.cells(shared)
        if matches > 0.25 or len(shared) > 1:
            rounded_up = -(-matches // 1)  # `ceil` refuses an infinity
            matches = rounded_up or float(fewer > 0)
        else:
            matches = max(matches, fewer / max(more, 1))
        return min(more * matches, self.cells(scope | other.scope), 1e150)

    def _with_rows_to_filter(self, inputs: tuple[Relation, ...], cluster: Scope) -> tuple[Relation, ...]:
        tables = [relation for relation in inputs if not relation.is_filter]
        missing = cluster.difference(*(table.scope for table in tables))
        tables += [self.states_of(variable) for variable in sorted(missing)]
        return (*(tables or [unit()]), *(relation for relation in inputs if relation.is_filter))


def unit() -> Leaf:
    """The constant one."""
    return Leaf("one", (), Rows((), np.zeros((1, 0), np.int32)))


def nothing() -> Leaf:
    """The constant zero."""
    return Leaf("nothing", (), Rows((), np.zeros((0, 0), np.int32)))
