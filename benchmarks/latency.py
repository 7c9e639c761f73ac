"""One question on a small network, asked again and again: sqlve beside pgmpy and pyAgrum."""

import argparse
import math
import time
from itertools import product
from statistics import median

import pyagrum
from pgmpy.inference import VariableElimination
from timing import header, row

import sqlve


def milliseconds(contenders, targets, rounds=10):
    """The contenders take turns by round, so that a slow spell of the machine meets them all."""
    times = {ask: [] for ask in contenders}
    for _, ask, target in product(range(rounds), contenders, targets):
        start = time.perf_counter()
        ask(target)
        times[ask].append(1000 * (time.perf_counter() - start))
    return list(map(median, times.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", help="a BIF file")
    model = sqlve.read(parser.parse_args().network)
    parents = {name for factor in model.factors for name in factor.parents}
    drawn = sqlve.sample(model, 1, seed=1).to_rows()[0]
    evidence = {name: drawn[name] for name in [name for name in model.variables if name not in parents][::2]}
    elimination, network = VariableElimination(sqlve.to_pgmpy(model)), sqlve.to_pyagrum(model)
    contenders = {
        "sqlve": lambda name: sqlve.query(model, [name], evidence=evidence).to_rows()[0]["probability"],
        "pgmpy": lambda name: elimination.query([name], evidence, show_progress=False).values[0],
        "pyAgrum": lambda name: pyagrum.getPosterior(network, target=name, evs=evidence)[0],
    }
    targets = sorted(parents)
    assert all(math.isclose(ask(targets[0]), contenders["sqlve"](targets[0])) for ask in contenders.values())
    times = milliseconds(contenders.values(), targets)
    header("Median milliseconds", *contenders, "Times pgmpy's")
    row(f"{len(evidence)} observed, one target", *times, times[0] / times[1])
