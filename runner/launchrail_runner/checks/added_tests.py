"""Whether a change only adds tests to a file. Each function finds nothing if anything else in it differs."""

import posixpath
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from launchrail_runner.checks import syntax
from launchrail_runner.checks.mixed_files import VITE
from launchrail_runner.checks.test_files import RUNNER_SETTINGS
from launchrail_runner.checks.tree import Tree, read_text

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# Comments that a compiler or a test runner reads.
DIRECTIVE = re.compile(r"@|go:|\+build|coding[:=]")
PYTHON_TEST = re.compile(r"test(?:_|[A-Z]).*|Test.*|.*Tests?|.*TestCase")
GO_TEST = re.compile(r"Test(?!Main$)\w*")
# Test runners move these to the top of the file.
HOISTED = re.compile(r"\.\s*(?:(?:un|deepUn)?mock|hoisted|\w+Automock)\s*[(<]")
# What stands between a file, its `describe`s and its tests. In a loop, old tests would follow a new one.
RUN_ONCE = (
    "program",
    "expression_statement",
    "arguments",
    "arrow_function",
    "function_expression",
    "statement_block",
)
OUT_OF_ORDER = re.compile(r"\bconcurren(?:t|cy)\b|shuffle|randomi[sz]e")


def in_python(before: Tree, after: Tree, path: str) -> list[str]:
    """The new tests and classes of tests, as `path::Class::test`."""
    nodes = _additions(before, after, path)
    if not nodes:
        return []
    names = nodes[0].get_root().root().find_all(kind="identifier")
    # A name that other code uses may stand for a helper, or for a class whose tests are inherited.
    used = {it.text() for it in names if not syntax.kind_of(it.parent()).endswith("_definition")}
    # A second class of one name puts the first one's tests out of the run.
    classes = re.findall(r"(?m)^\s*class\s+(\w+)", read_text(after, path))
    found = []
    for node in nodes:
        own = node.field("definition") or node
        nested = [*reversed([it for it in own.ancestors() if it.field("name")]), own]
        parts = [syntax.text_of(it.field("name")) for it in nested]
        is_test = own.kind().endswith("_definition") and PYTHON_TEST.fullmatch(parts[-1])
        if not is_test or syntax.function_around(own) or used & set(parts) or "autouse" in node.text():
            return []
        if classes.count(parts[-1]) > 1:
            return []
        found.append("::".join([path, *parts]))
    return found


def in_go(before: Tree, after: Tree, path: str) -> list[str]:
    """The names of the new tests."""
    nodes = _additions(before, after, path)
    names = [syntax.text_of(it.field("name")) for it in nodes if it.kind() == "function_declaration"]
    return names if len(names) == len(nodes) and all(map(GO_TEST.fullmatch, names)) else []


def come_last_in_javascript(before: Tree, after: Tree, path: str, commands: Sequence[str]) -> bool:
    """Whether there are new tests, and none of them starts before all of the file's others have ended."""
    nodes = _additions(before, after, path)
    if not nodes or not all(map(_is_javascript_test, nodes)):
        return False
    around = nodes[0].ancestors()
    if not all(it.kind() in RUN_ONCE or syntax.callee(it) == "describe" for it in around):
        return False
    starts = set(map(syntax.start, nodes))
    if any(
        syntax.start(it) > min(starts) and syntax.start(it) not in starts
        for each in around
        for it in syntax.parts(each)
    ):
        return False
    settings = (it for it in after.files if _may_set_the_order(posixpath.basename(it)))
    texts = [*commands, *(read_text(after, it) for it in (path, *settings))]
    return not any(map(OUT_OF_ORDER.search, texts))


def _may_set_the_order(name: str) -> bool:
    return bool(RUNNER_SETTINGS.fullmatch(name) or re.fullmatch(rf"package\.json|{VITE}", name))


def _is_javascript_test(statement: "SgNode") -> bool:
    """As the file is loaded, it runs nothing of its own."""
    calls = syntax.parts(statement)
    if statement.kind() != "expression_statement" or calls[0].kind() != "call_expression":
        return False
    arguments = syntax.parts(calls[0].field("arguments") or calls[0])
    kinds = [it.kind() for it in arguments]
    if kinds[:1] != ["string"] or kinds[1:] not in (["arrow_function"], ["function_expression"]):
        return False
    if syntax.callee(calls[0]) == "describe":
        return all(map(_is_javascript_test, syntax.statements(arguments[1].field("body") or statement)))
    is_local = not HOISTED.search(statement.text()) and "-environment" not in statement.text()
    return syntax.callee(calls[0]) in ("test", "it") and is_local


def _additions(before: Tree, after: Tree, path: str) -> "list[SgNode]":
    language, sources = syntax.language_of(path), [before.read(path), after.read(path)]
    if language is None or None in sources:
        return []
    old, new = (syntax.parse(syntax.as_text(it or b""), language) for it in sources)
    try:
        found = _beyond(old, new) or []
    except RecursionError:
        return []
    return [it for it in found if it.text().strip() and not _is_remark(it)]


def _is_remark(node: "SgNode") -> bool:
    """Within a function, a comment may be what Go's example is expected to print."""
    in_example = any(it.kind() == "function_declaration" for it in node.ancestors())
    return node.kind() in syntax.COMMENTS and not (in_example or DIRECTIVE.search(node.text()))


def _beyond(old: "SgNode", new: "SgNode") -> "list[SgNode] | None":
    """The nodes that `new` has and `old` lacks. None if they differ in any other way."""
    if old.kind() != new.kind():
        return None
    if old.text() == new.text():
        return []
    found, waiting = [], [it for it in reversed(old.children()) if it.text().strip()]
    for child in new.children():
        inside = _beyond(waiting[-1], child) if waiting else None
        if inside is None:
            found.append(child)
        else:
            found += inside
            waiting.pop()
    return found if found and not waiting else None
