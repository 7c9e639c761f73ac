"""The questions of a corpus folder, or of generated models when there is none."""

import gzip
import json
import math
import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Case:
    """`task` is PR, MAR, MPE, COUNT or OPT. Logarithms are natural. Generated cases expect nothing."""

    name: str
    task: str
    path: Path
    evidence: dict
    expected: object = None
    tolerance: float = 1e-9
    log2_table: float = math.nan

    def model(self):
        import sqlve

        return sqlve.read(self.path)


def corpus(folder, tiers, pattern):
    import sqlve

    for line in (folder / "cases.jsonl").read_text().splitlines():
        case = json.loads(line)
        if case["tier"] not in tiers or not re.search(pattern, case["id"]):
            continue
        evidence, expected = case.get("evidence", {}), case["expected"]
        if "evidence_file" in case:
            evidence = sqlve.read_evidence(folder / case["evidence_file"])
        if case["task"] == "MAR":
            expected = json.loads(gzip.decompress((folder / expected).read_bytes()))
        elif expected is not None:
            expected = int(expected) if case["task"] in ("COUNT", "OPT") else expected * math.log(10)
        name = case["id"].rpartition("/")[0].partition("/")[2]
        tolerance = 3 * case.get("tolerance", 0)
        yield Case(
            name, case["task"], folder / case["file"], evidence, expected, tolerance, case["log2_dense_table"]
        )


def generated(folder):
    import sqlve

    random = np.random.default_rng(1)
    grid = [
        (f"{r}_{c}", f"{r + dr}_{c + dc}")
        for r, c in product(range(18), repeat=2)
        for dr, dc in ((0, 1), (1, 0))
    ]
    models = {
        "grid": pairwise([edge for edge in grid if "18" not in edge[1]], 2, random),
        "bipartite": pairwise(product(map(str, range(19)), map(str, range(19, 38))), 2, random),
        "random graph": pairwise(
            [map(str, random.choice(60, 2, replace=False)) for _ in range(115)], 4, random
        ),
    }
    for name, model in models.items():
        sqlve.write(model, folder / f"{name}.uai")
        yield from (Case(name, task, folder / f"{name}.uai", {}) for task in ("PR", "MAR", "MPE"))


def pairwise(edges, states, random):
    from sqlve import Factor, Model

    shape = (states, states)
    return Model(
        Factor.from_array(dict.fromkeys(edge, range(states)), np.exp(random.normal(size=shape)))
        for edge in edges
    )


def agree(one, other, tolerance):
    if isinstance(one, dict):
        return all(
            np.allclose(one[name], other[name], rtol=0, atol=tolerance) for name in one.keys() & other.keys()
        )
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-11, abs_tol=tolerance)
    return one == other
