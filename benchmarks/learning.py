"""Learning from rows: structure beside pyAgrum, its memory, and the price of gaps in a fit."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import row_contenders as contenders
from timing import header, measure, row

LIMIT = 900.0
HELD_OUT = 50_000


def timed(contender, *arguments):
    outcome = measure(contender, *arguments, limit=LIMIT)
    if outcome.failure:
        raise SystemExit(f"{contender.__name__}: {outcome.failure}")
    return outcome


def as_csv(work):
    import duckdb

    path = work.file.with_suffix(".csv")
    if not path.exists():
        duckdb.execute(f"COPY (SELECT * EXCLUDE (id) FROM '{work.file}') TO '{path}'")
    return path


def learn_with_sqlve(work, source, memory_limit=None):
    import sqlve

    learn, engine = sqlve.learn, contenders.loaded(work, memory_limit)
    rows = as_csv(work) if source == "csv" else "rows"
    return lambda: learn(rows, engine=engine).parents


def learn_with_pyagrum(work):
    import pyagrum

    path = str(as_csv(work))

    def run():
        learner = pyagrum.BNLearner(path)
        learner.useGreedyHillClimbing().useScoreBIC().useSmoothingPrior(0.5)
        network = learner.learnBN()
        name = lambda node: network.variable(node).name()  # noqa: E731
        return {name(node): sorted(map(name, network.parents(node))) for node in network.nodes()}

    return run


def held_out_likelihood(parents, work, unseen):
    """For each row that was not learned from. Every structure gets its tables in the same way."""
    import numpy as np
    import pyarrow.parquet as pq

    import sqlve
    from sqlve.formats.dense import dense_tables

    states = work.model().closed_domains
    model, rows = sqlve.fit(parents, work.file, 0.5, states), pq.read_table(unseen.file).to_pydict()
    codes = {name: [states[name].index(label) for label in rows[name]] for name in states}
    total = 0.0
    for table in dense_tables(model):
        chances = table.values.reshape([len(states[name]) for name in table.scope])
        total += np.log(chances[tuple(codes[name] for name in table.scope)]).mean()
    return f"{total:.4f}"


def structure(networks, folder, options):
    """Seconds to learn arcs and tables, and the log-likelihood of a held-out row."""
    times = "sqlve, table", "sqlve, CSV", "pyAgrum, CSV", "sqlve over pyAgrum, CSV"
    header("Network", *times, "Held out, sqlve", "Held out, pyAgrum")
    for name, network in networks.items():
        work = contenders.workload(network, folder, options.rows, options.seed, gaps=0)
        unseen = contenders.workload(network, folder, HELD_OUT, options.seed + 1, gaps=0)
        table, text = (timed(learn_with_sqlve, work, source) for source in ("table", "csv"))
        peer = timed(learn_with_pyagrum, work)
        likelihoods = (held_out_likelihood(found.answer, work, unseen) for found in (table, peer))
        row(name, table, text, peer, text.seconds / peer.seconds, *likelihoods)


def memory(networks, folder, options):
    """Seconds to learn from ten times the rows, under a 1 GB limit."""
    header("Network", f"{10 * options.rows:,} rows", "Peak MB")
    for name, network in networks.items():
        work = contenders.workload(network, folder, 10 * options.rows, options.seed, gaps=0)
        contenders.loaded(work, "4GB").close()  # here, so that loading is not in the peak
        outcome = timed(learn_with_sqlve, work, "table", "1GB")
        row(name, outcome, f"{outcome.peak_megabytes:.0f}")


def with_gaps(work, cells):
    """3% of the rows lose up to so many cells, which a hash chooses."""
    import duckdb

    path, size = work.file.with_suffix(f".{cells}.parquet"), len(work.columns)
    lost = ", ".join(f"hash(id, {at}) % {size}" for at in range(cells))
    kept = ", ".join(
        f'CASE WHEN hash(id) % 100 >= 3 OR {at} NOT IN ({lost}) THEN "{name}" END AS "{name}"'
        for at, name in enumerate(work.columns)
    )
    duckdb.execute(f"COPY (SELECT {kept} FROM '{work.file}') TO '{path}'")
    return replace(work, file=path)


def fit_with_sqlve(work):
    import sqlve

    fit, model, engine = sqlve.fit, work.model(), contenders.loaded(work, None)
    return lambda: len(fit(model, "rows", engine=engine).report.history) - 1


def gaps(networks, folder, options):
    """Seconds to fit when 3% of the rows are incomplete."""
    header("Network", "Gaps in such a row", "Complete", "With gaps", "Iterations", "Ratio")
    for name, network in networks.items():
        work = contenders.workload(network, folder, options.rows, options.seed, gaps=0)
        whole = timed(fit_with_sqlve, work)
        for cells in 1, 2, 6:
            gappy = timed(fit_with_sqlve, with_gaps(work, cells))
            row(name, cells, whole, gappy, gappy.answer, gappy.seconds / whole.seconds)


def main():
    figures = {figure.__name__: figure for figure in (structure, memory, gaps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=figures)
    parser.add_argument("folder", type=Path, help="has NAME.bif or NAME.bif.gz for each network")
    parser.add_argument("--networks", nargs="+", default=["alarm"])
    parser.add_argument("--rows", type=int, default=10**6)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--data", type=Path, help="keeps the generated rows for the next run")
    options = parser.parse_args()
    networks = {name: next(options.folder.glob(f"{name}.bif*"), None) for name in options.networks}
    if None in networks.values():
        parser.error(f"{options.folder} lacks one of {', '.join(networks)}")
    with tempfile.TemporaryDirectory() as folder:
        figures[options.figure](networks, options.data or Path(folder), options)


if __name__ == "__main__":
    main()
