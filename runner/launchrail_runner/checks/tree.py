"""A commit's files, and the manifests among them."""

import json
import tomllib
from typing import Any, Protocol

from launchrail_protocol.results import FailureKind, JobFailed

MANIFEST_LIMIT = 4 * 1024 * 1024

Table = dict[str, Any]


class Tree(Protocol):
    @property
    def files(self) -> list[str]:
        """Every path, relative to the repository, with forward slashes."""

    def read(self, path: str) -> bytes | None: ...


def read_text(tree: Tree, path: str) -> str:
    """Empty for a missing file."""
    return decode_text(tree.read(path) or b"")


def decode_text(data: bytes) -> str:
    """PowerShell writes UTF-16, and Windows editors a byte order mark and CRLF."""
    return data.decode(json.detect_encoding(data), "replace").replace("\r\n", "\n")


def broken(path: str, reason: str) -> JobFailed:
    return JobFailed(
        FailureKind.SETUP,
        f"Cannot detect commands from {path}: {reason}. "
        "Fix it on the default branch, or set `setup`, `format` and `verify` in .github/agent.yml.",
    )


def read_manifest(tree: Tree, path: str) -> Table:
    """A JSON or TOML file. A missing one is empty; a broken one fails the job."""
    data = tree.read(path)
    if data is None:
        return {}
    if len(data) > MANIFEST_LIMIT:
        raise broken(path, f"it is larger than {MANIFEST_LIMIT // 1024 // 1024} MB")
    text = decode_text(data)
    try:
        manifest = json.loads(text) if path.endswith(".json") else tomllib.loads(text)
    except ValueError as error:
        raise broken(path, str(error)) from error
    except RecursionError as error:
        raise broken(path, "it is nested too deeply") from error
    if not isinstance(manifest, dict):
        raise broken(path, "it does not hold an object")
    return manifest


def table(value: object) -> Table:
    return value if isinstance(value, dict) else {}
