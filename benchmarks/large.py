"""Tables larger than memory, large sparse domains and long sequences."""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np
from cases import pairwise
from timing import header, measure, row

LIMIT = 900


def write_parquet(folder, rows):
    """f(a, b) has ten rows for each a, and g(b, c) a tenth as many rows as f."""
    import duckdb

    states = rows // 200
    with duckdb.connect() as db:
        for name, keys, count in (
            (
                "f",
                f"(i // 10)::INT AS a, ((HASH(i // 10) % {states} + i % 10 * 7) % {states})::INT AS b",
                rows,
            ),
            ("g", "(i // 20)::INT AS b, (i % 20)::INT AS c", rows // 10),
        ):
            query = f"SELECT {keys}, (HASH(i) % 1000000007 + 1) / 1e9 AS p FROM RANGE({count}) AS t(i)"
            db.execute(f"COPY ({query}) TO '{folder / name}.parquet'")


def parquet_with_sqlve(folder, verb):
    import sqlve

    f, g = (
        sqlve.Factor.weights(folder / f"{name}.parquet", list(scope))
        for name, scope in [("f", "ab"), ("g", "bc")]
    )
    model, engine = sqlve.Model([f, g]), sqlve.connect(memory_limit="400MB")
    return {
        "log_partition": lambda: sqlve.log_partition(model, engine=engine),
        "marginals": lambda: len(sqlve.marginals(model, engine=engine)),
        "mpe": lambda: sqlve.mpe(model, engine=engine).log_value,
    }[verb]


def parquet_by_hand(folder, query):
    import duckdb

    db = duckdb.connect(config={"memory_limit": "400MB", "temp_directory": str(folder / "spill")})
    db.execute(f"CREATE VIEW f AS FROM '{folder}/f.parquet'; CREATE VIEW g AS FROM '{folder}/g.parquet'")

    def run():
        for table, x, y in ("f", "a", "b"), ("g", "b", "c"):
            bad = f"{x} IS NULL OR {y} IS NULL OR p IS NULL OR p < 0 OR NOT isfinite(p)"
            assert not db.execute(f"FROM {table} WHERE {bad} LIMIT 1").fetchall()
            assert not db.execute(
                f"SELECT {x}, {y} FROM {table} GROUP BY ALL HAVING count(*) > 1 LIMIT 1"
            ).fetchall()
        return db.execute(query).fetchall()[0][0]

    return run


def parquet(scale):
    summed = "(SELECT b, sum(p) AS p FROM {} GROUP BY b)"
    queries = [
        f"SELECT ln(sum(f.p * g.p)) FROM {f} AS f JOIN {summed.format('g')} AS g USING (b)"
        for f in ("f", summed.format("f"))
    ]
    with tempfile.TemporaryDirectory() as name:
        write_parquet(folder := Path(name), rows := int(2e8 * scale))
        size = (folder / "f.parquet").stat().st_size / 1e9
        hand = min(
            (measure(parquet_by_hand, folder, query, limit=LIMIT) for query in queries),
            key=lambda o: o.seconds,
        )
        header(f"{rows:,} rows ({size:.2g} GB), 400 MB limit", "Seconds", "Times hand-written", "Peak MB")
        row("log Z by hand", hand, "", hand.peak_megabytes)
        for verb in "log_partition", "marginals", "mpe":
            ours = measure(parquet_with_sqlve, folder, verb, limit=LIMIT)
            assert verb != "log_partition" or ours.failure or math.isclose(ours.answer, hand.answer)
            row(verb, ours, ours.seconds / hand.seconds, ours.peak_megabytes)


def dense_with_sqlve(width, memory_limit):
    """Every order of a complete graph has a message on all but one variable."""
    import sqlve

    names = list(map(str, range(width + 1)))
    model = pairwise([(a, b) for a in names for b in names if a < b], 2, np.random.default_rng(1))
    engine = sqlve.connect(memory_limit=memory_limit)
    return lambda: sqlve.log_partition(model, engine=engine, order=names)


def dense(scale):
    width = 27 + round(math.log2(scale))
    limit = f"{2**width * 8 / 10 / 1e6:.0f}MB"
    free, bound = (measure(dense_with_sqlve, width, memory, limit=LIMIT) for memory in (None, limit))
    assert bound.failure or math.isclose(free.answer, bound.answer)
    header(f"A dense message of 2^{width} doubles", "Seconds", "Times no limit", "Peak MB")
    row("No limit", free, "", free.peak_megabytes)
    row(f"{limit} limit", bound, bound.seconds / free.seconds, bound.peak_megabytes)


def hidden_markov(states, steps):
    """Ten transitions from each state, two symbols, and a sequence of them."""
    random = np.random.default_rng(1)
    source = np.repeat(np.arange(states), 10)
    target = (
        np.repeat(random.integers(states, size=states), 10) + np.tile(np.arange(10) * 997, states)
    ) % states
    moves = {"src": source, "dst": target, "p": random.dirichlet(np.ones(10), states).ravel()}
    return moves, random.dirichlet(np.ones(2), states), random.integers(2, size=steps + 1)


def sequence_with_sqlve(states, steps, verb):
    import sqlve

    moves, emitted, symbols = hidden_markov(states, steps)
    every = np.arange(states)
    emissions = {"state": np.repeat(every, 2), "symbol": np.tile([0, 1], states), "p": emitted.ravel()}
    model = sqlve.chain(moves, steps, {"state": every, "p": np.full(states, 1 / states)}, emissions)
    options = {
        "evidence": {f"y{t}": y for t, y in enumerate(symbols)},
        "engine": sqlve.connect(memory_limit="1GB"),
    }
    return {
        "Forward pass": lambda: sqlve.log_partition(model, **options),
        "Viterbi": lambda: sqlve.mpe(model, **options).log_value,
        "Smoothing": lambda: len(sqlve.marginals(model, [f"x{t}" for t in range(steps + 1)], **options)),
    }[verb]


def sequence_with_scipy(states, steps):
    from scipy.sparse import csr_array

    moves, emitted, symbols = hidden_markov(states, steps)

    def run():
        matrix, likelihoods = (
            csr_array((moves["p"], (moves["dst"], moves["src"])), (states, states)),
            emitted.T.copy(),
        )
        forward, log_p = np.full(states, 1 / states), 0.0
        for step, symbol in enumerate(symbols):
            forward = (matrix @ forward if step else forward) * likelihoods[symbol]
            log_p += math.log(total := forward.sum())
            forward /= total
        return log_p

    return run


def sequence(scale):
    states, steps = 100_000, int(1000 * scale)
    peer = measure(sequence_with_scipy, states, steps)
    header(
        f"{states:,} states, {steps:,} steps, 1 GB limit", "Seconds", "Times SciPy's forward pass", "Peak MB"
    )
    row("Forward pass in scipy.sparse", peer, "", peer.peak_megabytes)
    for verb in "Forward pass", "Viterbi", "Smoothing":
        ours = measure(sequence_with_sqlve, states, steps, verb, limit=LIMIT)
        assert verb != "Forward pass" or ours.failure or math.isclose(ours.answer, peer.answer)
        row(verb, ours, ours.seconds / peer.seconds, ours.peak_megabytes)


def markov_with_sqlve(states, steps):
    import sqlve

    initial = {"state": np.arange(states), "p": np.full(states, 1 / states)}
    model = sqlve.chain(hidden_markov(states, steps)[0], steps, initial)
    return lambda: sqlve.query(model, [f"x{steps}"]).to_pandas()["probability"].max()


def markov_with_scipy(states, steps):
    from scipy.sparse import csr_array

    moves = hidden_markov(states, steps)[0]

    def run():
        matrix = csr_array((moves["p"], (moves["dst"], moves["src"])), (states, states))
        forward = np.full(states, 1 / states)
        for _ in range(steps):
            forward = matrix @ forward
        return forward.max()

    return run


def markov(scale):
    states, steps = 100_000, int(1000 * scale)
    ours, peer = (measure(run, states, steps, limit=LIMIT) for run in (markov_with_sqlve, markov_with_scipy))
    assert math.isclose(ours.answer, peer.answer)
    header(f"{states:,} states, {steps:,} steps, no emissions", "sqlve", "scipy.sparse", "Times SciPy's")
    row("Forward pass", ours, peer, ours.seconds / peer.seconds)


def tree_model(shape, size):
    from sqlve import Factor, Model

    random = np.random.default_rng(1)
    tables = random.dirichlet(np.ones(2), (size, 2))
    factors = [Factor.from_array({"v0": (0, 1)}, tables[0, 0], "v0")]
    for child in range(1, size):
        parent = child - 1 if shape == "chain" else random.integers(child)
        factors.append(
            Factor.from_array({f"v{parent}": (0, 1), f"v{child}": (0, 1)}, tables[child], f"v{child}")
        )
    return Model(factors), {f"v{size - 1}": 1}


def tree_with_sqlve(shape, size):
    from sqlve import marginals

    model, evidence = tree_model(shape, size)
    marginals(tree_model(shape, 2)[0])  # so that lazy imports are done
    return lambda: marginals(model, evidence=evidence)[f"v{size - 2}"][1]


def tree_with_pyagrum(shape, size):
    import pyagrum

    import sqlve

    model, evidence = tree_model(shape, size)
    network = sqlve.to_pyagrum(model)

    def run():
        engine = pyagrum.LazyPropagation(network)
        engine.setEvidence(evidence)
        engine.makeInference()
        return [engine.posterior(name)[1] for name in model.variables][-2]

    return run


def trees(scale):
    """pyAgrum takes minutes to build a network of the full size, so it gets a quarter.

    Growth is a ratio of two noisy times, so the sizes take turns and each gives its median of five.
    """
    sizes = [int(size * scale) for size in (10_000, 25_000, 100_000)]
    header(
        "All marginals", *(f"{size:,}" for size in sizes), "Growth", f"pyAgrum, {sizes[1]:,}", "Times faster"
    )
    for shape in "chain", "tree":
        runs = [[measure(tree_with_sqlve, shape, size, limit=LIMIT) for size in sizes] for _ in range(5)]
        ours = [sorted(outcomes, key=lambda o: o.seconds)[2] for outcomes in zip(*runs)]
        theirs = measure(tree_with_pyagrum, shape, sizes[1])
        assert theirs.failure or math.isclose(ours[1].answer, theirs.answer)
        row(shape, *ours, ours[2].seconds / ours[0].seconds, theirs, theirs.seconds / ours[1].seconds)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (parquet, dense, markov, sequence, trees)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--scale", type=float, default=1, help="a share of the full size")
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options.scale)
