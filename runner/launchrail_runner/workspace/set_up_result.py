"""What a set-up read and what it made, so that another checkout can have its result and need not run it."""

import os
import re
import stat
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Self

from launchrail_runner.workspace import git_trace, tool_caches
from launchrail_runner.workspace.files import is_folder, remove_tree, walk

MAX_AGE_SECONDS = 86_400  # what a manifest does not pin keeps changing
_HISTORY = (".git/objects/info/alternates", ".git/index")  # git opens one of these to get at any content
_PIECE = 2**22
# What package managers make, with the file into which they write the project's version.
_PACKAGES = re.compile(
    r"(?:^|/)(?:\.(?:venv|yarn|pnp|pdm|gradle|husky|bundle)\b|node_modules$|__pycache__$|\w*version\w*\.py$)"
    r"|\.(?:egg-info|lock)$"
)


@dataclass(frozen=True)
class SetUpResult:
    key: str
    commit: str
    at: float
    folder: str  # where it ran, above `work` and `home`. Its name is like no other text.
    opened: list[str] | None  # the checkout's files and folders; None if it may have read any
    made: list[str]
    naming_folder: list[str]  # those of its files that hold that path
    lacked: list[str] = field(default_factory=list)  # the notes on submodules that it went without

    @property
    def is_fresh(self) -> bool:
        return 0 <= time.time() - self.at < MAX_AGE_SECONDS

    def move_into(self, folder: Path) -> None:
        """Call once `made` is there. An editable install, for one, then leads to that checkout's code."""
        for name in self.naming_folder:
            path = folder / "work" / name
            content, mode = path.read_bytes(), path.stat().st_mode
            remove_tree(path)
            path.write_bytes(content.replace(os.fsencode(self.folder), os.fsencode(folder)))
            path.chmod(stat.S_IMODE(mode))
            for compiled in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
                remove_tree(compiled)


class Watch:
    """Goes around the set-up command. Only Linux tells which files are opened."""

    def __init__(self, folder: Path, submodules: Collection[str] = ()) -> None:
        self._submodules = submodules
        self._folder, self._work, self._home = folder, folder / "work", folder / "home"
        git_trace.start(self._work, self._home)
        self._before = _state(self._work)
        self._in_home = {path for path, _ in walk(self._home)}
        within = [*self._before, *(f"{path}/.git" for path in submodules)]  # one may be empty
        self._folders = {str(each) for path in within for each in PurePosixPath(path).parents}
        self._opened: set[str] | None = None

    def __enter__(self) -> Self:
        self._watched: dict[int, str] = {}
        if sys.platform == "linux":
            from inotify_simple import INotify, flags

            with suppress(OSError):  # past one of the system's limits
                self._events = INotify()
                self._watched = {
                    self._events.add_watch(self._work / it, flags.OPEN): it for it in self._folders
                }
        return self

    def __exit__(self, *_: object) -> None:
        if sys.platform == "linux" and self._watched:
            events = self._events.read(timeout=0)
            self._events.close()
            if all(each.wd in self._watched for each in events):  # else the queue has overflowed
                self._opened = {str(PurePosixPath(self._watched[each.wd], each.name)) for each in events}

    def result(self, key: str, commit: str) -> SetUpResult | None:
        """None where it would not be the same in another place."""
        with suppress(OSError):  # such as a file that cannot be read
            return self._result(key, commit)
        return None

    def _result(self, key: str, commit: str) -> SetUpResult | None:
        now = _state(self._work)
        changed = {path for path, _ in self._before.items() ^ now.items()} - {".git/config", ".git/index"}
        changed = {path for path in changed if not path.startswith(".git/hooks/")}
        made = sorted(_new_in(self._work, self._folders, self._before))
        gits = (".git/", *(f"{path}/" for path in self._submodules))  # git makes these anew in each checkout
        if any(it in self._before or it.startswith(gits) for it in (*changed, *made)) or self._uses_home():
            return None
        naming_folder, opened = [], None
        if not tool_caches.make_movable(self._work, self._folder):
            return None
        for path in changed:
            if (self._work / path).is_symlink():
                if self._leads_astray(self._work / path):
                    return None
            elif not path.endswith(".pyc") and self._names_folder(self._work / path):  # Python mends its own
                if not self._can_be_rewritten(self._work / path):
                    return None
                naming_folder.append(path)
        # Anything else may hold what git said, such as a list of files or the commit's name.
        only_a_version = only_packages(made) and git_trace.asked_only_for_a_version(self._home)
        if self._opened is not None and (self._opened.isdisjoint(_HISTORY) or only_a_version):
            opened = sorted(self._opened & {*self._before, *self._folders})
        return SetUpResult(key, commit, time.time(), str(self._folder), opened, made, naming_folder)

    def _uses_home(self) -> bool:
        """Such as Poetry's virtualenvs there, which are named after the checkout's path."""
        new = {path for path, _ in walk(self._home)} - self._in_home
        return not all(map(tool_caches.is_expected, new)) or bool(tool_caches.installed_by_maven(self._home))

    def _leads_astray(self, link: Path) -> bool:
        destination = os.readlink(link)
        inside = Path(os.path.normpath(link.parent / destination)).is_relative_to(self._folder)
        return self._folder.name in destination or not (inside or os.path.isabs(destination))

    def _names_folder(self, path: Path) -> bool:
        name, tail = self._folder.name.encode(), b""
        with path.open("rb") as file:
            while piece := file.read(_PIECE):
                if name in tail + piece:
                    return True
                tail = piece[-len(name) :]
        return False

    def _can_be_rewritten(self, path: Path) -> bool:
        """Text, with the whole path each time and never in another spelling."""
        if path.stat().st_size > _PIECE or b"\0" in (content := path.read_bytes()):
            return False
        return content.count(os.fsencode(self._folder)) == content.count(self._folder.name.encode())


def only_packages(made: Collection[str]) -> bool:
    return all(map(_PACKAGES.search, made))


def _state(work: Path) -> dict[str, tuple[int, ...]]:
    """A hard link to a source file is a copy of it that no one has opened."""
    return {path: (it.st_size, it.st_mtime_ns, it.st_mode, it.st_nlink) for path, it in walk(work)}


def _new_in(work: Path, folders: Collection[str], files: Collection[str]) -> Iterator[str]:
    for folder in (each for each in folders if each.partition("/")[0] != ".git" and is_folder(work / each)):
        paths = (str(PurePosixPath(folder, name)) for name in os.listdir(work / folder))
        yield from (path for path in paths if path not in folders and path not in files)
