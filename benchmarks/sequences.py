"""Hidden Markov models on an event log, against hmmlearn. `--large` adds 20M events under a 1 GB limit."""

import argparse
import logging
import time

import numpy as np
import pyarrow as pa
from hmmlearn.hmm import CategoricalHMM

import sqlve

SYMBOLS, MEAN_LENGTH = 12, 50
COLUMNS = ("events", "session", "step", "symbol")


def drawn_tables(states):
    random = np.random.default_rng(states)
    sizes = (1, states), (states, states), (states, SYMBOLS)
    initial, moves, emitted = (random.dirichlet(np.ones(width), height) for height, width in sizes)
    return initial[0], (moves + np.eye(states)) / 2, emitted


def as_chain(initial, moves, emitted):
    def table(scope, cells):
        return sqlve.Factor.from_array(dict(zip(scope, map(range, cells.shape))), cells, scope[-1])

    return sqlve.chain(table("ab", moves), 1, table("a", initial), table("as", emitted))


def as_rival(tables, implementation):
    rival = CategoricalHMM(len(tables[0]), implementation=implementation, init_params="", n_iter=1)
    rival.startprob_, rival.transmat_, rival.emissionprob_ = tables
    return rival


def store(db, events, longest=0):
    """Sessions of mixed lengths. Gives them as hmmlearn takes them, which is not timed."""
    random = np.random.default_rng(0)
    lengths = random.geometric(1 / MEAN_LENGTH, (events - longest) // MEAN_LENGTH)
    lengths = np.insert(lengths, len(lengths) // 2, longest) if longest else lengths
    symbols = random.integers(SYMBOLS, size=lengths.sum(), dtype=np.int32)
    sessions = np.repeat(np.arange(len(lengths)), lengths)
    steps = np.arange(len(symbols)) - np.repeat(lengths.cumsum() - lengths, lengths)
    db.connection.register("drawn", pa.table({"session": sessions, "step": steps, "symbol": symbols}))
    db.connection.execute("CREATE OR REPLACE TABLE events AS FROM drawn").unregister("drawn")
    return symbols[:, None], lengths


def timed(job, *arguments):
    start = time.perf_counter()
    answer = job(*arguments)
    return time.perf_counter() - start, answer


def our_jobs(model, db):
    """The iteration's time includes putting the events in order, and the likelihood of the new tables."""
    return {
        "likelihood": lambda: sqlve.score_chain(model, *COLUMNS, posterior=False, path=False, engine=db),
        "smoothing and Viterbi": lambda: sqlve.score_chain(model, *COLUMNS, engine=db),
        "fit of one iteration": lambda: sqlve.fit_chain(*COLUMNS, start=model, max_iterations=1, engine=db),
    }


RIVAL_JOBS = {
    "likelihood": lambda rival, log: rival.score(*log),
    "smoothing and Viterbi": lambda rival, log: (rival.predict_proba(*log), rival.decode(*log)[0]),
    "fit of one iteration": lambda rival, log: rival.fit(*log),
}


def check(name, ours, theirs, tables, log):
    if name == "likelihood":
        np.testing.assert_allclose(ours.to_arrow()["log_p"].to_numpy().sum(), theirs, rtol=1e-10)
    elif name == "smoothing and Viterbi":
        rows, (initial, moves, emitted) = ours.to_arrow(), tables
        shares = np.column_stack([rows[f"p_{state}"] for state in range(len(initial))])
        np.testing.assert_allclose(shares, theirs[0], atol=1e-9)
        path = rows["best"].to_numpy()  # paths may tie, so their weights are compared
        arrivals = np.where(rows["step"].to_numpy() == 0, initial[path], moves[np.roll(path, 1), path])
        np.testing.assert_allclose(
            np.log(arrivals * emitted[path, log[0][:, 0]]).sum(), theirs[1], rtol=1e-11
        )
    else:
        wanted = theirs.startprob_, theirs.transmat_, theirs.emissionprob_
        for factor, cells in zip((ours.initial, ours.transitions, ours.emissions), wanted):
            np.testing.assert_allclose(factor.source.values, cells.ravel(), atol=1e-9)


def iteration_seconds(model, db):
    """The quickest of a longer fit's iterations."""
    starts = []
    db.progress = lambda *_: starts.append(time.perf_counter())
    sqlve.fit_chain(*COLUMNS, start=model, max_iterations=3, engine=db)
    db.progress = None
    return np.diff(starts).min()


def compare(db, events, states):
    log, tables = store(db, events), drawn_tables(states)
    model = as_chain(*tables)
    for name, job in our_jobs(model, db).items():
        seconds, ours = timed(job)
        runs = [timed(RIVAL_JOBS[name], as_rival(tables, kind), log) for kind in ("scaling", "log")]
        least, theirs = min(runs, key=lambda run: run[0])
        check(name, ours, theirs, tables, log)
        print(
            f"{states} states, {name}: {seconds:.2f} s, hmmlearn {least:.2f} s, ratio {least / seconds:.2f}"
        )
    seconds = iteration_seconds(model, db)
    print(f"{states} states, each iteration: {seconds:.2f} s, ratio {least / seconds:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--large", action="store_true")
    arguments, model = parser.parse_args(), as_chain(*drawn_tables(8))
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    with sqlve.connect() as db:
        for states in 3, 8:
            compare(db, arguments.events, states)
        for longest in 0, 100_000:
            store(db, arguments.events, longest)
            times = ", ".join(f"{name} {timed(job)[0]:.2f} s" for name, job in our_jobs(model, db).items())
            print(f"8 states, {f'with a sequence of {longest:,}' if longest else 'short sequences'}: {times}")
    if arguments.large:
        with sqlve.connect(memory_limit="1GB") as db:
            store(db, 20_000_000)
            for name, job in our_jobs(model, db).items():
                print(f"20M events under 1 GB, {name}: {timed(job)[0]:.1f} s")


if __name__ == "__main__":
    main()
