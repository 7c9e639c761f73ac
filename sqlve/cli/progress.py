"""Tell a waiting person which step is running, and how long the rest may take."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from sqlve.engines import Engine
from sqlve.results.text import shown

QUIET_SECONDS = 2.0
REDRAW_SECONDS = 0.25
LOG_SECONDS = 30.0


class Estimate:
    """What is left, from the pace so far. Times are seconds since the command began."""

    def __init__(self) -> None:
        self.done, self.step = 0.0, "reading and planning"
        self.pass_began = self.step_began = 0.0
        self.first_look: tuple[float, float] | None = None
        """When the running statement first told its share, and that share."""

    def advance(self, done: float, step: str, now: float) -> None:
        if done == 0 or done < self.done:  # some questions make several passes
            self.pass_began = now
        self.done, self.step, self.step_began = done, step, now
        self.first_look = None

    def line(self, now: float, of_step: float | None) -> str:
        """`of_step` is the share of the running statement that is done, if the engine tells.

        >>> estimate = Estimate()
        >>> estimate.advance(0.25, "eliminating x", now=10)
        >>> estimate.line(now=15, of_step=0.5)
        '15 s, 25% done, about 25 s left: eliminating x (50%)'
        >>> estimate.line(now=35, of_step=0.75)
        '35 s, 25% done, at least 20 s left: eliminating x (75%)'
        """
        guesses = []
        if self.done >= 0.01:
            guesses.append((self.step_began - self.pass_began) / self.done - (now - self.pass_began))
        if of_step:
            # A statement's share jumps as its small inputs are read, so only the later pace counts.
            look = self.first_look  # read once, since another thread may clear it
            if look is None or of_step < look[1]:
                self.first_look = look = now, of_step
            then, share = look
            if of_step > share:
                guesses.append((now - then) * (1 - of_step) / (of_step - share))
        facts = [_duration(now), *([f"{self.done:.0%} done"] if self.done else [])]
        if (left := max(guesses, default=0)) > 0:
            is_overall = left == guesses[0] and self.done >= 0.01
            facts.append(f"{'about' if is_overall else 'at least'} {_duration(left)} left")
        return f"{', '.join(facts)}: {shown(self.step)}{f' ({of_step:.0%})' if of_step else ''}"


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@contextmanager
def reporting(engine: Engine, stream: TextIO) -> Iterator[None]:
    """A terminal gets one line that is redrawn and then cleared. A log gets a line now and then."""
    estimate, began, ended = Estimate(), time.monotonic(), threading.Event()
    of_step, terminal = engine.statement_share(), stream.isatty()

    def write(text: str) -> None:
        with suppress(OSError):  # nobody is listening, but the answer may still be wanted
            stream.write(text)
            stream.flush()

    def report() -> None:
        if ended.wait(QUIET_SECONDS):
            return
        while not ended.is_set():
            line = estimate.line(time.monotonic() - began, of_step())
            write(f"\r{line[: _width(stream) - 1]}\x1b[K" if terminal else f"sqlve: {line}\n")
            ended.wait(REDRAW_SECONDS if terminal else min((time.monotonic() - began) / 2, LOG_SECONDS))
        if terminal:
            write("\r\x1b[K")

    engine.progress = lambda done, step: estimate.advance(done, step, time.monotonic() - began)
    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        engine.progress = None


def _width(terminal: TextIO) -> int:
    with suppress(OSError):
        return os.get_terminal_size(terminal.fileno()).columns or 80
    return 80
