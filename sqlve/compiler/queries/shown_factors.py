"""The rows of a stored factor, for a person to read."""

from sqlve.compiler.sql.syntax import Columns, Expr, columns, fill, literal, select


def first_rows(cells: Columns, rows: Expr, sums: bool, limit: int | None) -> Expr:
    """If `sums`, each key comes once and in order, with the sum of its values `v`."""
    if not sums:
        return select(cells or {"present": literal(1)}, rows, limit=limit)
    keys = columns(name for name in cells if name != "v")
    order = list(keys.values())
    return select({**keys, "v": fill("SUM(v)")}, select(cells, rows), group=order, order=order, limit=limit)
