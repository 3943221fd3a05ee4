"""All of a runner's package mirrors, found once at its start."""

import json
import os
import re
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path

from filelock import FileLock

from launchrail_protocol.home import write_private
from launchrail_runner.containment.environment import LOOPBACK_NAMES, ask_tool, without_credentials
from launchrail_runner.containment.network.packages.mirror import Kind, PackageMirror, mirror_at
from launchrail_runner.containment.network.packages.tool_settings import read_tool_settings

PIPS_DEFAULT = "from pip._internal.models.index import PyPI; print(PyPI.simple_url, PyPI.file_storage_domain)"
# Each prints the addresses that its tool uses when nothing names any.
QUESTIONS: list[tuple[Kind, list[str]]] = [
    ("python", ["python" if os.name == "nt" else "python3", "-c", PIPS_DEFAULT]),
    ("npm", ["npm", "config", "get", "registry", "--global"]),
    ("npm", ["yarn", "--silent", "config", "get", "registry"]),
    ("go", ["go", "env", "GOPROXY", "GOSUMDB"]),
]
ADDRESS = re.compile(r"https?://[^\s,|]+|[\w-]+(?:\.[\w-]+)+")


@dataclass(frozen=True)
class PackageMirrors:
    named: Sequence[PackageMirror] = ()
    files: Mapping[str, str] = field(default_factory=dict)  # settings for a job, by their path in its home
    ca_files: Sequence[Path] = ()  # that jobs must trust
    certificate: Path | None = None  # of the proxy, for the mirrors that have both TLS and a login
    answers: Path | None = None  # keeps what `usual` found

    @property
    def on_loopback(self) -> dict[int, str]:
        """Hosts by port. No tool asks a proxy for these."""
        return {each.port: each.host for each in self.named if each.host in LOOPBACK_NAMES.split(",")}

    def with_login(self, scheme: str, host: str, port: int) -> list[PackageMirror]:
        here = [each for each in self.named if (each.scheme, each.host, each.port) == (scheme, host, port)]
        return sorted((each for each in here if each.authorization), key=lambda each: -len(each.folder))

    def usual(self) -> list[PackageMirror]:
        """The tools' default registries, whose names a company may point at its mirror.

        Asking takes a second, so it waits until a job would be refused without it, and happens once.
        """
        if self.answers is None:
            return []
        with FileLock(self.answers.with_suffix(".lock")):
            if not self.answers.exists():
                found = (
                    mirror_at(address if "://" in address else f"https://{address}", kind)
                    for kind, question in QUESTIONS
                    for address in ADDRESS.findall(without_credentials(ask_tool(*question)))
                )
                write_private(self.answers, json.dumps([astuple(it) for it in found if it]).encode())
            return [PackageMirror(*each) for each in json.loads(self.answers.read_bytes())]


def find_mirrors(state_dir: Path) -> PackageMirrors:
    found, certificate = read_tool_settings(), None
    public = os.path.realpath(ssl.get_default_verify_paths().openssl_cafile)
    ca_files = [file for file in found.ca_files if os.path.realpath(file) not in (public, _named_bundle())]
    if hosts := [each.host for each in found.mirrors if each.authorization and each.scheme == "https"]:
        from launchrail_runner.containment.network.packages.certificates import (
            certificate_for,
        )  # slow to import

        authority, certificate = certificate_for(hosts, state_dir)
        ca_files.append(authority)
    answers = state_dir / "default-registries.json"
    if answers.exists():
        with FileLock(answers.with_suffix(".lock")):
            answers.unlink(missing_ok=True)
    return PackageMirrors(found.mirrors, found.files, ca_files, certificate, answers)


def _named_bundle() -> str:
    return os.path.realpath(os.environ.get("SSL_CERT_FILE", ""))
