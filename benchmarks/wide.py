"""Each verb on models of unusual shapes, at one size and at ten times that size."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from cases import pairwise
from timing import header, measure, row


def hub(size):
    return pairwise([("hub", f"v{child}") for child in range(size)], 2, np.random.default_rng(1))


def components(size):
    return pairwise([(f"v{part}", f"w{part}") for part in range(size)], 2, np.random.default_rng(1))


def path(size):
    return pairwise([(f"v{link}", f"v{link + 1}") for link in range(size)], 3, np.random.default_rng(1))


def large_domains(size):
    """Four tables of `100 * size` cells."""
    return pairwise(
        [(f"v{link}", f"v{link + 1}") for link in range(4)], round(10 * size**0.5), np.random.default_rng(1)
    )


SHAPES = {shape.__name__: shape for shape in (hub, components, path, large_domains)}
VERBS = {
    "log_partition": (),
    "query": (["v1"],),
    "marginals": (),
    "mpe": (),
    "marginal_map": (["v1", "v2"],),
    "count": (),
    "counts": (),
    "best": (5,),
    "solutions": (5,),
    "sample": (100,),
    "calibrate": ("probability",),
}


def through_api(shape, size, verb):
    import sqlve

    model = SHAPES[shape](size)
    sqlve.marginals(hub(1))
    return lambda: type(getattr(sqlve, verb)(model, *VERBS[verb])).__name__


def through_script(shape, size, verb):
    """Writing the script and running it."""
    import duckdb

    import sqlve

    model = SHAPES[shape](size)
    return lambda: len(duckdb.connect().execute(sqlve.explain(model, verb, *VERBS[verb]).to_sql()).fetchall())


def through_cli(shape, size, verb):
    """The whole command: starting Python, reading the file and printing."""
    import sqlve

    folder = tempfile.TemporaryDirectory()
    sqlve.write(SHAPES[shape](size), Path(folder.name, "model.uai"))
    extra = {
        "query": ["1"],
        "marginal_map": ["1", "2"],
        "best": ["-k", "5"],
        "solutions": ["--limit", "5"],
        "sample": ["-n", "100"],
    }
    command = [sys.executable, "-m", "sqlve", verb.replace("_", "-"), "model.uai", *extra.get(verb, [])]
    return lambda: subprocess.run(command, cwd=folder.name, check=True, capture_output=True).returncode


if __name__ == "__main__":
    interfaces = {"api": through_api, "cli": through_cli, "sql": through_script}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--through", choices=interfaces, default="api")
    parser.add_argument("--verbs", nargs="+", choices=VERBS, default=VERBS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--size", type=int, default=1000)
    options = parser.parse_args()
    header(f"Seconds at {options.size:,} / {10 * options.size:,}", *options.shapes)
    for verb in options.verbs:
        timed = [
            [
                measure(interfaces[options.through], shape, size, verb, limit=60)
                for size in (options.size, 10 * options.size)
            ]
            for shape in options.shapes
        ]
        row(verb, *(f"{small} / {large}" for small, large in timed))
