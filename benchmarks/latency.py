"""Questions on a small network, again and again under new evidence: sqlve beside pgmpy and pyAgrum."""

import argparse
import subprocess
import sys
import time
from functools import partial
from itertools import cycle, product
from statistics import median

import numpy as np
import pyagrum
from pgmpy.inference import VariableElimination
from timing import header, row

import sqlve

CALLS, ROUNDS = 100, 5


def milliseconds(contenders, questions):
    """The contenders take turns by round, so that a slow spell of the machine meets them all."""
    times, answers = [[] for _ in contenders], [[] for _ in contenders]
    for turn, (at, ask) in product(range(ROUNDS), enumerate(contenders)):
        for target, evidence in questions[turn::ROUNDS]:
            start = time.perf_counter()
            answer = ask(target, evidence)
            times[at].append(1000 * (time.perf_counter() - start))
            answers[at] += answer
    assert all(np.allclose(found, answers[0]) for found in answers)
    return list(map(median, times))


def probabilities(table):
    return [found["probability"] for found in table.to_rows()]


def by_command(path, name, evidence):
    observed = [word for pair in evidence.items() for word in ("-e", "=".join(pair))]
    command = [sys.executable, "-m", "sqlve", "query", path, name, *observed]
    subprocess.run(command, check=True, capture_output=True)
    return []


def compare(path):
    model = sqlve.read(path)
    parents = {name for factor in model.factors for name in factor.parents}
    observed = [name for name in model.variables if name not in parents][::2]
    drawn = sqlve.sample(model, CALLS, seed=1).to_rows()
    questions = list(zip(cycle(sorted(parents)), [{name: one[name] for name in observed} for one in drawn]))
    elimination, tree = VariableElimination(sqlve.to_pgmpy(model)), sqlve.calibrate(model)
    propagation = pyagrum.LazyPropagation(network := sqlve.to_pyagrum(model))

    def all_by_pyagrum(_, evidence):
        propagation.setEvidence(evidence)
        propagation.makeInference()
        return [p for name in network.nodes() for p in propagation.posterior(name).tolist()]

    def all_by_sqlve(_, evidence):
        return probabilities(sqlve.marginals(model, evidence=evidence))

    def one_by_pgmpy(name, evidence):
        return [elimination.query([name], evidence, show_progress=False).values.max()]

    def one_by_sqlve(name, evidence):
        return [max(probabilities(sqlve.query(model, [name], evidence)))]

    def one_by_tree(name, evidence):
        return [max(probabilities(tree.with_evidence(evidence).belief([name])))]

    every = milliseconds([all_by_sqlve, all_by_pyagrum], questions)
    one = milliseconds([one_by_sqlve, one_by_tree, one_by_pgmpy], questions)
    return *every, *one, *milliseconds([partial(by_command, path)], questions[:ROUNDS])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="+", help="BIF files")
    paths = parser.parse_args().networks
    header("Median milliseconds", "All marginals", "pyAgrum", "One target", "From a tree", "pgmpy", "Command")
    for path in paths:
        row(path.rpartition("/")[2], *compare(path))
