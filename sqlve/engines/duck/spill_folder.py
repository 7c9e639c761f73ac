"""A private folder for what does not fit in memory."""

import os
import secrets
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from sqlve.errors import InputError

_PREFIX, _MARK = "sqlve-spill-", "in-use"


class SpillFolder:
    """It is locked while its process lives. So the folder of one that was killed can be told, and removed."""

    def __init__(self, parent: str | os.PathLike[str] | None) -> None:
        self.path = Path(parent or tempfile.gettempdir(), _PREFIX + secrets.token_hex(8)).absolute()
        self._exists = False
        self._lock: int | None = None
        self.make()
        if self._lock is not None:
            _remove_abandoned(self.path.parent)

    def make(self) -> None:
        if self._exists:
            return
        try:
            self.path.mkdir(0o700)
            self._exists, self._lock = True, _locked(self.path)
            if self._lock is not None:
                (self.path / _MARK).touch()
        except OSError as error:
            raise InputError(f"cannot use {self.path.parent} for spilling: {error.strerror}") from None

    def remove_if_empty(self) -> None:
        """DuckDB too marks the folder with an empty file."""
        with suppress(OSError):
            if self._exists and not any(file.stat().st_size for file in self.path.iterdir()):
                self.remove()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        if self._lock is not None:
            os.close(self._lock)
        self._exists, self._lock = False, None


def in_worker_process() -> bool:
    """A pool ends its workers without any clean-up, so they keep no folder between calls."""
    return "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process() is not None


def _remove_abandoned(parent: Path) -> None:
    for mark in parent.glob(f"{_PREFIX}*/{_MARK}"):
        if (lock := _locked(mark.parent)) is not None:
            shutil.rmtree(mark.parent, ignore_errors=True)
            os.close(lock)


def _locked(folder: Path) -> int | None:
    """A descriptor that holds the folder's lock, unless the lock is taken or the system has none."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return descriptor
            os.close(descriptor)
    return None
