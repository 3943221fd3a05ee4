"""A project's cache of what set-up downloads. Jobs get copies, and nothing of theirs comes back."""

import hashlib
import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from filelock import FileLock

from launchrail_runner.workspace.files import (
    behind_link,
    clone_tree,
    is_folder,
    make_room,
    remove_tree,
    write_atomically,
)
from launchrail_runner.workspace.git import encode
from launchrail_runner.workspace.ignore import DEPENDENCY_FOLDERS
from launchrail_runner.workspace.mirror import Tree

MAX_ENTRIES = 3

_MANIFEST = re.compile(
    r"(^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|[^/]*\.lock|"
    r"\.npmrc|\.yarnrc(\.yml)?|\.nvmrc|\.node-version|\.python-version|\.tool-versions|[^/]*\.patch|"
    r"pyproject\.toml|setup\.(py|cfg)|Pipfile|(requirements|constraints)[^/]*(/[^/]*)?\.txt|Cargo\.toml|"
    r"go\.(mod|sum|work)|pom\.xml|[^/]*\.gradle(\.kts)?|gradle\.lockfile|gradle-wrapper\.properties|"
    r"libs\.versions\.toml|[^/]*\.(cs|fs|vb)proj|packages\.lock\.json|Directory\.[^/]*\.props|"
    r"Package\.(swift|resolved))$"
)
# Below the job's home. Each is a folder of downloads, never the one beside it with the tool's login.
_DOWNLOADS = (
    *(".npm/_cacache", "AppData/Local/npm-cache/_cacache"),
    *(".cache/yarn", ".yarn/berry/cache", "AppData/Local/Yarn/Cache", "AppData/Local/Yarn/Berry/cache"),
    *(".local/share/pnpm/store", ".cache/pnpm", "AppData/Local/pnpm/store", "AppData/Local/pnpm-cache"),
    *(".cache/node/corepack", "AppData/Local/node/corepack"),
    *(".cache/pip", "AppData/Local/pip/cache", ".cache/uv", "AppData/Local/uv/cache"),
    *(".cargo/registry", "go/pkg/mod", ".m2/repository", ".m2/wrapper/dists"),
    *(".gradle/caches/modules-2", ".gradle/wrapper/dists", ".nuget/packages"),
)
# uv keeps builds of the project itself, and environments, beside its downloads.
_UV_BUILDS = ("sdists-v*/editable", "sdists-v*/path", "environments-v*", "builds-v*", "interpreter-v*")
_LOGINS = (".npmrc", ".yarnrc", ".yarnrc.yml", ".netrc", "_netrc", ".git-credentials", ".pypirc")
# Generated from the project's own code, so they belong to one commit. Without its state files, yarn
# links workspaces and runs install scripts again.
_GENERATED = (".cache", ".vite", ".vitest", ".prisma", ".tmp", ".yarn-integrity", ".yarn-state.yml")


class DependencyCache:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._entries = directory / "entries"
        self._entries.mkdir(parents=True, exist_ok=True)

    def key(self, tree: Tree, setup: str) -> str:
        manifests = sorted(item for item in tree.blob_ids.items() if _MANIFEST.search(item[0]))
        described = repr((sys.platform, platform.machine(), setup, manifests))
        return hashlib.sha256(encode(described)).hexdigest()[:16]

    def has(self, key: str) -> bool:
        return (self._entries / key).is_dir()

    def restore(self, key: str, workdir: Path, home: Path) -> bool:
        """Whether the key was found. If not, the newest entry's downloads still save most of the fetching.

        Folders that the job already has are left alone. Set-up must run either way.
        """
        with self._lock():
            hit = self.has(key)
            entry = self._entries / key if hit else next(iter(self._newest_first()), None)
            if entry is None:
                return False
            os.utime(entry)
        home.mkdir(parents=True, exist_ok=True)
        # Copying needs no lock: the entry is now the last to be evicted, and a copy that fails is dropped.
        try:
            listed = json.loads((entry / "folders.json").read_bytes())
            for number, (area, folder) in enumerate(listed):
                if area == "home":
                    _place(entry / str(number), home, folder)
                elif hit and is_folder((workdir / folder).parent):
                    _place(entry / str(number), workdir, folder)
        except OSError:
            return False
        return hit

    def store(self, key: str, workdir: Path, home: Path) -> None:
        """Only after set-up on the default branch's own commit, in folders that no agent has touched."""
        with FileLock(self._directory / "store.lock"):
            if self.has(key):
                return
            partial = self._directory / "partial"
            remove_tree(partial)
            try:
                _collect(partial, workdir, home)
                with self._lock():
                    partial.rename(self._entries / key)
                    for old in self._newest_first()[MAX_ENTRIES:]:
                        old.rename(partial)
                        remove_tree(partial)
            except OSError:
                remove_tree(partial)  # a full disk costs the cache, not the job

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
        return FileLock(self._directory / "entries.lock")

    def _newest_first(self) -> list[Path]:
        return sorted(self._entries.iterdir(), key=lambda entry: entry.stat().st_mtime_ns, reverse=True)


def _collect(entry: Path, workdir: Path, home: Path) -> None:
    entry.mkdir()
    folders = [
        ("home", name) for name in _DOWNLOADS if is_folder(home / name) and not behind_link(home, name)
    ]
    folders += [("work", name) for name in _node_modules(workdir)]
    for number, (area, folder) in enumerate(folders):
        copy = entry / str(number)
        if area == "work":
            clone_tree(workdir / folder, copy, leave_out=_LOGINS)
            unwanted = [copy / name for name in _GENERATED]
        else:
            # Go checks its modules against their sums, so a package's own files must all be there.
            clone_tree(home / folder, copy)
            builds = _UV_BUILDS if "uv" in folder.split("/") else ()
            unwanted = [path for pattern in (*_LOGINS, *builds) for path in copy.glob(pattern)]
        for path in unwanted:
            if not behind_link(copy, path.parent.relative_to(copy).as_posix()):
                remove_tree(path)
    (entry / "folders.json").write_text(json.dumps(folders))


def _node_modules(workdir: Path) -> Iterator[str]:
    """Those of npm and yarn, in every workspace. pnpm's are links that belong to one path."""
    pending = [workdir]
    while pending:
        folder = pending.pop()
        names = set(os.listdir(folder))
        if "pnpm-lock.yaml" in names or (folder / "node_modules" / ".pnpm").exists():
            continue
        if "package.json" in names and is_folder(folder / "node_modules"):
            yield (folder / "node_modules").relative_to(workdir).as_posix()
        pending += [
            folder / name for name in names - {".git", *DEPENDENCY_FOLDERS} if is_folder(folder / name)
        ]


def _place(source: Path, root: Path, folder: str) -> None:
    """Whole or not at all."""
    if behind_link(root, folder) or (root / folder).exists():
        return
    partial = make_room(root, ".launchrail/restoring")
    try:
        clone_tree(source, partial)
        partial.rename(make_room(root, folder))
    finally:
        remove_tree(partial)
        if not any(partial.parent.iterdir()):
            partial.parent.rmdir()
