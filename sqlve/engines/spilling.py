"""A private folder for what does not fit in memory."""

import os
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
        try:
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).absolute()
            self._lock = _locked(self.path)
            if self._lock is not None:
                (self.path / _MARK).touch()
        except OSError as error:
            place = parent or "the temporary folder"
            raise InputError(f"cannot use {place} for spilling: {error.strerror}") from None
        for mark in self.path.parent.glob(f"{_PREFIX}*/{_MARK}") if self._lock is not None else ():
            if (lock := _locked(mark.parent)) is not None:
                shutil.rmtree(mark.parent, ignore_errors=True)
                os.close(lock)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        if self._lock is not None:
            os.close(self._lock)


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
