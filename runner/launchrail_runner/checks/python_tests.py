"""What Python's files do as they are imported. Its runners import every test file before any test runs."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from launchrail_runner.checks.test_files import is_test_file
from launchrail_runner.checks.tree import Tree, read_text

IMPORT = re.compile(r"(?m)^(?:from|import) (?:[^(#\n]*\([^)]*\)|(?:.*\\\n)*.*)")
READ_ON_LOAD = re.compile(r"load_tests|pytest_\w+")
# Any other decorator or base class may enter what it is given in a registry.
INERT = re.compile(
    r"^(?:pytest|unittest|mock|mark|patch|parameterized)\b|Test|Error$|\b(?:skip\w*|expectedFailure|fixture|given"
    r"|staticmethod|classmethod|property|contextmanager|dataclass|object|Exception|Enum|NamedTuple)$"
)
# Any other call may change what a later test finds.
MAKES_A_VALUE = re.compile(
    r"(?:pytest|mock|st|dt|datetime|math|re)\.(?!importorskip)[\w.]+"
    r"|range|list|tuple|set|dict|zip|len|int|float|str|bytes|object"
    r"|date|datetime|timedelta|Decimal|Fraction|Path"
    r"|sys\.platform\.startswith|platform\.\w+|shutil\.which|os\.getenv|os\.environ\.get"
)
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def differ_on_import(before: Tree, after: Tree, paths: Sequence[str]) -> bool:
    """Whether importing these test files now does anything that importing the base's did not."""
    if any(_acts_on_import(before, path) != _acts_on_import(after, path) for path in paths):
        return True
    loaded = _imported_by((read_text(after, path) for path in paths), after) - set(paths)
    if not loaded:
        return False
    old = [read_text(before, path) for path in before.files if path.endswith(".py") and is_test_file(path)]
    only_by_these = loaded - _imported_by(old, after)
    # An old test may reach `shop.tax` as an attribute of `shop`, which is there once anyone has imported it.
    dropped = only_by_these and not only_by_these.isdisjoint(_imported_by(old, before))
    return bool(dropped) or any(_acts_on_import(after, path) for path in only_by_these)


def _imported_by(sources: Iterable[str], tree: Tree) -> set[str]:
    """Directly or not. A word in an import stands for every module of that name."""
    modules = defaultdict(list)
    for path in tree.files:
        if path.endswith(".py"):
            modules[path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]].append(path)
    found, pending = set[str](), list(sources)
    while pending:
        for word in re.findall(r"\w+", " ".join(IMPORT.findall(pending.pop()))):
            paths = modules.pop(word, [])
            found.update(paths)
            pending += [read_text(tree, path) for path in paths]
    return found


def _acts_on_import(tree: Tree, path: str) -> list[str]:
    """Those statements, and the file's own functions and classes that they use."""
    try:
        body = ast.parse(tree.read(path) or b"").body
        actions, defined = list(_actions(body)), {it.name: it for it in body if isinstance(it, Definition)}
        for action in actions:  # it grows
            names = (node.id for node in ast.walk(action) if isinstance(node, ast.Name))
            actions += [defined.pop(name) for name in names if name in defined]
        return list(map(ast.dump, actions))
    except (SyntaxError, ValueError, RecursionError):
        return [repr(tree.read(path))]


def _actions(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    for each in statements:
        if isinstance(each, ast.ClassDef):
            yield from _actions(each.body)
            if not all(map(_is_inert, header := [*each.decorator_list, *each.bases, *each.keywords])):
                yield from [ast.Constant(each.name), *header]  # if only its methods change, it does as it did
        elif isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef):
            if READ_ON_LOAD.fullmatch(each.name) or not all(map(_is_inert, each.decorator_list)):
                yield each
        elif not (isinstance(each, ast.Import | ast.ImportFrom | ast.Pass) or _only_names_a_value(each)):
            yield each
        if isinstance(each, Definition):
            yield from _calls_in_header(each)


def _calls_in_header(definition: Definition) -> Iterator[ast.Call]:
    """In the arguments of its decorators, and in its parameters' defaults."""
    parameters = [] if isinstance(definition, ast.ClassDef) else [definition.args]
    for part in [*definition.decorator_list, *parameters]:
        calls = (node for node in ast.walk(part) if isinstance(node, ast.Call) and node is not part)
        yield from (call for call in calls if not MAKES_A_VALUE.fullmatch(ast.unparse(call.func)))


def _is_inert(node: ast.AST) -> bool:
    return bool(INERT.search(ast.unparse(node.func if isinstance(node, ast.Call) else node)))


def _only_names_a_value(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement, ast.Assign | ast.AnnAssign) and not any(
        (isinstance(node, ast.Call) and not MAKES_A_VALUE.fullmatch(ast.unparse(node.func)))
        or (isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store))
        or (isinstance(node, ast.Name) and READ_ON_LOAD.fullmatch(node.id))
        for node in ast.walk(statement)
    )
