"""Where tools keep downloads and compiled code, and what of that must never reach another commit."""

import os
import re
import stat
import time
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path

from launchrail_runner.workspace.files import behind_link, is_file, is_folder, is_link, remove_tree, walk

# All of these are below the job's home, and none holds the tool's login.
GO_BUILDS = (".cache/go-build", "AppData/Local/go-build", "Library/Caches/go-build")
# These tools go on fetching or compiling while the tests run.
FILLED_BY_TESTS = (
    *GO_BUILDS,
    *("go/pkg/mod", ".cargo/registry", ".cargo/git", ".nuget/packages"),
    *(".m2/repository", ".m2/wrapper/dists", ".gradle/caches", ".gradle/wrapper/dists"),
)
FILLED_BY_SET_UP = (
    *FILLED_BY_TESTS,
    *(".npm/_cacache", "AppData/Local/npm-cache/_cacache", ".bun/install/cache"),
    *(".cache/yarn", ".yarn/berry/cache", "AppData/Local/Yarn/Cache", "AppData/Local/Yarn/Berry/cache"),
    *(".local/share/pnpm/store", ".cache/pnpm", "AppData/Local/pnpm/store", "AppData/Local/pnpm-cache"),
    # A pnpm that `packageManager` pins is downloaded too.
    *(".local/share/pnpm/.tools", "AppData/Local/pnpm/.tools", "Library/pnpm/.tools"),
    *(".cache/node/corepack", "AppData/Local/node/corepack"),
    *(".cache/pip", "AppData/Local/pip/cache", ".cache/uv", "AppData/Local/uv/cache"),
    *(".cache/pypoetry/cache", ".cache/pypoetry/artifacts", ".cache/ms-playwright", ".cache/puppeteer"),
    *("AppData/Local/pypoetry/Cache/cache", "AppData/Local/pypoetry/Cache/artifacts"),
    *("Library/Caches/pip", "Library/Caches/pypoetry/cache", "Library/Caches/pypoetry/artifacts"),
    *("Library/Caches/Yarn", "Library/Caches/pnpm", "Library/pnpm/store"),
    *(".bundle/cache", ".cache/gem"),
)
# Logs, locks and notes, which no later command needs.
_LITTER = re.compile(
    r"(\.npm|\.local/state|\.cache/(node-gyp|virtualenv|pdm|pipenv)|\.local/share/virtualenv|\.yarn/berry"
    r"|\.gradle/(daemon|native|notifications|workers|\.tmp)|\.config/go/telemetry|go/pkg/sumdb"
    r"|AppData/Local/npm-cache|\.gem/specs|\.local/share/gem/specs)/|\.cargo/\.[\w-]+$"
)
# uv keeps builds of the project itself, and environments, beside its downloads. Gradle keeps tests' results.
_UV_BUILDS = ("sdists-v*/editable", "sdists-v*/path", "environments-v*", "builds-v*", "interpreter-v*")
_LEFT_OUT = {"uv": _UV_BUILDS, ".gradle": ("build-cache-*",)}
_LOGINS = (".npmrc", ".yarnrc", ".yarnrc.yml", ".netrc", "_netrc", ".git-credentials", ".pypirc")
_C_SUFFIXES = (".c", ".cc", ".cpp", ".h", ".hh", ".hpp", ".inc")


def is_expected(path: str) -> bool:
    """Whether a job does as well without this file of its home, or gets it from the cache."""
    return path.startswith(tuple(f"{name}/" for name in FILLED_BY_SET_UP)) or bool(_LITTER.match(path))


def in_home(home: Path, names: Collection[str], tracked: Collection[str]) -> list[str]:
    """Those of the caches that are there, each made fit for any commit."""
    if any(path.endswith(_C_SUFFIXES) for path in tracked):
        # Go does not notice a change to a C file outside the package that includes it.
        names = [name for name in names if name not in GO_BUILDS]
    found = [name for name in names if is_folder(home / name) and not behind_link(home, name)]
    for name in found:
        patterns = [*_LOGINS, *(each for part in name.split("/") for each in _LEFT_OUT.get(part, ()))]
        for path in [path for pattern in patterns for path in (home / name).glob(pattern)]:
            if not behind_link(home, path.parent.relative_to(home).as_posix()):
                remove_tree(path)
        if name in GO_BUILDS:  # as `go clean -testcache` does
            remove_tree(home / name / "testexpire.txt")
            (home / name / "testexpire.txt").write_bytes(b"%d\n" % time.time_ns())
        make_movable(home / name, home / name)
    for folder in installed_by_maven(home):
        remove_tree(folder)
    return found


def installed_by_maven(home: Path) -> list[Path]:
    """The project's own builds, from `mvn install`."""
    name = ".m2/repository"
    paths = walk(home / name) if is_folder(home / name) and not behind_link(home, name) else ()
    return [(home / name / path).parent for path, _ in paths if path.endswith("/maven-metadata-local.xml")]


def cargo_targets(work: Path, home: Path, tracked: Collection[str]) -> Iterator[str]:
    """Each `target` folder, left with the builds of the registry's crates alone.

    Cargo goes by files' times, and keeps what a build script once wrote. So it must build the project anew.
    """
    for folder in (path.removesuffix("Cargo.toml") for path in tracked if Path(path).name == "Cargo.toml"):
        name = f"{folder}target/debug"
        if behind_link(work, name) or not (is_folder(work / name) and is_file(work, f"{folder}Cargo.lock")):
            continue
        packages = tomllib.loads((work / folder / "Cargo.lock").read_text("utf-8")).get("package", [])
        fetched = {path.name for path in home.glob(".cargo/registry/src/*/*")}
        own = {
            it["name"]
            for it in packages
            if f"{it['name']}-{it['version']}" not in fetched or "source" not in it
        }
        foreign = {it["name"] for it in packages} - own
        for path in list((work / name).iterdir()):
            if path.name not in (".fingerprint", "build", "deps", "incremental") or not is_folder(path):
                remove_tree(path)
        for path in [*(work / name).glob(".fingerprint/*"), *(work / name).glob("build/*")]:
            if path.name.rpartition("-")[0] not in foreign:
                remove_tree(path)
        make_movable(work / name, work / name)
        yield name


def make_movable(folder: Path, root: Path) -> bool:
    """Makes the links into `root` relative. False if something had to go: a junction, a socket or a pipe."""
    whole = True
    for name, info in list(walk(folder)):
        path = folder / name
        if stat.S_ISLNK(info.st_mode):
            if (destination := Path(os.readlink(path))).is_relative_to(root):
                path.unlink()
                path.symlink_to(os.path.relpath(destination, path.parent))
        elif is_link(info) or not stat.S_ISREG(info.st_mode):
            remove_tree(path)
            whole = False
    return whole
