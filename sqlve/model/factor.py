"""Factors: tables of weights, costs or permitted rows, and predicates."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import MAX_PREC, Decimal, localcontext
from enum import Enum
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sqlve.errors import InputError, listing
from sqlve.model import sources
from sqlve.model.arguments import as_choice, as_names, as_text, by_variable
from sqlve.model.expressions.predicate import Predicate
from sqlve.model.faults import EXAMPLES, Fault
from sqlve.model.kinds import noisy
from sqlve.model.kinds.rules import AllDifferent, Definition
from sqlve.model.kinds.structure import Choice, Structure
from sqlve.model.labels import State, plain
from sqlve.model.rows import Number, Rows, every_key, filled, group
from sqlve.model.sources import Stored
from sqlve.model.variable import declared_states
from sqlve.model.viewing import Viewable

Scope: TypeAlias = Sequence[str] | Mapping[str, str]
_VALUE = "value, unless it names a column,"


class Kind(Enum):
    WEIGHTS = "weights"
    COSTS = "costs"
    ALLOWED = "allowed"
    FORBIDDEN = "forbidden"
    WHERE = "where"
    DEFINE = "define"
    ALL_DIFFERENT = "all_different"
    NOISY_OR = "noisy_or"
    NOISY_MAX = "noisy_max"
    DECISION = "decision"
    UTILITIES = "utilities"


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Factor(Viewable):
    """A function of the variables in `scope`. Build one with a class method.

    A table in memory is copied and checked at once. A table in an engine is checked at each question.
    """

    kind: Kind
    source: Rows | Stored | Predicate | Structure
    scope: tuple[str, ...]
    columns: tuple[str, ...] = ()
    value: str | Number | None = None
    child: str | None = None
    default: Number | str | None = None
    duplicates: Literal["refuse", "sum"] = "refuse"
    unseen: Literal["refuse", "uniform"] = "refuse"
    name: str | None = None

    @classmethod
    def weights(
        cls,
        source: Any,
        scope: Scope,
        value: str | float = "p",
        child: str | None = None,
        default: float | str = 0,
        *,
        duplicates: Literal["refuse", "sum"] = "refuse",
        unseen: Literal["refuse", "uniform"] = "refuse",
        name: str | None = None,
    ) -> "Factor":
        """A table whose rows multiply the weight of an assignment. An absent row weighs `default`.

        `value` names a column, or is a number that every row weighs. With `child` it is that variable's
        conditional table, and `default` may name a column that gives the default for each combination
        of the parents.

        >>> Factor.weights({"rain": ["yes", "no"], "p": [0.2, 0.8]}, ["rain"], child="rain")
        <Factor P(rain)>
        """
        absent = default if isinstance(default, str) else float(finite_number(default, "default"))
        value = value if isinstance(value, str) else float(finite_number(value, _VALUE))
        return cls._table(
            Kind.WEIGHTS, source, scope, value=value, child=child, default=absent,
            duplicates=duplicates, unseen=unseen, name=name,
        )  # fmt: skip

    @classmethod
    def costs(
        cls,
        source: Any,
        scope: Scope,
        value: str | Number = "cost",
        default: Number | None = None,
        *,
        duplicates: Literal["refuse", "sum"] = "refuse",
        name: str | None = None,
    ) -> "Factor":
        """A table whose rows add to the cost. An absent row costs `default`, or is forbidden if None.

        >>> Factor.costs({"size": ["S", "L"], "cost": [3, 5]}, ["size"])
        <Factor costs(size)>
        """
        absent = None if default is None else finite_number(default, "default")
        value = value if isinstance(value, str) else finite_number(value, _VALUE)
        return cls._table(
            Kind.COSTS, source, scope, value=value, default=absent, duplicates=duplicates, name=name
        )

    @classmethod
    def allowed(cls, source: Any, scope: Scope, *, name: str | None = None) -> "Factor":
        """A constraint that permits the listed rows alone. They are a set, so a key may repeat.

        >>> Factor.allowed("fits", {"frame": "frame_id", "wheel": "wheel_id"})
        <Factor allowed(frame, wheel) from fits>
        """
        return cls._table(Kind.ALLOWED, source, scope, name=name)

    @classmethod
    def forbidden(cls, source: Any, scope: Scope, *, name: str | None = None) -> "Factor":
        """A constraint that permits all but the listed rows. A clause is one such row.

        >>> Factor.forbidden({"a": [False], "b": [False]}, ["a", "b"], name="a or b")
        <Factor a or b>
        """
        return cls._table(Kind.FORBIDDEN, source, scope, name=name)

    @classmethod
    def where(cls, predicate: str, *, name: str | None = None) -> "Factor":
        """A constraint that permits the assignments for which a SQL predicate is true.

        >>> Factor.where("a <> b OR c = 'x'").scope
        ('a', 'b', 'c')
        """
        parsed = Predicate.parse(as_text(predicate, "a predicate"))
        factor = cls(Kind.WHERE, parsed, parsed.variables, name=name)
        _check_arguments(factor)
        return factor

    @classmethod
    def define(cls, child: str, expression: str, *, name: str | None = None) -> "Factor":
        """A variable that is a SQL expression on others. Its states are the values that this can take.

        >>> Factor.define("total", "3 * a + b")
        <Factor total = 3 * a + b>
        """
        parsed = Predicate.parse(as_text(expression, "an expression"))
        return cls._node(Kind.DEFINE, Definition(parsed), parsed.variables, child, name)

    @classmethod
    def all_different(cls, variables: Sequence[str], *, name: str | None = None) -> "Factor":
        """A constraint that no two of the variables have the same state.

        >>> Factor.all_different(["a", "b", "c"])
        <Factor all_different(a, b, c)>
        """
        factor = cls(Kind.ALL_DIFFERENT, AllDifferent(), as_names(variables, "the variables"), name=name)
        _check_arguments(factor)
        return factor

    @classmethod
    def noisy_or(
        cls,
        child: str,
        causes: Mapping[str, float],
        leak: float = 0,
        states: Sequence[State] = (False, True),
        *,
        name: str | None = None,
    ) -> "Factor":
        """Each present cause makes the child present with its own chance. `states` are absent and present.

        >>> Factor.noisy_or("fever", {"flu": 0.8, "cold": 0.3}, leak=0.01)
        <Factor P(fever | flu, cold)>
        """
        return cls._node(Kind.NOISY_OR, noisy.noisy_or(child, causes, leak, states), causes, child, name)

    @classmethod
    def noisy_max(
        cls,
        child: str,
        states: Sequence[State],
        causes: Mapping[str, Mapping[State, Any]],
        leak: Any = None,
        *,
        name: str | None = None,
    ) -> "Factor":
        """The child is the greatest of its causes' effects, among `states` that ascend.

        `causes[parent][state]` is its distribution under that cause alone. Other states have no effect.

        >>> Factor.noisy_max("fever", ["none", "mild", "high"], {"flu": {"yes": [0.1, 0.3, 0.6]}})
        <Factor P(fever | flu)>
        """
        return cls._node(Kind.NOISY_MAX, noisy.noisy_max(child, states, causes, leak), causes, child, name)

    @classmethod
    def decision(cls, name: str, states: Sequence[State], knowing: Sequence[str] = ()) -> "Factor":
        """A choice, made knowing some variables and all that earlier decisions knew and chose.

        >>> Factor.decision("umbrella", ["take", "leave"], knowing=["forecast"])
        <Factor decision(umbrella | forecast)>
        """
        known = as_names(knowing, "knowing")
        return cls._node(Kind.DECISION, Choice(declared_states(name, states), len(known)), known, name)

    @classmethod
    def utilities(
        cls,
        source: Any,
        scope: Scope,
        value: str | float = "utility",
        *,
        duplicates: Literal["refuse", "sum"] = "refuse",
        name: str | None = None,
    ) -> "Factor":
        """A table whose rows add to the utility that `decide` maximizes. An absent row adds nothing.

        >>> Factor.utilities({"umbrella": ["take"], "utility": [-5]}, ["umbrella"])
        <Factor utilities(umbrella)>
        """
        value = value if isinstance(value, str) else float(finite_number(value, _VALUE))
        return cls._table(
            Kind.UTILITIES, source, scope, value=value, default=0.0, duplicates=duplicates, name=name
        )

    @classmethod
    def from_array(
        cls,
        states: Mapping[str, Sequence[State]],
        weights: ArrayLike,
        child: str | None = None,
        *,
        name: str | None = None,
    ) -> "Factor":
        """A dense table of weights with an axis for each variable of `states`, the last varying fastest.

        >>> Factor.from_array({"rain": ["yes", "no"], "wet": [1, 0]}, [[0.9, 0.1], [0.1, 0.9]], "wet")
        <Factor P(wet | rain)>
        """
        states = by_variable(states, "states")
        labels = tuple(declared_states(variable, listed) for variable, listed in states.items())
        shape = tuple(map(len, labels))
        try:
            values = np.array(weights, float)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"the weights on {listing(states)} are not an array of numbers: {error}"
            ) from None
        if values.shape not in (shape, (math.prod(shape),)):
            raise InputError(f"the weights on {listing(states)} have shape {values.shape}, not {shape}")
        rows = Rows(labels, every_key(shape), values.ravel())
        factor = cls(Kind.WEIGHTS, rows, tuple(states), child=child, default=0.0, name=name)
        _check_arguments(factor)
        factor._check_values(rows)
        return factor

    @classmethod
    def from_rows(cls, kind: Kind, scope: Sequence[str], rows: Rows, **options: Any) -> "Factor":
        """A factor on rows that are coded already, as a reader of model files has them."""
        if kind in (Kind.WEIGHTS, Kind.UTILITIES):
            options.setdefault("default", 0.0)
        factor = cls(kind, rows, tuple(scope), **options)
        _check_arguments(factor)
        return factor._holding(rows)

    def on(self, *variables: str) -> "Factor":
        """The same table on other variables. The rows are shared, not copied.

        >>> Factor.weights("moves", {"x0": "src", "x1": "dst"}, child="x1").on("x1", "x2")
        <Factor P(x2 | x1) from moves>
        """
        if self.kind in (Kind.WHERE, Kind.DEFINE) or len(variables) != len(self.scope):
            raise InputError(f"{self} is not a table on {len(variables)} variables")
        child = None if self.child is None else variables[self.scope.index(self.child)]
        moved = replace(self, scope=variables, child=child)
        _check_arguments(moved)
        return moved

    @property
    def parents(self) -> tuple[str, ...]:
        return tuple(variable for variable in self.scope if variable != self.child)

    @property
    def value_column(self) -> str | None:
        return self.value if isinstance(self.value, str) else None

    @property
    def bad_value(self) -> Fault:
        return {Kind.COSTS: Fault.BAD_COST, Kind.UTILITIES: Fault.BAD_UTILITY}.get(
            self.kind, Fault.BAD_WEIGHT
        )

    @property
    def has_weights(self) -> bool:
        return self.kind in (Kind.WEIGHTS, Kind.NOISY_OR, Kind.NOISY_MAX)

    @property
    def lists_states(self) -> bool:
        """Whether an absent row is ruled out, so that the table tells which states there are."""
        if self.kind is Kind.WEIGHTS:
            return self.default == 0
        return self.kind is Kind.ALLOWED or (self.kind is Kind.COSTS and self.default is None)

    @property
    def has_default(self) -> bool:
        """Whether some rows that the table does not list are permitted."""
        return not self.lists_states or self.unseen == "uniform"

    @property
    def title(self) -> str:
        """What errors and plans call it."""
        if self.name is not None:
            return self.name
        if isinstance(self.source, Predicate):
            return str(self.source)
        if isinstance(self.source, Definition):
            return f"{self.child} = {self.source.expression}"
        origin = f" from {self.source}" if isinstance(self.source, Stored) else ""
        if self.child is None:
            return f"{self.kind.value}({listing(self.scope)}){origin}"
        head = "decision" if self.kind is Kind.DECISION else "P"
        return f"{head}({self.child}{' | ' if self.parents else ''}{listing(self.parents)}){origin}"

    def __repr__(self) -> str:
        return f"<Factor {self}>"

    @classmethod
    def _node(
        cls, kind: Kind, source: Structure, parents: Any, child: str, name: str | None = None
    ) -> "Factor":
        named = parents.keys() if hasattr(parents, "keys") else parents
        factor = cls(kind, source, (*named, child), child=child, name=name)
        _check_arguments(factor)
        return factor

    @classmethod
    def _table(cls, kind: Kind, source: Any, scope: Scope, **options: Any) -> "Factor":
        variables = as_names(scope, "the scope")
        columns = tuple(scope.values()) if isinstance(scope, Mapping) else variables
        if not all(isinstance(column, str | int | np.integer) for column in columns):
            raise InputError(f"the scope must map each variable to the name of a column, not {scope!r}")
        stored = sources.stored(source)
        factor = cls(kind, stored or Rows((), every_key(())), variables, columns, **options)
        _check_arguments(factor)
        return factor if stored else factor._holding(factor._read(source))

    def _read(self, frame: Any) -> Rows:
        owner, exact = self.title, self.kind is Kind.COSTS
        numeric = [name for name in (self.value, self.default) if isinstance(name, str)]
        table = sources.arrow_columns(frame, [*self.columns, *numeric], owner)
        labels, codes = sources.encode(table, self.columns, owner)
        if not table:  # a constraint on no variables holds or not by whether its table has a row
            codes = np.empty((sources.row_count(frame), 0), np.int32)
        values = [sources.numbers(table[name], name, owner, exact) for name in numeric]
        if isinstance(self.value, Number):
            values.insert(0, filled(len(codes), self.value))
        return Rows(labels, codes, *values)

    def _check_values(self, rows: Rows) -> None:
        values = rows.values
        if values is None or values.dtype != float or not len(values):
            return
        lowest = 0.0 if self.kind is Kind.WEIGHTS else np.finfo(float).min
        if not (values.min() >= lowest and values.max() < math.inf):
            bad = np.flatnonzero(~((values >= lowest) & (values < math.inf)))[:EXAMPLES]
            examples = ((*rows.key(row), float(values[row])) for row in bad)
            raise self.bad_value.error(self, [*self.scope, self.value_column or "value"], examples)

    def _holding(self, rows: Rows) -> "Factor":
        """This factor on checked rows, each key once."""
        self._check_values(rows)
        if len(rows) > 1:
            first, number = group(rows.codes, rows.shape)
            if len(first) < len(rows):
                if rows.values is not None and self.duplicates != "sum":
                    twice = first[np.bincount(number) > 1][:EXAMPLES]
                    raise Fault.DUPLICATE.error(self, self.scope, map(rows.key, twice))
                values, rows = rows.values, rows.take(first)
                if values is not None:
                    # Python's integers cannot wrap around as NumPy's do.
                    sums = np.zeros(len(first), float if values.dtype == float else object)
                    with np.errstate(over="ignore"), localcontext(prec=MAX_PREC):
                        np.add.at(sums, number, values.astype(sums.dtype))
                    rows = replace(rows, values=sums)
                    self._check_values(rows)
        return self if rows is self.source else replace(self, source=rows)


def finite_number(value: object, name: str) -> Number:
    value = plain(value) if isinstance(value, np.generic) else value
    if not isinstance(value, Number) or not Decimal(value).is_finite() or math.isinf(Decimal(value)):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    return value


def _check_arguments(factor: Factor) -> None:
    if not all(isinstance(variable, str) for variable in factor.scope):
        raise InputError(f"the names of variables must be text, not {factor.scope!r}")
    for argument, given in ("name", factor.name), ("child", factor.child):
        if given is not None:
            as_text(given, argument)
    if len(set(factor.scope)) < len(factor.scope):
        raise InputError(f"{factor} has a variable twice in its scope")
    if isinstance(factor.value, str) and factor.value in factor.columns:
        raise InputError(f"{factor} uses column {factor.value!r} as a key and as its value; pass value=")
    if factor.child is not None and factor.child not in factor.scope:
        raise InputError(f"the child {factor.child!r} is not in the scope {listing(factor.scope)}")
    as_choice(factor.duplicates, "duplicates", ("refuse", "sum"))
    as_choice(factor.unseen, "unseen", ("refuse", "uniform"))
    if factor.child is None and (factor.unseen == "uniform" or isinstance(factor.default, str)):
        raise InputError(f"{factor} needs child= to have unseen parents or a column of defaults")
    for argument, number in ("default", factor.default), ("value", factor.value):
        if factor.kind is Kind.WEIGHTS and isinstance(number, float) and number < 0:
            raise InputError(f"{factor} has the negative {argument} {number}")
