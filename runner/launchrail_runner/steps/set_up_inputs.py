"""Whether a checkout differs from the one in which set-up ran, in any way that set-up could tell."""

import posixpath
import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from launchrail_runner.checks.syntax import language_of
from launchrail_runner.checks.test_files import is_test_file
from launchrail_runner.workspace.mirror import Mirror
from launchrail_runner.workspace.set_up_result import SetUpResult, only_packages

# Such as a changelog's fragment. Packaging tools do ask for a README, a LICENSE and their like.
NOTE = re.compile(r"/(?!(?i:readme|licen[cs]e|copying|notice|authors))[^/]*\.(?:md|rst)$")
# Sources that they ask for by name.
ASKED_FOR = re.compile(r"(?i)^[._]|build|setup|config|install|version|^(?:index|main|lib)\.")
# Beside sources. So is a file without a suffix, apart from such as a LICENSE or a Pipfile.
SCRIPT = re.compile(r"\.(?:\w*sh|mk|ps1|cmd|bat|pl|rb)$|^(?!Pipfile|Gemfile|[A-Z-]+$)[\w-]+$")
NODE_SOURCE = re.compile(r"\.[cm]?[jt]sx?$")
HOLDS_VERSION = re.compile(r"__\w+__\.py|\w*version\w*\.py")


def unchanged(result: SetUpResult, mirror: Mirror, commit: str, edited: Mapping[str, bool]) -> bool:
    """The checkout holds `commit`, apart from the `edited` paths. Each says whether it is a regular file now."""
    if commit == result.commit and not edited:
        return True
    if result.opened is None or not mirror.has(result.commit):
        return False
    then, now, opened = mirror.tree(result.commit), mirror.tree(commit), set(result.opened)
    if any(then.entry(path) != now.entry(path) for path in (*then.submodules, *now.submodules)):
        return False
    differing = {path for path in {*then.files, *now.files} if then.entry(path) != now.entry(path)}
    for path in {*differing, *edited}:
        if path in opened or path.endswith(".gitattributes"):
            return False
        if then.entry(path).mode.startswith("100") and edited.get(
            path, now.entry(path).mode.startswith("100")
        ):
            continue
        if not _may_come_or_go(path, result, opened, then.blob_ids):
            return False
    return True


def _may_come_or_go(path: str, result: SetUpResult, opened: Collection[str], files: Collection[str]) -> bool:
    """To ask whether a file or folder exists leaves no trace, so few are let through."""
    folder, is_aside = posixpath.dirname(path), bool(is_test_file(path) or NOTE.search(path))
    if folder and not any(file.startswith(f"{folder}/") for file in files):
        return False  # a pattern may take a new folder for a package
    listed = (folder or ".") in opened
    if is_aside and not listed:
        return True
    if path in files or not (is_aside or _is_plain_source(path)) or _read_sources(folder, opened):
        return False
    if any(it.endswith(".egg-info") and posixpath.dirname(it) == folder for it in result.made):
        return False  # setuptools takes what lies there for the project, and refuses to choose between two
    if listed and NODE_SOURCE.search(path) and posixpath.join(folder, "package.json") not in files:
        return False  # no package manager lists it, so a script in package.json did
    # A package manager only looks for packages, and an install in place leads to a new file in one too.
    # A script may do more, though a setup.py has no use for the names of tests.
    scripts = {posixpath.basename(it) for it in opened if it in files and _is_script(it)}
    return only_packages(result.made) and scripts <= ({"setup.py"} if is_aside else set())


def _is_script(path: str) -> bool:
    name = posixpath.basename(path)
    return bool(language_of(name) or SCRIPT.search(name)) and not HOLDS_VERSION.fullmatch(name)


def _is_plain_source(path: str) -> bool:
    return bool(language_of(path)) and not ASKED_FOR.search(posixpath.basename(path))


def _read_sources(folder: str, opened: Collection[str]) -> bool:
    """As a build does, which may then find the new file in place of one of them."""
    return any(language_of(path) and PurePosixPath(path).is_relative_to(folder) for path in opened)
