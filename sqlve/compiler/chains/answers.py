"""The SELECT that makes the rows of `score_chain` from what the passes give."""

from collections.abc import Sequence

from sqlve.compiler.chains.passes import Chunk
from sqlve.compiler.sql.syntax import Expr, column, columns, fill, join, select


def finished(
    chunk: Chunk,
    totals: Expr,
    answers: Expr | None,
    kept: Sequence[str],
    shares: Sequence[str],
    labels: Expr | None,
) -> Expr:
    """A row for each event that has `answers`, or else for each sequence. `labels` name the best states."""
    outcomes = fill(
        """SELECT q.s, z.log_p, CASE WHEN q.is_unknown THEN 'unknown_state'
            WHEN z.log_p IS NULL THEN 'impossible' ELSE 'ok' END AS status
        FROM :listed AS q LEFT JOIN :totals AS z ON z.s = q.s""",
        listed=chunk.sequences,
        totals=totals,
    )
    outputs, verdict = {"position": column("r", "t")} | columns(kept, "t"), columns(["log_p", "status"], "z")
    if answers is None:
        return select(outputs | verdict, chunk.events, joins=[join(outcomes, "z", [fill("z.s = t.r")])])
    joins = [join(chunk.events, "t", [fill("t.r = a.r")]), join(outcomes, "z", [fill("z.s = a.s")])]
    cells = columns(shares, "a")
    if labels is not None:
        joins.append(join(labels, "l", [fill("l.x = a.x")], "LEFT"))
        cells["best"] = column("label", "l")
    outputs |= {name: fill("CASE WHEN z.log_p IS NOT NULL THEN :v END", v=v) for name, v in cells.items()}
    return select(outputs | verdict, answers, "a", joins)
