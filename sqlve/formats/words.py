"""Files that are a stream of numbers, with variables and states known by position: UAI and WCSP."""

from sqlve.errors import InputError
from sqlve.formats import limits
from sqlve.formats.faults import Malformed, expected
from sqlve.formats.numerals import integer


class Words:
    """A cursor over the words of a text. Lines are worked out only for an error."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.all = text.split()
        self.position = 0

    def line_of(self, position: int) -> int:
        last = 1
        for number, line in enumerate(self._text.split("\n"), 1):
            if count := len(line.split()):
                last, position = number, position - count
                if position < 0:
                    break
        return last

    def error(self, cause: object, position: int | None = None) -> Malformed:
        """The error for a word, by default the last one taken."""
        return Malformed(self.line_of(self.position - 1 if position is None else position), str(cause))

    def take(self, count: int, what: str) -> list[str]:
        start, self.position = self.position, self.position + count
        if self.position > len(self.all):
            raise self.error(expected(what, ""))
        return self.all[start : self.position]

    def integer(self, what: str, lowest: int | None = 0) -> int:
        [word] = self.take(1, what)
        try:
            return integer(word, what, lowest)
        except InputError as error:
            raise self.error(error) from None

    def integers(self, count: int, what: str) -> list[int]:
        """Non-negative integers, converted in bulk."""
        words = self.take(count, what)
        joined = "".join(words)
        if joined.isascii() and joined.isdigit() and max(map(len, words)) <= limits.MAX_DIGITS:
            return list(map(int, words))
        self.position -= count
        return [self.integer(what) for _ in words]

    def domains(self, count: int, what: str = "the size of a domain") -> list[tuple[int, ...]]:
        """The states of `count` variables, from their sizes. Equal domains are one object."""
        start = self.position
        try:
            limits.check_variables(count)
        except InputError as error:
            raise self.error(error) from None
        sizes = self.integers(count, what)
        if 0 in sizes:
            raise self.error(f"variable {sizes.index(0)} has no states", start + sizes.index(0))
        if sum(sizes) > limits.MAX_STATES:
            raise self.error(f"{sum(sizes):,} states in all are over the limit of {limits.MAX_STATES:,}")
        states = {size: tuple(range(size)) for size in set(sizes)}
        return [states[size] for size in sizes]

    def scope(self, arity: int, variables: int) -> list[int]:
        scope = self.integers(arity, "a variable of a scope")
        if scope and max(scope) >= variables:
            raise self.error(f"there is no variable {max(scope)}; the file declares {variables}, from 0")
        if len(set(scope)) < arity:
            raise self.error("a scope has a variable twice")
        return scope

    def finish(self, after: str) -> None:
        if self.position < len(self.all):
            cause = expected(f"the end of the file after {after}", self.all[self.position])
            raise self.error(cause, self.position)
