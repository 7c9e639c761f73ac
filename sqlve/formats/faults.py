"""Faults in a model file, with the line where they are."""

from types import TracebackType

from sqlve.errors import InputError


class Malformed(InputError):
    """A fault on a known line. Whoever opened the file adds its name."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


class Several(InputError):
    """Faults that were found together. The message is the first, and `check` lists them all."""

    def __init__(self, problems: list[str]) -> None:
        others = f"\n`sqlve check` lists all {len(problems)} problems" if len(problems) > 1 else ""
        super().__init__(problems[0] + others)
        self.problems = problems


class OnLine:
    """Gives a line to the errors raised inside it by code that knows none, such as a factor's checks."""

    def __init__(self, line: int) -> None:
        self.line = line

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, InputError) and not isinstance(error, Malformed):
            raise Malformed(self.line, str(error)) from None


def expected(what: str, found: str) -> str:
    """The cause for a wrong word. No word at all is the end of the file."""
    if not found:
        return f"expected {what}, but the file ends; it may be cut off"
    return f"expected {what}, not {found[:40]!r}{'...' if len(found) > 40 else ''}"
