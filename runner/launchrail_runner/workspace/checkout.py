"""A clean, throw-away checkout of one commit."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from launchrail_runner.workspace.files import remove_tree
from launchrail_runner.workspace.git import Git, join, write_repository
from launchrail_runner.workspace.mirror import Mirror, checked


@dataclass(frozen=True)
class Overlay:
    """Files to take from another commit. One that it has deleted is deleted."""

    commit: str
    paths: Sequence[str]


class Checkout:
    """`create` and `remove` are separate for callers that run each in a thread."""

    def __init__(self, mirror: Mirror, commit: str, directory: Path, overlay: Overlay | None = None) -> None:
        self.path = directory.parent.resolve() / directory.name
        self.borrowed = [mirror.objects]
        self._mirror = mirror
        self._commit = checked(commit)
        self._overlay = overlay

    def create(self) -> Path:
        self.remove()
        write_repository(self.path / ".git", borrow=self._mirror.objects, head=self._commit)
        git = Git(self.path / ".git", self.path, {"GIT_LITERAL_PATHSPECS": "1"})
        git.run("read-tree", "--reset", "-u", self._commit)
        if self._overlay and self._overlay.paths:
            source = f"--source={checked(self._overlay.commit)}"
            from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
            git.run("restore", source, "--staged", "--worktree", *from_stdin, stdin=join(self._overlay.paths))
        return self.path

    def remove(self) -> None:
        remove_tree(self.path)


@contextlib.contextmanager
def checkout(mirror: Mirror, commit: str, directory: Path, overlay: Overlay | None = None) -> Iterator[Path]:
    clean = Checkout(mirror, commit, directory, overlay)
    try:
        yield clean.create()
    finally:
        clean.remove()
