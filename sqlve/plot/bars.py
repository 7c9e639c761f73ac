"""Bar charts of what tells about a target, and of what moved it."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlve.model import Model, State
from sqlve.model.evidence import Evidence, observations
from sqlve.model.labels import state_text
from sqlve.model.variable import no_such_state
from sqlve.plot.canvas import BLUE, FAINT, ORANGE, Picture, label
from sqlve.plot.layers import MARGIN
from sqlve.runtime.problem import Order
from sqlve.verbs.expectations.evidence_impact import impact
from sqlve.verbs.expectations.mutual_information import information

MOST_BARS = 40
LEFT, SPAN, TOP, LINE = 220, 300, 64, 16


def plot_information(
    model: Model,
    target: str,
    variables: Iterable[str] | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> Picture:
    """A bar for the bits that each variable tells about a target.

    >>> ">0.358<" in plot_information(rain, "rain")._repr_svg_()
    True
    """
    rows = information(model, target, variables, evidence, engine=engine, order=order)
    bars = [(row["variable"], row["bits"], f"{row['bits']:.3g}") for row in rows]
    return _chart(f"What tells most about {target}", "Mutual information in bits", bars)


def plot_impact(
    model: Model,
    target: str,
    evidence: Evidence | None,
    state: State = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> Picture:
    """A bar for how far each observation moves one state of a target, by default the most probable.

    >>> ">20.0% → 69.2%<" in plot_impact(rain, "rain", {"wet": "yes"})._repr_svg_()
    True
    """
    rows = impact(model, target, evidence, engine=engine, order=order).to_rows()
    posterior = {row["state"]: row["probability"] for row in rows}
    shown = max(posterior, key=posterior.__getitem__, default="") if state is None else state_text(state)
    if posterior and shown not in posterior:
        raise no_such_state(target, state, list(posterior))
    names = {observation.variable: str(observation) for observation in observations(model, evidence)}
    moves = [(row["variable"], row["probability_without"]) for row in rows if row["state"] == shown]
    bars = [(names[name], posterior[shown] - p, f"{p:.1%} → {posterior[shown]:.1%}") for name, p in moves]
    title = f"What moves {target} = {shown}" if rows else f"Nothing is observed that could move {target}"
    return _chart(title, "The probability without and with each observation", bars)


def _chart(title: str, legend: str, bars: Sequence[tuple[str, float, str]]) -> Picture:
    """Each bar has a name, a length and a caption. Negative ones point left."""
    longest = sorted(bars, key=lambda bar: -abs(bar[1]))[:MOST_BARS]
    ends = [0.0, *(length for _, length, _ in longest)]
    low, width = min(ends), max(ends) - min(ends) or 1.0
    zero = LEFT - SPAN * (low / width)
    picture = Picture(LEFT + SPAN + 110, TOP + LINE * len(longest) + MARGIN)
    picture.text((MARGIN, 18), label(title, 90), size=11)
    some = f"; the greatest {len(longest)} of {len(bars):,}" if len(longest) < len(bars) else ""
    picture.text((MARGIN, 38), legend + some, color=FAINT)
    for row, (name, length, caption) in enumerate(longest):
        y, extent = TOP + LINE * row, SPAN * (length / width)
        picture.text((LEFT - 8, y), label(name, 30), "right")
        picture.box((zero + min(extent, 0), y - 6), abs(extent), 12, ORANGE if length < 0 else BLUE)
        picture.text((zero + max(extent, 0) + 6, y), caption)
    picture.box((zero - 0.4, TOP - LINE / 2), 0.8, LINE * len(longest), FAINT)
    return picture
