"""DIMACS CNF (plain, weighted or projected) and MaxSAT's WCNF. The header decides which a file is."""

import re

from sqlve.errors import InputError
from sqlve.formats.clauses import BOOLEAN, Clauses, undeclared
from sqlve.formats.faults import Malformed, OnLine, expected
from sqlve.formats.limits import check_variables
from sqlve.formats.literal_weights import CACHET, COMPETITION, COMPETITION_2020, MINIC2D, LiteralWeights
from sqlve.formats.numerals import integer
from sqlve.formats.variable_names import variable_names
from sqlve.model import Model

_LITERALS = re.compile(r"(?:\s*+-?\d{1,18}+(?!\S))*+\s*+", re.ASCII)
_HARD = re.compile(r"^[ \t]*+h\s", re.MULTILINE)
_WEIGHT = re.compile(r"^[ \t]*+w\s", re.MULTILINE)
_HEADERS = {("cnf", 4), ("wcnf", 4), ("wcnf", 5), ("pcnf", 4), ("pcnf", 5)}
_WEIGHTS_IN_WCNF = "weights on literals need the header 'p cnf'; WCNF has costs on clauses"
_SHOW, _INDEPENDENT, _SHOW_2020 = "c p show", "c ind", "vp"
_UNSUPPORTED = {"x": "XOR clauses", "a": "quantifiers", "e": "quantifiers"}


def parse_cnf(text: str) -> Model:
    # Read as WCNF, a CNF that lost its header would have its first literals taken for costs.
    return _Reader(text, needs_header=not _HARD.search(text)).read()


def parse_wcnf(text: str) -> Model:
    return _Reader(text, needs_header=False).read()


class _Reader:
    def __init__(self, text: str, needs_header: bool) -> None:
        self._text = text
        self._needs_header = needs_header
        self._has_header = False
        self._has_costs = True
        self._top: int | None = None
        self._variables = 0
        self._clauses = Clauses()
        self._weights = LiteralWeights()
        self._spelling_of_w = CACHET
        self._promised = 0
        self._projected: tuple[int, int] | None = None  # the count in a pcnf header, and its line
        # The line that names each variable of a projection, for each way to spell one.
        self._projections: dict[str, dict[int, int]] = {}
        # A clause may run over several lines.
        self._open: list[int] | None = None
        self._cost: int | None = None
        self._last_clause_line = 1

    def read(self) -> Model:
        for number, line in enumerate(self._text.split("\n"), 1):
            words = line.split()
            if words == ["%"]:  # SATLIB's end mark, which is followed by a stray 0
                rest = self._text.split("\n", number)[number:]
                if "".join(rest).split() not in ([], ["0"]):
                    raise Malformed(number, "the file goes on after its end mark %")
                break
            if words:
                with OnLine(number):
                    self._line(line, words, number)
        return self._model()

    def _line(self, line: str, words: list[str], number: int) -> None:
        first = words[0]
        if first[0] == "c":
            self._comment(words, number)
        elif first == "p":
            self._header(words, number)
        elif first == "w":
            if self._has_header and self._has_costs:
                raise InputError(_WEIGHTS_IN_WCNF)
            self._weights.add(self._spelling_of_w, words[1:], number)
        elif first == _SHOW_2020:
            self._project(_SHOW_2020, words[1:], number)
        elif construct := _UNSUPPORTED.get(first.rstrip("-0123456789")):
            raise InputError(f"{construct} are not supported")
        elif self._needs_header and not self._has_header:
            raise InputError(expected("the header 'p cnf VARIABLES CLAUSES'", line.strip()))
        else:
            self._last_clause_line = number
            self._clause_words(words, plain=_LITERALS.fullmatch(line) is not None)

    def _header(self, words: list[str], number: int) -> None:
        if self._has_header or self._clauses.count or self._open is not None:
            raise InputError("the header must come once, before the clauses")
        if (*words[1:2], len(words)) not in _HEADERS:
            wanted = "'p cnf VARIABLES CLAUSES' or 'p wcnf VARIABLES CLAUSES TOP'"
            raise InputError(expected(wanted, " ".join(words)))
        self._has_header, self._has_costs = True, words[1] == "wcnf"
        self._variables = integer(words[2], "the number of variables")
        check_variables(self._variables)
        self._clauses.names = variable_names(self._text, self._variables)
        self._promised = integer(words[3], "the number of clauses")
        if words[1] == "pcnf":
            self._projections.setdefault(_SHOW_2020, {})
            self._projected = (integer(words[4], "the size of the projection"), number) if words[4:] else None
        elif words[4:]:
            self._top = integer(words[4], "the cost of a hard clause")
        elif self._has_costs and _WEIGHT.search(self._text):
            # The 2020 counting competition shares this header with MaxSAT, which has no such lines.
            self._has_costs, self._spelling_of_w = False, COMPETITION_2020

    def _comment(self, words: list[str], number: int) -> None:
        if words[:3] == ["c", "p", "weight"]:
            self._weights.add(COMPETITION, words[3:], number)
        elif words[:2] == ["c", "weights"] and words[2:] and words[2][0] in "+-.0123456789":
            self._weights.add(MINIC2D, words[2:], number)
        elif words[:3] == ["c", "p", "show"]:
            self._project(_SHOW, words[3:], number)
        elif words[:2] == ["c", "ind"] and words[2:] and words[2].isdigit():
            self._project(_INDEPENDENT, words[2:], number)

    def _project(self, spelling: str, words: list[str], number: int) -> None:
        if words[-1:] != ["0"]:
            raise InputError(f"{spelling!r} must end with 0; the file may be cut off")
        variables = [integer(word, "a variable to show", 1) for word in words[:-1]]
        self._projections.setdefault(spelling, {}).update(dict.fromkeys(variables, number))

    def _clause_words(self, words: list[str], plain: bool) -> None:
        """`plain` says that all the words are known to be integers."""
        for word in words:
            if self._open is None:
                self._open = []
                if self._has_costs:
                    cost = None if word == "h" else integer(word, "'h' or a non-negative integer cost")
                    hard = cost is None or (self._top is not None and cost >= self._top)
                    self._cost = None if hard else cost
                    continue
            literal = int(word) if plain else integer(word, "a literal", None)
            if literal == 0:
                self._clauses.add(self._open, self._cost)
                self._open = None
                continue
            if abs(literal) > self._variables:
                if self._has_header:
                    raise InputError(undeclared(literal, self._variables))
                self._variables = abs(literal)
                check_variables(self._variables)
            self._open.append(literal)

    def _model(self) -> Model:
        if self._open is not None:
            raise Malformed(self._last_clause_line, expected("the 0 that ends a clause", ""))
        if not self._has_header and not self._clauses.count:
            raise Malformed(1, "the file has no header and no clauses")
        if self._has_costs and self._weights.line:
            raise Malformed(self._weights.line, _WEIGHTS_IN_WCNF)
        # Published files with Cachet's weights are known to promise too many clauses.
        if self._clauses.count < self._promised and self._weights.spelling != CACHET:
            cause = f"the header promises {self._promised} clauses, but there are {self._clauses.count}"
            raise Malformed(self._last_clause_line, f"{cause}; the file may be cut off")
        shown = self._shown()
        for variable, false, true in self._weights.pairs(self._variables):
            self._clauses.weigh(variable, false, true)
        names = self._clauses.names if self._has_header else variable_names(self._text, self._variables)
        numbers = map(str, range(1, self._variables + 1))
        domains = dict.fromkeys((names.get(number, number) for number in numbers), BOOLEAN)
        return Model(self._clauses.factors, domains, None if shown is None else map(str, shown))

    def _shown(self) -> dict[int, int] | None:
        spellings = [found for found in (_SHOW, _SHOW_2020, _INDEPENDENT) if found in self._projections]
        if not spellings:
            return None
        shown = self._projections[spellings[0]]
        for variable, line in shown.items():
            if variable > self._variables:
                raise Malformed(line, undeclared(variable, self._variables))
        if self._projected and self._projected[0] != len(shown):
            count, line = self._projected
            raise Malformed(line, f"the header projects on {count} variables, but {len(shown)} are listed")
        return shown
