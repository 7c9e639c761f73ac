"""Evaluate a batch with every variable as a lane: plain arithmetic on each row, and no GROUP BY."""

from collections.abc import Sequence
from dataclasses import replace

from sqlve.circuits.batch import Batch
from sqlve.circuits.gates import Circuit, reached
from sqlve.circuits.projections import Stack, completion_column, probability_column
from sqlve.circuits.row_tree import RowPrices, row_tree
from sqlve.circuits.stored_constants import as_constants
from sqlve.circuits.unroll import Maxima, Overgrown, Sums
from sqlve.compiler.algebra.semirings import Weights
from sqlve.compiler.sql.syntax import Expr, column, columns, fill, literal, select
from sqlve.planning.network import Domain, Network, unit
from sqlve.planning.passes import Downward
from sqlve.planning.steps import Leaf, Op, Relation
from sqlve.planning.trees import order_of
from sqlve.runtime.problem import Problem, Task, ordered

MOST_STATES = 4096


def pose(batch: Batch, task: Task, prices: RowPrices) -> tuple[Problem, dict[Leaf, int]]:
    """The tree, and the leaves that stand for columns. Raises `Overgrown` if a table is too large."""
    elimination = replace(batch.elimination(task), on_vast=_give_up)
    network = elimination.network
    if any(
        (domain.columns and not batch.live) or not domain.coded or domain.size > MOST_STATES
        for domain in _domains(network)
    ):
        raise Overgrown
    if stored := [leaf for leaf in network.leaves if leaf.in_place or leaf.is_filter]:
        if not (batch.live and batch.is_normalized and prices.most_gates):
            raise Overgrown
        at_hand = [leaf for leaf in network.leaves if not (leaf.in_place or leaf.is_filter)]
        network.leaves = at_hand + as_constants(stored, network, batch.binding)
    observed = {network.states_of(variable): variable for variable in batch.observed}
    for leaf, variable in observed.items():
        leaf.origin = f"the column of {network.names[variable]}"
    network.leaves = [*network.leaves, *observed] or [unit()]
    if isinstance(batch.order, str) and batch.order == "auto":
        root = row_tree(elimination, observed, prices)
        order = order_of(root, network, elimination.inner)
    else:
        order, root = ordered(batch.binding.model, elimination, task, batch.order)
    return Problem(batch.binding, batch.evidence, elimination, batch.arithmetic, order, root), observed


def _give_up(_: Relation) -> None:
    raise Overgrown


def _domains(network: Network) -> set[Domain]:
    return {network.domains[variable] for leaf in network.leaves for variable in leaf.scope}


class RowCircuit:
    """One circuit for the posteriors of `targets`, the row's probability and its best completion."""

    def __init__(self, batch: Batch, targets: Sequence[int], completed: Sequence[int], prices: RowPrices):
        if not batch.arithmetic.plain.adds_within_rows():
            raise Overgrown
        self.circuit = circuit = Circuit(batch.arithmetic)
        self.problem, observed = pose(batch, batch.summing(targets, targets[:1]), prices)
        network, root = self.problem.network, self.problem.root
        sums = Sums(circuit, network, observed, prices)
        self.outputs = {"log_z": circuit.made_safe(sums.total(root))}
        beliefs = dict.fromkeys(targets[:1], root) | Downward(root, network, Op.SUM).marginals(targets[1:])
        for variable, belief in beliefs.items():
            cells, total = sums.of(belief), sums.total(belief)
            for code in range(network.domains[variable].size):
                part = cells.get((code,), circuit.zero)
                found = circuit.share(part, total) if batch.is_normalized else part
                self.outputs[probability_column(variable, code)] = found

        if batch.is_normalized:
            alone = replace(batch, observed={}, order="auto")
            whole, _ = pose(alone, alone.summing(()), prices)
            everything = Sums(circuit, whole.network, {}, prices).total(whole.root)
            self.outputs["log_total"] = circuit.made_safe(everything)

        self.digits: dict[int, tuple[int, int]] = {}
        if completed:
            best, observed = pose(batch, Task(Op.MAX, Weights()), prices)
            maxima = Maxima(circuit, best.network, observed, prices, completed)
            for _, words in maxima.of(best.root).values():
                self.outputs |= {f"word{word}": gate for word, gate in words.items()}
            self.digits = {variable: maxima.digits.get(variable, (0, 1)) for variable in completed}
            for word, _ in self.digits.values():  # where no row is possible, nothing was chosen
                self.outputs.setdefault(f"word{word}", circuit.zero)

    def operations(self) -> int:
        """About how many each row takes."""
        return len(reached(list(self.outputs.values()), stop_at_look_ups=True))

    def answers(self, coded: Expr, carried: Sequence[str], stack: Stack) -> Expr:
        """The carried columns, `log_p`, which is NULL in an impossible row, and what was asked for."""
        network, stack.tables = self.problem.network, self.circuit.tables
        rows = stack.evaluate(self.outputs, stack.add(coded, "codes"), carried, network)
        cells = columns([*carried, *(name for name in self.outputs if name.startswith("p"))], "t")
        cells["log_p"] = fill("t.log_z - t.log_total" if "log_total" in self.outputs else "t.log_z")
        for variable, (word, place) in self.digits.items():
            code = fill(
                "(CAST(:word AS BIGINT) // :place) % :size",
                word=column(f"word{word}", "t"),
                place=place,
                size=network.domains[variable].size,
            )
            states = list(map(literal, self.problem.binding.states(network.names[variable], MOST_STATES)))
            cells[completion_column(variable)] = fill("LIST_EXTRACT([:all], :c + 1)", all=states, c=code)
        return stack.add(select(cells, rows), "answers")
