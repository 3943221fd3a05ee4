"""What a detector is given, and what it returns."""

import re
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, TypeVar, cast

from launchrail_protocol.wire import Platform
from launchrail_runner.checks.tree import Table, Tree, broken, read_manifest, read_text

T = TypeVar("T")

PYPROJECT = "pyproject.toml"
TEST_FOLDERS = ("test", "tests", "testing", "e2e", "__tests__", "spec")
SAMPLE_FOLDERS = frozenset(
    {
        "__fixtures__",
        "benches",
        "benchmarks",
        "demo",
        "demos",
        "doc",
        "docs",
        "example",
        "examples",
        "external",
        "deps",
        "fixtures",
        "fuzz",
        "node_modules",
        "sample",
        "samples",
        "template",
        "templates",
        "testdata",
        "third-party",
        "third_party",
        "vendor",
    }
)


@dataclass(frozen=True)
class Project:
    """The repository's root, or one folder of it. Names are relative to that folder."""

    tree: Tree
    platform: Platform
    folder: str
    files: Set[str]
    _manifests: dict[str, Table] = field(default_factory=dict)
    _parsed: dict[object, Any] = field(default_factory=dict)

    @property
    def windows(self) -> bool:
        return self.platform == "windows"

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}" if self.folder else name

    def relative(self, inner: "Project") -> str:
        return inner.folder.removeprefix(self.path(""))

    def first(self, *names: str) -> str | None:
        return next((name for name in names if name in self.files), None)

    def text(self, name: str) -> str:
        return read_text(self.tree, self.path(name)) if name in self.files else ""

    def manifest(self, name: str) -> Table:
        if name not in self._manifests:
            self._manifests[name] = read_manifest(self.tree, self.path(name))
        return self._manifests[name]

    def table(self, name: str, *keys: str) -> Table:
        """The table under `keys` in a manifest; empty where there is none."""
        found = self.manifest(name)
        for depth, key in enumerate(keys, 1):
            found = {} if found.get(key) is None else found[key]
            if not isinstance(found, dict):
                raise broken(self.path(name), f"`{'.'.join(keys[:depth])}` must map names to values")
        return found

    def through_shell(self, script: str) -> str:
        """A script that was committed from Windows has no executable bit."""
        plain = re.match(r"#!.*\bsh\b", self.text(script))
        return f"{'sh' if plain else 'bash'} ./{script}"


def once(parse: Callable[[Project], T]) -> Callable[[Project], T]:
    """For what several detectors ask of one project. They share the answer, so none may change it."""

    @wraps(parse)
    def remembered(project: Project) -> T:
        if parse not in project._parsed:
            project._parsed[parse] = parse(project)
        return cast(T, project._parsed[parse])

    return remembered


@dataclass(frozen=True)
class Detected:
    """Commands and `path` are relative to the project's folder."""

    manifest: str
    tool: str
    setup: Sequence[str] = ()
    format: str | None = None
    steps: dict[str, str] = field(default_factory=dict)  # commands by name
    path: Sequence[str] = ()  # folders of programs that set-up makes
    junit: str | None = None
    leftovers: Sequence[str] = ()  # files that the commands write and that belong in no commit
    covers: Callable[[Project], bool] = lambda _: False  # whether the steps test a project further down too
    wraps: dict[str, str] = field(default_factory=dict)  # by step, the command that it comes down to
    declared: bool = True  # by a manifest; else only test files were found
    because: Sequence[str] = ()  # why the commands are not simply the tool's usual ones
    # Where set-up spells out what a manifest lists: its first commands, for the project as another commit has it.
    setup_in: Callable[[Project], Sequence[str]] | None = None
    first: str = ""  # builds what the steps need. It is part of them, so that it sees each change to the code

    @property
    def has_tests(self) -> bool:
        return any(not name.endswith((" lint", " typecheck")) for name in self.steps)

    def after(self, first: str, because: str) -> "Detected":
        return replace(self, first=first, because=[*self.because, because])

    def reasons(self, project: Project) -> list[str]:
        found = project.path(self.manifest)
        own = {"CI": f"{found} runs them.", "script": f"Found the test script {found}."}
        return [own.get(self.tool, f"Found {found}, which {self.tool} works with."), *self.because]

    @property
    def commands(self) -> dict[str, str]:
        """The steps with their build, which runs once however many need it."""
        needing = [name for name in self.steps if self.first and not name.endswith(" lint")]
        if len(needing) > 1:
            return {f"{self.tool} build": self.first, **self.steps}
        return self.steps | {name: f"{self.first} && {self.steps[name]}" for name in needing}


def is_sample(path: str) -> bool:
    """Whether the path lies in a folder of examples, test data or other people's code."""
    return any(part.lower() in SAMPLE_FOLDERS or part.startswith(".") for part in path.split("/")[:-1])


def may_hold_project(folder: str) -> bool:
    """A project inside a test folder is test data, and one whose name a shell would expand is a template."""
    inside_tests = any(part.lower() in TEST_FOLDERS for part in folder.split("/")[:-1])
    return not inside_tests and not is_sample(f"{folder}/") and not re.search(r'["$`%^\\{\n]|^-', folder)
