"""A result for each test, from the repository's own commands as they are."""

import json
import os
import re
import shlex
import shutil
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from launchrail_runner.checks.problems.cases import Run
from launchrail_runner.checks.problems.paths import Checkout
from launchrail_runner.checks.results.files import Reader
from launchrail_runner.checks.results.records import read_run
from launchrail_runner.containment.base import SandboxSpec
from launchrail_runner.containment.environment import layered
from launchrail_runner.workspace.files import remove_tree

HOOKS = Path(__file__).parent / "hooks"
ARCHIVE = "launchrail-hooks.zip"
ENTRY_POINTS = """\
[pytest11]
launchrail = launchrail_hooks.for_pytest
[tox]
launchrail = launchrail_hooks.for_tox
"""
NODE_HOOKS = "node_modules/launchrail-hooks"  # a place that coverage tools leave out
VARIABLES = ("PYTHONPATH", "NODE_OPTIONS", "GOFLAGS", "VSTestLogger")
SHIMMED = ("python", "python3", "pytest", "coverage", "node", "go", "cargo")
GO_TEST = re.compile(r"\.((?:Test|Example|Fuzz)\w*)(?=/|$)")
RUST_TEST = re.compile(r"\w+::([\w:]+)")  # after the name of its binary
FILTER_LIMIT = 8000
RUN_LIMIT = 5000  # of test runners in one step


class Reporters:
    """Hooks that test runners load by themselves, and the folder in which they leave their results.

    `only` holds names of tests and paths of test files. More than those may run.
    `watched` are test files, of which each step's report says whether they kept apart from the others, and their
    new tests. They did not if they began after other tests had left something in one of the changed `sources`.
    """

    def __init__(
        self,
        folder: Path,
        only: Sequence[str] = (),
        stop_early: bool = False,
        watched: Sequence[str] = (),
        sources: Sequence[str] = (),
    ) -> None:
        """Empties the folder, so no sandbox may be open."""
        remove_tree(folder)
        (folder / "records").mkdir(parents=True)
        self._folder = Path(os.path.realpath(folder))
        self._checkout = ""
        self._stop_early, self._watched, self._sources = stop_early, list(watched), list(sources)
        self.only = list(only)
        _write_python_hooks(self._folder / ARCHIVE)
        (self._folder / NODE_HOOKS).mkdir(parents=True)
        for source in (HOOKS / "node").iterdir():
            shutil.copyfile(source, self._folder / NODE_HOOKS / source.name)
        self._go_flags = ""

    def extend(self, spec: SandboxSpec, pass_env: Sequence[str] = ()) -> SandboxSpec:
        """Keeps the values that the repository gives our variables, or else the operator through `pass_env`."""
        self._checkout = os.path.realpath(spec.workdir)
        self._write_settings()
        passed = {name: os.environ[name] for name in VARIABLES if name in pass_env and name in os.environ}
        env = layered(passed, spec.env)
        python = str(self._folder / ARCHIVE)
        preload = (self._folder / NODE_HOOKS / "preload.cjs").as_posix()
        node = f"--require {json.dumps(preload, ensure_ascii=False)}"
        self._go_flags = _joined(
            " ", "-test.v", "-test.failfast" if self._stop_early else "", env.get("GOFLAGS")
        )
        env["PYTHONPATH"] = _joined(os.pathsep, env.get("PYTHONPATH"), python)
        env["NODE_OPTIONS"] = _joined(" ", node, env.get("NODE_OPTIONS"))
        env["GOFLAGS"] = _joined(" ", go_filter(self.only), self._go_flags)
        env["LAUNCHRAIL_CARGO_TESTS"] = _cargo_filter(self.only)
        env = layered({"VSTestLogger": "trx"}, env)
        if sys.platform != "win32":
            path = env.get("PATH", os.environ.get("PATH", os.defpath))
            _write_shims(self._folder / "bin", path, python=python, node=node)
            env["PATH"] = _joined(os.pathsep, str(self._folder / "bin"), path)
        return replace(spec, env=env, writable=[*spec.writable, self._folder])

    @contextmanager
    def everything(self) -> Iterator[dict[str, str]]:
        """Sets `only` aside for a command that is started with the variables that this gives."""
        only, self.only = self.only, []
        self._write_settings()
        try:
            yield {"GOFLAGS": self._go_flags, "LAUNCHRAIL_CARGO_TESTS": ""}
        finally:
            self.only = only
            self._write_settings()

    def records(self) -> set[str]:
        try:
            return set(os.listdir(self._folder / "records"))
        except OSError:
            return set()

    def runs(self, earlier: set[str], reader: Reader, checkout: Checkout) -> list[Run]:
        """Those that were recorded since `records` gave `earlier`."""
        names = sorted(self.records() - earlier)
        runs = [read_run(self._folder / "records" / name, reader, checkout) for name in names[:RUN_LIMIT]]
        return runs if len(names) <= RUN_LIMIT else [*runs, Run("", complete=False)]

    def _write_settings(self) -> None:
        """In a file, because tox and others pass on few variables."""
        path = self._folder / "settings.json"
        settings = {
            "checkout": self._checkout,
            "only": self.only,
            "stop_early": self._stop_early,
            "watched": self._watched,
            "sources": self._sources,
        }
        # A job may have left anything in its place. "x" follows no link; without settings, no hook starts.
        with suppress(OSError):
            path.unlink(missing_ok=True)
            with open(path, "x") as file:
                json.dump(settings, file)


def _joined(separator: str, *values: str | None) -> str:
    return separator.join(filter(None, values))


def go_filter(only: Sequence[str]) -> str:
    """Go cannot choose tests by their file. A `-run` in the command wins over this one."""
    names = "|".join(sorted({test for name in only for test in GO_TEST.findall(name)}))
    whole_files = any(name.endswith((".go", ".")) for name in only)
    return f"-test.run=^({names})$" if 0 < len(names) < FILTER_LIMIT and not whole_files else ""


def _cargo_filter(only: Sequence[str]) -> str:
    """A documentation test has no name to choose it by, so with one of those all tests run."""
    found = [match[1] for name in only if (match := RUST_TEST.fullmatch(name))]
    names = " ".join(found)
    return names if len(found) == len(only) and len(names) < FILTER_LIMIT else ""


def _write_shims(folder: Path, path: str, **values: str) -> None:
    remove_tree(folder)
    folder.mkdir()
    for name in SHIMMED:
        if shutil.which(name, path=path):
            settings = {**values, "bin": str(folder), "name": name}
            lines = [f"launchrail_{key}={shlex.quote(value)}" for key, value in settings.items()]
            with open(folder / name, "xb", opener=lambda file, flags: os.open(file, flags, 0o755)) as shim:
                shim.write(
                    os.fsencode("\n".join(["#!/bin/sh", *lines, (HOOKS / "shim.sh").read_text("utf-8")]))
                )


def _write_python_hooks(path: Path) -> None:
    """In an archive, where linters that search the path do not take our `unittest` for the real one."""
    with zipfile.ZipFile(path, "x") as archive:
        for source in HOOKS.glob("*.py"):
            name = "unittest.py" if source.stem == "as_unittest" else f"launchrail_hooks/{source.name}"
            # Code that has no file stays out of the repository's coverage figures.
            code = f"compile({source.read_text('utf-8')!a}, '<launchrail>', 'exec')"
            archive.writestr(name, f"exec({code})  # pragma: no cover\n")
        metadata = "Metadata-Version: 2.1\nName: launchrail-hooks\nVersion: 1\n"
        archive.writestr("launchrail_hooks-1.dist-info/METADATA", metadata)
        archive.writestr("launchrail_hooks-1.dist-info/entry_points.txt", ENTRY_POINTS)
