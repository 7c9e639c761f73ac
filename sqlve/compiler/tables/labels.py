"""A column of a user's table as labels. This is the rule of `model.labels`, in SQL."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from sqlglot import exp

from sqlve.compiler.sql.syntax import Expr, bytewise, call, cast, equal, fill, is_nan, literal, select
from sqlve.model import State
from sqlve.model.labels import INSTANT, MOST_DIGITS, WHOLE_DOUBLES, LabelType, plain

UNKNOWN = -1
CASELESS = "CITEXT"  # the type of text that its engine compares more loosely than by its bytes

_DOUBLE = LabelType("number", None)
_TYPE_CLASSES = {
    "number": r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|(DECIMAL|NUMERIC).*",
    "float": r"FLOAT|DOUBLE",
    "boolean": r"BOOLEAN",
    INSTANT: r"TIMESTAMP.*(TZ|ZONE).*",
    "timestamp": r"TIMESTAMP.*",
    "date": r"DATE",
}
_TYPES = {
    "text": "VARCHAR",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    INSTANT: "TIMESTAMPTZ",
}
_TRUTHS = {True: ("true", "t", "1"), False: ("false", "f", "0")}

# Text is cast only if it matches, since casts round, and on PostgreSQL they fail.
_LEAP_YEAR = "[1-9][0-9](0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00"
_DAY = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_DATE = f"([1-9][0-9]{{3}}-({_DAY})|({_LEAP_YEAR})-02-29)"
_TIME = "[ T]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?"
_SPELLINGS = {
    "date": _DATE,
    "timestamp": f"{_DATE}({_TIME})?",
    INSTANT: f"{_DATE}{_TIME}(Z|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)",
}
_DOUBLE_SPELLING = (
    "[+-]?(([0-9]{1,99}[.]?|[0-9]{0,99}[.][0-9]{1,99})([eE][+-]?0?[0-9]{1,2})?"
    "|[1-9]([.][0-9]{0,99})?[eE][+-]?([12][0-9]{2}|30[0-7]))"
)


def type_class_of(kind: str) -> str:
    """The type class of a column's labels, with "float" apart from other numbers. Other types are text."""
    matches = (name for name, pattern in _TYPE_CLASSES.items() if re.fullmatch(pattern, kind))
    return "text" if kind.endswith("]") else next(matches, "text")


def sql_type(labels: LabelType) -> str:
    if labels.type_class != "number":
        return _TYPES[labels.type_class]
    return "DOUBLE" if labels.places is None else f"DECIMAL({MOST_DIGITS}, {labels.places})"


@dataclass(frozen=True)
class LabelColumn:
    """`type` is the column's, as DuckDB would call it, and `type_class` is `type_class_of` that."""

    cell: Expr
    type: str
    type_class: str

    @property
    def holds(self) -> LabelType:
        if self.type_class == "float":
            return _DOUBLE
        if self.type_class == "number":
            return LabelType("number", int(self.type.partition(",")[2].rstrip(")") or 0))
        return LabelType(self.type_class)

    @property
    def is_caseless(self) -> bool:
        return self.type == CASELESS or " COLLATE " in self.type

    @property
    def key(self) -> Expr:
        """The cell in a form that is equal only where the labels are."""
        if self.type_class != "text" or self.type == "VARCHAR":
            return self.cell
        return bytewise(self.cell) if self.is_caseless else cast(self.cell, "VARCHAR")

    @property
    def label(self) -> Expr:
        """The cell as a label of its own type. NaN is a gap, as pandas has it."""
        return self._unless_nan(self._double) if self.type_class == "float" else self.key

    @property
    def missing(self) -> Expr:
        return fill(
            ":cell IS NULL", cell=self._unless_nan(self.cell) if self.type_class == "float" else self.cell
        )

    def _unless_nan(self, value: Expr) -> Expr:
        return fill("CASE WHEN NOT :is_nan THEN :v END", is_nan=is_nan(cast(self.cell, "DOUBLE")), v=value)

    @property
    def _double(self) -> Expr:
        """Adding zero turns -0.0 into 0.0."""
        is_direct = self.type == "DOUBLE" or self.holds.places == 0
        number = cast(self.cell, "DOUBLE") if is_direct else _by_text(self.cell, _DOUBLE)
        return fill(":number + 0e0", number=number) if self.type_class == "float" else number

    def conformed(self, wanted: LabelType) -> tuple[Expr, Expr | None]:
        """The cell as a label of another type of its type class, and the condition that this changes it."""
        own, cell = self.holds, self.cell
        if "_NS" in self.type:
            rounded = cast(cell, sql_type(wanted))
            return rounded, fill(":cell <> :rounded", cell=cell, rounded=rounded)
        if own.type_class != "number":
            return self.key, None
        if wanted == _DOUBLE:
            return self._double, self._is_no_double()
        if own == _DOUBLE:
            value = _fitted(self._double, wanted)
            same = equal(_by_text(value, _DOUBLE), self._double)
            return value, fill("NOT COALESCE(:same, FALSE)", same=same)
        if own == wanted and self.type != "UHUGEINT":  # which meets a signed integer as a double
            return cell, None
        widened = fill(
            "CASE WHEN :fits THEN :v END", fits=_fits(cell, wanted), v=cast(cell, sql_type(wanted))
        )
        value = widened if wanted.places else exp.TryCast(**cast(cell, "HUGEINT").args)
        return value, fill("NOT COALESCE(:value = :cell, FALSE)", value=value, cell=cell)

    def _is_no_double(self) -> Expr | None:
        if self.type_class == "float" or re.fullmatch(r"U?(TINYINT|SMALLINT|INTEGER)", self.type):
            return None
        if self.holds.places == 0:
            return fill("NOT :cell BETWEEN -:most AND :most", cell=self.cell, most=WHOLE_DOUBLES)
        back = _fitted(self._double, self.holds)
        return fill("NOT COALESCE(:back = :cell, FALSE)", back=back, cell=self.cell)

    def read_as(self, wanted: LabelType) -> Expr:
        """The cell as a label of any type, or NULL if it spells none."""
        own = self.holds.type_class
        if own == wanted.type_class:
            value, changed = self.conformed(wanted)
            return value if changed is None else fill("CASE WHEN NOT :c THEN :v END", c=changed, v=value)
        if (own, wanted.type_class) == ("boolean", "number"):
            return cast(self.cell, "INT")
        if (own, wanted.type_class) == ("number", "boolean"):
            return fill("CASE :x WHEN 1 THEN TRUE WHEN 0 THEN FALSE END", x=self.label)
        if {own, wanted.type_class} == {"date", "timestamp"}:
            return cast(self.cell, "TIMESTAMP")
        text = self.label if own == "text" else cast(self.label, "VARCHAR")
        return text if wanted.type_class == "text" else _parsed(text, wanted)

    def spellings(self, states: Sequence[State]) -> tuple[Expr, dict[State, int]]:
        """What to compare, and the code that goes with each value of it."""
        wanted = LabelType.of(states)
        if self.type_class == "text":
            if words := _words(states):
                return call("LOWER", self.label) if wanted.type_class == "boolean" else self.label, words
            return self.read_as(wanted), {state: code for code, state in enumerate(states)}
        # The states take the column's type, which costs nothing for each row.
        codes: dict[State, int] = {}
        for code, state in enumerate(states):
            if (value := self._stored(self.holds.read(state))) is not None:
                codes.setdefault(value, code)
        return cast(self.cell, "DOUBLE") if self.type_class == "float" else self.cell, codes

    def _stored(self, label: State) -> State:
        """What the column has where it has this label, or None if it cannot have it."""
        if label is None or self.type != "FLOAT":
            return label
        with np.errstate(over="ignore", under="ignore"):
            single = np.float32(label)
        return float(single) if plain(single) == label else None

    def coded(self, value: Expr, codes: dict[State, int]) -> Expr:
        """0 for a gap, one more than the code of a state, and `UNKNOWN` for anything else."""
        cases = [exp.If(this=self.missing, true=literal(0))]
        cases += [exp.If(this=equal(value, literal(s)), true=literal(code + 1)) for s, code in codes.items()]
        return exp.Case(ifs=cases, default=literal(UNKNOWN))


def ignore_case(cells: Sequence[Expr], rows: Expr) -> Expr:
    """Whether each column of text has a collation that ignores case or accents. No row is read."""
    template = "COALESCE(ANY_VALUE(:cell), 'é') IN ('É', 'e')"
    tests = {f"c{index}": fill(template, cell=cell) for index, cell in enumerate(cells)}
    return select(tests, rows, where=[exp.false()])


def _by_text(number: Expr, wanted: LabelType) -> Expr:
    """A direct cast would keep the binary fraction, not the decimal that it stands for."""
    return cast(cast(number, "VARCHAR"), sql_type(wanted))


def _fits(number: Expr, wanted: LabelType) -> Expr:
    limit = 0.99 * 10.0 ** (MOST_DIGITS - (wanted.places or 0))
    return fill("ABS(:number) < :limit", number=cast(number, "DOUBLE"), limit=limit)


def _fitted(double: Expr, wanted: LabelType) -> Expr:
    return fill("CASE WHEN :fits THEN :v END", fits=_fits(double, wanted), v=_by_text(double, wanted))


def _parsed(text: Expr, wanted: LabelType) -> Expr:
    if wanted.type_class == "boolean":
        words = [(literal(word), literal(truth)) for truth, listed in _TRUTHS.items() for word in listed]
        return exp.Case(
            this=call("LOWER", text), ifs=[exp.If(this=word, true=truth) for word, truth in words]
        )
    if wanted.type_class != "number":
        pattern = _SPELLINGS[wanted.type_class]
    elif wanted.places is None:
        pattern = _DOUBLE_SPELLING
    else:
        most = max(MOST_DIGITS - wanted.places, 0)
        whole, fraction = f"0*[0-9]{{0,{most}}}", f"[0-9]{{0,{wanted.places}}}0*"
        pattern = f"[+-]?{whole}([.]{fraction})?"
    tests = [f"^({pattern})$", "[0-9]"]
    spelled, has_digit = (exp.RegexpLike(this=text, expression=literal(test)) for test in tests)
    value = cast(text, sql_type(wanted))
    return fill(
        "CASE WHEN :spelled AND :has_digit THEN :v END", spelled=spelled, has_digit=has_digit, v=value
    )


def _words(states: Sequence[State]) -> dict[State, int]:
    """The usual spellings of states that have few. Comparing with them is quicker than parsing."""
    kinds = set(map(type, states))
    if kinds == {bool}:
        return {word: code for code, state in enumerate(states) for word in _TRUTHS[state]}
    suffixes = ("", ".0") if kinds == {int} else ("",) if kinds == {date} else ()
    return {f"{state}{suffix}": code for suffix in suffixes for code, state in enumerate(states)}
