"""When no assignment is left, find a few factors and observations that already rule them all out."""

from collections import deque
from collections.abc import Sequence

from sqlve.compiler.algebra.semirings import Weights
from sqlve.errors import Impossible, TooLarge
from sqlve.model.evidence import Observation
from sqlve.planning.orders.search import SECONDS_PER_LEAF
from sqlve.planning.steps import Op
from sqlve.runtime.problem import Problem, Task, simplified
from sqlve.runtime.runs import live_run
from sqlve.sources.binding import Binding

SECONDS = 4.0  # nominal, as in the search for an order
_CONSISTENCY = Task(Op.MAX, Weights(), weighted=False, needed=(), leaves_choices=True)

Part = int | Observation  # a factor's position, or an observation


def explain_impossible(
    binding: Binding, evidence: Sequence[Observation], factors: Sequence[int]
) -> Impossible:
    search = _Search(binding)
    parts: list[Part] = [*evidence, *factors]
    if binding.model.upper_bound is not None and not search.conflicts(parts):
        return Impossible(f"no assignment costs less than the upper bound of {binding.model.upper_bound}")
    parts = search.shrink(search.nearest_first(parts))
    factors = sorted(part for part in parts if isinstance(part, int))
    names = [binding.model.factors[position].title for position in factors]
    names += [str(observation) for observation in evidence if observation in parts]
    verdict = "these cannot all hold" if len(names) > 1 else "this cannot hold"
    return Impossible(
        f"no assignment is possible, because {verdict}: {'; '.join(names[:30])}{'; ...' * (len(names) > 30)}",
        names,
    )


class _Search:
    """Holds a conflicting set at all times, so it can stop whenever its budget is spent."""

    def __init__(self, binding: Binding) -> None:
        self.binding, self.left = binding, SECONDS
        self.seed: Sequence[int] = ()
        self.propagates = False

    def conflicts(self, parts: Sequence[Part], use_engine: bool = True) -> bool:
        """Whether the parts are known to rule everything out."""
        evidence = [part for part in parts if isinstance(part, Observation)]
        factors = [part for part in parts if isinstance(part, int)]
        elimination, arithmetic = simplified(self.binding, _CONSISTENCY, evidence, factors)
        network = elimination.network
        self.left -= SECONDS_PER_LEAF * len(parts) + 1e-6 * len(network.names)
        if network.wiped_out is not None:
            self.seed = network.wiped_out.variables
            return True
        # A variable that is in no part cannot matter.
        network.leaves = [
            leaf
            for leaf in network.leaves
            if not isinstance(leaf.origin, str) or leaf.variables[0] in network.live
        ]
        if not use_engine or not network.leaves:
            return False
        elimination.ops = {variable: Op.MAX for leaf in network.leaves for variable in leaf.scope}
        problem = Problem(self.binding, evidence, elimination, arithmetic, *elimination.search(1))
        price = elimination.price(problem.root) + 10 * elimination.tuning.statement
        if price > self.left:
            return False
        self.left -= price
        run = live_run(problem)
        try:
            run.compute([problem.root])
        except TooLarge:
            return False
        return not run.has_rows(run.rows(problem.root).query)

    def nearest_first(self, parts: list[Part]) -> list[Part]:
        """Conflicts tend to be local, so start where propagation failed, or else at the evidence."""
        binding = self.binding
        self.propagates = self.conflicts(parts, use_engine=False)
        scopes = {
            p: (p.variable,) if isinstance(p, Observation) else binding.model.factors[p].scope for p in parts
        }
        users: dict[str, list[Part]] = {}
        for part, scope in scopes.items():
            for name in scope:
                users.setdefault(name, []).append(part)
        start = [binding.names[variable] for variable in self.seed if variable < len(binding.names)]
        queue = deque(start or [part.variable for part in parts if isinstance(part, Observation)])
        reached: dict[Part, None] = {part: None for part in parts if not scopes[part]}
        while queue:
            for part in users.pop(queue.popleft(), []):
                if part not in reached:
                    reached[part] = None
                    queue += scopes[part]
        return list(reached | dict.fromkeys(parts))

    def shrink(self, parts: list[Part]) -> list[Part]:
        """Keep the shortest conflicting prefix among doublings, then drop ever smaller runs of it."""
        for use_engine in (False, True) if self.propagates else (True,):
            size = 8
            while size < len(parts) and self.left > 0:
                parts = parts[:size] if self.conflicts(parts[:size], use_engine) else parts
                size *= 2
            run = len(parts)
            while run > 1 and self.left > 0:
                run = (run + 1) // 2
                for start in reversed(range(0, len(parts), run)):
                    rest = parts[:start] + parts[start + run :]
                    if self.left > 0 and self.conflicts(rest, use_engine):
                        parts = rest
        return parts
