"""The versions of Python, Node, Go, Ruby and Rust that a repository pins, and where this runner has them."""

import hashlib
import os
import re
import shlex
import shutil
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from launchrail_runner.checks.tree import Tree, read_text
from launchrail_runner.containment.environment import WINDOWS, ask_tool, toolchain_homes

VERSION = re.compile(r"[A-Za-z0-9][\w.+-]{0,60}(/[\w*]+)?")  # never a path or an option
DECORATION = re.compile(r"^(v|ruby-|c?python-?)(?=\d)|(\.[xX*])+$")  # `v22.x` means `22`
# How each tool is asked for its version and its real program.
QUESTIONS = {
    "python": (
        "python" if WINDOWS else "python3",
        "-c",
        "import sys; print(sys.version); print(sys.executable)",
    ),
    "node": ("node", "-p", r"process.version + '\n' + process.execPath"),
    "go": ("go", "env", "GOVERSION", "GOROOT"),
    "ruby": ("ruby", "-e", "puts RUBY_VERSION, RbConfig.ruby"),
    "rust": ("rustc", "--version"),
}
INSTALLATION_PARTS = ("bin", "lib", "lib64", "libexec", "include", "share", "pkg", "src", "go.env", "VERSION")
OTHER_NAMES = {"nodejs": "node", "golang": "go"}
OWN_FILES = {".python-version": "python", ".node-version": "node", ".nvmrc": "node", ".ruby-version": "ruby"}
# Where version managers install each tool, by the variable that names their folder.
INSTALLS = {
    "python": {"PYENV_ROOT": "versions", "ASDF_DATA_DIR": "installs/python"},
    "node": {"NVM_DIR": "versions/node", "ASDF_DATA_DIR": "installs/nodejs"},
    "ruby": {"RBENV_ROOT": "versions", "ASDF_DATA_DIR": "installs/ruby"},
    "rust": {"RUSTUP_HOME": "toolchains"},
}


@dataclass(frozen=True)
class Pin:
    tool: str
    version: str
    file: str

    def admits(self, version: str) -> bool:
        return bool(re.match(rf"v?{re.escape(self.version)}(?!\w)", version))


@dataclass
class PinnedTools:
    path: list[Path] = field(default_factory=list)  # goes before the runner's
    readable: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what runs in place of a pinned version
    uses_mise: bool = False


def read_pins(tree: Tree) -> list[Pin]:
    """From the repository's root. A tool's own file wins over one for several tools."""
    pins = {}
    for file, tool, version in _listed(tree):
        tool, version = OTHER_NAMES.get(tool, tool), DECORATION.sub("", version)
        if tool in QUESTIONS and VERSION.fullmatch(version) and version not in ("system", "latest", "node"):
            pins[tool] = Pin(tool, version, file)
    return list(pins.values())


def _listed(tree: Tree) -> Iterator[tuple[str, str, str]]:
    for tool, version in re.findall(r"(?m)^(\w+)[ \t]+([^\s#]+)", read_text(tree, ".tool-versions")):
        yield ".tool-versions", tool, version
    for file in (".config/mise.toml", ".mise.toml", "mise.toml"):
        with suppress(ValueError, AttributeError, LookupError, RecursionError):
            for tool, value in tomllib.loads(read_text(tree, file)).get("tools", {}).items():
                value = value[0] if isinstance(value, list) else value
                yield file, tool, str(value.get("version", "") if isinstance(value, dict) else value)
    for file, tool in OWN_FILES.items():
        if first := re.search(r"(?m)^[ \t]*([^\s#]+)", read_text(tree, file)):
            yield file, tool, first[1]
    for file in ("rust-toolchain.toml", "rust-toolchain"):
        if channel := re.search(
            r"(?m)^\s*channel\s*=\s*[\"']([^\"']+)|\A([\w.-]+)\s*\Z", read_text(tree, file)
        ):
            yield file, "rust", channel[1] or channel[2]


def find_pinned(pins: list[Pin], links: Path, *, with_uv: bool = False) -> PinnedTools:
    """Nothing is downloaded: a repository's text never has the runner fetch a program outside a job.

    `with_uv` says that set-up runs uv, which gets the pinned Python itself.
    """
    tools = PinnedTools()
    for pin in pins:
        version, usual = _default(pin.tool)
        program = None if pin.admits(version) else _installed(pin)
        if not (program or pin.admits(version)):
            if with_uv and pin.file == ".python-version":
                continue
            instead = f"{pin.tool} {version} ran instead" if version else "it has no other either"
            tools.notes.append(
                f"{pin.file} pins {pin.tool} {pin.version}. The runner lacks that, and {instead}."
            )
        # A version manager's shim would read the pin too, and fail or start a download.
        on_path = shutil.which(QUESTIONS[pin.tool][0])
        if program is None and usual and on_path and usual.resolve() != Path(on_path).resolve():
            program = usual
        if program:
            is_python = pin.tool == "python" and not WINDOWS
            tools.path.append(_python_folder(program.resolve(), links) if is_python else program.parent)
            tools.readable += _out_of_sight(program.resolve().parent.parent)
            tools.readable += [tools.path[-1]] if tools.path[-1].parent == links else []
    return tools


def _out_of_sight(installation: Path) -> list[Path]:
    """The parts of it that a job does not see anyway."""
    in_sight = [Path("/usr"), Path("/opt"), *toolchain_homes().values()]
    if Path.home().is_relative_to(installation) or any(map(installation.is_relative_to, in_sight)):
        return []
    parts = (
        ["lib"] if installation == Path.home() / ".local" else INSTALLATION_PARTS
    )  # its `share` has keyrings
    return [installation / part for part in parts if (installation / part).exists()]


def _default(tool: str) -> tuple[str, Path | None]:
    """The version and program that the runner would use with no pin."""
    said = ask_tool(*QUESTIONS[tool]).splitlines() or [""]
    version = re.search(r"\d+\.\d+(\.\d+)?", said[0])
    if version is None:
        return "", None
    place = Path(ask_tool("rustc", "--print", "sysroot") if tool == "rust" else said[-1])
    return version[0], _program_in(place, tool) if place.is_dir() else place


def _installed(pin: Pin) -> Path | None:
    if pin.tool == "python":
        found = ask_tool("uv", "python", "find", "--system", "--no-project", "--no-config", pin.version)
        if os.path.isfile(found):
            return Path(found)
    homes = toolchain_homes()
    folders = [
        folder
        for name, below in INSTALLS.get(pin.tool, {}).items()
        if name in homes
        for folder in (homes[name] / below).glob("*")
        if pin.admits(folder.name)
    ]
    folders.sort(key=lambda folder: [-int(number) for number in re.findall(r"\d+", folder.name)])
    if not folders and (found := ask_tool("mise", "where", f"{pin.tool}@{pin.version.removesuffix('/*')}")):
        folders.append(Path(found))
    return next(filter(None, (_program_in(folder, pin.tool) for folder in folders)), None)


def _program_in(installation: Path, tool: str) -> Path | None:
    name = QUESTIONS[tool][0] + (".exe" if WINDOWS else "")
    return next((it for it in (installation / "bin" / name, installation / name) if it.is_file()), None)


def _python_folder(python: Path, links: Path) -> Path:
    """Its own, unless that is shared, as /usr/bin is: `python3` and `pip` there may be another version's."""
    shared = python.parent in (Path(it).resolve() for it in os.get_exec_path())
    if not shared and all(python.with_name(it).resolve() == python for it in ("python", "python3")):
        return python.parent
    # Scripts, since a virtualenv that is made through a link looks for its library beside the link.
    start = f"#!/bin/sh\nexec {shlex.quote(str(python))}"
    folder = links / hashlib.sha256(os.fsencode(start)).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    for name, options in {"python": "", "python3": "", "pip": " -m pip", "pip3": " -m pip"}.items():
        if not (folder / name).exists():
            staged = folder / uuid.uuid4().hex  # another job may be here too
            staged.write_bytes(os.fsencode(f'{start}{options} "$@"\n'))
            staged.chmod(0o755)
            staged.replace(folder / name)
    return folder
