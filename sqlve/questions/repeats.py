"""A model in memory that is asked again and again is answered by a prepared circuit.

A circuit only ever gives answers. Where it has none, the question goes the usual way, and so do all errors.
"""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlve.circuits.prepared_circuit import Posteriors, PreparedCircuit, Variables
from sqlve.circuits.unroll import Overgrown
from sqlve.compiler.sql.dialects import DUCKDB
from sqlve.engines import Engine, Scratch, engine_for
from sqlve.errors import SqlveError
from sqlve.model import Model
from sqlve.model.evidence import Observation
from sqlve.planning.steps import Leaf
from sqlve.runtime.problem import Order, is_auto
from sqlve.sources.binding import Binding

MOST_CIRCUITS = 32  # for each engine, counting those that are not yet worth preparing
MOST_OBSERVATIONS = 2048  # for each circuit
GATES_PER_QUESTION = 4000  # as many as can be made in the time that a small question takes
MOST_GATES = 128_000


@dataclass
class _Demand:
    """How often a circuit would have served. It is tried when that is `due`, and then at each doubling."""

    due: int
    questions: int = 0
    circuit: PreparedCircuit | None = None
    observed: dict[object, Leaf] = field(default_factory=dict)


class _Demands:
    """Those of one engine that were met last."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._latest: OrderedDict[object, _Demand] = OrderedDict()

    def of(self, model: Model, joint: Variables, due: int) -> _Demand:
        key = weakref.ref(model), joint  # a dead reference equals no other
        with self.lock:
            demand = self._latest.setdefault(key, _Demand(due))
            self._latest.move_to_end(key)
            if len(self._latest) > MOST_CIRCUITS:
                self._latest.popitem(last=False)
        return demand


_demands: "weakref.WeakKeyDictionary[Engine, _Demands]" = weakref.WeakKeyDictionary()


def posteriors(
    model: Model, joint: Sequence[str], evidence: Sequence[Observation], target: Any, order: Order = "auto"
) -> Posteriors | None:
    """Count a question on a sum of weights, and answer it if a circuit can.

    The answer has the posterior of `joint`. If that is one variable or none, it has that of each variable.
    """
    # For any other target, the engine lasts for just this call.
    if not isinstance(target, Engine | None) or not is_auto(order):
        return None
    engine = engine_for(target)
    if engine.dialect is not DUCKDB or not engine.tuning.repeats or None in model.aligned:
        return None
    variables = tuple(sorted(model.positions(joint))) if len(joint) > 1 else ()
    demands = _demands.get(engine) or _demands.setdefault(engine, _Demands())
    demand = demands.of(model, variables, engine.tuning.repeats)
    with demands.lock:
        demand.questions += 1
        is_due = demand.questions == demand.due  # for one thread only
    try:
        engine.require_rows()
        if is_due:
            _prepare(demand, model, variables, engine)
        if demand.circuit is None or demand.circuit.gates > engine.max_work:
            return None
        engine.refuse_transaction()
        return demand.circuit.posteriors(engine, _leaves(demand, model, evidence, engine))
    except SqlveError:
        return None


def _prepare(demand: _Demand, model: Model, joint: Variables, engine: Engine) -> None:
    most_gates = min(GATES_PER_QUESTION * demand.questions, MOST_GATES)
    try:
        if sum(len(rows) for rows in model.aligned if rows is not None) > most_gates:
            raise Overgrown
        with Scratch(engine) as scratch:
            demand.circuit = PreparedCircuit(Binding(model, scratch), joint, most_gates)
    except Overgrown:
        if most_gates < MOST_GATES:
            demand.due = 2 * demand.questions


def _leaves(demand: _Demand, model: Model, evidence: Sequence[Observation], engine: Engine) -> list[Leaf]:
    """Binding a model takes a good part of a circuit's time, so it is done only for a new observation."""
    keys = [(found, *map(type, found.states)) for found in evidence]  # equal states may be read differently
    known = demand.observed
    if new := [(key, found) for key, found in zip(keys, evidence) if key not in known]:
        with Scratch(engine) as scratch:
            binding = Binding(model, scratch)
            known = known | {key: binding.observe(found) for key, found in new}
        demand.observed = known if len(known) <= MOST_OBSERVATIONS else {}
    return [known[key] for key in keys]
