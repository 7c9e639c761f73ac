"""The table in the engine that all small relations share."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count

from sqlve.compiler.algebra.numbers import Numbers, Scaled
from sqlve.compiler.sql.syntax import literal
from sqlve.compiler.steps import levels
from sqlve.compiler.steps.catalog import RAW_COSTS, value_form
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.levels import ONE, Pool
from sqlve.compiler.steps.views import View
from sqlve.model import Kind
from sqlve.planning.network import unit
from sqlve.planning.steps import Leaf, Op, Relation
from sqlve.sources.live_catalog import LiveCatalog


class LivePool(Pool):
    """`number` says which relations are in the pool, or are about to be."""

    def __init__(self, catalog: LiveCatalog, layout: Layout, numbers: Numbers) -> None:
        super().__init__(literal(None), layout, numbers)
        self.catalog, self.scratch = catalog, catalog.scratch
        self.number: dict[Relation, int] = {}
        self._numbers = count(ONE)

    def accepts(self, variables: Iterable[int]) -> bool:
        return not self.layout.labelled or self.layout.labelled.keys().isdisjoint(variables)

    def enrol(self, relations: Iterable[Relation]) -> None:
        self.number.update(zip(relations, self._numbers))

    @contextmanager
    def filling(self) -> Iterator[None]:
        """If loading fails, forget what it enrolled, or a later step would read that as zero."""
        before = len(self.number)
        try:
            yield
        except BaseException:
            while len(self.number) > before:
                self.number.popitem()
            self._numbers = self._numbers if before else count(ONE)
            raise

    def load(self, leaves: list[Leaf]) -> None:
        """Bring in tables from memory, with one statement for weights and one for costs."""
        costs = [leaf for leaf in leaves if leaf.weighted and leaf.measure is Kind.COSTS]
        if costs and any(leaf.weighted and leaf.measure is Kind.WEIGHTS for leaf in leaves):
            self._load(costs, RAW_COSTS)
            self._load([leaf for leaf in leaves if leaf not in self.number], Scaled())
        else:
            self._load(leaves, RAW_COSTS if costs else Scaled())

    def _load(self, leaves: list[Leaf], raw: Numbers) -> None:
        first = not self.number
        leaves = [unit(), *leaves] if first else leaves
        if not leaves:
            return
        self.enrol(leaves)
        with self.scratch.exposing(levels.cells_table(leaves, self.number, self.layout)) as cells:
            if first:
                self.cells = self.scratch.create(self.loaded(cells, raw), "loading the factors")
            else:
                self.scratch.append(self.cells, self.loaded(cells, raw), "loading the factors")

    def add(self, relation: Relation, view: View, step: str) -> int:
        if relation not in self.number:
            self.enrol([relation])
        return self.scratch.append(self.cells, self.rows_of(self.number[relation], view), step)

    def bring(self, relations: Collection[Relation], view: Callable[[Relation], View]) -> None:
        """Copy in those of some leaves and computed relations that are not here yet."""
        self._copy_shared(relation for relation in relations if relation not in self.number)
        for relation in relations:
            if relation not in self.number:
                self.add(relation, view(relation), "loading a table")

    def _copy_shared(self, relations: Iterable[Relation]) -> None:
        """Bring in the leaves that read one table in the same way, with a statement for each table."""
        network = self.layout.network
        groups: dict[object, list[Leaf]] = {}
        for leaf in relations:
            if not isinstance(leaf, Leaf) or leaf.table is None:
                continue
            if self.accepts(leaf.variables) and network.live.keys().isdisjoint(leaf.scope):
                key = (leaf.table, leaf.weighted, *[variable in leaf.scope for variable in leaf.variables])
                groups.setdefault(key, []).append(leaf)
        for leaves in (group for group in groups.values() if len(group) > 1):
            self.enrol(leaves)
            names = [*(f"c{index}" for index in range(len(leaves[0].variables))), "v"]
            rows = self.catalog.table(leaves[0], network, names)
            with self.scratch.exposing(levels.uses_table(leaves, self.number, self.layout)) as uses:
                query = self.shared(leaves[0], rows, uses, value_form(leaves[0])[0])
                self.scratch.append(self.cells, query, "loading a table")

    def measure(self, views: Mapping[Relation, View]) -> None:
        """Learn the rows and the range of some relations, with one statement."""
        query = self.summary([self.number[relation] for relation in views])
        found = {number: facts for number, *facts in self.scratch.engine.run(query, "measuring small tables")}
        for relation, view in views.items():
            view.rows, view.low, view.high = found.get(self.number[relation], (0, 0.0, 0.0))
            view.measured = True
            view.sparse = view.rows < self.layout.network.cells(view.scope)

    def add_up(self, parts: Mapping[Relation, Sequence[Relation]], op: Op) -> None:
        """Make each relation the sum, under `op`, of its parts."""
        self.enrol(parts)
        pairs = [(self.number[whole], self.number[part]) for whole, found in parts.items() for part in found]
        with self.scratch.exposing(dict(zip(("f", "part"), zip(*pairs)))) as mapping:
            self.scratch.append(self.cells, self.sums(mapping, op), "adding up the slices")

    def retain(self, relations: Collection[Relation]) -> None:
        """Delete the other relations, once they are the greater part."""
        dead = [r for r, number in self.number.items() if r not in relations and number != ONE]
        if 2 * len(dead) > len(self.number):
            for relation in dead:
                del self.number[relation]
            with self.scratch.exposing({"f": list(self.number.values())}) as numbers:
                self.scratch.engine.run(self.cut_to(numbers), "freeing old messages")
