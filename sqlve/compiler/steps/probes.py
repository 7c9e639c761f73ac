"""Small queries by which a live run looks at a relation, or narrows it."""

from collections.abc import Mapping
from dataclasses import replace

from sqlve.compiler.sql.syntax import Expr, equal, literal, select
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.views import View


def any_row(query: Expr) -> Expr:
    return select({"one": literal(1)}, query, limit=1)


def with_known_size(view: View, layout: Layout) -> View:
    """The limit cuts nothing. It tells the optimizer how small this side of a join is."""
    return replace(view, query=select({}, view.query, limit=int(layout.network.most_rows(view.scope))))


def sliced(view: View, codes: Mapping[int, int], layout: Layout) -> View:
    """The rows that agree with the codes. The view has no lanes."""
    fixed = sorted(view.scope & codes.keys())
    tests = [equal(layout.cell(v, "t"), layout.constant(v, codes[v])) for v in fixed]
    return replace(view, query=select({}, view.query, where=tests), sparse=True) if tests else view
