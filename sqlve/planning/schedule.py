"""The sequence of statements that runs a DAG of steps, and what it needs."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlve.planning.costs import Tuning
from sqlve.planning.network import Network
from sqlve.planning.steps import Pick, Relation, Step

BYTES_PER_ROW = 12


@dataclass
class Statement:
    """One large step, or `small` steps of one kind that are ready together."""

    steps: list[Step]
    small: bool


def schedule(steps: Sequence[Step], network: Network, tuning: Tuning) -> list[Statement]:
    """Each step runs once its inputs are ready. Large steps go first, so that batches are few and full."""
    uncoded = {variable for variable, domain in enumerate(network.domains) if not domain.coded}
    limit = tuning.small_work
    stage: dict[Relation, int] = {}
    batches: dict[tuple[int, bool, object], Statement] = {}
    staged: list[tuple[int, Statement]] = []
    for step in steps:
        ready, small = 0, step.work <= limit and len(step.inputs) <= 2 and not step.inline and limit > 0
        for need in step.needs:
            ready = max(ready, stage.get(need, 0))
            stored = not need.is_filter and not need.inline
            small = small and stored and need.rows <= limit and uncoded.isdisjoint(need.scope)
        stage[step] = ready + small
        if not small:
            staged.append((2 * ready + 1, Statement([step], small=False)))
            continue
        key = (ready, isinstance(step, Pick), step.op)
        if key not in batches:
            batches[key] = Statement([], small=True)
            staged.append((2 * ready + 2, batches[key]))
        batches[key].steps.append(step)
    return [statement for _, statement in sorted(staged, key=lambda entry: entry[0])]


def peak_bytes(statements: Sequence[Statement], kept: Collection[Relation]) -> float:
    """The most that messages and a running aggregation hold at once, in memory or on disk."""
    uses = Counter(need for statement in statements for step in statement.steps for need in step.needs)
    held = peak = 0.0
    large = set()
    for statement in statements:
        made = sum([step.rows for step in statement.steps if not step.inline])
        peak = max(peak, held + 3 * made)
        held += made
        if not statement.small:
            (step,) = statement.steps
            if not step.inline:
                large.add(step)
            uses.subtract(step.needs)
            held -= sum(
                need.rows for need in step.needs if need in large and not uses[need] and need not in kept
            )
    return peak * BYTES_PER_ROW
