"""The arithmetic of each task, and the guard that keeps a step's values within range."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import log

from sqlglot import exp
from sqlglot.errors import SqlglotError

from sqlve.compiler.algebra.digits import Digits
from sqlve.compiler.algebra.numbers import Integers, Logs, Numbers, Scaled
from sqlve.compiler.algebra.user_semiring import Custom
from sqlve.compiler.sql.translate_predicates import portable
from sqlve.compiler.steps.views import UNIT, View
from sqlve.errors import InputError
from sqlve.model.arguments import as_text
from sqlve.model.expressions.predicate import Predicate
from sqlve.planning.steps import Op

LOG_RANGE = 690.0  # doubles keep full precision within exp(-708) and exp(709)
_DOUBLES = Scaled()


@dataclass(frozen=True)
class Arithmetic:
    """`safe` holds any value of the task, and `exported` is what a script uses."""

    safe: Numbers
    exported: Numbers

    @property
    def plain(self) -> Numbers:
        """The form in which a factor's numbers stand for themselves."""
        return self.safe

    def within(self, low: float, high: float) -> Numbers:
        """The fastest form for values whose logarithms lie between two bounds."""
        return self.safe

    def fit(self, op: Op, inputs: Sequence[View], terms: float) -> tuple[list[Numbers], Numbers] | None:
        """Fast forms for a step's inputs and result, if their bounds prove that a sum of `terms` fits."""
        return [self.safe] * len(inputs), self.safe


@dataclass(frozen=True)
class Weights(Arithmetic):
    """Sums run on scaled doubles where the range allows and on logs elsewhere. Maxima run on logs."""

    safe: Numbers = field(default_factory=Logs)
    exported: Numbers = field(default_factory=Logs)

    @property
    def plain(self) -> Numbers:
        return _DOUBLES

    def within(self, low: float, high: float) -> Numbers:
        return _DOUBLES if low >= -LOG_RANGE and high <= LOG_RANGE else self.safe

    def fit(self, op: Op, inputs: Sequence[View], terms: float) -> tuple[list[Numbers], Numbers] | None:
        if op is Op.MAX:
            return super().fit(op, inputs, terms)
        room = LOG_RANGE - log(terms)
        if not sum(view.high - view.low for view in inputs) / 2 <= room:
            return None
        scales = [
            view.numbers.scale if isinstance(view.numbers, Scaled) else _middle(view) for view in inputs
        ]
        # Rescaling costs a product for each value, so the smallest inputs go first.
        for index in sorted(range(len(inputs)), key=lambda index: inputs[index].rows):
            if sum(max(v.high - scale, scale - v.low) for v, scale in zip(inputs, scales)) <= room:
                break
            if abs(scales[index] - _middle(inputs[index])) > LOG_RANGE:
                return None
            scales[index] = _middle(inputs[index])
        return [Scaled(scale=scale) for scale in scales], Scaled(scale=sum(scales))


def _middle(view: View) -> float:
    return 0.0 if view.numbers == UNIT else float(round((view.low + view.high) / 2))


@dataclass(frozen=True)
class Counts(Arithmetic):
    """Native integers while a bound allows, and digits beyond."""

    safe: Numbers = field(default_factory=Digits)
    exported: Numbers = field(default_factory=lambda: Integers("HUGEINT"))

    def fit(self, op: Op, inputs: Sequence[View], terms: float) -> tuple[list[Numbers], Numbers] | None:
        # The test for a row of zeros adds up its lanes.
        most = sum(view.high for view in inputs) + log(terms) + log(1024)
        for kind, limit in ("BIGINT", 2**62), ("HUGEINT", Digits.BASE**3):
            if most < log(limit) and (kind == "BIGINT" or all(view.measured for view in inputs)):
                return [Integers(kind)] * len(inputs), Integers(kind)
        return None


@dataclass(frozen=True)
class Semiring:
    """A commutative semiring in SQL. Its zero is an absent row.

    `marginalize` names an aggregate, `combine` is an expression in `a` and `b` that distributes over
    it, and `one` is the neutral value of `combine`. This one finds the widest bottleneck:

    >>> Semiring(marginalize="MAX", combine="LEAST(a, b)", one=float("inf")).type
    'DOUBLE'
    """

    marginalize: str
    combine: str
    one: object = 1
    type: str = "DOUBLE"

    def __post_init__(self) -> None:
        for name in "marginalize", "combine", "type":
            as_text(getattr(self, name), name)
        if not re.fullmatch(r"\w+", self.marginalize):
            raise InputError(f"marginalize must be the name of an aggregate, not {self.marginalize!r}")
        if not _is_type(self.type):
            raise InputError(f"type must be a SQL type, not {self.type!r}")
        if {name.lower() for name in Predicate.parse(self.combine).variables} != {"a", "b"}:
            raise InputError(f"combine must be an expression in a and b, not {self.combine!r}")

    def arithmetic(self) -> Arithmetic:
        parsed = Predicate.parse(self.combine)
        types = dict.fromkeys(parsed.variables, self.type)
        combine = portable(parsed.condition, types, self.type, "the semiring's combine")
        numbers = Custom(self.type, self.one, self.marginalize.upper(), combine)
        return Arithmetic(numbers, numbers)


def _is_type(text: str) -> bool:
    try:
        exp.DataType.build(text, dialect="duckdb")
    except SqlglotError:
        return False
    return re.fullmatch(r"[A-Za-z ]+(\(\d+(, ?\d+)?\))?", text) is not None
