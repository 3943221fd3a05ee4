"""Listens to unittest's TextTestRunner, which `unittest.main()` and Django use too."""

from __future__ import annotations

import os
import re
import sys
import traceback
import unittest
from collections.abc import Iterator
from typing import Any

from .leaks import Watch
from .record import Recording, Settings, outermost

OUTCOMES = {
    "addSuccess": "passed",
    "addSubTest": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def install() -> None:
    runner: Any = unittest.TextTestRunner
    loader: Any = unittest.TestLoader
    suite: Any = unittest.TestSuite
    real_run, real_match = runner.run, loader._match_path
    real_enter, real_leave = suite._handleModuleFixture, suite._handleModuleTearDown

    def run(self: Any, test: Any) -> Any:
        settings = outermost()
        if not settings:
            return real_run(self, test)
        _narrow(test, settings)
        self.failfast = self.failfast or settings.stop_early
        listener, make_result, finished = Listener(test, settings), self._makeResult, False
        self._makeResult = lambda: listener.attach(make_result())
        try:
            result = real_run(self, test)
            finished = not result.shouldStop
            return result
        finally:
            self._makeResult = make_result
            listener.watch.look_at_files()
            listener.recording.close(finished, listener.watch.apart)

    def match_path(self: Any, path: str, full_path: str, pattern: str) -> bool:
        if not real_match(self, path, full_path, pattern):
            return False
        settings = outermost()
        return not settings or settings.wants(full_path)

    def enter_module(self: Any, test: Any, result: Any) -> None:
        """It leaves the last test's module first, if that is another."""
        if listener := getattr(result, "launchrail_listener", None):
            listener.next_test = test
        real_enter(self, test, result)
        if listener:
            listener.between_tests()

    def leave_module(self: Any, result: Any) -> None:
        real_leave(self, result)
        if listener := getattr(result, "launchrail_listener", None):
            listener.between_tests()

    runner.run, loader._match_path = run, match_path
    suite._handleModuleFixture, suite._handleModuleTearDown = enter_module, leave_module


def _name(test: Any, settings: Settings) -> tuple[str, str]:
    """The file and the rest, as pytest would name it. A doctest has only its id."""
    file = getattr(sys.modules.get(type(test).__module__), "__file__", None)
    if file and hasattr(test, "_testMethodName") and settings.relative(file):
        return os.path.abspath(file), f"::{type(test).__name__}::{test._testMethodName}"
    return "", test.id() if hasattr(test, "id") else str(test)


def _narrow(suite: Any, settings: Settings) -> None:
    def wanted(test: Any) -> bool:
        _narrow(test, settings)
        file, name = ("", "") if isinstance(test, unittest.TestSuite) else _name(test, settings)
        return not file or settings.wants(file, name)

    if settings.narrowed and isinstance(suite, unittest.TestSuite):
        suite._tests = list(filter(wanted, suite._tests))


def _tests_in(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.TestSuite):
        for test in suite:
            yield from _tests_in(test)
    else:
        yield suite


class Listener:
    def __init__(self, suite: Any, settings: Settings) -> None:
        self._settings = settings
        # Named beforehand, since a test may change the working directory or `sys.modules`.
        self._names = {_key(test): _name(test, settings) for test in _tests_in(suite)}
        self.recording, self.watch = Recording("unittest"), Watch(settings)
        self.next_test: Any = None

    def between_tests(self) -> None:
        """A doctest has no file, but a changed test can help it like any other."""
        file, name = self._names.get(_key(self.next_test), ("", ""))
        self.watch.move_to(file or name, name)

    def attach(self, result: Any) -> Any:
        result.launchrail_listener = self
        for method in OUTCOMES:
            if hasattr(result, method):
                setattr(result, method, self._listening(method, getattr(result, method)))
        return result

    def _listening(self, method: str, real: Any) -> Any:
        def listen(test: Any, *details: Any, **named: Any) -> Any:
            error = details[-1] if details and isinstance(details[-1], tuple) else None
            outcome = "failed" if method == "addSubTest" and error else OUTCOMES[method]
            self._add(test, outcome, error if outcome == "failed" else None)
            return real(test, *details, **named)

        return listen

    def _add(self, test: Any, outcome: str, error: Any) -> None:
        message = "".join(traceback.format_exception_only(error[0], error[1])) if error else ""
        trace = "".join(traceback.format_tb(error[2])) if error else ""
        kind = type(test).__name__
        if kind in ("_FailedTest", "ModuleSkipped"):
            file = _module_file(test._testMethodName, message)
            last = message.strip().rpartition("\n")[2]
            self.recording.add("unloaded" if error else outcome, file, "", last, message)
            return
        if kind == "_ErrorHolder":  # such as `setUpClass (tests.test_a.Cart)`, which stands for its tests
            owner = test.id().partition("(")[2].rstrip(")")
            names = [name for key, name in self._names.items() if owner in key[:2]]
        else:
            test = test.test_case if kind == "_SubTest" else test
            names = [self._names[_key(test)]] if _key(test) in self._names else []
        if outcome == "failed" and not error:
            message = "It passed, although it is expected to fail."
        for file, name in names or [_name(test, self._settings)]:
            self.recording.add(outcome, file, name, message, trace)


def _key(test: Any) -> tuple[str, str, str]:
    module = type(test).__module__
    return module, f"{module}.{type(test).__qualname__}", test.id() if hasattr(test, "id") else ""


def _module_file(module: str, trace: str) -> str:
    path = module.replace(".", "/")
    for printed in re.findall(r'File "(.+)", line', trace):
        file: str = printed.replace("\\", "/")
        if file.endswith(f"/{path}.py"):
            return file
        if file.endswith(f"/{path}/__init__.py"):
            return file[: -len("__init__.py")]
    return f"{path}.py"
