"""The spellings of weights in a CNF file."""

import re
from collections.abc import Iterator
from decimal import Decimal

from sqlve.errors import InputError
from sqlve.formats.clauses import undeclared
from sqlve.formats.faults import Malformed
from sqlve.formats.numerals import integer, weight

COMPETITION, MINIC2D, CACHET = "c p weight", "c weights", "w"
COMPETITION_2020 = "w LITERAL WEIGHT 0"


class LiteralWeights:
    """`line` is the last line with weights. A literal without one usually weighs 1 minus its negation."""

    def __init__(self) -> None:
        self.spelling: str | None = None
        self._given: dict[int, tuple[float, int]] = {}
        self._rest: dict[int, float] = {}
        self.line = 0

    def add(self, spelling: str, words: list[str], line: int) -> None:
        """Take the words that follow `spelling` on a line."""
        if self.spelling not in (None, spelling):
            raise InputError(f"weights are given both as {self.spelling!r} and as {spelling!r}; keep one")
        self.spelling, self.line = spelling, line
        if spelling == MINIC2D:
            for word in words:
                variable, negative = divmod(len(self._given), 2)
                self._set(-(variable + 1) if negative else variable + 1, word)
            return
        if len(words) < 2 or words[2:] not in ([], ["0"]):
            raise InputError(f"expected a literal and its weight after {spelling!r}")
        if spelling != CACHET:
            self._set(integer(words[0], "a literal", None), words[1])
            return
        variable = integer(words[0], f"a variable after 'w' (a literal's weight needs {COMPETITION!r})", 1)
        if re.fullmatch(r"-1(\.0*)?", words[1]):  # Cachet's mark for an unweighted variable
            self._set(variable, "1")
            self._set(-variable, "1")
        else:
            self._set(variable, words[1])

    def _set(self, literal: int, word: str) -> None:
        numerator, slash, denominator = word.partition("/")
        exact = Decimal(numerator) if weight(numerator) else Decimal(0)
        if slash:
            exact /= integer(denominator, "a positive denominator", 1)
        value = weight(str(exact))
        if self._given.setdefault(literal, (value, self.line))[0] != value:
            raise InputError(f"literal {literal} has another weight on line {self._given[literal][1]}")
        # Subtracting doubles would lose most digits of 1 - 0.999999999999.
        self._rest[-literal] = 1.0 if self.spelling == COMPETITION_2020 else float(1 - exact)

    def pairs(self, variables: int) -> Iterator[tuple[int, float, float]]:
        """Each variable that has weights other than 1, with its weights when false and when true."""
        if self.spelling == MINIC2D and len(self._given) != 2 * variables:
            cause = f"{variables} variables need {2 * variables} weights, not {len(self._given)}"
            raise Malformed(self.line, cause)
        weights = self._rest | {literal: value for literal, (value, _) in self._given.items()}
        for literal, (_, line) in self._given.items():
            if not 0 < abs(literal) <= variables:
                raise Malformed(line, undeclared(literal, variables))
            if weights[-literal] < 0:
                raise Malformed(line, f"literal {literal} weighs over 1, and {-literal} has no weight")
        unlisted = 0.5 if self.spelling == CACHET else 1.0
        for variable in range(1, variables + 1):
            false, true = weights.get(-variable, unlisted), weights.get(variable, unlisted)
            if not false == true == 1:
                yield variable, false, true
