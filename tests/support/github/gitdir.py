"""A bare git repository on disk."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.support.github.accounts import User

ZERO = "0" * 40
Files = Mapping[str, str | bytes | None]  # None deletes the file
CONFIG = """[core]
bare = true
[uploadpack]
allowFilter = true
allowAnySHA1InWant = true
[gc]
auto = 0
"""
# Given only these arguments, which name objects by their ids, these commands always answer the same.
READS = {"cat-file", "ls-tree", "merge-base", "rev-parse"}
BY_ID = re.compile(r"[0-9a-f]{40}(\^\{\w+\}|:.*)?|-[rtz]|--(long|verify|quiet|end-of-options)?|blob")


class GitError(Exception):
    pass


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: list[str]
    name: str
    email: str
    date: str
    message: str


def git_environment() -> dict[str, str]:
    """Nothing of the user's own git set-up applies. Git understands /dev/null on Windows too."""
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith("GIT_")}
    return kept | {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C", "TZ": "UTC"}


def identity(user: User) -> dict[str, str]:
    parts = {"NAME": user.login, "EMAIL": user.email}
    return {f"GIT_{role}_{part}": parts[part] for role in ("AUTHOR", "COMMITTER") for part in parts}


class GitDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._commits: dict[str, Commit] = {}
        self._answers: dict[tuple[str, ...], subprocess.CompletedProcess[bytes]] = {}

    def create(self, default_branch: str) -> None:
        for folder in ("objects/info", "objects/pack", "refs/heads", "refs/tags"):
            (self.path / folder).mkdir(parents=True)
        (self.path / "HEAD").write_bytes(f"ref: refs/heads/{default_branch}\n".encode())
        (self.path / "config").write_text(CONFIG)

    def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        lasting = args[0] in READS and all(map(BY_ID.fullmatch, args[1:])) and not (stdin or env)
        if lasting and args in self._answers:
            return self._answers[args]
        environment = {**git_environment(), "GIT_DIR": str(self.path), **(env or {})}
        done = subprocess.run(["git", *args], input=stdin, capture_output=True, env=environment)
        if lasting and not done.returncode:
            self._answers[args] = done
        return done

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        done = self.attempt(*args, stdin=stdin, env=env)
        if done.returncode:
            raise GitError(f"git {' '.join(args)}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def text(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return self.run(*args, stdin=stdin, env=env).decode(errors="replace").strip()

    def refs(self) -> dict[str, str]:
        lines = self.text("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
        return dict(line.split(" ") for line in lines)

    def find(self, revision: str) -> str | None:
        done = self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        return None if done.returncode else done.stdout.decode().strip()

    def blob(self, name: str) -> bytes | None:
        done = self.attempt("cat-file", "blob", "--", name)
        return None if done.returncode else done.stdout

    def merge_base(self, one: str, other: str, env: Mapping[str, str] | None = None) -> str | None:
        return self.attempt("merge-base", one, other, env=env).stdout.decode().strip() or None

    def log(self, *revisions: str) -> list[Commit]:
        """Oldest first."""
        output = self.run("log", "--reverse", "-z", "--format=%H%n%T%n%P%n%an%n%ae%n%aI%n%B", *revisions)
        commits = []
        for entry in output.decode(errors="replace").split("\0")[:-1]:
            sha, tree, parents, name, email, date, message = entry.split("\n", 6)
            commits.append(Commit(sha, tree, parents.split(), name, email, date, message.strip()))
        self._commits |= {commit.sha: commit for commit in commits}
        return commits

    def commit(self, sha: str) -> Commit:
        return self._commits.get(sha) or self.log("-1", sha)[0]

    def write_commit(self, author: User, at: float, message: str, parent: str | None, files: Files) -> str:
        """Writes the commit and moves no ref. A file that starts with `#!` is executable."""

        def data(content: bytes) -> bytes:
            return b"data %d\n%s\n" % (len(content), content)

        head = f"commit refs/unsaved\nmark :1\ncommitter {author.login} <{author.email}> {int(at)} +0000\n"
        stream = [head.encode(), data(message.encode()), f"from {parent}\n".encode() if parent else b""]
        for path, content in files.items():
            escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
            if content is None:
                stream.append(f'D "{escaped}"\n'.encode())
                continue
            raw = content.encode() if isinstance(content, str) else content
            mode = "100755" if raw.startswith(b"#!") else "100644"
            stream += [f'M {mode} inline "{escaped}"\n'.encode(), data(raw)]
        stream.append(b"\nget-mark :1\nreset refs/unsaved\n")
        return self.text("fast-import", "--quiet", stdin=b"".join(stream))

    def commit_tree(self, author: User, tree: str, parents: Sequence[str], message: str) -> str:
        flags = [part for parent in parents for part in ("-p", parent)]
        return self.text("commit-tree", tree, *flags, stdin=message.encode(), env=identity(author))

    def merged_tree(self, base: str, head: str) -> str | None:
        """None where they conflict."""
        done = self.attempt("merge-tree", "--write-tree", base, head)
        if done.returncode in (0, 1):
            return None if done.returncode else done.stdout.decode().strip()
        return self.merged_tree_by_checkout(base, head)

    def merged_tree_by_checkout(self, base: str, head: str) -> str | None:
        """For git before 2.38, which cannot merge without a work tree."""
        with tempfile.TemporaryDirectory(dir=self.path) as folder:
            work = Path(folder) / "work"
            work.mkdir()
            env = {"GIT_WORK_TREE": str(work), "GIT_INDEX_FILE": str(Path(folder) / "index")}
            ancestor = self.merge_base(base, head)
            self.run("read-tree", "--reset", "-u", base, env=env)
            merge = ("-C", str(work), "merge-recursive", str(ancestor), "--", base, head)
            return None if self.attempt(*merge, env=env).returncode else self.text("write-tree", env=env)
