"""A call reads one state of the user's tables, and starts again from copies if the engine loses that."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlve.engines import Scratch, engine_for
from sqlve.errors import SqlveError
from sqlve.model import Model
from sqlve.sources.binding import Binding
from sqlve.sources.live_catalog import LiveCatalog
from sqlve.sources.records import Records

T = TypeVar("T")


@dataclass(frozen=True)
class Attempt:
    """Data frames are lent to the engine until `exposed` closes."""

    scratch: Scratch
    exposed: ExitStack
    from_copies: bool

    def bind(self, model: Model) -> Binding:
        """These are the last of the user's tables that the call opens."""
        catalog = LiveCatalog(self.scratch, model.factors, copies_all=self.from_copies)
        binding = Binding(model, self.scratch, catalog)
        self.let_go()
        return binding

    def open(self, records: Records, needed: list[str]) -> None:
        records.open(needed, self.exposed)
        if self.from_copies:
            records.detach()

    def let_go(self) -> None:
        """All of the user's tables are open. Copies need no snapshot."""
        if self.from_copies:
            self.scratch.unpin()


def attempt(engine: Any, work: Callable[[Attempt], T], only_plans: bool = False) -> T:
    """Do the work of one call. It may be started twice, so it must not use up its arguments."""
    engine = engine_for(engine)
    if not only_plans:
        engine.require_rows()
    with Scratch(engine) as scratch, ExitStack() as exposed:
        try:
            return work(Attempt(scratch, exposed, from_copies=False))
        except SqlveError:
            if not scratch.has_lost_snapshot:
                raise
    # Mostly, DuckDB ran out of memory in the transaction. Copies need none, so their plan can be sliced.
    with Scratch(engine) as scratch, ExitStack() as exposed:
        return work(Attempt(scratch, exposed, from_copies=True))
