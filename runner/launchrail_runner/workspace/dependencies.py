"""A project's cache: downloads, compiled code and the result of set-up, all from the default branch's own code.

A job borrows a copy, and nothing of the job's comes back: a copy is put right before it is lent again.
"""

import hashlib
import json
import os
import platform
import re
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock

from launchrail_runner.workspace import copies, tool_caches
from launchrail_runner.workspace.files import (
    behind_link,
    is_file,
    is_folder,
    make_room,
    remove_tree,
    walk,
    write_atomically,
)
from launchrail_runner.workspace.git import encode
from launchrail_runner.workspace.mirror import Tree
from launchrail_runner.workspace.set_up_result import SetUpResult

COPIES = 2  # that are kept ready: one for an agent, and one for its checks
MAX_AGE_SECONDS = 30 * 86_400  # tools never clear their caches, so it then starts empty
MAX_KEYS = 20
# The cache's areas, each a tree of paths such as `home/.cache/uv` and `work/.venv`.
HOME, MADE, BUILT = "home", "made", "built"

_MANIFEST = re.compile(
    r"(^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|[^/]*\.lock|"
    r"\.npmrc|\.yarnrc(\.yml)?|\.nvmrc|\.node-version|\.python-version|\.tool-versions|[^/]*\.patch|"
    r"pyproject\.toml|setup\.(py|cfg)|Pipfile|(requirements|constraints)[^/]*(/[^/]*)?\.txt|Cargo\.toml|"
    r"go\.(mod|sum|work)|pom\.xml|[^/]*\.gradle(\.kts)?|gradle\.lockfile|gradle-wrapper\.properties|"
    r"libs\.versions\.toml|[^/]*\.(cs|fs|vb)proj|packages\.lock\.json|Directory\.[^/]*\.props|"
    r"Package\.(swift|resolved))$"
)


@dataclass
class Index:
    version: str = ""  # changes with every write
    since: float = field(default_factory=time.time)
    keys: list[str] = field(default_factory=list)  # with which the default branch was set up
    parts: dict[str, list[str]] = field(default_factory=dict)  # by area
    set_up: SetUpResult | None = None
    tested_at: str = ""  # the commit whose tests filled it last


@dataclass
class BorrowedCache:
    """The parts of `copy` that were moved into a job's `folder`."""

    index: Index
    copy: Path
    folder: Path
    parts: list[tuple[str, str]] = field(default_factory=list)
    is_set_up: bool = False

    def tidy_for_go(self) -> bool:
        """Leaves the caches alone in the home. False unless they hold Go's builds, and are all that was lent."""
        parts = [part for _, part in self.parts]
        if {f"home/{name}" for name in tool_caches.GO_BUILDS}.isdisjoint(parts) or not all(
            area == HOME and is_folder(self.folder / part) and not behind_link(self.folder, part)
            for area, part in self.parts
        ):
            return False
        used = self.folder / "used"
        used.mkdir()
        _move(self.folder, used, "home")
        for part in parts:
            _move(used, self.folder, part)
        remove_tree(used)
        return True


def key_of(tree: Tree, setup: str) -> str:
    manifests = sorted(item for item in tree.blob_ids.items() if _MANIFEST.search(item[0]))
    described = repr((sys.platform, platform.machine(), setup, manifests))
    return hashlib.sha256(encode(described)).hexdigest()[:16]


class DependencyCache:
    def __init__(self, directory: Path, spare: Path) -> None:
        self._directory, self._files, self._copies = directory, directory / "entries", spare / "copies"
        directory.mkdir(parents=True, exist_ok=True)

    def index(self) -> Index:
        with self._lock():
            return self._read()

    # Lending

    def lend(
        self, folder: Path, copy: Path, areas: Collection[str], fits: Callable[[SetUpResult], bool]
    ) -> BorrowedCache:
        """Fills the `work` and `home` in `folder`. The result of set-up comes whole or not at all."""
        self._take(copy)
        while True:
            loan = BorrowedCache(index := self.index(), copy, folder)
            result = index.set_up if index.set_up and fits(index.set_up) else None
            if not all(_is_free(folder, part) for part in index.parts.get(MADE, [])):
                result = None
            filled = [area for area in ([MADE, *areas] if result else areas) if index.parts.get(area)]
            copied = self._sync(index, copy, filled)
            if self.index().version == index.version:  # copying takes no lock
                break
        try:
            for area in filled if copied else ():
                for part in (each for each in index.parts[area] if _is_free(folder, each)):
                    _move(copy / area, folder, part)
                    loan.parts.append((area, part))
            if result and copied:
                result.move_into(folder)
                loan.is_set_up = True
        except OSError:
            while loan.parts:
                remove_tree(folder / loan.parts.pop()[1])
        return loan

    def take_back(self, loan: BorrowedCache) -> None:
        """Once the job's processes are dead."""
        with suppress(OSError):
            if copies.CAN_BE_REUSED and loan.copy.exists() and len(self._ready()) <= COPIES:
                for area, part in loan.parts:
                    if not behind_link(loan.folder, part) and os.path.lexists(loan.folder / part):
                        _move(loan.folder, loan.copy / area, part)
                self._put(loan.copy)

    def stock(self) -> None:
        """Makes copies ahead of need. One caller at a time."""
        index, copy = self.index(), self._copies.with_name("copy")
        areas = [area for area, parts in index.parts.items() if parts]
        while (
            copies.CAN_BE_REUSED and areas and len(self._ready()) < COPIES and self._sync(index, copy, areas)
        ):
            self._put(copy)

    def _ready(self) -> list[Path]:
        """The one that was used last comes first, as it needs the least work."""
        return sorted(self._copies.glob("*"), reverse=True)

    def _take(self, copy: Path) -> None:
        remove_tree(copy)
        for ready in self._ready():
            with suppress(OSError):  # another job was quicker
                ready.rename(copy)
                return

    def _put(self, copy: Path) -> None:
        self._copies.mkdir(parents=True, exist_ok=True)
        copy.rename(self._copies / str(time.time_ns()))

    def _sync(self, index: Index, copy: Path, areas: Collection[str]) -> bool:
        """A full disk costs the cache, not the job."""
        try:
            for area in areas:
                # Package managers give files fixed times, so those of another set-up can look the same.
                version = index.set_up.folder if area == MADE and index.set_up else ""
                copies.sync(self._files / area, copy / area, version)
        except OSError:
            remove_tree(copy)
            return False
        return True

    # Writing. Only from a folder in which nothing but the default branch's own commit has run.

    def keep_set_up(
        self, key: str, folder: Path, result: SetUpResult | None, tracked: Collection[str]
    ) -> None:
        """Takes the files out of `folder`."""
        with self._writing() as index:
            names = tool_caches.in_home(folder / "home", tool_caches.FILLED_BY_SET_UP, tracked)
            self._replace(index, HOME, folder, [f"home/{name}" for name in names])
            remove_tree(self._files / MADE)
            index.parts[MADE], index.set_up, index.tested_at = [], result, ""
            self._replace(index, MADE, folder, [f"work/{name}" for name in result.made] if result else [])
            index.keys = [*index.keys, key][-MAX_KEYS:]

    def keep_builds(self, loan: BorrowedCache, commit: str, tracked: Collection[str]) -> None:
        """Takes what the tests fetched and compiled out of the loan's folder."""
        work, home = loan.folder / "work", loan.folder / "home"
        if loan.index.tested_at == commit:
            return
        with self._writing() as index:
            if index.version != loan.index.version:
                return  # a newer set-up may need what this job never had
            targets = [f"work/{name}" for name in tool_caches.cargo_targets(work, home, tracked)]
            self._replace(index, BUILT, loan.folder, targets)
            names = tool_caches.in_home(home, tool_caches.FILLED_BY_TESTS, tracked)
            self._replace(index, HOME, loan.folder, [f"home/{name}" for name in names])
            if loan.is_set_up:
                self._keep_bytecode(index.parts[MADE], loan.folder)
            index.tested_at = commit

    def _keep_bytecode(self, parts: list[str], folder: Path) -> None:
        """uv and Poetry compile nothing, so each job would compile its packages again."""
        for part in (each for each in parts if is_file(folder, f"{each}/pyvenv.cfg")):
            for name, _ in walk(folder / part):
                path, kept = f"{part}/{name}", self._files / MADE
                if name.endswith(".pyc") and _is_free(kept, path) and is_file(folder, path):
                    shutil.copy2(folder / path, make_room(kept, path))

    def _replace(self, index: Index, area: str, folder: Path, parts: list[str]) -> None:
        (self._files / area).mkdir(parents=True, exist_ok=True)
        for part in parts:
            _move(folder, self._files / area, part)
        index.parts[area] = sorted({*index.parts.get(area, []), *parts})

    @contextmanager
    def _writing(self) -> Iterator[Index]:
        """There is no index meanwhile, so a write that fails or is cut short leaves an empty cache."""
        with self._lock(), suppress(OSError, ValueError, LookupError):
            index = self._read()
            remove_tree(self._directory / "index.json")
            if not index.version:
                remove_tree(self._files)
            yield index
            index.version = uuid.uuid4().hex
            write_atomically(self._directory / "index.json", json.dumps(asdict(index)).encode())

    def _read(self) -> Index:
        try:
            stored = json.loads((self._directory / "index.json").read_bytes())
            index = Index(**stored | {"set_up": stored["set_up"] and SetUpResult(**stored["set_up"])})
        except (OSError, ValueError, TypeError, LookupError):
            return Index()
        return index if time.time() - index.since < MAX_AGE_SECONDS else Index()

    # The hosts that set-up may reach

    def hosts(self) -> set[str]:
        try:
            return set((self._directory / "hosts").read_text(encoding="utf-8").split())
        except FileNotFoundError:
            return set()

    def remember_hosts(self, hosts: Iterable[str]) -> None:
        """Adds to those known, since a run with a warm cache does not visit them all."""
        with self._lock():
            write_atomically(self._directory / "hosts", "\n".join(sorted({*self.hosts(), *hosts})).encode())

    def _lock(self) -> FileLock:
        return FileLock(self._directory / "entries.lock", poll_interval=0.01)


def _is_free(folder: Path, part: str) -> bool:
    """Nothing is there, and no file or link is in the way."""
    way = [folder / each for each in Path(part).parents]
    return not os.path.lexists(folder / part) and all(is_folder(it) or not os.path.lexists(it) for it in way)


def _move(source: Path, target: Path, part: str) -> None:
    (source / part).rename(make_room(target, part))
