"""Put off Ctrl-C until a point where it is safe.

Python raises KeyboardInterrupt between any two instructions. Inside a driver or the threading library,
that leaves a lock taken or a reply half read, and the connection is of no more use.
"""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
PATIENCE = 3  # seconds after which a further signal is let through, since the engine may be stuck


class _Holder:
    """Stands in for the handlers, and keeps what they raise."""

    def __init__(self) -> None:
        self.handlers: dict[int, Callable[..., Any]] = {}
        self.is_holding = False
        self.pending: BaseException | None = None
        self.deadline = float("inf")

    def __call__(self, number: int, frame: Any) -> None:
        try:
            self.handlers[number](number, frame)
        except BaseException as error:
            if not self.is_holding or time.monotonic() > self.deadline:
                raise
            self.pending = error
            self.deadline = min(self.deadline, time.monotonic() + PATIENCE)

    def begin(self) -> None:
        self.is_holding, self.deadline = True, float("inf")
        for number in SIGNALS:
            handler = signal.getsignal(number)
            if callable(handler) and handler is not self:
                self.handlers[number] = handler
                signal.signal(number, self)

    def end(self) -> None:
        self.is_holding = False
        for number, handler in self.handlers.items():
            if signal.getsignal(number) is self:
                signal.signal(number, handler)


_holder = _Holder()


def on_main_thread() -> bool:
    """No other thread handles signals."""
    return threading.current_thread() is threading.main_thread()


@contextmanager
def deferred() -> Iterator[None]:
    """What a signal's handler raises waits for `deliver`, or for the end of the outermost block."""
    if _holder.is_holding or not on_main_thread():
        yield
        return
    try:
        _holder.begin()
        yield
    finally:
        _holder.end()
        deliver()


def deliver() -> None:
    if _holder.pending is not None and on_main_thread():
        try:
            raise _holder.pending from None
        finally:
            _holder.pending = None
