"""pytest and unittest."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence

from launchrail_runner.checks.inventory.base import Assertion, Case, Mark, Strength

Function = ast.FunctionDef | ast.AsyncFunctionDef

SKIPS = {"skip", "xfail", "skipTest", "SkipTest", "expectedFailure"}
CONDITIONAL_SKIPS = {"skipif", "skipIf", "skipUnless", "importorskip"}
ASSERTING_CALL = re.compile(r"_?(?:assert\w*|(?:check|verify|expect)_\w+|raises|warns|fail)")
EQUALITY_CALLS = {"assertEqual", "assertIs", "assertListEqual", "assertDictEqual", "assertAlmostEqual"}


def parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def cases(path: str, source: str) -> list[Case] | None:
    """None where the file cannot be read as Python."""
    module = parse(source)
    if not module:
        return None
    helpers = {
        node.name: node
        for node in ast.walk(module)
        if isinstance(node, Function) and not node.name.startswith("test")
    }
    try:
        found = list(_cases_in(path, module.body, (), [], helpers))
    except (ValueError, RecursionError):
        return None
    # A later definition of a name replaces the earlier one.
    return list({(case.scope, case.name): case for case in found}.values())


def _cases_in(
    path: str,
    body: Sequence[ast.stmt],
    scope: tuple[str, ...],
    marks: list[Mark],
    helpers: dict[str, Function],
) -> Iterator[Case]:
    for node in body:
        if not isinstance(node, Function | ast.ClassDef) or _runs_before_each_test(node):
            marks = marks + _marks(node)
    for node in body:
        if isinstance(node, ast.ClassDef) and (node.bases or re.search("^Test|Mixin|Base", node.name)):
            inherited = marks + [mark for decorator in node.decorator_list for mark in _marks(decorator)]
            yield from _cases_in(path, node.body, (*scope, node.name), inherited, helpers)
        elif isinstance(node, Function) and node.name.startswith("test") and not is_fixture(node):
            yield Case(
                path=path,
                name=node.name,
                scope=scope,
                body="\n".join(ast.unparse(statement) for statement in node.body),
                assertions=list(_assertions(node.body, helpers, set())),
                marks=marks + _marks(node),
                rows=_rows(node),
            )
        elif isinstance(node, ast.If) and not _is_false(node.test):
            guard = Mark(f"if {ast.unparse(node.test)}", conditional=True)
            yield from _cases_in(path, node.body, scope, [*marks, guard], helpers)


def is_fixture(function: Function) -> bool:
    return any(_last_name(decorator) == "fixture" for decorator in function.decorator_list)


def is_automatic(function: Function) -> bool:
    return any("autouse=True" in ast.unparse(decorator) for decorator in function.decorator_list)


def _runs_before_each_test(node: ast.stmt) -> bool:
    return isinstance(node, Function) and (node.name.lower().startswith("setup") or is_automatic(node))


def _last_name(node: ast.AST) -> str:
    if isinstance(node, ast.Call):
        return _last_name(node.func)
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _marks(node: ast.AST, guarded: bool = False) -> list[Mark]:
    if isinstance(node, ast.Assign):
        if ast.unparse(node) == "__test__ = False":
            return [Mark("__test__ = False")]
    elif isinstance(node, ast.Call | ast.Attribute) and _last_name(node) in SKIPS | CONDITIONAL_SKIPS:
        name = ast.unparse(node.func if isinstance(node, ast.Call) else node)
        # `query.skip(10)` skips no test.
        if "." not in name or name.startswith(("pytest.", "unittest.", "mark.", "self.skipTest")):
            return [Mark(_last_name(node), guarded or _last_name(node) in CONDITIONAL_SKIPS)]
    if isinstance(node, ast.If) and any(isinstance(child, Function | ast.ClassDef) for child in node.body):
        return []
    guarded = guarded or isinstance(node, ast.If | ast.Try)
    marks = [mark for child in ast.iter_child_nodes(node) for mark in _marks(child, guarded)]
    if isinstance(node, Function):
        # `@skip` with no arguments, or a mark that was given a name such as `@skip_on_windows`.
        names = [
            _last_name(decorator) for decorator in node.decorator_list if isinstance(decorator, ast.Name)
        ]
        marks += [Mark(name, name not in SKIPS) for name in names if name in SKIPS or "skip" in name.lower()]
    return marks


def _rows(function: Function) -> int | None:
    rows = 1
    for decorator in function.decorator_list:
        if isinstance(decorator, ast.Call) and _last_name(decorator) == "parametrize":
            values = decorator.args[1] if len(decorator.args) > 1 else None
            if not isinstance(values, ast.List | ast.Tuple) or any(
                isinstance(v, ast.Starred) for v in values.elts
            ):
                return None
            rows *= len(values.elts)
    return rows


def _assertions(
    nodes: Sequence[ast.AST], helpers: dict[str, Function], seen: set[str]
) -> Iterator[Assertion]:
    """Those that are reached and whose failure is not swallowed, also in the file's own helpers."""
    for node in nodes:
        children: Sequence[ast.AST] = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Assert):
            yield Assertion(ast.unparse(node.test), _strength(node.test))
            continue
        if isinstance(node, ast.Call):
            name = _last_name(node)
            if name in helpers and name not in seen:
                seen.add(name)
                yield from _assertions(helpers[name].body, helpers, seen)
            elif ASSERTING_CALL.fullmatch(name):
                yield Assertion(ast.unparse(node), _call_strength(name, node.args))
        elif isinstance(node, ast.If) and _is_false(node.test):
            children = node.orelse
        elif isinstance(node, ast.If):
            yield from _assertions(node.body, helpers, seen)
            children = node.orelse
        elif isinstance(node, ast.Try) and any(_swallows(handler) for handler in node.handlers):
            children = [*node.orelse, *node.finalbody]
        elif isinstance(node, ast.With) and re.search(
            r"suppress\((?:Assertion|Exception)", ast.unparse(node.items[0])
        ):
            children = []
        yield from _assertions(children, helpers, seen)
        if isinstance(node, ast.Return):
            return


def _swallows(handler: ast.ExceptHandler) -> bool:
    caught = ast.unparse(handler.type) if handler.type else "Exception"
    fails = any(
        isinstance(node, ast.Raise | ast.Assert) or _last_name(node) == "fail" for node in ast.walk(handler)
    )
    return not fails and bool(re.search(r"\b(?:AssertionError|Exception|BaseException)\b", caught))


def _is_false(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and not node.value


def _is_constant(node: ast.expr) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


def _strength(test: ast.expr) -> Strength:
    if (_is_constant(test) and not _is_false(test)) or isinstance(test, ast.Tuple):
        return Strength.TRIVIAL
    if isinstance(test, ast.BoolOp):
        parts = [_strength(value) for value in test.values]
        return min(parts) if isinstance(test.op, ast.Or) else max(parts)
    if isinstance(test, ast.Compare) and len(test.ops) == 1:
        left, right = ast.unparse(test.left), ast.unparse(test.comparators[0])
        if left == right and "(" not in left:
            return Strength.TRIVIAL
        if right == "None" and isinstance(test.ops[0], ast.IsNot | ast.NotEq):
            return Strength.LOOSE
    return Strength.LOOSE if isinstance(test, ast.Name) else Strength.EXACT


def _call_strength(name: str, arguments: list[ast.expr]) -> Strength:
    if name == "assertTrue" and arguments:
        return _strength(arguments[0])
    if name in EQUALITY_CALLS and len(arguments) > 1:
        return _strength(ast.Compare(arguments[0], [ast.Eq()], [arguments[1]]))
    if name == "assertFalse" and arguments and _is_constant(arguments[0]):
        return Strength.TRIVIAL
    return Strength.LOOSE if name == "assertIsNotNone" else Strength.EXACT
