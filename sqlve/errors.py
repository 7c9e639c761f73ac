"""The errors that sqlve raises, and the wording they share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice

from sqlve.logins import redacted


class SqlveError(Exception):
    """Base of every error that sqlve raises on purpose."""

    exit_code = 1

    def __init__(self, message: str = "") -> None:
        super().__init__(redacted(message))  # it may quote a login that was given in the wrong place


class InputError(SqlveError):
    """A file, table or argument is wrong."""

    exit_code = 2


class Impossible(SqlveError):
    """No assignment is left. `conflict` names factors and observations that cannot all hold."""

    exit_code = 3

    def __init__(self, message: str, conflict: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.conflict = tuple(conflict)


class TooLarge(SqlveError):
    """The work is over the engine's budget. `variables` are those of the step at fault.

    `for_room` is true if it lacks memory or disk, and false if it would take too long.
    """

    exit_code = 4

    def __init__(self, message: str, variables: Sequence[str] = (), for_room: bool = True) -> None:
        super().__init__(message)
        self.for_room = for_room
        self.variables = tuple(variables)


class EngineError(SqlveError):
    """The SQL engine failed while it ran `sql` for `step`."""

    exit_code = 5

    def __init__(self, message: str, step: str = "", sql: str = "") -> None:
        super().__init__(message)
        self.step = step
        self.sql = sql


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Join the first items with commas.

    >>> listing(range(100), limit=3)
    '0, 1, 2, ...'
    """
    shown = [f"{item}" for item in islice(items, limit + 1)]  # a factor's `str` is its whole table
    return ", ".join([*shown[:limit], "..."] if len(shown) > limit else shown)


def unknown(what: str, name: object, known: Iterable[str], owner: str = "the model") -> InputError:
    """The error for a name that is not among the known ones, with the likeliest remedy."""
    names = list(known)
    folded = {other.casefold(): other for other in islice(names, 10_000)}
    close = get_close_matches(str(name).casefold(), folded, n=1)
    remedy = f"did you mean {folded[close[0]]!r}?" if close else f"its {what}s are {listing(names)}"
    return InputError(f"{owner} has no {what} {name!r}; {remedy}")
