"""The ways of putting a question. A test that takes `way` meets each kind of source and each layout."""

import os
from dataclasses import dataclass

from harness import FRAMES, LAYOUTS, SOURCES
from hypothesis import given, seed, settings
from hypothesis import strategies as st

EXAMPLES = int(os.environ.get("SQLVE_EXAMPLES", "1"))
SEED = os.environ.get("SQLVE_SEED", "")


@dataclass(frozen=True)
class Way:
    """The sources and layouts to draw from."""

    name: str
    sources: tuple
    layouts: tuple


def ways(engine, scripts):
    """One way for each source and each layout that the engine has. On Spark, which is slow, one for all."""
    lacks = {"postgres": ("csv", "parquet"), "spark": ("csv",), "trino": ("csv", "parquet", "view")}
    sources = tuple(source for source in SOURCES if not source.startswith(lacks.get(engine, ())))
    stored = tuple(source for source in sources if source not in FRAMES)
    layouts = (*LAYOUTS, *["script"] * scripts)
    if engine in ("spark", "trino", "one_select") and not os.environ.get("SQLVE_EVERY_WAY"):
        return [Way("any", sources, (*layouts, *["script"] * (2 * scripts)))]
    return [
        *(Way(source, (source,), (*layouts, *["script"] * (3 * scripts))) for source in sources),
        *(Way(layout, stored if layout == "labels" else sources, (layout,)) for layout in layouts),
    ]


def for_all(test):
    """Run a test on drawn `data`. The examples depend on the test's name and parameters, and `SQLVE_SEED`."""

    def run(bench, way, request):
        @seed(f"{SEED} {request.node.name}")
        @settings(max_examples=EXAMPLES)
        @given(st.data())
        def examples(data):
            test(bench, way, data)

        examples()

    run.__name__, run.__doc__ = test.__name__, test.__doc__
    return run
