"""SQL over the tables that stay in the engine: reading, profiling, checking and normalizing them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

from sqlglot import exp

from sqlve.compiler.sql.syntax import (
    NEARLY_UNIQUE,
    Expr,
    Name,
    any_of,
    call,
    cast,
    column,
    columns,
    equal,
    fill,
    folded,
    is_nan,
    join,
    literal,
    select,
    table,
    union_all,
)
from sqlve.compiler.tables.csv_files import read_csv
from sqlve.compiler.tables.file_scans import as_glob, read_parquet, reader
from sqlve.compiler.tables.labels import LabelColumn
from sqlve.errors import InputError
from sqlve.model import Factor, Kind, Stored
from sqlve.model.faults import ROW_SUM_SLACK, Fault
from sqlve.model.rows import Number
from sqlve.planning.network import Domain
from sqlve.planning.steps import Bound

States = Callable[[Domain], Expr]


def named_table(name: str) -> exp.Table:
    """A table that a user named. Dots qualify the name, unless they are within double quotes."""
    parts = re.findall(r'"((?:[^"]|"")+)"(?=\.|$)|([^.]+)', name)
    if not 1 <= len(parts) <= 3:
        raise InputError(f"{name!r} is not the name of a table; quote a name that has dots")
    return table(*(Name(quoted.replace('""', '"') or bare) for quoted, bare in parts))


def scan(stored: Stored) -> Expr:
    """A source as something to select from."""
    if stored.kind == "table":
        return named_table(stored.text)
    if stored.kind == "sql":
        return exp.Var(this=f"\n{stored.text}\n")  # the line break ends any comment
    pattern = as_glob(stored.text)
    if stored.kind == "duckdb":
        return reader("read_duckdb", [pattern], table_name=stored.table, hive_partitioning=False)
    return read_parquet(pattern) if stored.kind == "parquet" else read_csv([pattern])


@dataclass
class Check:
    """`query` lists the rows that have the fault. Its columns are called `names` in the message."""

    fault: Fault
    names: list[str]
    query: exp.Select


@dataclass(eq=False)
class Source(Bound):
    """A table's columns as the engine has them. Its queries name them `c0`, `c1`, ..., `v` and `d`."""

    keys: tuple[Expr, ...] = ()
    labels: tuple[LabelColumn, ...] = ()
    inexact: tuple[Expr | None, ...] = ()
    """For each key, the condition that it is not the column's label, having been read in another type."""
    caseless: tuple[bool, ...] = ()
    """For each key, whether some column of its variable ignores letter case."""
    value: Expr | None = None
    default: Expr | None = None
    """The column with the weight of absent rows, for each combination of parents."""
    default_range: tuple[float, ...] = ()
    """The least and the greatest of those weights, zero aside."""
    domains: tuple[Domain, ...] = ()
    declared: tuple[bool, ...] = ()
    distinct: tuple[int, ...] = ()
    scanned: Expr | None = None
    """How a script selects the rows of a table that is not in memory."""

    def on(self, factor: Factor, domains: tuple[Domain, ...], declared: tuple[bool, ...]) -> "Source":
        """The same table, for variables with these domains."""
        return replace(self, factor=factor, domains=domains, declared=declared)

    @property
    def names(self) -> list[str]:
        return [f"c{index}" for index in range(len(self.keys))]

    @property
    def families(self) -> list[str]:
        return [found.type_class for found in self.labels]

    @property
    def child(self) -> int | None:
        return None if self.factor.child is None else self.factor.scope.index(self.factor.child)

    @property
    def parents(self) -> list[str]:
        return [name for index, name in enumerate(self.names) if index != self.child]

    def read(self, raw: Expr) -> exp.Select:
        outputs = dict(zip(self.names, self.keys))
        outputs["v"] = literal(0) if self.value is None else self.value
        if self.child is not None and self.factor.has_default:
            outputs["d"] = literal(self.factor.default) if self.default is None else self.default
        return select(outputs, raw)

    def _bad_value(self) -> Expr:
        if self.factor.kind is Kind.WEIGHTS:
            return fill("NOT COALESCE(v >= 0 AND ISFINITE(v), FALSE)")
        return fill("v IS NULL" if self.decimals is not None else "NOT COALESCE(ISFINITE(v), FALSE)")

    def row_checks(self, raw: Expr) -> Iterator[tuple[Check, Expr]]:
        """The checks that look at one row at a time, each with the condition that finds its rows."""
        shown = [
            *self.factor.scope,
            *([self.factor.value_column or "value"] if self.value is not None else []),
        ]
        outputs = [*self.names, "v"][: len(shown)]
        conditions = []
        if self.keys:
            missing = [
                any_of(
                    [fill(":c IS NULL", c=column(name)), *([is_nan(column(name))] if kind == "float" else [])]
                )
                for name, kind in zip(self.names, self.families)
            ]
            conditions.append((Fault.NULL_KEY, any_of(missing)))
        if self.value is not None:
            conditions.append((self.factor.bad_value, self._bad_value()))
        for fault, condition in conditions:
            yield Check(fault, shown, select(columns(outputs), self.read(raw), where=[condition])), condition

    def profile(self, rows: Expr) -> exp.Select:
        """In one scan: rows, least and greatest value, whether any row is bad, and the keys' ranges."""
        least = "MIN(NULLIF(v, 0))" if self.factor.kind is Kind.WEIGHTS else "MIN(v)"
        # Plain aggregates take a third of the time of the rows' own checks.
        bad = [fill("COUNT(:c) < COUNT(*)", c=column(name)) for name in [*self.names, "v"]]
        floats = [name for name, kind in zip(self.names, self.families) if kind == "float"]
        bad += [call("BOOL_OR", is_nan(column(name))) for name in floats]
        if self.value is not None and self.decimals is None:
            bad.append(fill("NOT BOOL_AND(ISFINITE(v))"))
        if self.factor.kind is Kind.WEIGHTS:
            bad.append(fill(f"{least} < 0"))
        outputs = {"n": fill("COUNT(*)"), "least": fill(least), "most": fill("MAX(v)"), "bad": any_of(bad)}
        for name, kind in zip(self.names, self.families):
            for end in "MIN", "MAX":
                outputs[f"{name}_{end.lower()}"] = (
                    call(end, column(name)) if kind == "number" else literal(0.0)
                )
        return select(outputs, rows)

    def profile_defaults(self, raw: Expr) -> exp.Select:
        ends = {"least": fill("MIN(d)"), "most": fill("MAX(d)")}
        return select(ends, self.read(raw), where=[fill("d > 0")])

    def states_in(self, raw: Expr, names: Sequence[str]) -> exp.Select:
        """About how many states some columns have."""
        counts = {f"{name}_states": call("APPROX_COUNT_DISTINCT", column(name)) for name in names}
        return select(counts, self.read(raw))

    def distinct_keys(self, raw: Expr) -> exp.Select:
        """Counting keys is quicker than listing those that repeat."""
        keys = select(columns(self.names) or {"one": literal(1)}, self.read(raw), distinct=True)
        query = select({"n": fill("COUNT(*)")}, keys)
        query.meta[NEARLY_UNIQUE] = True
        return query

    def repeated_keys(self, raw: Expr) -> Check:
        keys = columns(self.names)
        query = select(keys or {"n": fill("COUNT(*)")}, self.read(raw), group=list(keys.values()))
        query.set("having", exp.Having(this=fill("COUNT(*) > 1")))
        return Check(Fault.DUPLICATE, list(self.factor.scope), query)

    @property
    def merges_repeats(self) -> bool:
        return self.value is None or self.factor.duplicates == "sum"

    def listed(self, raw: Expr, states: States, repeats: bool) -> exp.Select:
        """The rows with each key once."""
        rows = self.read(raw)
        if self.child is not None and not self.factor.lists_states:
            # A row on a state that no table permits can never apply, so it is not part of a sum.
            rows = select(
                {}, rows, joins=[self._within(index, states, "SEMI") for index in range(len(self.keys))]
            )
        if not (repeats and self.merges_repeats):
            return rows
        keys = columns(self.names)
        totals = {"v": fill("SUM(v)" if self.value is not None else "MIN(v)")}
        if self.child is not None and self.factor.has_default:
            totals["d"] = fill("MAX(d)")
        merged = select(keys | totals, rows, group=list(keys.values()))
        merged.set("having", exp.Having(this=fill("COUNT(*) > 0")))
        return merged

    def _within(self, index: int, states: States, kind: str) -> exp.Join:
        on = equal(column(f"c{index}", "t"), column("label", f"s{index}"))
        return join(states(self.domains[index]), f"s{index}", [on], kind)

    def label_checks(self, raw: Expr, states: States) -> Iterator[Check]:
        """Rows with a label that would not match as it should, or that a declared domain lacks."""
        for name, found, changed in zip(self.factor.scope, self.labels, self.inexact):
            if changed is not None:
                yield Check(Fault.INEXACT, [name], select({"label": found.cell}, raw, where=[changed]))
        for index in (index for index, caseless in enumerate(self.caseless) if caseless):
            key, label = self.keys[index], column("label", "s")
            alike = join(states(self.domains[index]), "s", [equal(folded(key), folded(label))])
            differs = fill(":key <> :label", key=key, label=label)
            query = select({"own": key, "other": label}, raw, joins=[alike], where=[differs])
            yield Check(Fault.CASELESS, [self.factor.scope[index], "another"], query)
        for index, declared in enumerate(self.declared):
            if declared:
                query = select(
                    columns(self.names, "t"), self.read(raw), joins=[self._within(index, states, "ANTI")]
                )
                yield Check(Fault.OUTSIDE, list(self.factor.scope), query)

    def child_states(self, states: States) -> Expr:
        assert self.child is not None
        domain = self.domains[self.child]
        return (
            fill("(SELECT COUNT(*) FROM :states AS s)", states=states(domain))
            if domain.columns
            else literal(domain.size)
        )

    def sums(self, listed: Expr, states: States) -> exp.Select:
        """The total probability of the child under each combination of parents that has rows."""
        keys, outputs = columns(self.parents), {"total": fill("SUM(v)")}
        if self.factor.has_default:
            outputs["total"] = fill("SUM(v) + MAX(d) * (:size - COUNT(*))", size=self.child_states(states))
            outputs["valid"] = fill(
                "COUNT(d) = COUNT(*) AND MIN(d) = MAX(d) AND MIN(d) >= 0 AND ISFINITE(MAX(d))"
            )
        query = select(keys | outputs, listed, group=list(keys.values()))
        query.set("having", exp.Having(this=fill("COUNT(*) > 0")))
        return query

    def conditional_checks(self, sums: Expr, states: States) -> Iterator[Check]:
        parents, keys = list(self.factor.parents), columns(self.parents)
        if self.default is not None:
            yield Check(Fault.DEFAULTS, parents, select(keys, sums, where=[fill("NOT valid")]))
        off = fill("ABS(total - 1) > :slack", slack=ROW_SUM_SLACK)
        yield Check(
            Fault.ROW_SUM,
            [*parents, "sum"],
            select(keys | {"total": fill("ROUND(total, 9)")}, sums, where=[off]),
        )
        if self.factor.unseen == "uniform":
            return
        domains = [domain for index, domain in enumerate(self.domains) if index != self.child]
        labels = {name: column("label", f"s{name}") for name in self.parents}
        joins = [join(states(domain), f"s{name}", []) for name, domain in zip(self.parents, domains)]
        combinations = select(labels or {"one": literal(1)}, select({"one": literal(1)}), joins=joins)
        seen = join(sums, "s", [equal(column(name, "t"), column(name, "s")) for name in self.parents], "ANTI")
        where = []
        if isinstance(self.factor.default, float) and self.factor.default:
            size = self.child_states(states)
            where = [
                fill("ABS(:d * :size - 1) > :slack", d=self.factor.default, size=size, slack=ROW_SUM_SLACK)
            ]
        yield Check(Fault.UNSEEN, parents, select({}, combinations, joins=[seen], where=where))

    def prepared(self, listed: Expr, sums: Expr | None, states: States, coded: list[bool]) -> exp.Select:
        """The rows as steps read them: normalized, without needless zeros, and with codes where `coded`."""
        outputs, joins = columns([*self.names, "v"], "t"), []
        for index in (index for index, is_coded in enumerate(coded) if is_coded):
            joins.append(self._within(index, states, ""))
            outputs[f"c{index}"] = column("code", f"s{index}")
        if sums is not None:
            joins.append(
                join(sums, "s", [equal(column(name, "t"), column(name, "s")) for name in self.parents])
            )
            outputs["v"] = fill("t.v / s.total")
            if self.factor.has_default:
                outputs["d"] = fill("t.d / s.total")
        drops_zeros = self.factor.kind is Kind.WEIGHTS and not self.factor.has_default
        return select(outputs, listed, joins=joins, where=[fill("t.v > 0")] if drops_zeros else [])


def open_states(parts: list[Expr], coded: bool) -> exp.Select:
    """The states of an open domain, from a query of labels for each of its columns."""
    labels = select({"label": column("label")}, union_all(parts), distinct=True)
    if not coded:
        return labels
    code = cast(fill("ROW_NUMBER() OVER (ORDER BY label) - 1"), "INT")
    return select({"code": code, "label": column("label")}, labels)


def constant_value(value: Number) -> tuple[Expr, int | None]:
    """A value that every row has, and its decimal places if it is exact."""
    if isinstance(value, float):
        return cast(literal(value), "DOUBLE"), None
    places = max(0, -int(Decimal(value).as_tuple().exponent))
    if places > 37 or abs(Fraction(value)) >= 10 ** (38 - places):
        raise InputError(f"{value} has more than the 38 digits that the engine holds exactly")
    return cast(literal(value), f"DECIMAL(38, {places})"), places
