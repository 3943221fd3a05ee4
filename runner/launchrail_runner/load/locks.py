"""File locks that the operating system releases when their holder dies.

filelock needs to write its file, which runners of different users cannot share. These only read it.
"""

import contextlib
import os
import sys
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    _OPEN_FLAGS = os.O_RDONLY
else:
    import fcntl

    _OPEN_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def try_lock(path: Path) -> int | None:
    """A descriptor to give to `unlock`, or None where someone holds the lock."""
    descriptor = _open(path)
    try:
        if sys.platform == "win32":
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        # Wine sets no errno here, so on Windows any refusal counts as held.
        if sys.platform == "win32" or isinstance(error, BlockingIOError):
            return None
        raise
    return descriptor


def unlock(descriptor: int) -> None:
    if sys.platform == "win32":
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
    else:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


def _open(path: Path) -> int:
    with contextlib.suppress(FileNotFoundError):
        return os.open(path, _OPEN_FLAGS)
    with contextlib.suppress(FileExistsError):
        path.parent.mkdir(parents=True)
        path.parent.chmod(0o1777)
    try:
        descriptor = os.open(path, _OPEN_FLAGS | os.O_CREAT | os.O_EXCL, 0o644)
    except FileExistsError:
        return os.open(path, _OPEN_FLAGS)
    if sys.platform != "win32":
        os.fchmod(descriptor, 0o644)  # whatever the umask
    return descriptor
