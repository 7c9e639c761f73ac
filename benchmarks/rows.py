"""Many rows: scoring, fitting and sampling beside pyAgrum, pgmpy, and cotengra with NumPy."""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import row_contenders as contenders
from timing import header, measure, row

NETWORKS = ["alarm", "hepar2", "win95pts", "hailfinder", "insurance"]
LIMIT = 600.0
LOOPED_ROWS, BATCHED_ROWS = 2000, 25 * contenders.BATCH


def timed(contender, *arguments, agrees_with=None):
    outcome = measure(contender, *arguments, limit=LIMIT)
    if outcome.failure:
        raise SystemExit(f"{contender.__name__}: {outcome.failure}")
    if agrees_with is not None and not np.allclose(outcome.answer, agrees_with.answer, rtol=0, atol=1e-9):
        raise SystemExit(f"{contender.__name__} and sqlve disagree")
    return outcome


def score(networks, folder, options):
    """Rows a second, with 20% gaps and one target."""
    header("Network", "Columns", "sqlve", "pyAgrum", "cotengra", "Times pyAgrum", "Times cotengra")
    ratios = []
    for name, network in networks.items():
        work = contenders.workload(network, folder, options.rows or 10**6, options.seed)
        ours = timed(contenders.score_with_sqlve, work)
        rates = [work.rows / ours.seconds]
        for peer, rows in (
            (contenders.score_with_pyagrum, LOOPED_ROWS),
            (contenders.score_with_cotengra, BATCHED_ROWS),
        ):
            rates.append(rows / timed(peer, work, rows, agrees_with=ours).seconds)
        ratios.append([rates[0] / rate for rate in rates[1:]])
        row(
            name,
            len(work.columns),
            *(f"{rate:,.0f}" for rate in rates),
            f"{ratios[-1][0]:,.0f}",
            ratios[-1][1],
        )
    looped, batched = map(geometric_mean, zip(*ratios))
    row("Geometric mean", "", "", "", "", f"{looped:,.0f}", batched)


def scale(networks, folder, options):
    """Seconds to score ten times the rows, under a 1 GB limit."""
    rows = options.rows or 10**6
    header("Network", f"{rows:,} rows", f"{10 * rows:,} rows", "Ratio", "Peak MB")
    for name, network in networks.items():
        works = [contenders.workload(network, folder, size, options.seed) for size in (rows, 10 * rows)]
        for work in works:  # here, so that loading is not in the peak
            contenders.loaded(work, "4GB").close()
        few, many = (timed(contenders.score_with_sqlve, work, "1GB") for work in works)
        row(name, few, many, many.seconds / few.seconds, f"{many.peak_megabytes:.0f}")


def fit(networks, folder, options):
    """Seconds to fit complete rows. Each peer reads what suits it, and sqlve reads the same."""
    names = "sqlve, table", "sqlve, frame", "pgmpy, frame", "sqlve, CSV", "pyAgrum, CSV"
    header("Network", *names, "Faster peer over sqlve, table", "The same, frame")
    for name, network in networks.items():
        work = contenders.workload(network, folder, options.rows or 10**7, options.seed, gaps=0)
        table = timed(contenders.fit_with_sqlve, work, "table")
        frame, text = (timed(contenders.fit_with_sqlve, work, s, agrees_with=table) for s in ("frame", "csv"))
        pgmpy = timed(contenders.fit_with_pgmpy, work, agrees_with=table)
        pyagrum = timed(contenders.fit_with_pyagrum, work, agrees_with=table)
        peer = min(pgmpy.seconds, pyagrum.seconds)
        row(name, table, frame, pgmpy, text, pyagrum, peer / table.seconds, peer / frame.seconds)


def sample(networks, folder, options):
    """Seconds to draw rows. pyAgrum's stay codes in memory; sqlve's are a table of labels."""
    header("Network", "sqlve", "pyAgrum", "Ratio")
    ratios = []
    for name, network in networks.items():
        ours = timed(contenders.sample_with_sqlve, network, options.rows or 10**6)
        theirs = timed(contenders.sample_with_pyagrum, network, options.rows or 10**6, agrees_with=ours)
        ratios.append(theirs.seconds / ours.seconds)
        row(name, ours, theirs, ratios[-1])
    row("Geometric mean", "", "", geometric_mean(ratios))


def main():
    figures = {figure.__name__: figure for figure in (score, scale, fit, sample)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=figures)
    parser.add_argument("folder", type=Path, help="has NAME.bif or NAME.bif.gz for each network")
    parser.add_argument("--networks", nargs="+", help="by default five, or alarm alone for scale and fit")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--seed", type=int, default=1, help="chooses the columns and the target")
    parser.add_argument("--data", type=Path, help="keeps the generated rows for the next run")
    options = parser.parse_args()
    networks = {}
    for name in options.networks or (NETWORKS if options.figure in ("score", "sample") else NETWORKS[:1]):
        networks[name] = next(options.folder.glob(f"{name}.bif*"), None)
        if networks[name] is None:
            parser.error(f"{options.folder} has no {name}.bif")
    with tempfile.TemporaryDirectory() as folder:
        figures[options.figure](networks, options.data or Path(folder), options)


if __name__ == "__main__":
    main()
