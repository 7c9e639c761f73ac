"""A figure to draw on, and to show or save. Only this module imports matplotlib."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

from sqlve.errors import InputError
from sqlve.formats.files import PathLike, as_path, naming, replacing
from sqlve.results.text import shown

Point = tuple[float, float]

INK, FAINT, BLUE, PALE_BLUE, ORANGE, PALE_ORANGE = (
    "#1f2933",
    "#7b8794",
    "#5b9bd5",
    "#e3eefa",
    "#e8913a",
    "#fde9d2",
)
MOST_PIXELS = 8000


def label(text: object, length: int) -> str:
    spelled = shown(text)
    return spelled if len(spelled) <= length else f"{spelled[: length - 1]}…"


class Picture:
    """Shows itself in a notebook. `figure` is matplotlib's. Lengths are points, from the top left."""

    def __init__(self, width: float, height: float) -> None:
        try:
            from matplotlib.figure import Figure
        except ImportError:
            raise InputError("pictures need matplotlib; install it, or sqlve's extra [plot]") from None
        self.figure: Any = Figure((width / 72, height / 72), facecolor="white")
        self._axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self._axes.set_axis_off()

    def text(self, at: Point, text: str, align: str = "left", color: str = INK, **style: Any) -> None:
        # Without these two, a label such as $5-$10 would be set as mathematics.
        style = {"size": 9, "parse_math": False, "usetex": False, **style}
        self._axes.text(*at, text, ha=align, va="center", color=color, **style)

    def box(
        self, corner: Point, width: float, height: float, fill: str, edge: str = "none", radius: float = 0
    ) -> None:
        from matplotlib.patches import FancyBboxPatch

        shape = f"round,pad=0,rounding_size={radius}" if radius else "square,pad=0"
        self._axes.add_artist(
            FancyBboxPatch(corner, width, height, shape, fc=fill, ec=edge, lw=0.9, zorder=2)
        )

    def diamond(self, corner: Point, width: float, height: float, fill: str, edge: str) -> None:
        from matplotlib.patches import Polygon

        x, y = corner
        tips = [
            (x + width / 2, y),
            (x + width, y + height / 2),
            (x + width / 2, y + height),
            (x, y + height / 2),
        ]
        self._axes.add_artist(Polygon(tips, fc=fill, ec=edge, lw=0.9, zorder=2))

    def link(self, points: Sequence[Point], arrow: bool) -> None:
        """A curve that passes each point heading down."""
        from matplotlib.patches import FancyArrowPatch
        from matplotlib.path import Path

        (x, y), vertices = points[-1], [points[0]]
        stops = [*points[:-1], (x, y - 7)]
        for (x0, y0), (x1, y1) in zip(stops, stops[1:]):  # noqa: RUF007
            vertices += [(x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)]
        path = Path([*vertices, (x, y)], [Path.MOVETO, *[Path.CURVE4] * (len(vertices) - 1), Path.LINETO])
        style = "-|>" if arrow else "-"
        self._axes.add_artist(FancyArrowPatch(path=path, arrowstyle=style, mutation_scale=10, color=FAINT))

    def save(self, path: PathLike) -> None:
        """Write an SVG or PNG file, as the suffix says."""
        with naming(path := as_path(path)):
            if path.suffix.lower() not in (".svg", ".png"):
                raise InputError("a picture is saved as .svg or .png")
            with replacing(path) as draft:
                draft.write_bytes(self._render(path.suffix.lower()[1:]))

    def _render(self, kind: str) -> bytes:
        from matplotlib import rc_context

        file, dpi = io.BytesIO(), min(144, MOST_PIXELS / max(self.figure.get_size_inches()))
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "sqlve"}), warnings.catch_warnings():
            if kind == "svg":  # its viewer draws the text, in fonts that matplotlib may lack
                warnings.filterwarnings("ignore", "Glyph .* missing")
            self.figure.savefig(
                file, format=kind, dpi=dpi, metadata={"Date": None} if kind == "svg" else None
            )
        return file.getvalue()

    def _repr_svg_(self) -> str:
        return self._render("svg").decode()
