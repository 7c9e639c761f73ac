"""Refuse work that is too large, before much time has gone into it, and report progress."""

from collections.abc import Collection, Sequence

from sqlve.engines import Engine
from sqlve.errors import TooLarge, listing
from sqlve.planning import costs
from sqlve.planning.network import Network
from sqlve.planning.schedule import BYTES_PER_ROW, Statement, peak_bytes
from sqlve.planning.steps import Pick, Relation, Step
from sqlve.runtime.estimates import Estimates

PROBE_ROWS = 3e7  # about a second


class Budget:
    """Estimates take little account of zeros, so they can be far too high for a sparse model.

    Work that looks too large therefore starts all the same, and goes on while its steps stay cheap.
    It is refused only if it still looks too large from the rows that those steps really made.
    """

    def __init__(
        self,
        statements: Sequence[Statement],
        kept: Collection[Relation],
        network: Network,
        engine: Engine,
        max_work: float,
        estimates: Estimates,
    ) -> None:
        self.statements, self.kept, self.network, self.engine = statements, kept, network, engine
        self.max_work, self.estimates = max_work, estimates
        self.prices = [
            engine.tuning.statement
            + sum([costs.price(step, network, engine.tuning) for step in statement.steps])
            for statement in statements
        ]
        self.total, self.done = sum(self.prices), 0.0
        self.spent = self.foreseen = 0.0
        self.room = engine.max_disk
        self.allowance = min(PROBE_ROWS, max_work, self.room / (3 * BYTES_PER_ROW))
        self.doubtful = self._refusal(0) is not None

    def before(self, index: int, description: str) -> None:
        """Raise unless the statement may run."""
        statement = self.statements[index]
        if self.doubtful or not statement.small:
            expected = self._work(statement.steps)
            work = self._work(self._estimated_again([statement]))
            self.spent += work
            self.foreseen += expected
            # While far fewer rows turn up than were foreseen, only a step that is large by itself counts.
            patience = 5 if self.spent < self.foreseen / 8 else 1
            costly = work > self.allowance or self.spent > patience * self.allowance
            if costly and (self.doubtful or work > 4 * expected):
                self._estimated_again(self.statements[index:])
                if refusal := self._refusal(index, self.spent - work):
                    raise refusal
                self.doubtful = False
        if self.engine.progress is not None:
            self.engine.progress(self.done / self.total, description)
        self.done += self.prices[index]

    def _work(self, steps: Sequence[Step]) -> float:
        return sum(map(self.estimates.work, steps))

    def _estimated_again(self, statements: Sequence[Statement]) -> list[Step]:
        steps = [step for statement in statements for step in statement.steps if not isinstance(step, Pick)]
        for step in steps:
            self.estimates.revise(step, self.network)
        return steps

    def _refusal(self, start: int, spent: float = 0) -> TooLarge | None:
        statements = self.statements[start:]
        steps = [step for statement in statements for step in statement.steps]
        if (work := spent + self._work(steps)) > self.max_work:
            excess = f"the plan joins about {work:.1e} rows, and max_work is {self.max_work:.1e}"
        elif (held := peak_bytes(statements, self.kept, self.estimates.rows)) > self.room:
            excess = f"the plan holds about {held / 1e9:.3g} GB, and max_disk is {self.room / 1e9:.3g} GB"
        else:
            return None
        worst = self.estimates.of(max(steps, key=self.estimates.work))
        variables = self.network.named(self.network.behind(worst.cluster))
        return TooLarge(
            f"{excess}. The largest step joins about {worst.work:.1e} rows on {len(variables)} variables: "
            f"{listing(variables, 40)}. Observe some of them, or raise the budget",
            variables,
            for_room=work <= self.max_work,
        )
