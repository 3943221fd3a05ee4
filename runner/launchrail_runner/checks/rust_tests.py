"""Whether a change only adds to Rust's tests, which sit among the sources and share a process."""

import re

from launchrail_runner.checks import syntax
from launchrail_runner.checks.doc_tests import with_examples_of
from launchrail_runner.checks.mixed_files import with_tests_of
from launchrail_runner.checks.test_files import is_test_file
from launchrail_runner.checks.tree import Tree, read_text

SHARED_STATE = re.compile(r"\bstatic\s+(?:mut\s+|ref\s+)?\$?\w+\s*:|set_var|remove_var|set_current_dir")
# Even within a function, these reach the whole crate.
NOT_LOCAL = re.compile(r"\bimpl\b|macro_export|no_mangle")
RUNS = re.compile(r"#\[[\w:]*test")  # unlike `#[cfg(test)]`, which can put a fake in place of the code
OWN_BINARY = re.compile(r"(?:^|/)tests/[^/]+$")


def only_added(before: Tree, after: Tree, path: str) -> list[str]:
    """The names of the file's new tests. Empty if anything else about its tests has changed."""
    old, text = before.read(path) or b"", syntax.as_text(after.read(path) or b"")
    # A test with a name that the file already uses would hide what that name stood for.
    known, names = set(re.findall(r"\w+", syntax.as_text(old))), []
    for item in syntax.parse(text, "rust").find_all(any=[{"kind": "function_item"}, {"kind": "mod_item"}]):
        name, is_module = syntax.text_of(item.field("name")), item.kind() == "mod_item"
        if name in known or not syntax.is_rust_test(item) or (is_module and name not in ("tests", "test")):
            continue
        above = syntax.rust_attributes(item)
        if NOT_LOCAL.search(item.text()) or not (is_module or any(RUNS.search(it.text()) for it in above)):
            return []
        start, end = syntax.start([item, *above][-1]), syntax.end(item)
        text = text[:start] + " " * (end - start) + text[end:]
        names += [] if is_module else [name]
    rest = syntax.as_bytes(text)
    if is_test_file(path):
        return names if _words(rest) == _words(old) or (not old and OWN_BINARY.search(path)) else []
    same_examples = all(with_examples_of(path, a, b) == (a, False) for a, b in ((rest, old), (old, rest)))
    return names if same_examples and with_tests_of(path, rest, old, []) == rest else []


def _words(source: bytes) -> list[str]:
    """White space counts only within a string."""
    text = syntax.as_text(source)
    strings = syntax.parse(text, "rust").find_all(
        any=[{"kind": "string_literal"}, {"kind": "raw_string_literal"}]
    )
    return [*text.split(), *(it.text() for it in strings)]


def share_state(tree: Tree) -> bool:
    """Whether one test could leave a value for another."""
    return any(SHARED_STATE.search(read_text(tree, path)) for path in tree.files if path.endswith(".rs"))
