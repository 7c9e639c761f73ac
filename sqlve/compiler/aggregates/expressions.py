"""What is known about a user's expressions: which tables they read, and whether they can fail or vary."""

from collections.abc import Iterator

from sqlglot import exp

from sqlve.compiler.aggregates.statement import Unsuited
from sqlve.compiler.sql.syntax import Expr

READS = "reads"  # in the meta of a subquery: the aliases of the outer tables that it reads
CALLS = (exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.upper().split())


# Each gives one value, which depends only on its arguments. The first kind has one for any arguments.
_TOTAL = _names("""
    abs and array ascii btrim case ceil ceiling char_length coalesce concat concat_ws contains current_date
    current_timestamp date_diff date_part date_trunc datediff datepart datetrunc day day_of_month day_of_week
    day_of_year dayname dayofmonth dayofweek dayofyear ends_with epoch exists extract floor greatest hash hour
    if ifnull initcap instr isfinite isinf isnan isodow last_day lcase least left len length lower ltrim md5
    minute month monthname now nullif nvl or position prefix quarter replace reverse right round rtrim second
    sign starts_with str_position strftime strlen strpos suffix time_to_str timestamp_trunc to_char today
    translate trim trunc ts_or_ds_to_date ucase upper week weekday weekofyear year yearweek""")
_PARTIAL = _names("""
    acos age asin atan atan2 cast cbrt chr cos date date_add date_format date_sub degrees div exp ln log log10
    log2 lpad make_date mod pi pow power radians regexp_extract regexp_full_match regexp_like regexp_replace
    repeat rpad safe_divide sin split_part sqrt strptime substr substring tan time_bucket to_date to_timestamp
    try_cast width_bucket""")
_WINDOWED = _names("""
    avg count cume_dist dense_rank first_value lag last_value lead max min nth_value ntile percent_rank rank
    row_number sum""")
_VOLATILE = _names("""
    clock_timestamp currval gen_random_uuid monotonically_increasing_id next_value_for nextval rand randn
    random setseed setval uuid uuidv4 uuidv7""")
_SAFE_SYNTAX = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Boolean, exp.Paren, exp.Var, exp.Interval),
    *(exp.DataType, exp.DataTypeParam, exp.Predicate, exp.Connector, exp.Not, exp.Neg, exp.Escape),
    *(exp.Add, exp.Sub, exp.Mul, exp.DPipe, exp.BitwiseAnd, exp.BitwiseOr, exp.Any, exp.AtTimeZone),
)
_OTHER_SYNTAX = (
    *(exp.Div, exp.IntDiv, exp.Mod, exp.Query, exp.Alias, exp.Ordered, exp.Order, exp.Distinct, exp.Tuple),
    *(exp.Filter, exp.Where, exp.Having, exp.Qualify, exp.Window, exp.WindowSpec, exp.Star),
)


def nodes(expression: Expr) -> Iterator[Expr]:
    """An expression and its parts, without those of its subqueries."""
    return expression.dfs(prune=lambda node: isinstance(node, exp.Query))


def bare(expression: Expr) -> Expr:
    while isinstance(expression, exp.Paren):
        expression = expression.this
    return expression


def tables_of(expression: Expr) -> frozenset[str]:
    """The aliases that a resolved expression reads."""
    found: set[str] = set()
    for node in nodes(expression):
        if isinstance(node, exp.Column):
            found.add(node.table)
        elif isinstance(node, exp.Query):
            found.update(node.meta.get(READS, ()))
    return frozenset(found)


def conjuncts(condition: Expr) -> list[Expr]:
    """Conditions that all hold if this one does, and the reverse. Like engines, it factors an OR."""
    condition = bare(condition)
    if isinstance(condition, exp.And):
        return [*conjuncts(condition.left), *conjuncts(condition.right)]
    if isinstance(condition, exp.Or):
        left, right = conjuncts(condition.left), conjuncts(condition.right)
        if shared := [part for part in left if part in right]:
            rests = [[part for part in side if part not in shared] for side in (left, right)]
            return [*shared, exp.or_(*(exp.and_(*rest) for rest in rests))] if all(rests) else shared
    return [condition]


def is_aggregate(node: Expr) -> bool:
    """Whether a node is a whole call of an aggregate, with its FILTER, and no window function."""
    call = node.this if isinstance(node, exp.Filter) else node
    is_part = isinstance(node.parent, exp.Window | exp.Filter) and node.arg_key == "this"
    return isinstance(call, CALLS) and not is_part


def _name(call: exp.Func) -> str:
    return call.name.upper() if isinstance(call, exp.Anonymous) else call.sql_name()


def require_known(expression: Expr) -> None:
    """An unknown function may be volatile, an aggregate, or a source of rows."""
    for node in nodes(expression):
        if isinstance(node, (*_SAFE_SYNTAX, *_OTHER_SYNTAX, *CALLS)):
            continue
        if not isinstance(node, exp.Func):
            raise Unsuited(f"sqlve does not rewrite {node.sql()}")
        is_windowed = isinstance(node.parent, exp.Window) and node.arg_key == "this"
        if _name(node) not in (_WINDOWED if is_windowed else _TOTAL | _PARTIAL):
            raise Unsuited(
                f"{_name(node).lower()} is not COUNT, SUM, AVG, MIN or MAX, nor a function "
                "that sqlve knows to depend on its arguments alone"
            )


def require_steady(tree: Expr) -> None:
    for call in tree.find_all(exp.Func):
        if _name(call) in _VOLATILE:
            raise Unsuited(f"{_name(call).lower()} is volatile")
    if tree.find(exp.TableSample):
        raise Unsuited("it takes a sample")


def may_fail(expression: Expr, divides_by_zero: bool) -> bool:
    """Whether some row could make it raise an error other than an overflow."""

    def fails(node: Expr) -> bool:
        if isinstance(node, _SAFE_SYNTAX) or not tables_of(node):
            return False
        if isinstance(node, exp.Div | exp.IntDiv | exp.Mod):
            return not (_is_never_zero(node.right) or (divides_by_zero and isinstance(node, exp.Div)))
        if isinstance(node, exp.Cast):
            return not isinstance(node, exp.TryCast) and not _is_widening(node)
        if isinstance(node, exp.Query):
            return not isinstance(node.parent, exp.Exists | exp.In)
        return not (isinstance(node, exp.Func) and _name(node) in _TOTAL)

    return any(map(fails, nodes(expression)))


def _is_never_zero(divisor: Expr) -> bool:
    divisor = bare(divisor)
    if isinstance(divisor, exp.Func) and _name(divisor) == "NULLIF":
        return list(divisor.iter_expressions())[-1] == exp.Literal.number(0)
    return divisor.is_number and divisor.to_py() != 0


def _is_widening(cast: exp.Cast) -> bool:
    """Resolved columns have their types."""
    given = bare(cast.this)
    if isinstance(given, exp.Predicate) or cast.to.is_type(*exp.DataType.TEXT_TYPES):
        return True
    if not isinstance(given, exp.Column):
        return False
    if cast.to.is_type("date"):
        return given.is_type(*exp.DataType.TEMPORAL_TYPES)
    if cast.to.is_type("bigint"):
        return given.is_type("boolean", "tinyint", "smallint", "int", "bigint")
    return cast.to.is_type("double") and given.is_type(*exp.DataType.NUMERIC_TYPES)
