"""Queries that put events in order, check them, and find their sequences."""

from collections.abc import Sequence

from sqlve.compiler.chains.passes import Chunk
from sqlve.compiler.sql.syntax import (
    Expr,
    all_of,
    any_of,
    call,
    column,
    columns,
    equal,
    fill,
    over,
    select,
)

UNPLACED, TIED = "t.id IS NULL OR t.unordered", "t.tied"


def numbered(coded: Expr, code: str, order: Sequence[str], kept: Sequence[str]) -> Expr:
    """Each event with its number, whether it `ends` its sequence, and whether it is `tied` with the next."""
    keys = list(columns(["id", *order], "t").values())
    goes_on, *same = (equal(over(call("LEAD", key), order=keys), key) for key in keys)
    outputs = {
        "r": over(call("ROW_NUMBER"), order=keys),
        "c": column(code, "t"),
        "ends": fill("NOT COALESCE(:goes_on, FALSE)", goes_on=goes_on),
        "tied": all_of([goes_on, *same]),
        "unordered": any_of([fill(":key IS NULL", key=key) for key in keys[1:]]),
    }
    return select(outputs | columns(["id", *kept], "t"), coded)


def faulty(events: Expr, condition: str, shown: Sequence[str], limit: int | None = None) -> Expr:
    return select(columns(shown, "t"), events, where=[fill(condition)], limit=limit)


def sequences(events: Expr) -> Expr:
    return fill(
        """SELECT COALESCE(LAG(t.r) OVER (ORDER BY t.r), 0) + 1 AS s, t.r AS e, t.id,
            u.id IS NOT NULL AS is_unknown
        FROM :events AS t LEFT JOIN (SELECT v.id FROM :events AS v WHERE v.c < 0 GROUP BY v.id) AS u
        ON u.id = t.id WHERE t.ends""",
        events=events,
    )


def lengths(listed: Expr, chunk_events: float) -> Expr:
    """For each chunk and each power of two, the bounds, longest and total of the sequences of that length."""
    return fill(
        """SELECT FLOOR(t.s / :size) AS chunk, FLOOR(LN(t.e - t.s + 1e0) / LN(2e0)) AS bits,
            MIN(t.s) AS s, MAX(t.e) AS e, MAX(t.e - t.s + 1) AS longest, SUM(t.e - t.s + 1) AS events
        FROM :listed AS t GROUP BY 1, 2 ORDER BY 1, 2""",
        listed=listed,
        size=float(chunk_events),
    )


def between(rows: Expr, number: str, first: int, last: int) -> Expr:
    return select({}, rows, where=[fill(f"t.{number} BETWEEN :first AND :last", first=first, last=last)])


def likelihood(chunk: Chunk, totals: Expr) -> Expr:
    """The total of `log_p`, and the id of an impossible sequence if there is one."""
    return fill(
        """SELECT SUM(z.log_p) AS log_p, MIN(CASE WHEN z.log_p IS NULL THEN CAST(t.id AS VARCHAR) END) AS id
        FROM :listed AS t LEFT JOIN :totals AS z ON z.s = t.s""",
        listed=chunk.sequences,
        totals=totals,
    )


def first_symbols(whole: Chunk) -> Expr:
    return fill(
        """SELECT COUNT(*) AS n, t.c - 1 AS x FROM :events AS t JOIN :listed AS q ON q.s = t.r
        WHERE t.c > 0 GROUP BY t.c""",
        events=whole.events,
        listed=whole.sequences,
    )


def symbol_pairs(whole: Chunk) -> Expr:
    return fill(
        """SELECT COUNT(*) AS n, t.c - 1 AS x, v.c - 1 AS y
        FROM :events AS t JOIN :events AS v ON v.r = t.r + 1
        WHERE NOT t.ends AND t.c > 0 AND v.c > 0 GROUP BY t.c, v.c""",
        events=whole.events,
    )


def unreadable(rows: Expr, text: Expr, value: Expr) -> Expr:
    """A cell that has text, but no value."""
    where = [fill(":text IS NOT NULL AND :value IS NULL", text=text, value=value)]
    return select({"cell": text}, rows, where=where, limit=1)
