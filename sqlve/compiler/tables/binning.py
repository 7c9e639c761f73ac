"""A column of a user's table as numbers, and the bin of each. This is the rule of `model.bins`, in SQL."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from math import ceil

import numpy as np
from sqlglot import exp

from sqlve.compiler.sql.syntax import Expr, cast, fill, literal
from sqlve.compiler.tables.labels import LabelColumn
from sqlve.model import State
from sqlve.model.bins import Bins, Edge
from sqlve.model.labels import LabelType, exact, plain

GAP_WORDS = ("", "na", "n/a", "nan", "null")  # what programs write for a number that is missing


def number(labels: LabelColumn) -> Expr:
    """What `bin_of` compares. It is NULL for a gap, and for a label that is no number."""
    if labels.type_class == "text":
        return labels.read_as(LabelType("number", None))
    if _is_exact(labels):
        return labels.cell
    if labels.type_class not in ("number", "float"):
        return cast(literal(None), "DOUBLE")
    return fill("CASE WHEN NOT :gap THEN :x END", gap=labels.missing, x=cast(labels.cell, "DOUBLE"))


def is_gap(labels: LabelColumn) -> Expr:
    if labels.type_class != "text":
        return labels.missing
    words = list(map(literal, GAP_WORDS))
    return fill("LOWER(COALESCE(:text, '')) IN (:words)", text=labels.label, words=words)


def word(labels: LabelColumn) -> Expr:
    """The label as text, for where it is no number. It may be a bin's own. It is NULL for a gap."""
    if labels.holds.type_class == "number":
        return cast(literal(None), "VARCHAR")
    return fill("CASE WHEN NOT :gap THEN :text END", gap=is_gap(labels), text=cast(labels.label, "VARCHAR"))


def bin_of(labels: LabelColumn, value: Expr, bins: Bins, results: Sequence[State], otherwise: Expr) -> Expr:
    """The result for the bin of a `value` that `number` has made of the labels."""
    tests = [fill(":x < :edge", x=value, edge=literal(_threshold(labels, edge))) for edge in bins.edges]
    cases = [exp.If(this=test, true=literal(result)) for test, result in zip(tests, results)]
    return exp.Case(
        ifs=[exp.If(this=fill(":x IS NULL", x=value), true=otherwise), *cases], default=literal(results[-1])
    )


def code(labels: LabelColumn, value: Expr, text: Expr, bins: Bins) -> Expr:
    """As `LabelColumn.coded`, from what `number` and `word` have made of the labels."""
    codes = {state: at for at, state in enumerate(bins.states)}
    spelled = LabelColumn(text, "VARCHAR", "text").coded(text, codes if labels.type_class == "text" else {})
    return bin_of(labels, value, bins, range(1, len(codes) + 1), spelled)


def _is_exact(labels: LabelColumn) -> bool:
    """PostgreSQL's NUMERIC may not say how many places it has."""
    return labels.type_class == "number" and not labels.type.startswith("NUMERIC")


def _threshold(labels: LabelColumn, edge: Edge) -> State:
    """The least value of the column's type that is not below the edge, so that no row needs converting."""
    if _is_exact(labels) and abs(edge) < 2**63:
        places = labels.holds.places or 0
        units = ceil(Fraction(exact(edge)) * 10**places)
        return Decimal(f"{units}e-{places}") if places else units
    if labels.type != "FLOAT":
        return float(edge)
    with np.errstate(over="ignore", under="ignore"):
        single = np.float32(edge)
        return float(single if plain(single) >= edge else np.nextafter(single, np.float32("inf")))
