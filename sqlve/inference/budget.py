"""Refuse work that is too large, before much time has gone into it."""

from collections.abc import Callable, Collection, Sequence

from sqlve.engines import Engine
from sqlve.errors import TooLarge, listing
from sqlve.planning import costs
from sqlve.planning.network import Network
from sqlve.planning.schedule import BYTES_PER_ROW, Statement, peak_bytes
from sqlve.planning.steps import Pick, Relation

PROBE_ROWS = 3e7  # about a second


class Budget:
    """Estimates take no account of how zeros line up, so they can be far too high for a sparse model.

    Work that looks too large therefore starts all the same, and goes on while its steps stay cheap.
    It is refused only if it still looks too large from the rows that those steps really made.
    """

    def __init__(
        self,
        statements: Sequence[Statement],
        kept: Collection[Relation],
        network: Network,
        engine: Engine,
        count_rows: Callable[[], None],
    ) -> None:
        self.statements, self.kept, self.network, self.engine = statements, kept, network, engine
        self.count_rows = count_rows
        self.spent = 0.0
        self.doubtful = self._excess(0) is not None
        self.prices = [
            engine.tuning.statement
            + sum([costs.price(step, network, engine.tuning) for step in statement.steps])
            for statement in statements
        ]
        self.total, self.done = sum(self.prices), 0.0

    def before(self, index: int, description: str) -> None:
        """Raise unless the statement may run, and report progress."""
        statement = self.statements[index]
        steps = [step for step in statement.steps if not isinstance(step, Pick)]
        if self.doubtful or not statement.small:
            if self.doubtful:
                self.count_rows()
            expected = sum(step.work for step in steps)
            for step in steps:
                self.network.estimate(step)
            work = sum(step.work for step in steps)
            allowance = min(PROBE_ROWS, self.engine.max_work, self.engine.max_disk / (3 * BYTES_PER_ROW))
            if self.spent + work > allowance and (self.doubtful or work > 4 * expected):
                self._decide(index)
            self.spent += work
        if self.engine.progress is not None:
            self.engine.progress(self.done / self.total, description)
        self.done += self.prices[index]

    def _decide(self, start: int) -> None:
        for statement in self.statements[start:]:
            for step in statement.steps:
                if not isinstance(step, Pick):
                    self.network.estimate(step)
        self.doubtful = False
        if excess := self._excess(start):
            worst = max(
                (step for s in self.statements[start:] for step in s.steps), key=lambda step: step.work
            )
            variables = self.network.named(worst.cluster)
            raise TooLarge(
                f"{excess}. The largest step joins about {worst.work:.1e} rows on {len(variables)} "
                f"variables: {listing(variables, 40)}. Observe some of them, or raise the budget",
                variables,
            )

    def _excess(self, start: int) -> str | None:
        statements = self.statements[start:]
        work = self.spent + sum(step.work for statement in statements for step in statement.steps)
        if work > self.engine.max_work:
            return f"the plan joins about {work:.1e} rows, and max_work is {self.engine.max_work:.1e}"
        if (held := peak_bytes(statements, self.kept)) > (room := self.engine.max_disk):
            return f"the plan holds about {held / 1e9:.3g} GB of tables, and max_disk is {room / 1e9:.3g} GB"
        return None
