"""Put the oracle's networks to sqlve, and bring live and exported answers into one shape."""

from dataclasses import replace
from datetime import date
from decimal import Decimal
from fractions import Fraction

import duckdb
import oracle
import polars as pl
import pyarrow as pa
import pytest

import sqlve
from sqlve import Factor, Model
from sqlve.compiler.syntax import select
from sqlve.engines import Scratch

LAYOUTS = {
    "default": {},
    "steps": {"small_work": 0, "max_lanes": 1},
    "lanes": {"small_work": 0, "lane_price": 0},
    "mixed": {"small_work": 6, "lane_price": 0},
    "words": {"word_bits": 3},
    "mixed words": {"word_bits": 3, "small_work": 6, "lane_price": 0},
    "labels": {"encode_rows": 0},
    "untabulated": {"tabulate_cells": 0},
    "unsliced": {"slice_rows": 0},
    "nested": {"slice_rows": 0, "small_work": 0, "max_lanes": 1},
    "strides": {"stride_steps": 2},
    "mixed strides": {"stride_steps": 2, "word_bits": 3, "small_work": 6, "walk_columns": 0},
    "left behind": {"encode_rows": 0, "word_bits": 3, "walk_columns": 0},
    "refined": {"search_share": 1e3},
}
HEURISTICS = ["min_fill", "weighted_min_fill", "min_neighbors", "min_weight", "max_cardinality"]
ORDERS = ["auto", "list", *HEURISTICS, "restarts", "own tree", "bucket tree", "join tree", "merged tree"]
SOURCES = ["arrow", "pandas", "polars", "table", "sql", "table"]
TYPES = {
    str: pa.string(),
    int: pa.int64(),
    bool: pa.bool_(),
    date: pa.date32(),
    float: pa.float64(),
    Decimal: pa.decimal128(18, 3),
}


def close(expected):
    """Relative error alone, as an absolute one would pass any tiny probability."""
    return pytest.approx(float(expected), rel=1e-9, abs=1e-300)


def close_log(expected):
    return pytest.approx(oracle.log(expected), abs=1e-9)


def close_cost(expected, network):
    """Integer and decimal costs are exact."""
    tables = [factor for factor in network.factors if factor.kind == "costs"]
    numbers = [n for table in tables for n in (table.default, *(number for _, number in table.rows))]
    rounded = any(isinstance(number, float) for number in numbers)
    return pytest.approx(float(expected), abs=1e-9) if rounded else Fraction(expected)


def text(state):
    return str(state).lower() if isinstance(state, bool) else str(state)


def literal(state):
    if isinstance(state, str):
        return "'" + state.replace("'", "''") + "'"
    return f"DATE '{state}'" if isinstance(state, date) else text(state)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def predicate(formula):
    match formula:
        case ("IN", name, states):
            return f"{quoted(name)} IN ({', '.join(map(literal, states))})"
        case ("state", comparison, name, state):
            return f"{quoted(name)} {comparison} {literal(state)}"
        case ("pair", comparison, left, right):
            return f"{quoted(left)} {comparison} {quoted(right)}"
        case ("NOT", part):
            return f"NOT ({predicate(part)})"
    return f" {formula[0]} ".join(f"({predicate(part)})" for part in formula[1:])


def arrow(table, domains):
    columns = {
        f"c{at}": pa.array([key[at] for key, _ in table.rows], TYPES[type(domains[name][0])])
        for at, name in enumerate(table.scope)
    }
    if table.kind in ("weights", "costs"):
        numbers = [number for _, number in table.rows]
        columns["n"] = pa.array(numbers, TYPES[type(numbers[0])] if numbers else pa.int64())
    if isinstance(table.default, dict):
        columns["rest"] = pa.array([table.default[table.parents(key)] for key, _ in table.rows], pa.float64())
    return pa.table(columns)


def store(connection, name, rows):
    """Make rows a table of the user's, in any engine."""
    if isinstance(connection, duckdb.DuckDBPyConnection):
        connection.execute(f"DROP TABLE IF EXISTS {name}")
        connection.from_arrow(rows).create(name)
        return
    with sqlve.connect(connection) as engine, Scratch(engine) as scratch:
        held = scratch.upload(dict(zip(rows.column_names, rows)))
        engine.save(select({}, held), name, overwrite=True)
    if engine.dialect.byte_order:  # a user's text has the database's own collation
        for field in (field for field in rows.schema if field.type == pa.string()):
            connection.execute(f"ALTER TABLE {name} ALTER {quoted(field.name)} TYPE text")


def build_factor(described, domains, name, source="arrow", connection=None):
    if described.kind == "where":
        return Factor.where(predicate(described.formula), name=name)
    rows = arrow(described, domains)
    if source in ("table", "sql"):
        store(connection, name, rows)
        rows = name if source == "table" else sqlve.sql(f"SELECT * FROM {name}")
    elif source != "arrow":
        rows = rows.to_pandas() if source == "pandas" else pl.from_arrow(rows)
    scope = {variable: f"c{at}" for at, variable in enumerate(described.scope)}
    options = {"name": name}
    if described.kind in ("weights", "costs"):
        options |= {
            "value": "n",
            "duplicates": "sum" if len(described.cells) < len(described.rows) else "refuse",
        }
    if described.default is not None:
        options["default"] = "rest" if isinstance(described.default, dict) else described.default
    if described.child is not None:
        options |= {"child": described.child, "unseen": "uniform" if described.uniform else "refuse"}
    return getattr(Factor, described.kind)(rows, scope, **options)


def listed_states(network, name):
    """The states that the tables give a variable that has no declared domain."""
    return {
        key[factor.scope.index(name)]
        for factor in network.factors
        if name in factor.scope and factor.kind in ("allowed", "weights", "costs")
        if factor.default is None or (factor.kind == "weights" and factor.default == 0)
        for key in factor.cells
    }


def build_model(case, connection, over=None):
    network, built = case.network, {}
    for at, (described, source) in enumerate(zip(network.factors, case.sources)):
        if id(described) not in built:
            built[id(described)] = build_factor(described, network.domains, f"f{at}", source, connection)
    domains = {
        name: states
        for name, states in network.domains.items()
        if case.declare_all or listed_states(network, name) != set(states)
    }
    return Model([built[id(described)] for described in network.factors], domains, over, network.upper_bound)


def build_order(case, model):
    match case.order:
        case "list":
            return case.permutation
        case "restarts":
            return sqlve.Restarts("min_fill", trials=3, seed=1)
        case "own tree":
            return sqlve.Decomposition(*oracle.bucket_tree(case.network, case.permutation))
        case "bucket tree":
            return sqlve.bucket_tree(model, case.permutation)
        case "join tree":
            return sqlve.join_tree(model)
        case "merged tree":
            return sqlve.bucket_tree(model, case.permutation).merged(1)
    return case.order


def tuples(table, names, value=None):
    """The rows of a Table: the states of some variables, then the verb's own column."""
    columns = [*(table.columns[name] for name in names), *([value] if value else [])]
    return [tuple(row[column] for column in columns) for row in table.to_rows()]


def by_key(rows):
    """Rows as a mapping to their last cell."""
    cells = {tuple(row[:-1]): row[-1] for row in rows}
    assert len(cells) == len(rows)
    return cells


class Bench:
    """One connection and one engine for all tests, since connecting costs as much as a question."""

    only_scripts = False
    script_errors = (duckdb.InvalidInputException,)
    """What a script raises when one of its checks fails."""

    def __init__(self, connection, engine):
        self.connection, self.engine, self.usual = connection, engine, engine.tuning

    def tuned(self, layout):
        self.engine.tuning = replace(self.usual, **LAYOUTS.get(layout, {}))
        return self.engine

    def script(self, model, verb, *args, **options):
        return self.run(sqlve.explain(model, verb, *args, **{"engine": self.tuned("default")} | options))

    def run(self, plan):
        # A cursor sees the user's tables but none of the engine's temporary ones.
        with self.connection.cursor() as cursor:
            return cursor.execute(plan.to_sql("duckdb")).fetchall()


class Question:
    """A drawn case, built for sqlve and solved by the oracle."""

    def __init__(self, bench, case, over=None):
        self.bench, self.case, self.network = bench, case, case.network
        self.model = build_model(case, bench.connection, over)
        self.found = oracle.solutions(case.network, case.evidence)
        self.exported = case.layout == "script" or bench.only_scripts
        order, engine = build_order(case, self.model), bench.tuned(case.layout)
        self.options = {"evidence": case.evidence, "order": order, "engine": engine}

    def ask(self, verb, *args, **options):
        if self.exported:
            return self.bench.script(self.model, verb, *args, **self.options, **options)
        return getattr(sqlve, verb)(self.model, *args, **self.options, **options)

    def number(self, verb, *args):
        answer = self.ask(verb, *args)
        if self.exported:
            [(answer,)] = answer
        return answer

    def rows(self, names, value, verb, *args):
        answer = self.ask(verb, *args)
        rows = answer if self.exported else tuples(answer, names, value)
        for row in rows:
            self.check_types(zip(names, row))
        return rows

    def per_state(self, verb, names):
        """The answer of marginals or counts, keyed by variable and state."""
        answer = self.ask(verb, names)
        if self.exported:
            return by_key([(name, self.state(name, label), value) for name, label, value in answer])
        keys = [(name, state) for name in names or self.case.names for state in self.network.domains[name]]
        assert len(answer) == len(keys)
        return {(name, state): answer[name][state] for name, state in keys}

    def optimum(self, value, verb, *args):
        """The assignment, and its `log_value` or `cost`."""
        answer = self.ask(verb, *args)
        if self.exported:
            [score] = {row[2] for row in answer}
            assert len({row[0] for row in answer}) == len(answer)
            return {name: self.state(name, label) for name, label, _ in answer}, score
        self.check_types(answer.assignment.items())
        return dict(answer.assignment), getattr(answer, value)

    def state(self, name, label):
        return {text(state): state for state in self.network.domains[name]}[label]

    def check_types(self, pairs):
        # Equality alone would let 1 pass for True.
        for name, state in pairs:
            assert type(state) is type(self.network.domains[name][0])

    def refuses_bound(self, verb, *args):
        """Whether the verb declines an upper bound, as it may when the costs can reach it."""
        if not self.network.can_reach_bound():
            return False
        try:
            self.ask(verb, *args)
        except sqlve.InputError as error:
            assert "bound" in str(error)
            return True
        except (sqlve.Impossible, *self.bench.script_errors):
            pass
        return False

    def impossible(self, verb, *args, **options):
        """Whether there is no solution, in which case the verb must say so and blame the right parts."""
        if self.found:
            return False
        errors = (sqlve.Impossible, *self.bench.script_errors) if self.exported else sqlve.Impossible
        with pytest.raises(errors) as caught:
            self.ask(verb, *args, **options)
        assert isinstance(caught.value, sqlve.Impossible) or "no assignment" in str(caught.value)
        unbounded = replace(self.network, upper_bound=None)
        if not self.exported and not oracle.solutions(unbounded, self.case.evidence):
            self.check_conflict(unbounded, caught.value.conflict)
        return True

    def check_conflict(self, network, conflict):
        factors = dict(zip(map(str, self.model.factors), network.factors))
        evidence = {}
        for entry in set(conflict) - set(factors):
            named = [name for name in self.case.evidence if f" {name} " in f" {entry} "]
            name = min(
                named, key=lambda name: f" {entry} ".index(f" {name} ")
            )  # a state may look like a name
            evidence[name] = self.case.evidence[name]
        blamed = tuple(factor for name, factor in factors.items() if name in conflict)
        assert not oracle.solutions(replace(network, factors=blamed), evidence)
