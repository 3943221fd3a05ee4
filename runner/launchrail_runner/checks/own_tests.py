"""The tests in the files that a change edits, where the rest of the suite has nothing to do with those files.

The runs that lay one commit's tests over another's code then need no others. Any doubt means the whole suite.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from launchrail_runner.checks import added_tests, python_tests, rust_tests
from launchrail_runner.checks.test_files import TEST_NAME, is_test_file
from launchrail_runner.checks.tree import Tree, read_text

MAX_FILES = 50
SCRIPT = re.compile(r"\.(?:py|[cm]?[jt]sx?)$")
GO_TEST = re.compile(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(")
GO_MODULE = re.compile(r'(?m)^\s*module\s+"?([^\s"]+)')
HELPER = re.compile(r"(?:.*/)?(?!conftest|noxfile|\w+customize)([a-z]\w*)\.py")


class OwnTests(NamedTuple):
    changed: list[str]  # files, or the names of tests
    old: list[str] | None  # those of the base's tests that the changed ones replace or could help; None: any
    new_in_python: Sequence[str] = ()  # the names of the new tests in files that are otherwise as they were
    sources: Sequence[str] = ()  # the other Python files that changed
    new_in_go: Sequence[str] = ()  # the same names, for Go
    extended_in_go: Sequence[str] = ()  # and their files


UNKNOWN = OwnTests([], None)


def candidates(
    before: Tree, after: Tree, test_files: Sequence[str], changed: Sequence[str], commands: Sequence[str] = ()
) -> OwnTests:
    """`test_files` are those of the `changed` files that hold tests, or serve them."""
    if len(test_files) > MAX_FILES or not all(path in after.files for path in test_files):
        return UNKNOWN
    if not all(SCRIPT.search(path) or path.endswith(("_test.go", ".rs")) for path in test_files):
        return UNKNOWN
    scripts = _of_scripts(before, after, list(filter(SCRIPT.search, test_files)), changed, commands)
    go = _of_go(before, after, [path for path in test_files if path.endswith(".go")])
    rust = _of_rust(before, after, [path for path in test_files if path.endswith(".rs")])
    if UNKNOWN in (scripts, go, rust):
        return UNKNOWN
    names = [*scripts.changed, *sorted([*go.changed, *rust.changed])]
    if scripts.old is None or go.old is None or rust.old is None:
        return OwnTests(names, None)
    old = [*go.old, *scripts.old]
    return OwnTests(names, old, scripts.new_in_python, scripts.sources, go.new_in_go, go.extended_in_go)


def _of_scripts(
    before: Tree, after: Tree, paths: list[str], changed: Sequence[str], commands: Sequence[str]
) -> OwnTests:
    """Python's and JavaScript's runners choose tests by their file."""
    in_python = [path for path in paths if path.endswith(".py")]
    if not all(TEST_NAME.search(path) or _is_new_helper(before, path) for path in paths):
        return UNKNOWN
    if python_tests.differ_on_import(before, after, in_python):
        return UNKNOWN
    if paths and _are_used_by_others(after, paths, changed):
        return UNKNOWN
    old, new = [], []
    for path in (it for it in paths if it in before.files):
        if path in in_python:
            new += added_tests.in_python(before, after, path)
        if path in in_python or not added_tests.come_last_in_javascript(before, after, path, commands):
            old.append(path)
    sources = [path for path in changed if path.endswith(".py") and path not in paths]
    return OwnTests(paths, old, tuple(new), tuple(sources))


def _of_go(before: Tree, after: Tree, paths: list[str]) -> OwnTests:
    """A package at a time, as its tests share a process."""
    extended = [path for path in paths if added_tests.in_go(before, after, path)]
    changed, old, new = list[str](), list[str](), list[str]()
    for folder in sorted(set(map(posixpath.dirname, paths))):
        known = set(_go_tests(before, folder))
        fresh = sorted(set(_go_tests(after, folder)) - known)
        if not (known or fresh):
            return UNKNOWN
        only_gain = [path in extended for path in paths if posixpath.dirname(path) == folder]
        changed += fresh if all(only_gain) else [*known, *fresh]
        old += known
        new += fresh if any(only_gain) else []
    return OwnTests(changed, sorted(old), new_in_go=tuple(new), extended_in_go=tuple(extended))


def _of_rust(before: Tree, after: Tree, paths: list[str]) -> OwnTests:
    """Only where tests are added. Their modules are not known until they have run."""
    added = [rust_tests.only_added(before, after, path) for path in paths]
    if not all(added):
        return UNKNOWN
    names = [f"::{name}" for each in added for name in each]
    return OwnTests(names, None if names and rust_tests.share_state(after) else [])


def confirmed(own: OwnTests, ran: Sequence[str]) -> OwnTests:
    """`ran` is in the order in which the tests ran.

    A file whose tests have other names, as after compiling, is none that a test runner could pick.
    """
    heads = set(map(file_of, ran))
    scripts = [path for path in own.changed if SCRIPT.search(path) and TEST_NAME.search(path)]
    # Only now is it known in which module each of Rust's is.
    in_rust = {it: [name for name in ran if f"{it}::" in f"{name}::"] for it in own.changed if it[:2] == "::"}
    if heads.issuperset(scripts) and all(in_rust.values()) and (in_rust or not heads.isdisjoint(own.changed)):
        own = own._replace(changed=[name for it in own.changed for name in in_rust.get(it, [it])])
        return _by_single_tests(own, [name.split("[")[0] for name in ran])
    return UNKNOWN


def _by_single_tests(own: OwnTests, ran: list[str]) -> OwnTests:
    """Where a Python file only gains tests, those that ran before any changed test can have had no help."""
    found = {
        it: [name for name in dict.fromkeys(ran) if f"{name}::".startswith(f"{it}::")]
        for it in own.new_in_python
    }
    files = set(map(file_of, found)) - {file_of(it) for it, names in found.items() if not names}
    new = [name for names in found.values() for name in names if file_of(name) in files]
    changed = [*(it for it in own.changed if it not in files), *new]
    if not files or own.old is None:
        return own._replace(changed=changed)
    first = next(index for index, name in enumerate(ran) if name in changed or file_of(name) in changed)
    # With the new ones, each of which may have taken the place of an old one.
    later = [name for name in dict.fromkeys(ran[first:]) if file_of(name) in files]
    old = [*(it for it in own.old if it not in files), *later]
    return own._replace(changed=changed, old=old, new_in_python=(*own.new_in_python, *new))


def file_of(name: str) -> str:
    """Or the whole name, where it has no file."""
    return re.split(r"::| > ", name)[0]


def _is_new_helper(before: Tree, path: str) -> bool:
    """A Python module that nothing on the base could import, by design or in place of another."""
    helper = HELPER.fullmatch(path)
    if not (helper and is_test_file(path)) or path in before.files:
        return False
    sources = (read_text(before, each) for each in before.files if each.endswith(".py"))
    return not any(re.search(rf"\b{helper[1]}\b", text) for text in sources)


def _are_used_by_others(tree: Tree, scripts: list[str], changed: Sequence[str]) -> bool:
    """Also by the changed sources, for which a helper may stand in for a missing dependency."""
    stems = "|".join(re.escape(posixpath.splitext(posixpath.basename(path))[0]) for path in scripts)
    in_python = rf"""(?m)^\s*(?:from|import) .*\b(?:{stems})\b|^\s*(?:{stems}),?$|["'.](?:{stems})["']"""
    in_javascript = rf"""/(?:{stems})(?:\.\w+)?["'`]"""
    others = filter(SCRIPT.search, {*filter(is_test_file, tree.files), *changed} - set(scripts))
    return any(
        re.search(in_python if it.endswith(".py") else in_javascript, read_text(tree, it)) for it in others
    )


def _go_tests(tree: Tree, folder: str) -> Iterator[str]:
    root = folder
    while root and posixpath.join(root, "go.mod") not in tree.files:
        root = posixpath.dirname(root)
    if module := GO_MODULE.search(read_text(tree, posixpath.join(root, "go.mod"))):
        package = posixpath.normpath(f"{module[1]}/{folder.removeprefix(root)}")
        for path in tree.files:
            if path.endswith("_test.go") and posixpath.dirname(path) == folder:
                yield from (f"{package}.{name}" for name in GO_TEST.findall(read_text(tree, path)))
