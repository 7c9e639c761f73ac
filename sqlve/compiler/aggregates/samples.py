"""Queries that show, from a sample of a table, how often its keys repeat."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlve.compiler.aggregates.expressions import bare, tables_of
from sqlve.compiler.aggregates.factors import JoinFactor, JoinModel
from sqlve.compiler.aggregates.joins import FromItem, reading
from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.sql.syntax import Expr, all_of, fill, literal, union_all

# A stored table's hidden column, and from it a row's block and a number below 2^31 that looks random.
_POSITIONS = {
    "duckdb": ("rowid", "{0} // 2048", "(HASH({0}) >> 33)"),
    "postgres": ("ctid", "(CAST(CAST({0} AS TEXT) AS POINT))[0]", "(HASHTID({0}) & 2147483647)"),
}
_REPEATS = """SELECT {index} AS i, COUNT(*) AS d, SUM(c) AS n, SUM(u) AS units,
    SUM(CASE WHEN u = 1 THEN 1 ELSE 0 END) AS lone, SUM(c * c) AS squares, SUM(c * c / u) AS near,
    MAX(c) AS top, MAX(c * (1 - (2 * SQRT(u) + 1) / u)) AS sure
    FROM (SELECT CAST(COUNT(*) AS {double}) AS c, {units} AS u {rows}) AS t WHERE c > 0"""


@dataclass(frozen=True)
class Sample:
    """A share of a table's blocks, and a share of the rows in those. Only a stored table has blocks."""

    blocks: float = 1.0
    rows: float = 1.0
    is_stored: bool = False


def position(table: FromItem, dialect: Dialect) -> Expr:
    return exp.column(_POSITIONS[dialect.name][0], table.name.copy())


def own_cells(model: JoinModel, factor: JoinFactor) -> tuple[dict[int, Expr], list[Expr]]:
    """A factor's variables and filters on its table alone, before any LEFT JOIN. Keys are not NULL."""
    cells, filters = dict(factor.variables), list(factor.filters)
    for condition in factor.on:
        if tables_of(condition) <= {factor.table.alias}:
            filters.append(condition)
        elif isinstance(condition, exp.EQ):
            own, other = sorted(
                map(bare, condition.iter_expressions()), key=lambda side: "" in tables_of(side)
            )
            if tables_of(own) == {factor.table.alias} and isinstance(other, exp.Column) and not other.table:
                cells[model.names.index(other.name)] = own
    filters = [found for found in filters if not found.find(exp.Query)]  # a subquery would run in full
    joining = [cell for variable, cell in cells.items() if variable in model.keys | factor.links]
    return cells, [*filters, *(fill("NOT :key IS NULL", key=cell.copy()) for cell in joining)]


def kept_by(
    model: JoinModel, factor: JoinFactor, cells: dict[int, Expr], others: Sequence[JoinFactor]
) -> list[Expr]:
    """Conditions that a factor's keys are among those that the filters of other tables keep."""
    found: list[Expr] = []
    for other in (other for other in others if other is not factor and other.parent is None):
        theirs, filters = own_cells(model, other)
        for variable in sorted(cells.keys() & theirs.keys()):
            keys = reading([theirs[variable]], [other.table]).where(*filters)
            found.append(exp.In(this=exp.paren(cells[variable]), query=keys.subquery()))
    return found


def repeats(
    model: JoinModel, table: FromItem, keys: Sequence[Expr], filters: Sequence[Expr], sample: Sample
) -> str:
    """The end of a query that groups a sample by some keys. The same table gives the same text."""
    dialect, item = model.dialect, table.item.copy()
    where, units = [found.copy() for found in filters], "COUNT(*)"
    if sample.is_stored:
        place = position(table, dialect).sql(dialect.name)
        _, block, lot = (text.format(place) for text in _POSITIONS[dialect.name])
        if sample.blocks < 1:
            units = f"COUNT(DISTINCT {block})"
            share = literal(round(100 * sample.blocks, 6))
            item.set("sample", exp.TableSample(method=exp.var("SYSTEM"), percent=share, seed=literal(1)))
        if sample.rows < 1:
            where.insert(0, exp.Var(this=f"{lot} < {int(sample.rows * 2**31)}"))
    elif sample.rows < 1:
        where.insert(0, exp.Var(this=f"RANDOM() < {sample.rows:f}"))
    rows = exp.Select(from_=exp.From(this=item), where=exp.Where(this=all_of(where)) if where else None)
    rows.set("group", exp.Group(expressions=[key.copy() for key in keys]) if keys else None)
    text = model.join.statement.spelled(rows, dialect).removeprefix("SELECT")
    double = "DOUBLE PRECISION" if dialect.name == "postgres" else "DOUBLE"
    return _REPEATS.format(index="{index}", double=double, units=units, rows=text)


def together(queries: Sequence[str]) -> Expr:
    """The rows of several `repeats`, each with its position."""
    parts = [exp.Var(this=text.replace("{index}", str(index), 1)) for index, text in enumerate(queries)]
    return union_all(parts)


def not_finite(model: JoinModel, term: Expr) -> exp.Select:
    """A row if a term of one table is ever infinite or NaN."""
    query = reading([literal(1)], [model.join.table(alias) for alias in tables_of(term)])
    size = exp.Abs(this=exp.cast(term, "double"))
    return query.where(exp.GTE(this=size, expression=exp.cast(literal("Infinity"), "double"))).limit(1)
