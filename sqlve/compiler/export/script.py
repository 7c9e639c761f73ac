"""A plan as SQL that a person can read, and that runs with no Python."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import Any

import numpy as np
from sqlglot import exp

from sqlve.compiler.algebra.numbers import Numbers
from sqlve.compiler.export.name_columns import own_columns
from sqlve.compiler.export.statements import Definition, Export, Role
from sqlve.compiler.sql.dialects import get_dialect
from sqlve.compiler.sql.merge_subqueries import rebuilt
from sqlve.compiler.sql.rendering import further_rows
from sqlve.compiler.sql.syntax import (
    Expr,
    Name,
    aliased,
    all_of,
    cast,
    column,
    columns,
    distinct_names,
    fill,
    literal,
    select,
    table,
    union_all,
    values,
)
from sqlve.compiler.steps.catalog import Catalog
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.lowering import Filter, lower_step
from sqlve.compiler.steps.run import Run
from sqlve.compiler.steps.views import View, converted, lifted
from sqlve.compiler.tables.factor_tables import Check, Source, scan
from sqlve.errors import InputError, listing
from sqlve.model import Kind, Rows, Stored
from sqlve.planning.network import Domain, Network
from sqlve.planning.steps import Leaf, Op, Pick, Relation, Step, postorder

FEW_VALUES = 8
UNITED_AT_ONCE = 32  # Trino and BigQuery limit the parts of a statement
_VERBS = {Op.SUM: "Sum out", Op.MAX: "Maximize over", Op.MIN: "Minimize over"}


class Script(Catalog):
    """The tables that lead to an answer, each defined by one query."""

    def __init__(self, dialect: str, title: str) -> None:
        super().__init__()
        self.dialect, self.title = get_dialect(dialect), title
        self.doubles: set[str] = set()  # the columns of the variables whose states are doubles
        self._defined: dict[str, Definition] = {}
        self._keys = (f"sqlve_{number}" for number in count())
        self._united: dict[str, tuple[list[Expr], list[Expr]]] = {}
        self._known: dict[object, Expr] = {}
        self._tested: set[str] = set()
        self._checks: list[Expr] = []  # those that no other check waits for

    def create(self, query: Expr, name: str, comment: str, role: Role = Role.TABLE) -> exp.Table:
        key = next(self._keys)
        self._defined[key] = Definition(key, name, query, comment, role)
        return table(key)

    def append(self, target: Expr, query: Expr, comment: str) -> None:
        """Add rows to a table that nothing has read yet. Its definition becomes a union."""
        whole = self._defined.pop(target.name)

        def part(rows: Expr, comment: str) -> Expr:
            plain = isinstance(rows, exp.Select) and not (rows.args.get("order") or rows.args.get("limit"))
            return rows if plain and not comment else select({}, self.create(rows, "part", comment, Role.CTE))

        if whole.key not in self._united:
            limit = whole.query.args.get("limit")
            is_empty = limit is not None and limit.expression.name == "0"
            self._united[whole.key] = [], [] if is_empty else [part(whole.query, whole.comment)]
            whole.comment = whole.comment if is_empty else "Gather the parts"
        stored, parts = self._united[whole.key]
        if len(parts) == UNITED_AT_ONCE:
            stored.append(select({}, self.create(union_all(parts), whole.name, whole.comment)))
            parts.clear()
        parts.append(part(query, comment))
        whole.query = union_all([*stored, *parts])
        self._defined[whole.key] = whole

    def check_collation(self) -> None:
        """DuckDB applies a session's default to all text, and would merge labels such as a and A."""
        if self.dialect.name == "duckdb":
            is_set = fill("CURRENT_SETTING('default_collation') NOT IN ('', 'binary', 'c', 'posix')")
            self.stop_on(
                [(is_set, "labels could be merged; RESET default_collation")],
                "check",
                "Stop if text has a collation",
            )

    def fail_if(self, rows: Expr, message: str) -> None:
        """Stop the script if the query has rows."""
        self.stop_on([(exp.Exists(this=rows), message)], "check", f"Stop if {message}")

    def stop_on(
        self, faults: Iterable[tuple[Expr, str]], name: str, comment: str, waits: bool = True
    ) -> None:
        """Stop the script with the message of the first condition that holds.

        The parts of one SELECT run in any order. So that a cause is reported before its effect, a
        check `waits` for the earlier ones.
        """
        cases = []
        for condition, message in faults:
            if (text := condition.sql("duckdb")) not in self._tested:  # a table may serve many factors
                self._tested.add(text)
                cases.append(exp.If(this=condition, true=literal(f"sqlve: {message}")))
        if cases:
            # Engines may skip any side of an AND, but not the first branch of a CASE.
            for failed in self._failures() if waits else ():
                cases.insert(0, exp.If(this=fill(":n > 0", n=failed), true=literal("sqlve: a check failed")))
            # The message is a column, because PostgreSQL would raise a constant one while it plans.
            found = select({"fault": exp.Case(ifs=cases)})
            failing = fill(
                "SELECT ERROR(fault) AS failed FROM :found AS t WHERE fault IS NOT NULL", found=found
            )
            self._checks.append(self.create(failing, name, comment, Role.CHECK))

    def _failures(self) -> list[Expr]:
        """A count that reads the checks so far, if there are any. Its reader takes their place."""
        checks, self._checks = self._checks, []
        while len(checks) > 1:
            first = union_all([select({"failed": column("failed")}, t) for t in checks[:UNITED_AT_ONCE]])
            note = "Empty, and it exists only if every check has passed"
            checks = [*checks[UNITED_AT_ONCE:], self.create(first, "checks", note, Role.CHECK)]
        return [fill("(SELECT COUNT(failed) FROM :checks AS c)", checks=found) for found in checks]

    def check(self, sources: Sequence[Source]) -> None:
        """The rows may have changed since the script was written, so it checks them itself."""

        def faults(source: Source, checks: Iterable[Check]) -> list[tuple[Expr, str]]:
            return [(exp.Exists(this=c.query), f"{source.factor} {c.fault.value}") for c in checks]

        for source in sources:
            raw = self.raw(source)
            checks = [check for check, _ in source.row_checks(raw)]
            checks += [] if source.merges_repeats else [source.repeated_keys(raw)]
            checks += source.label_checks(raw, self.states)
            comment = f"Stop if {source.factor} has a bad row"
            self.stop_on(faults(source, checks), f"check_{_short_name(source)}", comment, waits=False)
        for source in (source for source in sources if source.child is not None):
            found = faults(source, source.conditional_checks(self.sums(source), self.states))
            comment = f"Stop unless {source.factor} is a conditional distribution"
            self.stop_on(found, f"check_{_short_name(source)}_sums", comment)

    def export(self, answer: Expr) -> Export:
        """The answer reads the checks: some clients go on after an error, and an unread CTE is not run."""
        if passed := [fill(":n = 0", n=failed) for failed in self._failures()]:
            answer = rebuilt(answer, lambda _: None) if isinstance(answer, exp.Select) else select({}, answer)
            where = answer.args.get("where")
            answer.set("where", exp.Where(this=all_of([where.this, *passed] if where else passed)))
        return Export(self.dialect, self.title, self._defined, answer, self.doubles)

    def raw(self, source: Source) -> Expr:
        origin = source.factor.source
        if isinstance(origin, Stored):
            return self._copy(source, origin)
        assert isinstance(origin, Rows)
        if origin not in self._known:
            rows = self.upload(with_labels(origin), "rows")
            self._known[origin] = self._named(rows, source, "", f"The rows of {source.factor}")
        return self._known[origin]

    def _copy(self, source: Source, origin: Stored) -> Expr:
        """The columns that factors read. The checks and the steps then see the same rows."""
        if origin not in self._known:
            rows = select({"present": literal(1)}, source.scanned or scan(origin))
            note = f"Read {origin} once, so that every step sees the same rows"
            self._known[origin] = self.create(rows, f"{_short_name(source)}_copy", note, Role.COPY)
        copy = self._defined[self._known[origin].name].query
        cells = [cell for cell in (*source.keys, source.value, source.default) if cell is not None]
        copied = [cell for cell in copy.expressions if isinstance(cell, exp.Column)]
        read = [found for cell in (*copied, *cells) for found in cell.find_all(exp.Column)]
        if read:
            copy.set("expressions", aliased(columns((Name(found.name) for found in read), "t")))
        return self._known[origin]

    def listed(self, source: Source) -> Expr:
        return source.listed(self.raw(source), self.states, repeats=True)

    def sums(self, source: Source) -> Expr:
        comment = f"The total of {source.factor} for each combination of parents"
        return self._named(super().sums(source), source, "sums", comment)

    def prepared(self, source: Source) -> Expr:
        if source.factor.kind is Kind.ALLOWED and source.keys:
            rows = select(dict(zip(source.names, source.keys)), self.raw(source), distinct=True)
            return self._named(
                self.materialize(rows, "rows", False), source, "rows", "Each permitted row once"
            )
        held = super().prepared(source)
        if source.child is None and not source.merges_repeats:  # too short to deserve a name
            return self._defined[held.name].query
        how = "with each key once" if source.child is None else "normalized"
        return self._named(held, source, "rows", f"The rows of {source.factor}, {how}")

    def _named(self, held: Expr, source: Source, suffix: str, comment: str) -> Expr:
        """Give a table the user's own column names, and read it back under those that `Source` uses."""
        if held.name in self._known:
            return self._known[held.name]
        found = self._defined[held.name]
        found.name, found.comment = f"{_short_name(source)}_{suffix}", comment
        cells = _outputs(found.query)
        value = source.factor.value_column if source.value is not None else None
        wanted = [*_column_names(source), value or "value"]
        real: dict[str, str] = {}
        if len(set(wanted)) == len(wanted):
            theirs = distinct_names(wanted, own_columns(found.query) | cells.keys())
            real = dict(zip([*source.names, "v"], theirs.values()))
        found.query.set("expressions", aliased({real.get(name, name): cell for name, cell in cells.items()}))
        self._known[held.name] = select({name: column(real.get(name, name), "t") for name in cells}, held)
        return self._known[held.name]

    def states(self, domain: Domain) -> Expr:
        held = super().states(domain)
        if isinstance(held, exp.Table) and domain.columns:
            listed = [
                f"{_short_name(source)}.{_column_names(source)[index]}"
                for source, index in domain.columns
                if isinstance(source, Source)
            ]
            found = self._defined[held.name]
            found.name = f"{listed[0].rpartition('.')[2]}_states"
            found.comment = f"The states in {listing(dict.fromkeys(listed))}"
        return held

    def materialize(self, query: Expr, name: str, small: bool) -> Expr:
        if (key := (name, query.sql("duckdb"))) not in self._known:
            self._known[key] = self.create(query, name, "", Role.TABLE if small else Role.CTE)
        return self._known[key]

    def table(self, leaf: Leaf, network: Network, names: Sequence[str]) -> Expr:
        rows = leaf.table
        if (
            not isinstance(rows, Rows)
            or len(rows)
            or not all(network.domains[v].labels for v in leaf.variables)
        ):
            return super().table(leaf, network, names)
        # A row that is filtered out gives the columns their types.
        cells = {name: literal(network.label(v, 0)) for name, v in zip(names, leaf.variables)}
        numbers = {names[-1]: cast(literal(1), "INT"), "d": cast(literal(1), "INT")}
        return select({}, select(numbers | cells), where=[exp.false()])

    def upload(self, data: Mapping[str, Any], name: str | None) -> Expr:
        cells = [found.tolist() if isinstance(found, np.ndarray) else found for found in data.values()]
        is_long = len(cells[0]) > FEW_VALUES and self.dialect.name != "bigquery"  # which has no VALUES
        rows = values(list(data), islice(zip(*cells), 1 if is_long else None))
        if is_long:
            rows.append("expressions", further_rows(islice(zip(*cells), 1, None), self.dialect))
        if not cells[0]:
            kinds = {
                key: "INT" if isinstance(found, np.ndarray) else "VARCHAR" for key, found in data.items()
            }
            rows = select({key: cast(exp.Null(), kind) for key, kind in kinds.items()}, where=[exp.false()])
            return rows if name is None else self.create(rows, name, "")
        return rows if name is None else self.create(select({}, rows), name, "")

    def coded(self, domain: Domain) -> bool:
        return False


def _outputs(query: Expr) -> dict[str, Expr]:
    """The cells of a SELECT by name. A star stands for the columns of rows that are written out."""
    assert isinstance(query, exp.Select)
    if query.is_star:
        return columns(query.args["from_"].this.alias_column_names, "t")
    return {cell.alias_or_name: cell.unalias() for cell in query.selects}


def _column_names(source: Source) -> Sequence[str]:
    """A table in memory has none, so its variables name its columns."""
    return source.factor.columns if isinstance(source.factor.source, Stored) else source.factor.scope


def _described(step: Step, network: Network) -> tuple[str, str]:
    """The name of a step's table, and its comment."""
    gone = network.named(step.cluster - (step.on if isinstance(step, Pick) else step.scope))
    kept = listing(network.named(step.scope))
    if isinstance(step, Pick):
        return "_".join(["pick", *gone[:3]]), f"Choose {listing(gone)}, given the choices so far"
    if not gone:
        return "product", f"Combine the tables on {kept or 'no variables'}"
    comment = f"{_VERBS[step.op]} {listing(gone)}"
    return "_".join([step.op.value, *gone[:3]]), f"{comment}, leaving {kept}" if kept else comment


def _has_doubles(domain: Domain) -> bool:
    if domain.columns:
        return any(isinstance(s, Source) and s.families[index] == "float" for s, index in domain.columns)
    return any(isinstance(label, float) for label in domain.labels)


def _short_name(source: Source) -> str:
    origin = source.factor.source
    if isinstance(origin, Stored) and origin.kind == "table":
        return scan(origin).name
    return "_".join(source.factor.scope[:3]) or "table"


def with_labels(rows: Rows) -> dict[str, Any]:
    """A table in memory as the columns that `Source` reads."""
    data: dict[str, Any] = {
        f"c{index}": [labels[code] for code in codes.tolist()]
        for index, (labels, codes) in enumerate(zip(rows.labels, rows.codes.T))
    }
    return data | {
        name: found for name, found in (("v", rows.values), ("d", rows.defaults)) if found is not None
    }


class ScriptRun(Run):
    """A table for each factor and each bucket, with real names and labels."""

    def __init__(self, script: Script, network: Network, numbers: Numbers) -> None:
        super().__init__(script, Layout.readable(network, numbers.name), numbers)
        self.script = script
        self._views: dict[Relation, View] = {}
        doubles = {domain for domain in set(network.domains) if _has_doubles(domain)}
        script.doubles |= {name for v, name in self.layout.labelled.items() if network.domains[v] in doubles}
        dialect = script.dialect
        if int(numbers.type.partition(",")[2].rstrip(")") or 0) > dialect.sum_places:
            raise InputError(
                f"{dialect.title} rounds sums of costs with more than {dialect.sum_places} decimal places; "
                "round the costs, or scale them to integers"
            )
        if dialect.hides_overflow and numbers.type != "DOUBLE":
            lax = select({"one": literal(1)}, where=[exp.Var(this=dialect.hides_overflow)])
            script.fail_if(lax, "an overflow would go unnoticed; SET spark.sql.ansi.enabled = true")

    def supply(self, leaf: Leaf, view: View) -> None:
        view = converted(view, self.numbers, self.layout)
        self._views[leaf] = replace(view, query=self.store(view.query, "evidence", f"{leaf.origin}"))

    def compute(self, targets: Iterable[Relation]) -> None:
        relations = postorder(targets, self._views)
        for leaf in relations:
            if isinstance(leaf, Leaf):
                self._views[leaf] = self._factor(leaf)
        for step in relations:
            if isinstance(step, Step):
                self._views[step] = self._step(step)

    def _factor(self, leaf: Leaf) -> View:
        view = self.script.view(leaf, self.layout)
        if isinstance(view, Filter):
            return view
        outputs = _outputs(view.query)
        names = [self.layout.labelled[variable] for variable in leaf.variables if variable in leaf.scope]
        keys = {name: outputs[name] for name in names}
        value = lifted(outputs.get(self.layout.value, exp.Null()), view.numbers, self.numbers)
        view.query.set("expressions", select(keys | self.layout.outputs(value)).expressions)
        named = [leaf.child] if leaf.child is not None else leaf.variables[:3]
        name = "_".join(["factor", *(self.network.names[variable] for variable in named)])
        role = Role.CTE if leaf.in_place else Role.TABLE
        origin = (
            f"The states of {self.network.names[leaf.variables[0]]}" if leaf.table is None else leaf.origin
        )
        stored = self.script.create(view.query, name, f"{origin}", role)
        return replace(view, query=stored, numbers=self.numbers)

    def _step(self, step: Step) -> View:
        if len(step.inputs) == 1 and step.scope == step.cluster and not isinstance(step, Pick):
            return self._views[step.inputs[0]]
        forms = [self.numbers] * len(step.inputs)
        view = lower_step(step, [self._views[need] for need in step.needs], forms, self.numbers, self.layout)
        if step.inline:
            return view
        return replace(view, query=self.store(view.query, *_described(step, self.network)))

    def view(self, relation: Relation) -> View:
        return self._views[relation]

    def store(self, query: Expr, name: str, comment: str) -> Expr:
        return self.script.create(query, name, comment)

    def append(self, table: Expr, query: Expr, comment: str) -> None:
        self.script.append(table, query, comment)

    def discard(self, tables: Sequence[Expr]) -> None:
        """The script drops its tables at the end."""

    def refuse(self, query: Expr, message: str) -> None:
        self.script.fail_if(query, message)

    def require_rows(self, query: Expr) -> None:
        none = exp.Not(this=exp.Exists(this=select({"one": literal(1)}, query)))
        self.script.stop_on(
            [(none, "no assignment is possible")], "check_possible", "Stop if no assignment is possible"
        )
