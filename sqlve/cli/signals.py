"""Turn Ctrl-C and a request to terminate into one exception, so that the usual clean-up runs."""

import signal
import sys
import threading
import time
from typing import Any

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
GRACE_SECONDS = 3


class Stopping:
    """`signal` is the first that arrived. Others are ignored for a while, so that the clean-up can end."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._quiet_until = 0.0

    def __enter__(self) -> "Stopping":
        wanted = [number for number in SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # as by nohup
        self._handlers = {number: signal.signal(number, self._stop) for number in wanted}
        self._hook, sys.unraisablehook = sys.unraisablehook, self._unraisable
        return self

    def __exit__(self, *_: object) -> None:
        sys.unraisablehook = self._hook
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def finish(self) -> None:
        """There is nothing left to stop."""
        self._quiet_until = float("inf")

    def _stop(self, number: int, _: object) -> None:
        self.signal = self.signal or number
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + GRACE_SECONDS
            raise KeyboardInterrupt

    def _unraisable(self, event: Any) -> None:
        """Python discards an exception that it raises inside a finalizer, so the signal is sent again."""
        if self.signal is None:
            self._hook(event)
        elif isinstance(event.exc_value, KeyboardInterrupt):
            self._quiet_until = 0.0
            again = threading.Timer(0.05, signal.raise_signal, [self.signal])
            again.daemon = True
            again.start()
