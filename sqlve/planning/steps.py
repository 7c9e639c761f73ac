"""The nodes of a plan: leaves that hold factors, and steps that combine and marginalize them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias, cast

from sqlve.model import Factor, Kind, Rows
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.rows import Number

Scope: TypeAlias = frozenset[int]


class Op(Enum):
    """How a step removes the variables that it does not keep."""

    __hash__ = object.__hash__  # Enum's own runs in Python

    SUM = "sum"
    MAX = "max"
    MIN = "min"
    RESTRICT = "restrict"  # removes none, and its second input only says which rows exist


@dataclass(eq=False)
class Bound:
    """A factor's table that the engine has checked and profiled. It may serve many leaves."""

    factor: Factor
    rows: int
    least: Number = 0
    most: Number = 0
    """`least` and `most` bound the values of the rows that are not ruled out."""
    repeats: bool = False
    """Whether a key is listed twice."""
    decimals: int | None = None
    """The decimal places of exact costs; None for doubles."""


@dataclass(eq=False)
class Stage:
    """The origin of one conditional table among those that stand for a factor."""

    factor: Factor
    child: int

    def __str__(self) -> str:
        return f"{self.factor}"


class Relation:
    """A function of `scope`, stored as the rows where it is not zero. `rows` estimates how many."""

    __slots__ = ("rows", "scope")
    scope: Scope
    rows: float
    inputs: tuple["Relation", ...] = ()
    is_filter = False
    inline = False


class Leaf(Relation):
    """A factor, an observation, or (with no table) all the states of one variable.

    `variables` go with the table's columns; the observed ones among them are not in `scope`.
    `absent` is the value of an unlisted row, or None if such rows are ruled out. `measure` says what
    the table's values are, and they count only if `weighted`.
    """

    __slots__ = ("absent", "child", "in_place", "measure", "origin", "table", "variables", "weighted")

    def __init__(
        self,
        origin: object,
        variables: tuple[int, ...],
        table: Rows | Bound | Predicate | None,
        measure: Kind | None = None,
        absent: Number | None = None,
        child: int | None = None,
    ) -> None:
        self.origin = origin
        self.variables = variables
        self.table = table
        self.measure = measure
        self.weighted = measure is not None
        self.absent = absent
        self.child = child
        self.in_place = not isinstance(table, Rows)  # read by the engine as it is, never rewritten here
        self.scope = frozenset(variables)
        self.rows = len(table) if isinstance(table, Rows) else table.rows if isinstance(table, Bound) else 1

    @property
    def is_filter(self) -> bool:  # type: ignore[override]
        """A filter has no rows of its own. It tests or weighs the rows of the other inputs."""
        return self.absent is not None or isinstance(self.table, Predicate)

    @property
    def factor(self) -> Factor | None:
        """The factor that it is, or is a part of."""
        origin = self.origin.factor if isinstance(self.origin, Stage) else self.origin
        return origin if isinstance(origin, Factor) else None

    def with_rows(self, variables: tuple[int, ...], table: Rows, absent: Number | None = None) -> "Leaf":
        """A leaf for the same factor with other rows."""
        leaf = Leaf(self.origin, variables, table, self.measure, absent)
        leaf.weighted = self.weighted and table.values is not None
        return leaf


class Step(Relation):
    """Join the inputs, combine their values, and keep `scope`. `work` estimates the joined rows.

    A step that is `inline` is not stored: it is a subquery of the one step that reads it. A step's
    result is needed only where it matches `within`, if that is set.
    """

    __slots__ = ("cluster", "inline", "inputs", "op", "swept", "within", "work")

    def __init__(self, op: Op, inputs: tuple[Relation, ...], cluster: Scope, scope: Scope) -> None:
        self.op = op
        self.inputs = inputs
        self.cluster = cluster
        self.scope = scope
        self.rows = self.work = 1.0
        self.inline = False
        self.swept = False  # whether it counts on being far sparser than its estimate
        self.within: Relation | None = None

    @property
    def needs(self) -> tuple[Relation, ...]:
        return self.inputs if self.within is None else (*self.inputs, self.within)


class Pick(Step):
    """The best row of a step's join among those that agree with an earlier pick on the step's scope."""

    __slots__ = ("given", "on")

    def __init__(self, step: Step, given: "Pick | None") -> None:
        super().__init__(step.op, step.inputs, step.cluster, step.cluster)
        self.on = step.scope
        self.given = given if step.scope else None
        self.work = max(step.work / max(step.rows, 1), *(relation.rows for relation in step.inputs))

    @property
    def needs(self) -> tuple[Relation, ...]:
        return self.inputs if self.given is None else (*self.inputs, self.given)


def postorder(roots: Iterable[Relation], done: Iterable[Relation] = ()) -> list[Relation]:
    """What the roots need and is not `done`, each after its inputs. Plans are too deep to recurse."""
    seen, order = set(done), []
    stack: list[Relation | None] = [*reversed(list(roots))]
    while stack:
        relation = stack.pop()
        if relation is None:  # marks that the inputs of the step beneath it are finished
            order.append(cast(Relation, stack.pop()))
        elif relation not in seen:
            seen.add(relation)
            if isinstance(relation, Step):
                stack += (relation, None, *relation.needs[::-1])
            else:
                order.append(relation)
    return order


def steps_of(relations: Sequence[Relation]) -> list[Step]:
    return [relation for relation in relations if isinstance(relation, Step)]
