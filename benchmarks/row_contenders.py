"""The contenders of rows.py. Each function prepares, untimed, and returns what is timed."""

import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

BATCH = 2048
CHECKED = 500  # every contender returns its posteriors for this many rows


@dataclass(frozen=True)
class Workload:
    """Rows drawn from a network, as text labels in a Parquet file."""

    network: Path
    file: Path
    rows: int
    columns: tuple[str, ...]
    target: str | None

    def model(self):
        import sqlve

        return sqlve.read(self.network)

    def head(self, rows):
        import pyarrow as pa
        import pyarrow.parquet as pq

        return pa.table(next(pq.ParquetFile(self.file).iter_batches(rows, columns=list(self.columns))))


def workload(network, folder, rows, seed, gaps=0.2):
    """With gaps: the leaves and a quarter of the rest as columns, and a target. Without: every variable."""
    import sqlve

    model, chance = sqlve.read(network), random.Random(seed)
    columns, target = list(model.variables), None
    if gaps:
        parents = {name for factor in model.factors for name in factor.parents}
        inner = [name for name in columns if name in parents]
        target, *chosen = chance.sample(inner, 1 + len(inner) // 4)
        columns = [name for name in columns if name not in parents or name in chosen]
    file = folder / f"{network.name}-{rows}-{seed}-{gaps}.parquet"
    if not file.exists():
        with sqlve.connect(memory_limit="4GB") as engine:
            sqlve.sample(model, rows, seed, engine=engine).to_parquet(file)
            cells = ", ".join(f'CASE WHEN random() >= {gaps} THEN "{c}" END AS "{c}"' for c in columns)
            engine.connection.execute(
                f"COPY (SELECT file_row_number AS id, {cells} FROM '{file}') TO '{file}.new' (FORMAT PARQUET)"
            )
        Path(f"{file}.new").replace(file)
    return Workload(network, file, rows, tuple(columns), target)


def loaded(work, memory_limit):
    """An engine with the rows in the table `rows`: in memory, or in a database file if memory is limited."""
    import duckdb

    import sqlve

    database = work.file.with_suffix(".duckdb") if memory_limit else ":memory:"
    connection = duckdb.connect(database)
    connection.execute(
        f"SET enable_progress_bar = false; CREATE TABLE IF NOT EXISTS rows AS FROM '{work.file}'"
    )
    if memory_limit:
        connection.close()
    return sqlve.connect(database if memory_limit else connection, memory_limit)


def score_with_sqlve(work, memory_limit=None):
    import sqlve

    model, engine = work.model(), loaded(work, memory_limit)
    names = [f"p_{work.target}_{state}" for state in model.variables[work.target].states]

    def run():
        scores = sqlve.score(model, "rows", [work.target], ["id"], engine=engine)
        assert scores.totals["ok"] == work.rows
        return [[row[scores.columns[name]] for name in names] for row in scores.to_rows(CHECKED)]

    return run


def score_with_pyagrum(work, rows):
    import pyagrum

    import sqlve

    network, records = sqlve.to_pyagrum(work.model()), work.head(rows).to_pylist()

    def run():
        inference, found = pyagrum.LazyPropagation(network), []
        inference.setTargets({work.target})
        for record in records:
            inference.setEvidence({name: label for name, label in record.items() if label is not None})
            inference.makeInference()
            found.append(inference.posterior(work.target).tolist())
        return found[:CHECKED]

    return run


def score_with_cotengra(work, rows):
    """The tree is tuned, barren variables are pruned and labels are coded before the clock starts."""
    import cotengra

    from sqlve.formats.libraries import tensors

    model, table = work.model(), work.head(rows)
    parents = {factor.child: factor.parents for factor in model.factors}
    needed = [*work.columns, work.target]
    for name in needed:
        needed += [parent for parent in parents[name] if parent not in needed]
    arrays = [(scope, values) for scope, values in tensors(model) if scope[-1] in needed]
    codes, indicators = [], []
    for name in work.columns:
        states = model.variables[name].states
        code = {state: at for at, state in enumerate((*states, None))}
        codes.append(np.array([code[label] for label in table[name].to_pylist()]))
        indicators.append(np.vstack([np.eye(len(states)), np.ones(len(states))]))
    scopes = [*(scope for scope, _ in arrays), *((" row", name) for name in work.columns)]
    sizes = {name: len(variable.states) for name, variable in model.variables.items()} | {" row": BATCH}
    search = cotengra.HyperOptimizer(
        ["greedy"], "combo", 32, parallel=False, optlib="random", reconf_opts={}, seed=1
    )
    tree = cotengra.array_contract_tree(scopes, (" row", work.target), sizes, optimize=search)

    def batch(start):
        evidence = [listed[own[start : start + BATCH]] for listed, own in zip(indicators, codes)]
        weights = tree.contract([*(values for _, values in arrays), *evidence])
        return weights / weights.sum(axis=1, keepdims=True)

    batch(0)
    return lambda: np.vstack([batch(start) for start in range(0, rows, BATCH)])[:CHECKED].tolist()


def _checked_family(model):
    """The child with the most parents, and its table's axes."""
    factor = max(model.factors, key=lambda factor: len(factor.scope))
    return factor.child, (*factor.parents, factor.child)


def _commonest(work):
    """A cell of the largest family that the rows do have: that of the first row."""
    child, family = _checked_family(work.model())
    first = work.head(1).to_pylist()[0]
    return child, {name: first[name] for name in family}


def fit_with_sqlve(work, source):
    import sqlve

    model, (child, cell) = work.model(), _commonest(work)
    engine = loaded(work, "8GB") if source == "table" else sqlve.connect()
    rows = {"table": lambda: "rows", "frame": lambda: _frame(work), "csv": lambda: _csv(work)}[source]()

    def run():
        fitted = sqlve.fit(model, rows, engine=engine)
        [table] = [factor.source for factor in fitted.factors if factor.child == child]
        return next(table.values[at] for at in range(len(table)) if table.key(at) == tuple(cell.values()))

    return run


def _frame(work):
    """Categories are the form that pgmpy counts fastest."""
    import pyarrow.parquet as pq

    return pq.read_table(work.file, columns=list(work.columns), read_dictionary=work.columns).to_pandas()


def _csv(work):
    import duckdb

    if not (path := work.file.with_suffix(".csv")).exists():
        duckdb.execute(f"COPY (SELECT * EXCLUDE id FROM '{work.file}') TO '{path}'")
    return path


def fit_with_pgmpy(work):
    from pgmpy.models import DiscreteBayesianNetwork

    model, frame, (child, cell) = work.model(), _frame(work), _commonest(work)
    network = DiscreteBayesianNetwork([(parent, f.child) for f in model.factors for parent in f.parents])
    network.add_nodes_from(model.variables)
    return lambda: float(network.fit(frame).get_cpds(child).get_value(**cell))


def fit_with_pyagrum(work):
    """Its learner reads only CSV files: given a data frame, it writes one."""
    import pyagrum

    import sqlve

    network, path, (child, cell) = sqlve.to_pyagrum(work.model()), _csv(work), _commonest(work)

    def run():
        learner = pyagrum.BNLearner(str(path), network)
        learner.useSmoothingPrior(1e-12)  # it refuses parents that no row has
        fitted = learner.learnParameters(network.dag())
        return float(fitted.cpt(child)[cell])

    return run


def sample_with_sqlve(network, rows):
    import sqlve

    model, engine = sqlve.read(network), sqlve.connect()
    return lambda: len(sqlve.sample(model, rows, 1, engine=engine))


def sample_with_pyagrum(network, rows):
    import pyagrum

    import sqlve

    generator = pyagrum.BNDatabaseGenerator(kept := sqlve.to_pyagrum(sqlve.read(network)))

    def run():
        generator.drawSamples(rows)
        return generator.samplesNbRows() if kept else 0

    return run
