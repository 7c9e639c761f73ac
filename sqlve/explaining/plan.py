"""What `explain` returns: the plan as a person reads it, and as SQL."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from sqlve.compiler.export.dbt import write_models
from sqlve.compiler.export.script import Script
from sqlve.compiler.export.statements import Export
from sqlve.compiler.queries.states import other_states
from sqlve.compiler.sql.syntax import Expr
from sqlve.errors import listing
from sqlve.formats.files import as_path
from sqlve.model import State
from sqlve.model.arguments import as_names, as_text
from sqlve.planning.forecast import Forecast, forecast
from sqlve.planning.steps import Leaf, Relation, Scope, Step, postorder, steps_of
from sqlve.questions.ask import collector_slowed
from sqlve.questions.question import Question
from sqlve.results.text import shown
from sqlve.runtime.live_run import Timing
from sqlve.runtime.problem import Problem
from sqlve.runtime.runs import script_run

SHOWN_BUCKETS = 200


class Bucket(NamedTuple):
    """What a bucket eliminates, and the estimated rows that it joins and keeps."""

    variables: list[str]
    joined: float
    kept: float


class Plan:
    """How a question would be answered. Printing it shows each bucket.

    >>> import sqlve
    >>> pair = sqlve.Factor.from_array({"a": [0, 1], "b": [0, 1]}, [[1, 2], [3, 4]])
    >>> plan = sqlve.explain(sqlve.Model([pair, pair.on("b", "c")]), "query", ["c"])
    >>> plan.order, plan.width
    (['a', 'b'], 1)
    """

    def __init__(
        self, title: str, question: Question, problems: Sequence[Problem], timings: Sequence[Timing]
    ) -> None:
        self.title, self._question, self._problems = title, question, problems
        self._problem, self._network = problems[0], problems[0].network
        self._memory_limit = self._problem.binding.engine.memory  # the engine may be closed later
        self.timings = tuple(timings)
        """With `analyze`, what each statement did."""

    @cached_property
    def forecast(self) -> Forecast:
        """The estimated statements, joined rows, bytes of memory and disk, and seconds."""
        problem, passes = self._problem, self._question.task.passes
        return forecast(problem.elimination, problem.root, passes, self._memory_limit)

    @cached_property
    def order(self) -> list[str]:
        """The variables that are eliminated, first to last."""
        return [self._network.names[v] for v in self._problem.order if v not in self._network.auxiliary]

    @cached_property
    def observed(self) -> Mapping[str, State]:
        """The variables that are sliced out: those in the evidence, and those that it leaves one state."""
        network = self._network
        known = sorted(item for item in network.observed.items() if item[0] not in network.auxiliary)
        return {network.names[variable]: network.label(variable, code) for variable, code in known}

    @cached_property
    def pruned(self) -> list[str]:
        """The variables of a Bayesian network that the question does not depend on."""
        return self._network.named(self._network.pruned)

    @cached_property
    def _buckets(self) -> list[Step]:
        root = self._problem.buckets()
        position = {variable: index for index, variable in enumerate(self._problem.order)}
        buckets = [step for step in steps_of(postorder([root])) if step.cluster != step.scope or step is root]
        return sorted(
            buckets,
            key=lambda step: min(map(position.__getitem__, step.cluster - step.scope), default=len(position)),
        )

    @property
    def buckets(self) -> list[Bucket]:
        """In the order of elimination. The last one makes the answer."""
        return [Bucket(self._network.named(b.cluster - b.scope), b.work, b.rows) for b in self._buckets]

    @property
    def width(self) -> int:
        """The induced width of the order, given the evidence."""
        return max(0, max(len(step.cluster) for step in self._buckets) - 1)

    @cached_property
    def cliques(self) -> list[frozenset[str]]:
        """The maximal cliques of the induced graph."""
        messages = {step.scope for step in self._buckets[:-1]}
        maximal = [step.cluster for step in self._buckets if step.cluster and step.cluster not in messages]
        return [frozenset(self._network.named(clique)) for clique in maximal]

    @cached_property
    def induced_graph(self) -> dict[str, set[str]]:
        """Each variable's neighbors, fill edges included."""
        graph: dict[str, set[str]] = {}
        for clique in self.cliques:
            for name in clique:
                graph.setdefault(name, set()).update(clique - {name})
        return graph

    @cached_property
    def fill_edges(self) -> list[tuple[str, str]]:
        """The edges that elimination adds to the primal graph."""
        original = _edges([leaf.scope for leaf in self._network.leaves])
        names = self._network.names
        return [
            (names[a], names[b])
            for a, b in sorted(_edges([step.cluster for step in self._buckets]) - original)
        ]

    def to_sql(self, dialect: str = "duckdb") -> str:
        """A script that runs alone. Its last statement returns the answer.

        The dialects are duckdb, postgres, spark, databricks, trino, snowflake and bigquery.
        """
        with collector_slowed(self._question.model):
            return self._exported(dialect).script()

    def to_statements(self, dialect: str = "duckdb") -> list[str]:
        """The same script, for a client that takes one statement at a time."""
        with collector_slowed(self._question.model):
            return self._exported(dialect).statements()

    def to_select(self, dialect: str = "duckdb") -> str:
        """One SELECT that can be a view. A plan with too many steps for that raises `TooLarge`.

        >>> import duckdb, sqlve
        >>> duckdb.sql(sqlve.explain(unlike, "count").to_select()).fetchall()
        [(6,)]
        """
        return self._exported(dialect).select()

    def to_dbt(
        self,
        folder: str | os.PathLike[str],
        name: str = "answer",
        dialect: str = "duckdb",
        refs: Iterable[str] = (),
    ) -> list[Path]:
        """Write a dbt model for each step, and the model `name` for the answer.

        `refs` lists the source tables that are themselves models of the dbt project.
        """
        models = self._exported(dialect).dbt(as_text(name, "name"), as_names(refs, "refs"))
        return write_models(as_path(folder), name, models)

    def _exported(self, dialect: str) -> Export:
        script = Script(dialect, self.title)
        script.check_collation()
        script.check(list(dict.fromkeys(self._problem.binding.sources.values())))
        for domain, (name, codes) in self._problem.binding.fetched.items():
            new = other_states(script.states(domain), codes)
            script.fail_if(new, f"{name} has a state that a rule was not worked out for; export again")
        return script.export(self._answer(script))

    def _answer(self, script: Script) -> Expr:
        return self._question.answer([script_run(problem, script) for problem in self._problems])

    def __repr__(self) -> str:
        network, ahead = self._network, self.forecast
        facts = {
            "Observed": listing((f"{name} = {state}" for name, state in self.observed.items()), 40),
            "Pruned": listing(self.pruned, 40),
            "Order": listing(self.order, SHOWN_BUCKETS) or "nothing to eliminate",
            "Induced width": str(self.width),
            "Fill edges": listing((f"{a} - {b}" for a, b in self.fill_edges), 40) or "none",
            "Work": f"{ahead.statements:,} statements join about {amount(ahead.rows)} rows"
            f" in about {ahead.seconds:.2g} s",
            "Tables": f"at most {_bytes(ahead.memory)} of memory and {_bytes(ahead.disk)} of disk",
        }
        lines = [shown(self.title), *(shown(f"{name}: {text}") for name, text in facts.items() if text), ""]
        rows = [("Bucket", "Inputs", "Message scope", "Rows")]
        for step in self._buckets[:-1][:SHOWN_BUCKETS] + self._buckets[-1:]:
            scope = listing(network.named(step.scope), 30) or "(none)"
            rows.append((self._name(step), "; ".join(self._inputs(step)[:12]), scope, amount(step.rows)))
        lines += in_columns(rows)
        if len(self._buckets) > SHOWN_BUCKETS + 1:
            lines.insert(-1, f"... {len(self._buckets) - SHOWN_BUCKETS - 1:,} more buckets")
        if self.timings:
            timed = [
                (t.description, amount(t.estimated_rows), f"{t.rows:,}", f"{t.seconds:.3f}")
                for t in self.timings
            ]
            lines += ["", *in_columns([("Statement", "Estimated rows", "Actual rows", "Seconds"), *timed])]
        return "\n".join(lines)

    def _name(self, bucket: Step) -> str:
        gone = bucket.cluster - bucket.scope
        return listing(self._network.named(gone)) or ("(within a factor)" if gone else "(answer)")

    def _inputs(self, step: Relation) -> list[str]:
        found = []
        for relation in step.inputs:
            if isinstance(relation, Leaf):
                found.append(f"{relation.origin}")
            elif isinstance(relation, Step):
                found += (
                    self._inputs(relation)
                    if relation.cluster == relation.scope
                    else [f"from {self._name(relation)}"]
                )
        return found


def _edges(scopes: Sequence[Scope]) -> set[tuple[int, int]]:
    return {edge for scope in set(scopes) for edge in combinations(sorted(scope), 2)}


def amount(rows: float) -> str:
    return f"{rows:,.0f}" if rows < 1e12 else f"{rows:.1e}"


def _bytes(size: float) -> str:
    unit, scale = next(((u, s) for u, s in (("GB", 1e9), ("MB", 1e6)) if size >= s), ("kB", 1e3))
    return f"{size / scale:.3g} {unit}"


def in_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[shown(cell) for cell in row] for row in rows]
    widths = [min(60, max(map(len, column))) for column in zip(*cells)]
    return ["  ".join([*map(str.ljust, row[:-1], widths), row[-1].rjust(widths[-1])]) for row in cells]
