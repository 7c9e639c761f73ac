"""What the verbs need from a run, whether it goes to an engine or into a script."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from sqlve.compiler.algebra.numbers import Numbers
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps.catalog import Catalog
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.views import View, converted, flat
from sqlve.planning.steps import Leaf, Relation


class Run(ABC):
    """`numbers` is the form that holds every value of the task, and the one that answers are read from."""

    keeps_order = False
    """Whether the rows of a subquery are known to stay in its order."""

    def __init__(self, catalog: Catalog, layout: Layout, numbers: Numbers) -> None:
        self.catalog = catalog
        self.layout = layout
        self.network = layout.network
        self.numbers = numbers

    @abstractmethod
    def supply(self, leaf: Leaf, view: View) -> None:
        """Let a query in this run's layout be the rows of a leaf that has no table. It may be read often."""

    @abstractmethod
    def compute(self, targets: Iterable[Relation]) -> None:
        """Run the steps that the targets need. Only the targets can be read afterwards."""

    @abstractmethod
    def view(self, relation: Relation) -> View:
        """A leaf or a computed relation, as it is stored."""

    @abstractmethod
    def store(self, query: Expr, name: str, comment: str) -> Expr:
        """A new table with the query's rows."""

    @abstractmethod
    def append(self, table: Expr, query: Expr, comment: str) -> None: ...

    @abstractmethod
    def discard(self, tables: Sequence[Expr]) -> None: ...

    @abstractmethod
    def require_rows(self, query: Expr) -> None:
        """Fail if the query has no rows, because then no assignment is left."""

    @abstractmethod
    def refuse(self, query: Expr, message: str) -> None:
        """Fail if the query has rows."""

    def require(self, relation: Relation) -> None:
        self.require_rows(self.rows(relation).query)

    def size(self, relation: Relation) -> float:
        """The rows of a relation, as far as the run knows."""
        return relation.rows

    def integer_type(self, view: View) -> str:
        """A SQL type for the counts of a relation."""
        return self.numbers.type

    def rows(self, relation: Relation) -> View:
        """A relation with a row for each key, and values in the form `numbers`."""
        return converted(flat(self.view(relation), self.layout), self.numbers, self.layout)
