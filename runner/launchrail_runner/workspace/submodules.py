"""Public submodules. They are fetched inside the set-up sandbox, with no credential."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from launchrail_protocol.results import FailureKind, JobFailed
from launchrail_runner.workspace.files import is_file
from launchrail_runner.workspace.git import GITLINK, Git, decode
from launchrail_runner.workspace.mirror import Tree

# For the command's environment: a private submodule must fail, not ask or use the operator's login.
ENVIRONMENT = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "http:https", "GIT_LFS_SKIP_SMUDGE": "1"}

_SSH_PREFIX = re.compile(r"url\s*=\s*\"?((?:ssh://)?[\w.-]+@([\w.-]+)[:/]|git://([\w.-]+)/)")
_PRIVATE = re.compile(
    r"could not read Username|Authentication failed|[Rr]epository.* not found|"
    r"returned error: 40[134]|transport '\w+' not allowed"
)


def command(tree: Tree, web_url: str) -> list[str] | None:
    """What to run in a worktree or checkout before set-up, or None where there are no submodules.

    `web_url` is the project's own, such as https://github.com/OWNER/REPO.
    """
    if not tree.submodules or (declared := tree.read(".gitmodules")) is None:
        return None
    site = urlsplit(web_url)
    # People write SSH addresses for public repositories too, and the sandbox has no key.
    rewrites = {f"git@{site.hostname}:": f"{site.scheme}://{site.netloc}/"}
    for prefix, ssh_host, git_host in _SSH_PREFIX.findall(declared.decode(errors="replace")):
        rewrites.setdefault(prefix, f"https://{ssh_host or git_host}/")
    settings = [
        f"remote.origin.url={web_url.rstrip('/')}",  # relative addresses resolve against this
        "credential.helper=",
        *(f"url.{https}.insteadOf={prefix}" for prefix, https in rewrites.items()),
    ]
    options = [option for setting in settings for option in ("-c", setting)]
    return ["git", *options, "submodule", "update", "--init", "--recursive", "--checkout"]


def failure(output: str) -> JobFailed:
    """What to raise when the command fails."""
    if not _PRIVATE.search(output):
        return JobFailed(FailureKind.SETUP, "The submodules could not be fetched.", output)
    named = re.search(r"into submodule path '.*?([^'/]+)' failed", output)
    subject = f"The submodule {named[1]}" if named else "A submodule"
    return JobFailed(
        FailureKind.UNSUPPORTED,
        f"{subject} cannot be fetched without a login. Launchrail supports only public submodules.",
        output,
    )


def digests(git: Git, work: Path, prefix: str = "") -> dict[str, str]:
    """The files that submodules track. Their indexes are read by the trusted repository, not their own."""
    found: dict[str, str] = {}
    for record in git.paths("ls-files", "-sz"):
        path = prefix + record.split("\t", 1)[1]
        if not (prefix or record.startswith(GITLINK)) or not (work / path).resolve().is_relative_to(work):
            continue
        if record.startswith(GITLINK) and is_file(work, f"{path}/.git"):
            location = decode((work / path / ".git").read_bytes()).removeprefix("gitdir:").strip()
            index = (work / path / location / "index").resolve()
            if index.is_relative_to(work) and index.is_file():
                found |= digests(replace(git, env={"GIT_INDEX_FILE": str(index)}), work, f"{path}/")
        elif prefix:
            found[path] = _digest(work, path)
    return found


def edited(work: Path, recorded: Mapping[str, str]) -> list[str]:
    return sorted(path for path, digest in recorded.items() if _digest(work, path) != digest)


def _digest(work: Path, path: str) -> str:
    if not is_file(work, path):
        return ""
    with (work / path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
