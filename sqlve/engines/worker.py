"""Run a blocking call so that Ctrl-C stops it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, TypeVar

from sqlve.engines import interrupts

T = TypeVar("T")


class Worker:
    """Python handles a signal only in the main thread, and only when that is not inside a library.

    DuckDB looks for signals between its tasks, which may be minutes apart, and then swallows the
    exception. So the main thread hands the call to another, waits, and calls `cancel` if it is interrupted.
    """

    def __init__(self, cancel: Callable[[], object]) -> None:
        self._cancel = cancel
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._stopped = False

    def call(self, job: Callable[[], T]) -> T:
        if self._stopped or not interrupts.on_main_thread():
            return job()
        with interrupts.deferred():
            return self._hand_over(job)

    def _hand_over(self, job: Callable[[], T]) -> T:
        if self._thread is None or not self._thread.is_alive():
            self._thread = threading.Thread(target=_serve, args=[self._jobs], name="sqlve", daemon=True)
            self._thread.start()
        future: Future[T] = Future()
        try:
            self._jobs.put((job, future))
            while not future.done():
                wait([future], 0.05)
                interrupts.deliver()
        except BaseException:
            while not (future.cancel() or future.done()):  # the connection is not free until the call ends
                self._cancel()
                wait([future], 0.05)
            raise
        try:
            return future.result()
        finally:
            del future  # or its exception, through this frame, would keep the callers' tables alive

    def stop(self) -> None:
        """Later calls run in the caller's thread, as they must while Python exits."""
        self._stopped = True
        self._jobs.put(None)


def _serve(jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]) -> None:
    while item := jobs.get():
        _settle(*item)
        del item  # or it would keep the last result alive


def _settle(job: Callable[[], Any], future: Future[Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)
            del future
