"""Reads the settings of the runner's own pip, uv, npm, Go and Cargo. No file of a repository is among them.

A job's copy of each is written anew from the few keys that say where packages come from, so no login gets in.
"""

import base64
import configparser
import netrc
import os
import re
import shutil
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w

from launchrail_runner.containment.environment import MIRRORS, WINDOWS, without_credentials
from launchrail_runner.containment.network.packages.mirror import (
    STAND_IN_TOKEN,
    Kind,
    PackageMirror,
    basic,
    mirror_at,
)

URL = re.compile(r"https?://[^\s,|\"']+")
JOBS_SETTINGS = "AppData/Roaming" if WINDOWS else ".config"
JOBS_GO_SETTINGS = "Library/Application Support" if sys.platform == "darwin" else JOBS_SETTINGS
PIP_FILE = "pip.ini" if WINDOWS else "pip.conf"
PIP_KEYS = ("index-url", "extra-index-url", "find-links", "trusted-host")
UV_KEYS = ("index-url", "extra-index-url", "index-strategy", "native-tls", "allow-insecure-host")
UV_INDEX_KEYS = ("name", "url", "default", "explicit", "format")
GO_KEYS = ("GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY", "GOPRIVATE")


@dataclass
class ToolSettings:
    mirrors: list[PackageMirror] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # for a job, by their path in its home
    ca_files: list[Path] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # the tools whose settings are broken

    def add(self, text: str, kind: Kind, authorization: str | None = None) -> None:
        self.mirrors += filter(None, (mirror_at(url, kind, authorization) for url in URL.findall(text)))

    def give(self, path: str, *lines: str) -> None:
        if URL.search(text := "".join(f"{line}\n" for line in lines)):
            self.files[path] = without_credentials(text)

    def trust(self, ca_file: str | None) -> None:
        if ca_file and os.path.isfile(path := os.path.expanduser(ca_file)) and os.access(path, os.R_OK):
            self.ca_files.append(Path(path))


def read_tool_settings() -> ToolSettings:
    found = ToolSettings()
    for name, read in {"pip": _pip, "uv": _uv, "npm": _npm, "Go": _go, "Cargo": _cargo}.items():
        try:
            read(found)
        except (ValueError, TypeError, AttributeError, configparser.Error):  # their text may quote a login
            found.unreadable.append(name)
    for name, value in os.environ.items():
        if name.upper() in MIRRORS:
            found.add(value, _kind_of(name.upper()))
    found.mirrors = list(dict.fromkeys(_with_netrc(found.mirrors)))
    return found


def _kind_of(variable: str) -> Kind:
    if variable.startswith(("PIP_", "UV_")):
        return "python"
    return "npm" if "REGISTRY" in variable else "go" if variable == "GOPROXY" else "other"


def _pip(found: ToolSettings) -> None:
    parser = configparser.RawConfigParser(strict=False)
    own = [Path.home() / ("pip" if WINDOWS else ".pip"), *(each / "pip" for each in _user_folders())]
    folders = [*(each / "pip" for each in _system_folders()), Path("/etc"), *own]
    if (named := os.environ.get("PIP_CONFIG_FILE")) != os.devnull:
        for text in _texts(*(folder / PIP_FILE for folder in folders), named):
            parser.read_string(text)
    values = {
        key.replace("_", "-"): " ".join(value.split())
        for section in ("global", "install")
        if section in parser
        for key, value in parser[section].items()
    }
    lines = [f"{key} = {values[key]}" for key in PIP_KEYS if key in values]
    found.add(" ".join(lines), "python")
    found.give(f"{JOBS_SETTINGS}/pip/{PIP_FILE}", "[global]", *lines)
    found.trust(values.get("cert"))


def _uv(found: ToolSettings) -> None:
    files = [folder / "uv/uv.toml" for folder in (*_system_folders(), Path("/etc"), *_user_folders())]
    values: dict[str, Any] = {}
    for text in _texts(*files, os.environ.get("UV_CONFIG_FILE")):
        values |= tomllib.loads(text)
    given = _only(values, UV_KEYS)
    given["pip"] = _only(values.get("pip", {}), UV_KEYS[:3])
    found.add(tomli_w.dumps(given), "python")
    named = re.findall(r"([\w.-]+)=(http\S+)", " ".join(map(_variable, ("UV_INDEX", "UV_DEFAULT_INDEX"))))
    for index in values.get("index", []):
        given.setdefault("index", []).append(_only(index, UV_INDEX_KEYS))
        named.append((index.get("name", ""), index.get("url", "")))
    for name, url in named:
        user, password = (_variable(f"UV_INDEX_{name}_{part}") for part in ("USERNAME", "PASSWORD"))
        found.add(url, "python", basic(user, password) if user or password else None)
    found.give(f"{JOBS_SETTINGS}/uv/uv.toml", tomli_w.dumps(given))


def _npm(found: ToolSettings) -> None:
    node = shutil.which("node")
    beside_node = node and Path(node).resolve().parent.parent / "etc/npmrc"
    files = ["/etc/npmrc", _variable("NPM_CONFIG_GLOBALCONFIG") or beside_node]
    values: dict[str, str] = {}
    for text in _texts(*files, _variable("NPM_CONFIG_USERCONFIG") or Path.home() / ".npmrc"):
        values |= _assignments(re.sub(r"\$\{(\w+)\??\}", lambda name: os.environ.get(name[1], ""), text))
    if chosen := _variable("NPM_CONFIG_REGISTRY"):
        values["registry"] = chosen
    registries = {key: url for key, url in values.items() if re.fullmatch(r"(@[^:]+:)?registry", key)}
    for url in registries.values():
        found.add(url, "npm", _npm_login(values, url))
    found.give(".npmrc", *(f"{key}={url}" for key, url in registries.items()))
    found.trust(values.get("cafile"))


def _npm_login(values: Mapping[str, str], url: str) -> str | None:
    """The one for the longest part of the address."""
    place = "//" + url.partition("//")[2].rstrip("/")
    while len(place) > len("//"):
        for key in (f"{place}/:", f"{place}:"):
            if token := values.get(f"{key}_authToken"):
                return f"Bearer {token}"
            if encoded := values.get(f"{key}_auth"):
                return f"Basic {encoded}"
            if password := values.get(f"{key}_password"):
                return basic(values.get(f"{key}username", ""), base64.b64decode(password).decode())
        place = place.rpartition("/")[0]
    return None


def _go(found: ToolSettings) -> None:
    values: dict[str, str] = {}
    for text in _texts(*(folder / "go/env" for folder in _user_folders()), os.environ.get("GOENV")):
        values |= _assignments(text)
    found.add(values.get("GOPROXY", ""), "go")
    found.add(values.get("GOSUMDB", ""), "other")
    found.give(f"{JOBS_GO_SETTINGS}/go/env", *(f"{key}={values[key]}" for key in GO_KEYS if key in values))


def _cargo(found: ToolSettings) -> None:
    folder = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    config, logins = (
        tomllib.loads(next(_texts(folder / name, folder / f"{name}.toml"), ""))
        for name in ("config", "credentials")
    )
    given: dict[str, Any] = {"source": {}, "registries": {}}
    for name, source in config.get("source", {}).items():
        if kept := _only(source, ("registry", "replace-with")):
            given["source"][name] = kept
        found.add(source.get("registry", ""), "cargo")
    registries = config.get("registries", {})
    for variable, index in os.environ.items():
        if named := re.fullmatch(r"CARGO_REGISTRIES_(\w+)_INDEX", variable):
            registries.setdefault(named[1].lower().replace("_", "-"), {})["index"] = index
    for name, registry in registries.items():
        saved = registry | logins.get("registries", {}).get(name, {})
        token = _variable(f"CARGO_REGISTRIES_{name}_TOKEN") or saved.get("token")
        found.add(registry.get("index", ""), "cargo", token)
        if "index" in registry:
            login = {"token": STAND_IN_TOKEN, "credential-provider": "cargo:token"} if token else {}
            given["registries"][name] = {"index": registry["index"], **login}
    found.give(".cargo/config.toml", tomli_w.dumps(given))
    found.trust(config.get("http", {}).get("cainfo"))


def _with_netrc(mirrors: list[PackageMirror]) -> Iterator[PackageMirror]:
    logins: dict[str, str] = {}
    for file in (Path.home() / "_netrc", Path.home() / ".netrc", Path(os.environ.get("NETRC", os.devnull))):
        with suppress(OSError, ValueError, netrc.NetrcParseError):
            logins |= {host: basic(it[0], it[2] or "") for host, it in netrc.netrc(file).hosts.items()}
    for mirror in mirrors:
        reads_netrc = mirror.kind in ("python", "go") and not mirror.authorization
        yield replace(mirror, authorization=logins.get(mirror.host)) if reads_netrc else mirror


def _system_folders() -> list[Path]:
    folders = (
        os.environ.get("PROGRAMDATA", "") if WINDOWS else os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg"
    )
    return [Path(folder) for folder in folders.split(os.pathsep)]


def _user_folders() -> list[Path]:
    usual = os.environ.get("APPDATA" if WINDOWS else "XDG_CONFIG_HOME") or Path.home() / JOBS_SETTINGS
    return [Path.home() / "Library/Application Support", Path(usual)]


def _texts(*files: Path | str | None) -> Iterator[str]:
    """A relative path is left out, since `launchrail check` starts inside a repository."""
    for file in files:
        if file and os.path.isabs(file):
            with suppress(OSError):
                yield Path(file).read_text(encoding="utf-8-sig")


def _assignments(text: str) -> dict[str, str]:
    found = re.findall(r"(?m)^[ \t]*([^#;\s=][^=\n]*?)[ \t]*=(.*)$", text)
    return {key: value.strip().strip("\"'") for key, value in found}


def _only(table: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: table[key] for key in keys if key in table}


def _variable(name: str) -> str:
    name = re.sub(r"\W", "_", name).upper()
    return os.environ.get(name) or os.environ.get(name.lower(), "")
