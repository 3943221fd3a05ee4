"""Finds an agent's program, and the files that it needs to see in a sandbox."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from launchrail_runner.containment.windows_command import npm_shim_target

_SHEBANG_BYTES = 256


def locate(command: Sequence[str], environ: Mapping[str, str]) -> list[str] | None:
    """The command with its program as a full path, or None where there is no such program."""
    found = _which(os.path.expanduser(command[0]), environ)
    if found is None:
        return None
    return [*_launcher(found, environ), *command[1:]]


def _which(name: str, environ: Mapping[str, str]) -> Path | None:
    # Full candidates, because Windows would otherwise search the current folder first.
    folders = [""] if os.path.dirname(name) else filter(None, environ.get("PATH", "").split(os.pathsep))
    extensions = [""]
    if os.name == "nt" and Path(name).suffix.lower() not in (".exe", ".cmd", ".bat"):
        extensions = [".exe", ".cmd", ".bat"]
    for folder in folders:
        for extension in extensions:
            candidate = Path(folder, name + extension).absolute()
            if shutil.which(str(candidate)):
                return candidate
    return None


def _launcher(program: Path, environ: Mapping[str, str]) -> list[str]:
    """Looks through npm's wrappers: cmd.exe mangles arguments, and a sandbox's PATH may lack node."""
    if program.suffix.lower() == ".cmd":
        if (behind := npm_shim_target(program)) is None:
            return [str(program)]
        target = behind.resolve()
        if target.suffix.lower() == ".exe":
            return [str(target)]
    else:
        target = program.resolve()
        if not _is_node_script(target):
            # Others keep their own path: a virtualenv's python is a link that must not be followed.
            return [str(target if "node_modules" in target.parts else program)]
    node = _which(str(program.parent / "node"), environ) or _which("node", environ)
    return [str(node), str(target)] if node else [str(program)]


def _is_node_script(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return re.match(rb"#!.*\bnode\b", file.readline(_SHEBANG_BYTES)) is not None
    except OSError:
        return False


def files_needed(command: Sequence[str]) -> list[Path]:
    """The program with its install tree, and each argument that is the full path of something."""
    needed: list[Path] = []
    for position, word in enumerate(command):
        if os.path.isabs(word) and os.path.exists(word):
            needed += [_install_tree(path, position == 0) for path in (Path(word), Path(word).resolve())]
    return list(dict.fromkeys(needed))


def _install_tree(path: Path, is_program: bool) -> Path:
    if "node_modules" in path.parts:
        return Path(*path.parts[: path.parts.index("node_modules") + 1])
    prefix = path.parent.parent
    # Only a prefix that is plainly one Python's: ~/.local also has bin and lib, beside private data.
    if is_program and ((prefix / "pyvenv.cfg").exists() or any(prefix.glob("lib/python3*/os.py"))):
        return prefix if prefix != Path(prefix.anchor) else path
    return path
