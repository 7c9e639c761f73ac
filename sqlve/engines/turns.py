"""Whose turn it is on a connection, and the tidying up that happens between turns."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlve.engines import interrupts
from sqlve.engines.driver import Driver


class Turns:
    """Threads take turns by the statement. One that holds a snapshot keeps the connection until it lets go.

    The garbage collector ends calls and dooms tables too, even in the middle of a statement. So it only
    changes the collections below, and the connection follows when it is free.
    """

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.tables: set[str] = set()
        self.doomed: list[str] = []
        self.calls: set[str] = set()
        self.pins: set[str] = set()
        """The calls that need the snapshot."""
        self._reader: int | None = None
        """The thread that began the snapshot, while there is one."""
        self._lock = threading.Lock()
        self._process = os.getpid()

    @contextmanager
    def taken(self) -> Iterator[None]:
        with interrupts.deferred():
            while not self._acquire(timeout=0.05):
                interrupts.deliver()
                time.sleep(0.002)
            try:
                self._end_spent_snapshot()
                self.driver.wake()
                yield
            finally:
                self._tidy_and_release()

    def pin(self, call: str) -> None:
        """To be called during a turn."""
        self.pins.add(call)
        if self._reader is None:
            self._reader = threading.get_ident()
            self.driver.begin_snapshot()

    def tidy(self) -> None:
        """If the connection is busy, this is left to the end of that turn."""
        with interrupts.deferred():
            if self._process == os.getpid() and self._acquire(timeout=0):
                self._tidy_and_release()

    def close(self) -> None:
        if self._process == os.getpid():
            with interrupts.deferred():
                self.pins.clear()
                self._end_spent_snapshot()
                names, self.tables = list(self.tables), set()
                self.driver.close(names)

    def _is_reserved(self) -> bool:
        return bool(self.pins) and self._reader != threading.get_ident()

    def _acquire(self, timeout: float) -> bool:
        if self._is_reserved() or not self._lock.acquire(timeout=timeout):
            return False
        if self._is_reserved():  # by the thread that we waited for
            self._lock.release()
            return False
        return True

    def _tidy_and_release(self) -> None:
        try:
            self._end_spent_snapshot()
            self._drop_doomed()
            if not self.calls:
                self.driver.rest()
        finally:
            self._lock.release()

    def _end_spent_snapshot(self) -> None:
        if self._reader is not None and not self.pins:
            self._reader = None
            with suppress(*self.driver.errors):  # a lost connection has no snapshot either
                self.driver.end_snapshot()

    def _drop_doomed(self) -> None:
        count = len(self.doomed)
        names = [name for name in self.doomed[:count] if name in self.tables]
        # A borrowed connection may be closed by now, or in a transaction that has failed.
        with suppress(*self.driver.errors):
            if not names or self.driver.drop(names):
                self.tables.difference_update(names)
                del self.doomed[:count]
