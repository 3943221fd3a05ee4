"""Whether some tests leave anything behind in the process or on disk, which could make a later test pass."""

from __future__ import annotations

import gc
import os
import re
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from os import O_RDWR, O_WRONLY
from types import CellType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from .record import Settings

MAX_OBJECTS = 500_000
PLAIN = (str, bytes, int, float, bool, type(None))
# The audit events that make or change a file, with the place of its path among their arguments.
WRITES = {"open": 0, "os.mkdir": 0, "os.rename": 1, "os.link": 1, "os.symlink": 1, "sqlite3.connect": 0}
# No test counts on these: caches, and temporary files, whose names are random.
UNSHARED = re.compile(r"^/dev/|/(?:__pycache__|\.hypothesis|\.coverage|pytest-of-|tmp\w{8})")


class Watch:
    """Looks at the process before and after the tests of each watched file."""

    def __init__(self, settings: Settings, fixtures: Callable[[], list[object]] = list) -> None:
        """`fixtures` gives the values that the test runner keeps for later tests."""
        self._settings, self._fixtures, self._path = settings, fixtures, ""
        self._state: State | None = None
        self._written: set[str] = set()
        self._clean = bool(settings.watched) and hasattr(sys, "addaudithook")
        if self._clean:
            sys.addaudithook(self._audit)

    @property
    def apart(self) -> bool:
        """False too if it has seen no test, because they ran in other processes."""
        return self._clean and bool(self._path)

    def move_to(self, path: str) -> None:
        """Call with a test's file once the earlier tests are torn down, and before it is set up."""
        if self._clean and path != self._path:
            try:
                self._clean = self._state is None or self._state.is_as_it_was()
                self._clean &= not any(map(self._is_left, self._written))
                self._written.clear()
                watched = in_checkout(path, self._settings) in self._settings.watched
                self._state, self._path = State(self._settings, self._fixtures) if watched else None, path
            except Exception:
                self._clean = False

    def _audit(self, event: str, details: tuple[Any, ...]) -> None:
        if event in WRITES and self._state and (event != "open" or details[2] & (O_WRONLY | O_RDWR)):
            with suppress(Exception):  # such as for a file that is open already
                path = os.path.abspath(os.fsdecode(details[WRITES[event]]))
                if not os.path.isdir(path):
                    self._written.add(path)

    def _is_left(self, path: str) -> bool:
        rest = path.replace(os.path.dirname(self._settings.checkout), "").replace(os.sep, "/")
        return os.path.lexists(path) and not UNSHARED.search(rest)


class State:
    """All that the project's modules hold, and the functions of every other module. It calls none of their code."""

    def __init__(self, settings: Settings, fixtures: Callable[[], list[object]]) -> None:
        self._settings, self._process = settings, _process()
        self._fixtures, self._kept = fixtures, fixtures()
        self._own = self._own_modules()
        self._held: dict[int, tuple[object, list[object]]] = {}
        pending = [*self._own.values(), *self._kept]
        self._names = {_attributes(it).get("__name__") for it in self._own.values()}
        while pending and len(self._held) < MAX_OBJECTS:
            value = pending.pop()
            if type(value) not in PLAIN and id(value) not in self._held:
                self._held[id(value)] = value, (parts := self._parts(value))
                pending += [it for it in parts if not issubclass(type(it), ModuleType)]
        self._whole = not pending
        modules = list(sys.modules.values())
        classes = {
            id(it): it for each in modules for it in _attributes(each).values() if issubclass(type(it), type)
        }
        self._functions = [
            (owner, {name: it for name, it in _attributes(owner).items() if callable(it)})
            for owner in [*modules, *classes.values()]
        ]

    def is_as_it_was(self) -> bool:
        return (
            self._whole
            and _process() == self._process
            and self._own_modules() == self._own
            and _same(self._fixtures(), self._kept)
            and all(_same(self._parts(value), parts) for value, parts in self._held.values())
            and all(
                _same(list(map(_attributes(owner).get, functions)), list(functions.values()))
                for owner, functions in self._functions
            )
        )

    def _own_modules(self) -> dict[str, object]:
        """Less the watched ones, which no other test uses."""
        files = ((_attributes(it).get("__file__"), it) for it in list(sys.modules.values()))
        return {
            os.path.realpath(file): module
            for file, module in files
            if isinstance(file, str)
            and in_checkout(file, self._settings) not in (None, *self._settings.watched)
        }

    def _parts(self, value: Any) -> list[object]:
        kind = type(value)
        for container in (list, tuple, set, deque):
            if issubclass(kind, container):
                return list(container.__iter__(value))
        if issubclass(kind, dict):
            return [it for pair in list(dict.items(value)) for it in pair]
        if kind is WeakKeyDictionary:  # a cache, whose entries go with the test's own objects
            return []
        if kind is FunctionType:
            held = [value.__code__, value.__defaults__, value.__closure__, value.__dict__]
            return held if value.__module__ in self._names else []
        if kind is CellType or (self._is_own(kind) and "__slots__" in _attributes(kind)):
            return [*gc.get_referents(value)]
        attributes = _attributes(value)
        if issubclass(kind, type) and not self._is_own(value):
            return []
        # Of a library's object, such as a logger, only the settings count.
        foreign = not issubclass(kind, (type, ModuleType)) and not self._is_own(kind)
        return [
            part
            for name, it in attributes.items()
            if not str(name).startswith("__")
            and (not foreign or type(it) in PLAIN or not str(name).startswith("_"))
            for part in (name, it)
        ]

    def _is_own(self, kind: type) -> bool:
        return _attributes(kind).get("__module__") in self._names


def in_checkout(file: str, settings: Settings) -> str | None:
    """Under tox, or after `pip install .`, the project's modules are copies among the libraries."""
    _, installed, rest = file.replace(os.sep, "/").rpartition("site-packages/")
    if not installed:
        return settings.relative(file)
    places = (rest, f"src/{rest}")
    return next((it for it in places if os.path.isfile(os.path.join(settings.checkout, it))), None)


def _attributes(value: object) -> dict[str, Any]:
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except Exception:
        return {}


def _process() -> object:
    environment = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    # What was really imported has a spec, unlike a mock that stands in for it.
    fakes = {name: id(it) for name, it in list(sys.modules.items()) if not _attributes(it).get("__spec__")}
    return environment, fakes, os.path.realpath("."), list(sys.path)


def _same(one: list[object], other: list[object]) -> bool:
    return len(one) == len(other) and all(
        a is b or (type(a) is type(b) and type(a) in PLAIN and a == b) for a, b in zip(one, other)
    )
