"""Files that hold both tests and something else: one version's tests put into another version."""

import json
import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from launchrail_runner.checks import syntax
from launchrail_runner.checks.tree import table
from launchrail_runner.checks.verify_scripts import MAKE_TESTS, scripts_for_tests

PACKAGE_KEYS = ("jest", "vitest", "mocha", "ava")
MAKEFILE = r"(?:GNU)?[mM]akefile|.*\.mk"
VITE = r"vite\.config\.[cm]?[jt]s"
# A header and the lines up to the next one.
SECTION = r"(?m)^\ufeff?(\[+ *(?:%s)[^\]\n]*\]+).*(?:\n(?!\ufeff?\[+ *[\w.:-]+[^,\n]*\]).*)*"

Scope = tuple[str, ...]


@dataclass
class Layout:
    """Where a file's tests are, by scope and name, and where more can be put in each scope."""

    ends: dict[Scope, int]
    tests: dict[tuple[Scope, str], slice] = field(default_factory=dict)

    def add(self, scope: Scope, name: str, start: int, end: int) -> None:
        while (scope, name) in self.tests:
            name += "'"
        self.tests[scope, name] = slice(start, end)


def with_tests_of(path: str, own: bytes, other: bytes, commands: Sequence[str]) -> bytes:
    """`own` itself where the tests are the same, or the file is of no such kind."""
    name = posixpath.basename(path)
    if name == "package.json":
        return _package(own, other, commands)
    if re.fullmatch(VITE, name):
        return syntax.as_bytes(_vite(syntax.as_text(own), syntax.as_text(other)))
    for pattern, read in LAYOUTS.items():
        if re.fullmatch(pattern, name):
            return syntax.as_bytes(_graft(syntax.as_text(own), syntax.as_text(other), read))
    return own


def _graft(own: str, other: str, read: Callable[[str], Layout]) -> str:
    ours, theirs = read(own), read(other)
    edits = []
    for key, place in ours.tests.items():
        old, new = own[place], other[theirs.tests.get(key, slice(0))]
        if old.split() != new.split():
            edits.append((place.start, place.stop, new + "\n" * (old.count("\n") - new.count("\n"))))
    for (scope, name), place in theirs.tests.items():
        if (scope, name) not in ours.tests and scope in ours.ends:
            edits.append((ours.ends[scope], ours.ends[scope], f"\n{other[place]}\n"))
    for start, end, text in sorted(edits, key=lambda edit: edit[:2])[::-1]:
        own = own[:start] + text + own[end:]
    return own


def _package(own: bytes, other: bytes, commands: Sequence[str]) -> bytes:
    try:
        ours, theirs = table(json.loads(own or b"{}")), table(json.loads(other or b"{}"))
    except (ValueError, RecursionError):
        return own
    our_scripts, their_scripts = table(ours.get("scripts")), table(theirs.get("scripts"))
    names = [*scripts_for_tests(our_scripts, commands), *scripts_for_tests(their_scripts, commands)]
    mixed = _take(ours, theirs, PACKAGE_KEYS)
    if (scripts := _take(our_scripts, their_scripts, names)) != our_scripts:
        mixed["scripts"] = scripts
    return own if mixed == ours else json.dumps(mixed, indent=2).encode() + b"\n"


def _take(ours: dict[str, Any], theirs: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    kept = {key: value for key, value in ours.items() if key not in keys or key in theirs}
    return kept | {key: theirs[key] for key in keys if key in theirs}


def _vite(own: str, other: str) -> str:
    (config, ours), (_, theirs) = _vite_tests(own), _vite_tests(other)
    new = other[theirs] if theirs else "test: {}"
    if not own and theirs:
        return other
    if config is None or (own[ours] if ours else "test: {}").split() == new.split():
        return own
    return own[: ours.start] + new + own[ours.stop :] if ours else f"{own[:config]} {new},{own[config:]}"


def _vite_tests(text: str) -> tuple[int | None, slice | None]:
    """Where the exported object opens, and where its `test` key is."""
    root = syntax.parse(text, "typescript")
    config = root.find(kind="object", inside={"kind": "export_statement", "stopBy": "end"})
    pair = root.find(kind="pair", regex=r"^['\"]?test['\"]?\s*:\s*\{")
    return syntax.start(config) + 1 if config else None, slice(
        syntax.start(pair), syntax.end(pair)
    ) if pair else None


def _passages(pattern: str) -> Callable[[str], Layout]:
    """The pattern's first group names the passage. Comments at its end belong to what follows."""

    def read(text: str) -> Layout:
        layout = Layout({(): len(text)})
        for match in re.finditer(pattern, text):
            lines = text[match.start(1) : match.end()].split("\n")
            while not lines[-1].strip() or lines[-1].startswith("#"):
                lines.pop()
            layout.add((), match[1], match.start(1), match.start(1) + len("\n".join(lines)))
        return layout

    return read


def _rust(text: str) -> Layout:
    layout = Layout({(): len(text)})
    root = syntax.parse(text, "rust")
    if syntax.is_rust_test(root):
        layout.add((), "file", 0, len(text))
        return layout
    waiting = [(Scope(), root)]
    while waiting:
        scope, container = waiting.pop()
        for item in container.named_children():
            body = item.field("body")
            header = text[syntax.start(item) : syntax.start(body) if body else syntax.end(item)]
            name = " ".join(header.removeprefix("pub ").split())
            if syntax.is_rust_test(item):
                first = [item, *syntax.rust_attributes(item)][-1]
                layout.add(scope, name, syntax.start(first), syntax.end(item))
            elif body and body.kind() == "declaration_list":
                layout.ends[*scope, name] = syntax.end(body) - 1
                waiting.append(((*scope, name), body))
    return layout


def rust_test_names(source: bytes) -> set[str]:
    functions = syntax.parse(syntax.as_text(source), "rust").find_all(kind="function_item")
    return {syntax.text_of(it.field("name")) for it in functions if syntax.is_rust_test(it)}


LAYOUTS: dict[str, Callable[[str], Layout]] = {
    r".*\.rs": _rust,
    r"pyproject\.toml": _passages(SECTION % r"tool\.(?:pytest|tox)(?![\w-])"),
    r"setup\.cfg": _passages(SECTION % "tool:pytest|tox:|testenv"),
    MAKEFILE: _passages(MAKE_TESTS),
}
