"""From counts to conditional tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sqlve.compiler.syntax import column, columns, fill, literal, over, select
from sqlve.engines import Scratch
from sqlve.model import Rows
from sqlve.model.rows import group


@dataclass(frozen=True)
class Estimate:
    """A family's table, whose last column is the child. Only the keys that were counted are listed."""

    rows: Rows
    log_likelihood: float
    """Of the counts."""
    log_prior: float
    """The same for the prior's pseudo-counts on the listed keys."""


def estimate(scratch: Scratch, counts: Sequence[Rows], prior: float) -> list[Estimate]:
    """Normalize all the families in one statement. A key may be counted in several rows."""
    keys, parts, cells, givens = [], [], 0, 0
    for rows in counts:
        first, cell = group(rows.codes, rows.shape)
        parents, given = group(rows.codes[:, :-1], rows.shape[:-1])
        keys.append(rows.take(first))
        parts.append((cell + cells, given + givens, np.full(len(rows), rows.shape[-1]), rows.values))
        cells, givens = cells + len(first), givens + len(parents)
    if not cells:
        return [Estimate(replace(rows, defaults=np.zeros(0) if prior else None), 0.0, 0.0) for rows in counts]
    data = dict(zip(("cell", "given", "states", "n"), map(np.concatenate, zip(*parts))))
    same = columns(["cell", "given", "states"], "t")
    with scratch.exposing(data) as listed:
        summed = select({**same, "n": fill("SUM(t.n)")}, listed, group=list(same.values()))
        mass = over(fill("SUM(t.n)"), [column("given", "t")])
        total = fill("NULLIF(:mass + :prior * t.states, 0)", mass=mass, prior=prior)
        totals = select({**same, "n": column("n", "t"), "total": total}, summed)
        shares = {
            "p": fill("COALESCE((t.n + :prior) / t.total, 1e0 / t.states)", prior=prior),
            "d": fill("COALESCE(:prior / t.total, 0)", prior=prior),
        }
        log_p = fill("CASE WHEN t.p > 0 THEN LN(t.p) ELSE 0 END")
        outputs = {
            **columns(shares, "t"),
            "data": fill("t.n * :log_p", log_p=log_p),
            "pseudo": fill(":prior * :log_p", prior=literal(prior), log_p=log_p),
        }
        normal = select(columns(["cell", "n"], "t") | shares, totals)
        table = scratch.engine.arrow(select(outputs, normal, order=[column("cell", "t")]), "normalizing")
    ends = np.cumsum([len(rows) for rows in keys])[:-1]
    return [
        Estimate(
            replace(rows, values=p, defaults=d if prior else None), float(own.sum()), float(pseudo.sum())
        )
        for rows, p, d, own, pseudo in zip(keys, *(np.split(c.to_numpy(), ends) for c in table.columns))
    ]
