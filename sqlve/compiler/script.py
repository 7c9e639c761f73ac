"""A plan as a script that a person can read, and that runs with no Python."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sqlglot import exp

from sqlve.compiler.catalog import Catalog
from sqlve.compiler.layout import Layout
from sqlve.compiler.lowering import Filter, lower_step
from sqlve.compiler.numbers import Numbers
from sqlve.compiler.run import Run
from sqlve.compiler.sources import Source, scan
from sqlve.compiler.syntax import Expr, call, column, fill, literal, select, table, values
from sqlve.compiler.views import View, convert_value
from sqlve.errors import InputError, listing
from sqlve.model import Rows, Stored
from sqlve.planning.network import Domain, Network
from sqlve.planning.steps import Leaf, Op, Pick, Relation, Step, postorder

DIALECTS = ("duckdb",)
_VERBS = {Op.SUM: "sum out", Op.MAX: "maximize over", Op.MIN: "minimize over"}


class Script(Catalog):
    """The statements so far. Every table that it makes is temporary, and its name starts with `sqlve_`."""

    def __init__(self, dialect: str, title: str) -> None:
        if dialect not in DIALECTS:
            raise InputError(f"there is no dialect {dialect!r}; use {listing(DIALECTS)}")
        super().__init__()
        self.dialect = dialect
        self._parts = [_comment(title)]
        self._names: set[str] = set()
        self._held: dict[str, str] = {}
        self._raw: dict[Rows, Expr] = {}
        self._checked: set[Source] = set()

    def add(self, statement: Expr, comment: str = "") -> None:
        text = statement.sql(self.dialect, pretty=True, max_text_width=100)
        self._parts.append(f"{_comment(comment)}\n{text};" if comment else f"{text};")

    def create(self, query: Expr, name: str, comment: str, kind: str = "TABLE") -> exp.Table:
        base = unique = "sqlve_" + re.sub(r"[^a-z0-9]+", "_", name.lower())[:40].strip("_")
        while unique in self._names:
            unique = f"{base}_{len(self._names) + len(unique) - len(base)}"
        self._names.add(unique)
        self._held[unique] = kind
        temporary = exp.Properties(expressions=[exp.TemporaryProperty()])
        self.add(
            exp.Create(this=table(unique), kind=kind, replace=True, properties=temporary, expression=query),
            comment,
        )
        return table(unique)

    def fail_if(self, rows: Expr, message: str) -> None:
        """Stop the script if the query has rows."""
        self.create(
            select({"failed": call("ERROR", literal(message))}, rows, limit=1), "check", f"Stop if: {message}"
        )

    def text(self, answer: Expr) -> str:
        """The whole script. What the answer does not read is dropped before it."""
        needed = {found.name for found in answer.find_all(exp.Table)}
        if any(self._held.get(name) == "VIEW" for name in needed):
            answer = select({}, self.create(answer, "answer", "The answer"))
            needed = {found.name for found in answer.find_all(exp.Table)}
        drops = [f"DROP {kind} {name};" for name, kind in reversed(self._held.items()) if name not in needed]
        if drops:
            self._parts.append("\n".join(["-- Clean up", *drops]))
        self.add(answer, "The answer")
        return "\n\n".join(self._parts) + "\n"

    def check(self, source: Source) -> None:
        """The rows may have changed since the script was written, so it checks them itself."""
        if source in self._checked:
            return
        self._checked.add(source)
        raw = self.raw(source)
        checks = [check for check, _ in source.row_checks(raw)]
        checks += [] if source.merges_repeats else [source.repeated_keys(raw)]
        for check in [*checks, *source.outside(raw, self.states)]:
            self.fail_if(check.query, f"{source.factor} {check.fault.value}")
        for check in (
            () if source.child is None else source.conditional_checks(self.sums(source), self.states)
        ):
            self.fail_if(check.query, f"{source.factor} {check.fault.value}")

    def raw(self, source: Source) -> Expr:
        origin = source.factor.source
        if isinstance(origin, Stored):
            return scan(origin)
        assert isinstance(origin, Rows)
        if origin not in self._raw:
            self._raw[origin] = self.upload(with_labels(origin), "rows")
        return self._raw[origin]

    def listed(self, source: Source) -> Expr:
        return source.listed(self.raw(source), self.states, repeats=True)

    def hold(self, query: Expr, name: str, small: bool) -> Expr:
        return self.create(query, name, "", "TABLE" if small else "VIEW")

    def upload(self, data: Mapping[str, Any], name: str | None) -> Expr:
        cells = [found.tolist() if isinstance(found, np.ndarray) else found for found in data.values()]
        rows = values(list(data), zip(*cells))
        if not cells[0]:
            rows = select(dict.fromkeys(data, exp.Null()), where=[exp.false()])
        return rows if name is None else self.create(select({}, rows), name, "")

    def coded(self, domain: Domain) -> bool:
        return False


def with_labels(rows: Rows) -> dict[str, Any]:
    """A table in memory as the columns that `Source` reads."""
    data: dict[str, Any] = {
        f"c{index}": [labels[code] for code in codes.tolist()]
        for index, (labels, codes) in enumerate(zip(rows.labels, rows.codes.T))
    }
    return data | {
        name: found for name, found in (("v", rows.values), ("d", rows.defaults)) if found is not None
    }


def _comment(text: str) -> str:
    """Names may hold anything, so all that could end a comment is spelled out."""
    return "-- " + "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


class ScriptRun(Run):
    """A table for each factor and each bucket, with real names and labels."""

    def __init__(self, script: Script, network: Network, numbers: Numbers) -> None:
        super().__init__(script, Layout.readable(network, numbers.name), numbers)
        self.script = script
        self._views: dict[Relation, View] = {}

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
        assert isinstance(view.query, exp.Select)
        outputs = {name: found.unalias() for name, found in zip(view.query.named_selects, view.query.selects)}
        keys = {
            self.layout.labelled[v]: outputs[self.layout.labelled[v]]
            for v in leaf.variables
            if v in leaf.scope
        }
        value = convert_value(outputs.get(self.layout.value, exp.Null()), view.numbers, self.numbers)
        view.query.set("expressions", select({**keys, self.layout.value: value}).expressions)
        named = [leaf.child] if leaf.child is not None else leaf.variables[:3]
        name = "_".join(["factor", *(self.network.names[variable] for variable in named)])
        stored = self.script.create(view.query, name, str(leaf.origin), "VIEW" if leaf.in_place else "TABLE")
        return replace(view, query=stored, numbers=self.numbers)

    def _step(self, step: Step) -> View:
        if len(step.inputs) == 1 and step.scope == step.cluster and not isinstance(step, Pick):
            return self._views[step.inputs[0]]
        forms = [self.numbers] * len(step.inputs)
        view = lower_step(step, [self._views[need] for need in step.needs], forms, self.numbers, self.layout)
        gone = self.network.named(step.cluster - (step.on if isinstance(step, Pick) else step.scope))
        if isinstance(step, Pick):
            name, comment = "pick", f"Choose {listing(gone)}, given the choices so far"
        elif not gone:
            name, comment = (
                "product",
                f"Combine the tables on {listing(self.network.named(step.scope)) or 'no variables'}",
            )
        else:
            kept = listing(self.network.named(step.scope))
            name, comment = (
                step.op.value,
                f"{_VERBS[step.op].capitalize()} {listing(gone)}" + (f", leaving {kept}" if kept else ""),
            )
        return replace(view, query=self.store(view.query, "_".join([name, *gone[:3]]), comment))

    def view(self, relation: Relation) -> View:
        return self._views[relation]

    def store(self, query: Expr, name: str, comment: str) -> Expr:
        return self.script.create(query, name, comment)

    def append(self, table: Expr, query: Expr, comment: str) -> None:
        self.script.add(exp.Insert(this=table, expression=query), comment)

    def discard(self, tables: Sequence[Expr]) -> None:
        """The script drops its tables at the end."""

    def refuse(self, query: Expr, message: str) -> None:
        self.script.fail_if(query, message)

    def require_rows(self, query: Expr) -> None:
        count = select({"n": fill("COUNT(*)")}, query)
        self.script.fail_if(
            select({"n": column("n")}, count, where=[fill("n = 0")]), "no assignment is possible"
        )
