"""What a detector is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from launchrail_protocol.wire import Platform
from launchrail_runner.checks.tree import Table, Tree, read_manifest, read_text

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
        "fixtures",
        "node_modules",
        "sample",
        "samples",
        "template",
        "templates",
        "testdata",
        "third_party",
        "vendor",
    }
)


@dataclass(frozen=True)
class Project:
    """The repository's root, or one folder of it. Names are relative to that folder."""

    tree: Tree
    platform: Platform
    folder: str = ""

    @cached_property
    def files(self) -> frozenset[str]:
        prefix = self.path("")
        return frozenset(path[len(prefix) :] for path in self.tree.files if path.startswith(prefix))

    @property
    def windows(self) -> bool:
        return self.platform == "windows"

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}" if self.folder else name

    def first(self, *names: str) -> str | None:
        return next((name for name in names if name in self.files), None)

    def text(self, name: str) -> str:
        return read_text(self.tree, self.path(name))

    def manifest(self, name: str) -> Table:
        return read_manifest(self.tree, self.path(name))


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

    @property
    def has_tests(self) -> bool:
        return any("test" in name for name in self.steps)


def is_sample(path: str) -> bool:
    """Whether the path lies in a folder of examples, test data or other people's code."""
    return any(part.lower() in SAMPLE_FOLDERS or part.startswith(".") for part in path.split("/")[:-1])
