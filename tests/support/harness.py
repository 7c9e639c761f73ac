"""Put the oracle's networks to sqlve, and bring live and exported answers into one shape."""

import csv
import shutil
from collections import Counter
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from functools import partial
from math import sqrt
from random import Random

import duckdb
import oracle
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlve
from sqlve import Factor, Model
from sqlve.compiler.sql.syntax import select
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
FRAMES = {"arrow": lambda rows: rows, "pandas": pa.Table.to_pandas, "polars": pl.from_arrow}
FILES = ["csv", "parquet", "csv glob", "parquet glob"]
SOURCES = [*FRAMES, "table", "view", "query", *FILES]
TYPES = {
    str: pa.string(),
    int: pa.int64(),
    bool: pa.bool_(),
    date: pa.date32(),
    float: pa.float64(),
    Decimal: pa.decimal128(18, 3),
    datetime: pa.timestamp("us"),
}
# The types of column that hold the same labels.
SPELLINGS = {
    "text": [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())],
    "integer": [pa.int64(), pa.int16(), pa.float64(), pa.decimal128(9, 2), pa.float32()],
    "fraction": [pa.decimal128(18, 3), pa.float64(), pa.float32(), pa.decimal128(38, 20)],
    "timestamp": [pa.timestamp("us"), pa.timestamp("ns"), pa.timestamp("ms")],
    "instant": [pa.timestamp("us", "UTC"), pa.timestamp("ns", "Asia/Tokyo")],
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


def check_fit(drawn, chances):
    """Pearson's test at about five standard deviations, with the rare outcomes pooled."""
    counts, size = Counter(drawn), len(drawn)
    assert counts.keys() <= chances.keys()
    common = [key for key, chance in chances.items() if size * chance >= 10]
    cells = [(counts[key], size * float(chances[key])) for key in common]
    seen, expected = (size - sum(column) for column in zip((0, 0), *cells))
    assert seen <= 10 + 3 * expected
    statistic = sum((seen - expected) ** 2 / expected for seen, expected in cells)
    assert statistic < len(cells) + 5 * sqrt(2 * len(cells)) + 15


def text(state):
    return str(state).lower() if isinstance(state, bool) else str(state)


def literal(state):
    if isinstance(state, str):
        return "'" + state.replace("'", "''") + "'"
    if isinstance(state, datetime):
        return f"{'TIMESTAMPTZ' if state.tzinfo else 'TIMESTAMP'} '{state}'"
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
        case ("sum", comparison, number, *terms):
            return f"{weighted_sum(terms)} {comparison} {number}"
        case ("NOT", part):
            return f"NOT ({predicate(part)})"
    return f" {formula[0]} ".join(f"({predicate(part)})" for part in formula[1:])


def weighted_sum(terms):
    return " + ".join(f"{weight} * ({predicate(part)})::INT" for weight, part in terms)


def label_column(labels, example, random=None):
    """Labels as a column. With `random` it has any type that holds their values."""
    kind = {str: "text", int: "integer", Decimal: "fraction"}.get(type(example))
    if isinstance(example, datetime):
        kind = "instant" if example.tzinfo else "timestamp"
    if kind is None:
        return pa.array(labels, TYPES[type(example)])
    chosen = random.choice(SPELLINGS[kind]) if random else SPELLINGS[kind][0]
    if pa.types.is_floating(chosen):
        labels = [None if label is None else float(label) or -0.0 for label in labels]
    return pa.array(labels, chosen)


def arrow(table, domains, random=None):
    columns = {
        f"c{at}": label_column([key[at] for key, _ in table.rows], domains[name][0], random)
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


def write_files(kind, folder, rows):
    """A file, or a glob of two. The folder's name looks like a partition of the value column."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder := folder / "n=1").mkdir(parents=True)
    suffix, _, is_glob = kind.partition(" ")
    half = (len(rows) + 1) // 2
    for number, part in enumerate([rows[:half], rows[half:]] if is_glob else [rows]):
        path = folder / f"part{number}.{suffix}"
        if suffix == "parquet":
            pq.write_table(part, path)
            continue
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([part.column_names, *(row.values() for row in part.to_pylist())])
    return str(folder / f"part{'*' if is_glob else 0}.{suffix}")


def build_factor(described, domains, name, keep=lambda name, rows: rows, random=None):
    """`keep` turns the factor's name and rows into a source."""
    if described.kind == "where":
        return Factor.where(predicate(described.formula), name=name)
    if described.kind == "define":
        return Factor.define(described.child, weighted_sum(described.terms), name=name)
    if described.kind == "all_different":
        return Factor.all_different(described.scope, name=name)
    if described.kind == "noisy_max":
        return Factor.noisy_max(
            described.child, described.levels, described.causes, described.leak, name=name
        )
    if described.kind == "noisy_or":
        chances = {parent: by_state[described.levels[1]][1] for parent, by_state in described.causes.items()}
        return Factor.noisy_or(described.child, chances, described.leak[1], described.levels, name=name)
    rows = keep(name, arrow(described, domains, random))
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


def build_model(case, bench, over=None):
    network, built, random = case.network, {}, Random(case.spelling) if case.spelling else None
    for at, (described, source) in enumerate(zip(network.factors, case.sources)):
        if id(described) not in built:
            keep = partial(bench.source, source)
            built[id(described)] = build_factor(described, network.domains, f"f{at}", keep, random)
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


def spelled_state(case, name, label):
    """The oracle's state for a label that came as text."""
    states = case.network.domains[name]
    parse = {int: Fraction, Decimal: Fraction, datetime: datetime.fromisoformat}.get(type(states[0]))
    return states[states.index(parse(label)) if parse else list(map(text, states)).index(label)]


def as_state(case, name, label):
    """The oracle's state for a label of an answer. Equality alone would let 1 pass for True."""
    states = case.network.domains[name]
    if case.spelling and type(states[0]) in (int, Decimal):  # its columns may have several types
        assert type(label) in (int, float, Decimal)
        return states[states.index(Fraction(str(label)))]
    assert isinstance(label, datetime) if type(states[0]) is datetime else type(label) is type(states[0])
    return label


def typed(case, names, rows):
    """Rows that start with labels of some variables, with the oracle's states in their place."""
    return [(*map(partial(as_state, case), names, row), *row[len(names) :]) for row in rows]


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

    folder = None
    """Where the bench keeps files."""
    only_scripts = False
    script_errors = (duckdb.InvalidInputException,)
    """What a script raises when one of its checks fails."""

    def __init__(self, connection, engine):
        self.connection, self.engine, self.usual = connection, engine, engine.tuning

    def execute(self, statement):
        return self.connection.execute(statement).fetchall()

    def source(self, kind, name, rows):
        """Some rows, kept as one kind of source."""
        if kind in FRAMES:
            return FRAMES[kind](rows)
        if kind in FILES:
            return write_files(kind, self.folder / name, rows)
        self.execute(f"DROP VIEW IF EXISTS {name}_view")
        store(self.connection, name, rows)
        if kind == "view":
            self.execute(f"CREATE VIEW {name}_view AS SELECT * FROM {name}")
        return {"table": name, "view": f"{name}_view", "query": sqlve.sql(f"SELECT * FROM {name}")}[kind]

    def tuned(self, layout):
        self.engine.tuning = replace(self.usual, repeats=0, **LAYOUTS.get(layout, {}))
        return self.engine

    def script(self, model, verb, *args, layout="default", **options):
        return self.run(sqlve.explain(model, verb, *args, **{"engine": self.tuned(layout)} | options))

    def run(self, plan):
        # A cursor sees the user's tables but none of the engine's temporary ones.
        with self.connection.cursor() as cursor:
            return cursor.execute(plan.to_sql("duckdb")).fetchall()


class Question:
    """A drawn case, built for sqlve and solved by the oracle."""

    def __init__(self, bench, case, over=None):
        self.bench, self.case, self.network = bench, case, case.network
        self.model = build_model(case, bench, over)
        self.found = oracle.solutions(case.network, case.evidence)
        self.exported = case.layout == "script" or bench.only_scripts
        order, engine = build_order(case, self.model), bench.tuned(case.layout)
        self.script_layout = "untabulated" if case.apart else "default"
        if case.apart:
            engine.tuning = replace(engine.tuning, **LAYOUTS["untabulated"])
        self.options = {"evidence": case.evidence, "order": order, "engine": engine}

    def ask(self, verb, *args, **options):
        if self.exported:
            return self.bench.script(
                self.model, verb, *args, layout=self.script_layout, **self.options, **options
            )
        return getattr(sqlve, verb)(self.model, *args, **self.options, **options)

    def number(self, verb, *args):
        answer = self.ask(verb, *args)
        if self.exported:
            [(answer,)] = answer
        return answer

    def rows(self, names, value, verb, *args):
        answer = self.ask(verb, *args)
        return typed(self.case, names, answer if self.exported else tuples(answer, names, value))

    def per_state(self, verb, names):
        """The answer of marginals or counts, keyed by variable and state."""
        answer = self.ask(verb, names)
        if self.exported:
            return by_key(
                [(name, spelled_state(self.case, name, label), value) for name, label, value in answer]
            )
        keys = [(name, state) for name in names or self.case.names for state in self.network.domains[name]]
        assert len(answer) == len(keys)
        return {(name, state): answer[name][state] for name, state in keys}

    def optimum(self, value, verb, *args):
        """The assignment, and its `log_value` or `cost`."""
        answer = self.ask(verb, *args)
        if self.exported:
            [score] = {row[2] for row in answer}
            assert len({row[0] for row in answer}) == len(answer)
            return {name: spelled_state(self.case, name, label) for name, label, _ in answer}, score
        assignment = {name: as_state(self.case, name, label) for name, label in answer.assignment.items()}
        return assignment, getattr(answer, value)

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
        factors = dict(zip((factor.title for factor in self.model.factors), network.factors))
        evidence = {}
        for entry in set(conflict) - set(factors):
            named = [name for name in self.case.evidence if f" {name} " in f" {entry} "]
            name = min(
                named, key=lambda name: f" {entry} ".index(f" {name} ")
            )  # a state may look like a name
            evidence[name] = self.case.evidence[name]
        blamed = tuple(factor for name, factor in factors.items() if name in conflict)
        assert not oracle.solutions(replace(network, factors=blamed), evidence)
