"""Whether a checkout differs from the one in which set-up ran, in any way that set-up could tell."""

import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from launchrail_runner.checks.syntax import language_of
from launchrail_runner.checks.test_files import is_test_file
from launchrail_runner.workspace.mirror import Mirror
from launchrail_runner.workspace.set_up_result import SetUpResult

# Such as a changelog's fragment. Packaging tools do ask for a README, a LICENSE and their like.
NOTE = re.compile(r"/(?!(?i:readme|licen[cs]e|copying|notice|authors))[^/]*\.(?:md|rst)$")
# Sources that they ask for by name.
ASKED_FOR = re.compile(r"(?i)^[._]|build|setup|config|install|version|^(?:index|main|lib)\.")
# What package managers make, and the sources in which they look for a version.
INSTALLED = re.compile(
    r"\.(?:venv|yarn|pnp\.|pdm-).*|node_modules|__pycache__|.*\.(?:egg-info|lock)|_?version\.py"
)
HOLDS_VERSION = re.compile(r"__\w+__\.py|_?version\.py")


def unchanged(result: SetUpResult, mirror: Mirror, commit: str, edited: Mapping[str, bool]) -> bool:
    """The checkout holds `commit`, apart from the `edited` paths. Each says whether it is a regular file now."""
    if commit == result.commit and not edited:
        return True
    if result.opened is None or not mirror.has(result.commit):
        return False
    then, now, opened = mirror.tree(result.commit), mirror.tree(commit), set(result.opened)
    differing = {path for path in {*then.files, *now.files} if then.entry(path) != now.entry(path)}
    for path in {*differing, *edited}:
        if path in opened or path.endswith(".gitattributes"):
            return False
        if then.entry(path).mode.startswith("100") and edited.get(
            path, now.entry(path).mode.startswith("100")
        ):
            continue
        # A file that comes or goes. To ask whether one exists leaves no trace, so few kinds are let through.
        folder = _nearest_folder(path, then.files)
        new_source = path not in then.files and _is_plain_source(path) and not _read_sources(folder, opened)
        if folder in opened and not (new_source and folder != "." and _only_installed(result, path)):
            return False
        if not (is_test_file(path) or NOTE.search(path) or new_source):
            return False
    return not now.submodules


def _only_installed(result: SetUpResult, new: str) -> bool:
    """Then folders were listed only to find packages, and an install in place leads to the `new` file as well.

    A setup.py may make entry points from the names of modules, but has no use for those of tests.
    """
    read = {PurePosixPath(path).name for path in result.opened or () if language_of(path)}
    scripts = {name for name in read if not HOLDS_VERSION.fullmatch(name)}
    made = [INSTALLED.fullmatch(PurePosixPath(path).name) for path in result.made]
    return bool(made) and all(made) and scripts <= ({"setup.py"} if is_test_file(new) else set())


def _is_plain_source(path: str) -> bool:
    return bool(language_of(path)) and not ASKED_FOR.search(PurePosixPath(path).name)


def _read_sources(folder: str, opened: Collection[str]) -> bool:
    """As a build does, which may then find the new file in place of one of them."""
    return any(language_of(path) and PurePosixPath(path).is_relative_to(folder) for path in opened)


def _nearest_folder(path: str, files: Collection[str]) -> str:
    """The one whose listing would show it."""
    folders = map(str, PurePosixPath(path).parents)
    return next((each for each in folders if any(file.startswith(f"{each}/") for file in files)), ".")
