"""Time a contender in a process of its own, and print the results."""

import contextlib
import math
import multiprocessing
import os
import signal
import sys
import time
from dataclasses import dataclass
from statistics import geometric_mean

PREPARATION = 600


@dataclass(frozen=True)
class Outcome:
    """A failure, or a run past the limit, has no answer and counts as the limit."""

    seconds: float
    answer: object = None
    failure: str = ""
    peak_megabytes: float = math.nan

    def __str__(self):
        return self.failure or f"{self.seconds:.3g}"


def measure(contender, *arguments, limit=30.0):
    """`contender(*arguments)` imports and reads, untimed. The function that it returns is timed."""
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_work, args=(theirs, contender, arguments))
    process.start()
    theirs.close()
    try:
        for patience in PREPARATION, limit:
            message = ours.recv() if ours.poll(patience) else f"over {limit:g}"
            if isinstance(message, str):
                return Outcome(limit, failure=message)
        return message
    except EOFError:
        return Outcome(limit, failure="crashed")
    finally:
        process.join(0.5)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with any workers that it started
        process.kill()
        process.join()


def _work(pipe, contender, arguments):
    os.setpgid(0, 0)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # if memory runs out, this process goes first
    try:
        run = contender(*arguments)
        pipe.send(None)
        start = time.perf_counter()
        answer = run()
        seconds = time.perf_counter() - start
        pipe.send(Outcome(seconds, answer, peak_megabytes=_peak_megabytes()))
    except Exception as error:
        print(f"{contender.__name__}: {error!r}"[:200], file=sys.stderr)
        pipe.send("out of memory" if isinstance(error, MemoryError) else "failed")


def _peak_megabytes():
    # Unlike getrusage, this does not carry the parent's peak across exec.
    with contextlib.suppress(OSError), open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6
    return math.nan


def header(*names):
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(f'{c:.3g}' if isinstance(c, float) else str(c) for c in cells)} |", flush=True)


def speedups(pairs):
    """For (sqlve, peer) outcomes, the geometric mean where the peer takes a second or more, and over all."""
    slow = [theirs.seconds / ours.seconds for ours, theirs in pairs if theirs.seconds >= 1]
    every = [theirs.seconds / ours.seconds for ours, theirs in pairs]
    return tuple(f"{geometric_mean(found):.3g} ({len(found)})" if found else "-" for found in (slow, every))
