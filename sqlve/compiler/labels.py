"""A column of a user's rows, read as the states of a variable whose type may be another."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from sqlglot import exp

from sqlve.compiler.syntax import Expr, call, cast, equal, fill, is_nan, literal
from sqlve.model import State
from sqlve.model.variable import family, parse_state

_TYPES = {"text": "VARCHAR", "boolean": "BOOLEAN", "date": "DATE", "timestamp": "TIMESTAMP"}
UNKNOWN = -1
_INTEGERS = tuple(
    f"{sign}{size}" for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
)
_FAMILIES = {
    "number": (*_INTEGERS, "DECIMAL"),
    "float": ("FLOAT", "DOUBLE"),
    "boolean": ("BOOLEAN",),
    "timestamp": ("TIMESTAMP",),
    "date": ("DATE",),
}


def family_of(kind: str) -> str:
    """The family of a column's labels. Those of any other type are read as text."""
    return next(
        (name for name, kinds in _FAMILIES.items() if kind.startswith(kinds) and not kind.endswith("]")),
        "text",
    )


@dataclass(frozen=True)
class LabelColumn:
    """`family` is that of the column's type, with "float" apart from other numbers."""

    cell: Expr
    type: str
    family: str

    @property
    def key(self) -> Expr:
        """The cell as a factor's key."""
        return cast(self.cell, "VARCHAR") if self.family == "text" and self.type != "VARCHAR" else self.cell

    @property
    def label(self) -> Expr:
        """The cell as its own family. NaN is a gap, as pandas has it."""
        if self.family == "float":
            number = cast(self.cell, "DOUBLE")
            return fill("CASE WHEN NOT :is_nan THEN :number END", is_nan=is_nan(number), number=number)
        return self.key

    @property
    def missing(self) -> Expr:
        return fill(":label IS NULL", label=self.label if self.family == "float" else self.cell)

    def as_family(self, wanted: str, example: State = None) -> Expr:
        """The cell as a label of another family, or NULL if it spells none."""
        own = "number" if self.family == "float" else self.family
        if own == wanted:
            return self.label
        if (own, wanted) == ("boolean", "number"):
            return cast(self.cell, "INT")
        if (own, wanted) == ("number", "boolean"):
            return fill("CASE :x WHEN 1 THEN TRUE WHEN 0 THEN FALSE END", x=self.label)
        if {own, wanted} == {"date", "timestamp"}:
            return cast(self.cell, "TIMESTAMP")
        text = cast(self.label, "VARCHAR") if self.type != "VARCHAR" else self.cell
        kind = _TYPES.get(wanted, "DOUBLE" if isinstance(example, float) else "DECIMAL(38, 14)")
        if isinstance(example, datetime) and example.tzinfo:
            kind = "TIMESTAMPTZ"
        return text if wanted == "text" else exp.TryCast(**cast(text, kind).args)

    def spellings(self, states: Sequence[State]) -> tuple[Expr, dict[State, int]]:
        """What to compare, and the code that goes with each value of it."""
        wanted = family(states[0])
        if self.family == "text" and (words := _words(states)):
            return call("LOWER", self.label) if wanted == "boolean" else self.label, words
        if wanted != "text" or self.family == "text":
            return self.as_family(wanted, states[0]), {state: code for code, state in enumerate(states)}
        # A file's states are text, and a reader has made numbers or booleans of the same words.
        own = "number" if self.family == "float" else self.family
        codes: dict[State, int] = {}
        for code, state in enumerate(states):
            if not isinstance(parsed := parse_state(state, own), str) and parsed == parsed:
                codes.setdefault(parsed, code)
        return self.label, codes

    def coded(self, value: Expr, codes: dict[State, int]) -> Expr:
        """0 for a gap, one more than the code of a state, and `UNKNOWN` for anything else."""
        cases = [exp.If(this=self.missing, true=literal(0))]
        cases += [exp.If(this=equal(value, literal(s)), true=literal(code + 1)) for s, code in codes.items()]
        return exp.Case(ifs=cases, default=literal(UNKNOWN))


def _words(states: Sequence[State]) -> dict[State, int]:
    """The usual spellings of states that have few. Not every engine has a cast that may fail."""
    kinds = set(map(type, states))
    if kinds == {bool}:
        spelled = [("true", "t", "1") if state else ("false", "f", "0") for state in states]
        return {word: code for code, words in enumerate(spelled) for word in words}
    suffixes = ("", ".0") if kinds == {int} else ("",) if kinds == {date} else ()
    return {f"{state}{suffix}": code for suffix in suffixes for code, state in enumerate(states)}
