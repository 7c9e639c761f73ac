"""The order of an influence diagram's decisions, and what each of them needs to know."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from graphlib import TopologicalSorter

from sqlve.errors import InputError, listing
from sqlve.model import Kind, Model
from sqlve.model.evidence import Observation

Names = tuple[str, ...]


def requisites(model: Model, evidence: Sequence[Observation]) -> dict[str, set[str]]:
    """For each decision that the evidence leaves open, first to last, the variables that matter to it."""
    diagram = _Diagram(model, evidence)
    found: dict[str, set[str]] = {}
    while len(found) < len(diagram.decisions):
        decision, needs = diagram.last_of([name for name in diagram.decisions if name not in found])
        diagram.set_parents(decision, tuple(needs))
        found[decision] = needs
    found = dict(reversed(found.items()))
    diagram.check_unordered(found)
    return found


class _Diagram:
    """Arcs into a decision are added once it is solved, from the variables that its policy reads."""

    def __init__(self, model: Model, evidence: Sequence[Observation]) -> None:
        self.observed = {observation.variable for observation in evidence if observation.is_one_state}
        choices = {f.scope[-1]: f for f in model.factors if f.kind is Kind.DECISION}
        self.decisions = [name for name in choices if name not in self.observed]
        self.known = _knowledge(model, choices)
        self.is_decision = choices.__contains__
        self.parents: dict[str, Names] = {}
        self.children: dict[str, list[str]] = defaultdict(list)
        self.payoffs: dict[str, list[Names]] = defaultdict(list)
        """The scopes of each variable's utilities. A rule on decisions alone is one of minus infinity."""
        self.findings: dict[str, list[Names]] = defaultdict(list)
        """The scopes of the other factors and observations, each like a child that is observed."""
        unexplained: list[tuple[object, Names]] = []
        for factor in model.factors:
            child = factor.child
            if factor.kind is Kind.DECISION:
                if choices[factor.scope[-1]] is not factor:
                    raise InputError(f"the model has two decisions called {child}")
            elif child is not None and child not in choices and child not in self.parents:
                self.set_parents(child, factor.parents)
            elif factor.kind is Kind.UTILITIES or self._limits_choices(factor.scope, factor.has_weights):
                self._note(self.payoffs, factor.scope)
            else:
                unexplained.append((factor, factor.scope))
        for observation in evidence:
            if not self._limits_choices((observation.variable,), observation.likelihoods is not None):
                unexplained.append((f"the evidence on {observation.variable}", (observation.variable,)))
        self._note_findings(unexplained)

    def _limits_choices(self, scope: Names, has_weights: bool) -> bool:
        return not has_weights and all(map(self.is_decision, scope))

    @staticmethod
    def _note(by_variable: dict[str, list[Names]], scope: Names) -> None:
        for name in scope:
            by_variable[name].append(scope)

    def _note_findings(self, findings: Iterable[tuple[object, Names]]) -> None:
        """A finding below a decision would change the total weight of each choice."""
        influenced = self._below(self.decisions)
        for finding, scope in findings:
            if not influenced.isdisjoint(scope):
                above = self._above(scope).intersection(self.decisions)
                raise InputError(
                    f"{finding} depends on what is decided for {listing(sorted(above))}; a decision may "
                    "influence only conditional tables and utilities, unless the evidence gives it one state"
                )
            self._note(self.findings, scope)

    def set_parents(self, child: str, parents: Names) -> None:
        self.parents[child] = parents
        for parent in parents:
            self.children[parent].append(child)

    def _below(self, names: Iterable[str]) -> set[str]:
        return _reached(names, lambda name: self.children.get(name, ()))

    def _above(self, names: Iterable[str]) -> set[str]:
        return _reached(names, lambda name: self.parents.get(name, ()))

    def last_of(self, decisions: Sequence[str]) -> tuple[str, set[str]]:
        """A decision that would gain nothing from what the others know, and what matters to it."""
        earlier: set[str] = set()
        for name in sorted(decisions, key=lambda name: -len(self.known[name])):
            if name not in earlier:
                earlier |= self.known[name]
        latest = [name for name in reversed(decisions) if name not in earlier]
        found = {}
        for decision in latest:
            needs = self._needs(decision, earlier.union(decisions))
            if not self._unknown(needs, decision):
                found[decision] = needs
                if len(needs) <= 1:
                    break
        if not found:
            raise _unordered(latest[::-1])
        return min(found.items(), key=lambda item: len(item[1]))

    def _unknown(self, names: Iterable[str], decision: str) -> list[str]:
        return [name for name in names if name not in self.known[decision] and not self.is_decision(name)]

    def _needs(self, decision: str, known: set[str]) -> set[str]:
        """The known variables that the others do not separate from the utilities below the decision."""
        payoffs = (scope for name in self._below([decision]) for scope in self.payoffs.get(name, ()))
        start = {name for scope in payoffs for name in scope}
        ancestors = self._above([*start, *known, *self.findings])

        def neighbors(name: str) -> Iterator[str]:
            """In the moral graph of the ancestors."""
            if name not in known and name not in self.observed:
                for child in (name, *self.children.get(name, ())):
                    yield from (child, *self.parents.get(child, ())) if child in ancestors else ()
                yield from (other for scope in self.findings.get(name, ()) for other in scope)

        return (_reached(start, neighbors) & known) - self.observed - {decision}

    def check_unordered(self, needs: dict[str, set[str]]) -> None:
        """One decision can work out another that it does not see, if both know all that matters to it."""
        chance: dict[str, set[str]] = {}
        for decision, names in needs.items():
            chance[decision] = set().union(*(chance.get(name, {name}) for name in names))
            for other in sorted(names - self.known[decision]):
                if self._unknown(chance[decision], decision) or self._unknown(chance[decision], other):
                    raise _unordered([other, decision])


def _knowledge(model: Model, choices: Collection[str]) -> dict[str, set[str]]:
    """What each decision knows: its own list, and all that the decisions on a path to it knew and chose."""
    parents: dict[str, list[str]] = defaultdict(list)
    for factor in model.factors:
        if factor.child is not None:
            parents[factor.child] += factor.parents
    remembered: dict[str, frozenset[str]] = {}
    known = {}
    for name in TopologicalSorter(parents).static_order():
        above = {remembered[parent] for parent in parents.get(name, ())}
        remembered[name] = above.pop() if len(above) == 1 else frozenset().union(*above)
        if name in choices:
            known[name] = {*remembered[name], *parents[name]}
            remembered[name] = frozenset({*known[name], name})
    return known


def _reached(start: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    seen = set(start)
    waiting = list(seen)
    while waiting:
        new = set(following(waiting.pop())) - seen
        seen |= new
        waiting += new
    return seen


def _unordered(decisions: Sequence[str]) -> InputError:
    return InputError(
        f"the decisions {listing(decisions)} have no order between them, and it matters; "
        "name the earlier one in the later one's knowing="
    )
