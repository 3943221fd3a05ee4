"""A CLI's folder in the mission's home.

The agent could write there in an earlier turn, and the runner writes there from outside the sandbox. So
everything but the sessions is removed before each turn, and no link is followed.
"""

import os
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path


def state_folder(home: Path, name: str, keep: Collection[str]) -> Path:
    """An empty folder but for the paths in `keep`, which are relative to it and use forward slashes."""
    folder = home / ".launchrail-agent" / name
    for level in (folder.parent, folder):
        if os.path.lexists(level) and not _is_real_folder(level):
            _remove(level)
        level.mkdir(mode=0o700, exist_ok=True)
    _clear(folder, keep)
    return folder


def write_new(path: Path, text: str) -> Path:
    path.parent.mkdir(exist_ok=True)
    with path.open("xb") as file:
        file.write(text.encode(errors="replace"))
    return path


def link_login(login_file: Path, folder: Path) -> None:
    """The CLI uses the operator's own login file, and none of the settings beside it."""
    try:
        (folder / login_file.name).symlink_to(login_file)
    except OSError:  # Windows allows symbolic links only with a privilege
        (folder / login_file.name).hardlink_to(login_file)


def _clear(folder: Path, keep: Collection[str]) -> None:
    folder.chmod(0o700)
    for entry in folder.iterdir():
        inside = [path.partition("/")[2] for path in keep if path.startswith(f"{entry.name}/")]
        if inside and _is_real_folder(entry):
            _clear(entry, inside)
        elif entry.name not in keep or _is_link(entry):
            _remove(entry)


def _remove(path: Path) -> None:
    if _is_real_folder(path):
        _clear(path, ())
        path.rmdir()
        return
    if os.name == "nt" and not _is_link(path):
        with suppress(OSError):
            path.chmod(stat.S_IWRITE)
    path.unlink()


def _is_link(path: Path) -> bool:
    attributes: int = getattr(path.lstat(), "st_file_attributes", 0)
    return path.is_symlink() or bool(attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT)


def _is_real_folder(path: Path) -> bool:
    return not _is_link(path) and path.is_dir()
