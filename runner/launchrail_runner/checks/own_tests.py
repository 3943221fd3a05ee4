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
    added: Sequence[str] = ()  # the names of the new tests in files that are otherwise as they were
    only_extended: Sequence[str] = ()  # those of Go among these files
    sources: Sequence[str] = ()  # the other Python files that changed


UNKNOWN = OwnTests([], None)


def candidates(
    before: Tree, after: Tree, test_files: Sequence[str], changed: Sequence[str], commands: Sequence[str] = ()
) -> OwnTests:
    """`test_files` are those of the `changed` files that hold tests, or serve them."""
    if len(test_files) > MAX_FILES or not all(path in after.files for path in test_files):
        return UNKNOWN
    scripts = list(filter(SCRIPT.search, test_files))
    packages = sorted({posixpath.dirname(path) for path in test_files if path.endswith("_test.go")})
    if not all(path in scripts or path.endswith(("_test.go", ".rs")) for path in test_files):
        return UNKNOWN
    if not all(TEST_NAME.search(path) or _is_new_helper(before, path) for path in scripts):
        return UNKNOWN
    if python_tests.differ_on_import(before, after, [path for path in scripts if path.endswith(".py")]):
        return UNKNOWN
    if scripts and _are_used_by_others(after, scripts, changed):
        return UNKNOWN
    old_in_go = {folder: list(_go_tests(before, folder)) for folder in packages}
    in_go = {folder: {*known, *_go_tests(after, folder)} for folder, known in old_in_go.items()}
    in_rust = [rust_tests.only_added(before, after, path) for path in test_files if path.endswith(".rs")]
    if not all([*in_go.values(), *in_rust]):
        return UNKNOWN
    names = sorted([*set().union(*in_go.values()), *(f"::{name}" for each in in_rust for name in each)])
    if in_rust and rust_tests.share_state(after):
        return OwnTests([*scripts, *names], None)
    old, added = sorted(name for known in old_in_go.values() for name in known), []
    for path in (it for it in scripts if it in before.files):
        if path.endswith(".py"):
            added += added_tests.in_python(before, after, path)
        if path.endswith(".py") or not added_tests.come_last_in_javascript(before, after, path, commands):
            old.append(path)
    extended = [it for it in test_files if it.endswith(".go") and added_tests.in_go(before, after, it)]
    for folder in set(map(posixpath.dirname, extended)):
        added += sorted(in_go[folder].difference(old_in_go[folder]))
        if all(it in extended for it in test_files if posixpath.dirname(it) == folder):
            names = [name for name in names if name not in old_in_go[folder]]
    sources = tuple(path for path in changed if path.endswith(".py") and path not in scripts)
    return OwnTests([*scripts, *names], old, tuple(added), tuple(extended), sources)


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
        for it in own.added
        if "::" in it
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
    return own._replace(changed=changed, old=old, added=(*own.added, *new))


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
    """A package's tests share a process, and no other package's do."""
    root = folder
    while root and posixpath.join(root, "go.mod") not in tree.files:
        root = posixpath.dirname(root)
    if module := GO_MODULE.search(read_text(tree, posixpath.join(root, "go.mod"))):
        package = posixpath.normpath(f"{module[1]}/{folder.removeprefix(root)}")
        for path in tree.files:
            if path.endswith("_test.go") and posixpath.dirname(path) == folder:
                yield from (f"{package}.{name}" for name in GO_TEST.findall(read_text(tree, path)))
