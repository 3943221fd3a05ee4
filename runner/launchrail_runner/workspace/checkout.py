"""A clean, throw-away checkout of one commit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from launchrail_runner.workspace.files import remove_tree, write_into
from launchrail_runner.workspace.git import Git, join, write_repository
from launchrail_runner.workspace.mirror import Mirror, checked


@dataclass(frozen=True)
class Overlay:
    """Files to take from another commit. One that it has deleted is deleted."""

    commit: str
    paths: Sequence[str]
    contents: Mapping[str, bytes] = field(default_factory=dict)  # of files that no commit has

    @property
    def edited(self) -> list[str]:
        return [*self.paths, *self.contents]


def check_out(mirror: Mirror, commit: str, folder: Path, overlay: Overlay | None = None) -> Path:
    """Replaces whatever is in the folder, and returns its real path."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    path = folder.parent.resolve() / folder.name
    remove_tree(path)
    write_repository(path / ".git", borrow=mirror.objects, head=checked(commit))
    mirror.give_refs(path / ".git")
    git = Git(path / ".git", path, {"GIT_LITERAL_PATHSPECS": "1"})
    git.run("read-tree", "--reset", "-u", commit)
    if overlay and overlay.paths:
        source = f"--source={checked(overlay.commit)}"
        from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        git.run("restore", source, "--staged", "--worktree", *from_stdin, stdin=join(overlay.paths))
    for name, content in overlay.contents.items() if overlay else ():
        write_into(path, name, content)
    return path
