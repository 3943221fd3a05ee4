"""Which files are the tests, how to give one tree another's, and what else changes how the checks run."""

import json
import posixpath
import re
import tomllib
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import reduce

from launchrail_protocol.results import Concern
from launchrail_runner.checks.doc_tests import with_examples_of
from launchrail_runner.checks.mixed_files import MAKEFILE, VITE, rust_test_names, with_tests_of
from launchrail_runner.checks.tree import Tree, read_text, table
from launchrail_runner.checks.verify_scripts import OTHER_JOB, files_run, scripts_reached

CONCERN_LIMIT = 100

TEST_NAME = re.compile(
    r"^test[^/]*\.py$|(?:^|/)(?:test_[^/]*\.(?:py|rs)|tests?\.(?:py|rs|[cm]?[jt]sx?)|test[-_][^/]*\.(?:[cm]?js|sh|c|cc|cpp))$"
    r"|_tests?\.(?:py|go|rs|sh|c|cc|cpp)$|[._-](?:test|spec|test-d|cy)\.[cm]?[jt]sx?$"
    r"|(?:Tests?|TestCase|Spec|IT)\.(?:java|kt|cs|fs|vb|swift)$|(?:^|/)Test[A-Z][^/]*\.(?:java|kt)$"
)
SUPPORT_NAME = re.compile(
    r"(?:^|/)(?:conftest\.py|(?:setupTests|(?:jest|vitest)[.-]setup|test[-_]?(?:[uU]til|[hH]elper)s?)\.\w+)$"
    r"|\.(?:snap|snapshot|ambr|golden|bats)$"
)
TEST_FOLDER = re.compile(
    r"(?:^|/)(?:(?i:(?:type)?tests?|test-d|testing|specs?|e2e|test[-_]?(?:data|utils?|helpers?|fixtures|support)|fixtures)"
    r"|__(?:tests?|mocks|snapshots|fixtures)__|[^/]*(?:[a-z.]Tests?|[-_]tests?))/"
)
RUNNER_SETTINGS = re.compile(
    r"(?:jest|vitest|playwright|cypress|karma|ava)\.(?:[\w-]+\.)?(?:config|conf|workspace|setup)(?:\.[\w.]+)?"
    r"|\.mocharc\.\w+|\.taprc|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|nextest\.toml|\.rspec"
    r"|junit-platform\.properties|testng\.xml|xunit\.runner\.json|phpunit\.xml(?:\.dist)?|.*\.(?:runsettings|xctestplan)"
)
# These govern the code or the installation too, so each tree keeps its own.
OTHER_SETTINGS = re.compile(
    r"(?:^|/)(?:eslint\.config\.\w+|\.eslint(?:rc(?:\.\w+)?|ignore)|biome\.jsonc?|tsconfig[\w.-]*\.json"
    r"|\.?mypy\.ini|\.?ruff\.toml|\.flake8|\.?pylintrc|pyrightconfig\.json|\.coveragerc|\.golangci\.\w+|\.?clippy\.toml"
    r"|\.npmrc|\.yarnrc(?:\.yml)?|\.pnpmfile\.cjs|maven\.config|\.cargo/config(?:\.toml)?)$"
)
OTHER_KEYS = {
    "package.json": (
        *("eslintConfig", "c8", "nyc"),
        *(f"scripts.{name}" for name in ("preinstall", "install", "postinstall", "prepare")),
    ),
    "pyproject.toml": (
        *(f"tool.{name}" for name in ("pytest", "mypy", "pyright", "ruff", "pylint", "coverage")),
        *("project.entry-points.pytest11", "tool.uv.sources.pytest"),
    ),
    "Cargo.toml": ("lints", "workspace.lints", "profile.test", "lib.test", "lib.doctest", "lib.harness"),
}
SHADOWS = re.compile(
    r"(?:src/)?(?:_?pytest|pluggy|unittest|mypy|pip|venv|sitecustomize|usercustomize)(?:\.pyc?|/__\w+__\.py)"
    r"|(?:.*/)?(?:node_modules|\.venv)/.*|[^/]*\.(?:dist|egg)-info/entry_points\.txt"
)
# What tells a script that checks from the program under test: its path, or a test in its text.
CHECKING_PATH = re.compile(
    r"(?i)(?<![a-z])(?:(?:run)?tests?|checks?|verify|validate|smoke|ci|scripts?|tools)(?![a-z])"
)
CHECKING_TEXT = re.compile(
    r"\b(?:pytest|unittest|jest|vitest|mocha|ctest|assert|grep -\w*q)\b|(?:^|\| *)(?:diff|cmp) |[ :-]test\b(?! *[=(])",
    re.MULTILINE,
)
NODE_RUNNERS = ("jest", "vitest", "mocha", "ava", "typescript", "eslint")


@dataclass(frozen=True)
class Overlay:
    whole: list[str]  # take these from the other tree as they are, or delete them if it lacks them
    mixed: dict[str, bytes]  # own code with the other's tests
    homeless: list[str]  # sources with tests of a file or function that the own tree lacks

    @property
    def paths(self) -> list[str]:
        return sorted({*self.whole, *self.mixed, *self.homeless})


def is_test_file(path: str) -> bool:
    """A test, or a fixture, snapshot or helper of one."""
    return any(pattern.search(path) for pattern in (TEST_NAME, SUPPORT_NAME, TEST_FOLDER))


def has_tests(tree: Tree) -> bool:
    """Rust keeps tests among its sources."""
    return any(is_test_file(path) or path.endswith(".rs") for path in tree.files)


def tests_of(own: Tree, other: Tree, paths: Sequence[str], commands: Sequence[str]) -> Overlay:
    """What gives `own` the tests of `other`. `paths` are those that differ, `commands` those of verify."""
    overlay = Overlay([], {}, [])
    run, programs = files_run(other, commands, paths)
    donors = _moved_tests(own, other, paths)
    for path in sorted(set(paths) - set(donors.values())):
        name = posixpath.basename(path)
        if is_test_file(path) or RUNNER_SETTINGS.fullmatch(name):
            overlay.whole.append(path)
            continue
        ours, theirs = own.read(path), other.read(donors.get(path, path))
        if (theirs is None and _shadows(path, programs)) or (path in run and _checks(path, other)):
            overlay.whole.append(path)
            continue
        mixed, lacking = with_examples_of(path, ours or b"", theirs or b"")
        mixed = with_tests_of(path, mixed, theirs or b"", commands)
        has_no_file = ours is None and mixed and name.endswith(".rs")
        if lacking or has_no_file:
            overlay.homeless.append(path)
        if has_no_file or mixed == (ours or b""):
            continue
        if ours is None and re.fullmatch(rf"package\.json|{MAKEFILE}|{VITE}", name):
            overlay.whole.append(path)
        else:
            overlay.mixed[path] = mixed
    return overlay


def _moved_tests(own: Tree, other: Tree, paths: Sequence[str]) -> dict[str, str]:
    """Rust's tests move with their module. For each such file of `own`, the one of `other` that has them."""
    sources = [path for path in sorted(set(paths)) if path.endswith(".rs") and not is_test_file(path)]
    ours, theirs = (
        {path: rust_test_names(tree.read(path) or b"") for path in sources} for tree in (own, other)
    )
    donors: dict[str, str] = {}
    for donor in (path for path in sources if theirs[path] and not ours[path]):
        homes = (path for path in sources if not theirs[path] and theirs[donor] <= ours[path])
        if home := next((path for path in homes if path not in donors), None):
            donors[home] = donor
    return donors


def _shadows(path: str, programs: Set[str]) -> bool:
    """Windows looks for a program in the working directory first, and `python -m` for a module."""
    stem, extension = posixpath.splitext(path.lower())
    return bool(SHADOWS.fullmatch(path)) or (
        stem in programs and extension in (".bat", ".cmd", ".exe", ".com")
    )


def _checks(path: str, tree: Tree) -> bool:
    if OTHER_JOB.search(posixpath.basename(path)) or OTHER_SETTINGS.search(path):
        return False
    return bool(CHECKING_PATH.search(path) or CHECKING_TEXT.search(read_text(tree, path)))


def concerns(before: Tree, after: Tree, paths: Sequence[str], commands: Sequence[str]) -> list[Concern]:
    """The changes to how the checks are run. Changes to the tests themselves show when they run."""
    old_files = set(before.files)
    old_folders = {path[: slash.start()] for path in old_files for slash in re.finditer("/", path)} | {""}
    run, programs = files_run(before, commands, paths)
    found = []
    for path in sorted(set(paths)):
        folder, name = posixpath.split(path)
        if path not in old_files and _shadows(path, programs) and not is_test_file(path):
            detail = "This new file can take the place of the test runner."
        elif is_test_file(path) or (folder not in old_folders and not folder.startswith(".")):
            continue  # a new package brings its own settings, which govern no existing test
        elif RUNNER_SETTINGS.fullmatch(name) or OTHER_SETTINGS.search(path):
            verb = "added" if path not in old_files else "removed" if after.read(path) is None else "changed"
            detail = f"Settings of a check were {verb}."
        elif path in run and _checks(path, before):
            detail = "Verify runs this file, and it changed."
        elif keys := _changed_keys(path, before, after, commands):
            detail = f"Changed: {', '.join(f'`{key}`' for key in keys)[:300]}."
        elif not name.endswith(".rs") and _changes_tests(path, before, after, commands):
            detail = "Its settings for tests changed."
        else:
            continue
        found.append(Concern(path=path, detail=detail))
    return found[:CONCERN_LIMIT]


def _changes_tests(path: str, before: Tree, after: Tree, commands: Sequence[str]) -> bool:
    old = before.read(path) or b""
    return with_tests_of(path, old, after.read(path) or b"", commands) != old


def _changed_keys(path: str, before: Tree, after: Tree, commands: Sequence[str]) -> list[str]:
    if not (keys := OTHER_KEYS.get(posixpath.basename(path))):
        return []
    try:
        texts = read_text(before, path), read_text(after, path)
        old, new = (json.loads(it or "{}") if path.endswith(".json") else tomllib.loads(it) for it in texts)
    except (ValueError, RecursionError):
        return []  # set-up says so, in the tool's own words
    scripts = scripts_reached(table(_at(old, "scripts")), commands)
    checking = [f"scripts.{name}" for name in scripts if not re.search("build|compile|bundle", name)]
    runners = [f"{section}.{name}" for section in ("devDependencies", "overrides") for name in NODE_RUNNERS]
    # A version is a bump; a path, address or alias is another program.
    replaced = [key for key in runners if re.match(r"(?!catalog:|\{).*[:/]", str(_at(new, key)))]
    return [key for key in dict.fromkeys([*keys, *checking, *replaced]) if _at(old, key) != _at(new, key)]


def _at(manifest: object, key: str) -> object:
    return reduce(lambda value, name: table(value).get(name), key.split("."), manifest)
