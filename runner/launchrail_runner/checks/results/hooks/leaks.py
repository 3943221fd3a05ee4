"""Whether some tests leave anything behind in the process or on disk, which could make a later test pass."""

from __future__ import annotations

import gc
import os
import re
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from os import F_OK, O_RDWR, O_WRONLY, access, getcwd, stat
from stat import S_ISDIR
from types import CellType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from .record import Settings

MAX_OBJECTS = 500_000
CACHED_FUNCTION = type(lru_cache(None)(len))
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
        self._sources: Sources | None = None
        self._new_tests: tuple[str, ...] = ()  # of the file at hand
        self._written: set[tuple[str, Any]] = set()  # each path with the working directory
        self._clean = bool(settings.watched) and hasattr(sys, "addaudithook")
        if self._clean:
            sys.addaudithook(self._audit)

    @property
    def apart(self) -> bool:
        """False too if it has seen no test, because they ran in other processes."""
        return self._clean and bool(self._path)

    def move_to(self, path: str, test: str) -> None:
        """Call once the earlier tests are torn down, and before this one (`::Class::test_a`) is set up."""
        if not self._clean:
            return
        collects = gc.isenabled()
        gc.disable()  # its passes over a large heap take as long as the look itself
        try:
            self._sources = self._sources or Sources(self._settings)
            is_first = path != self._path
            if is_first:
                self._enter(path)
            # A changed test may hide what the earlier ones left there, which an old test run alone never meets.
            if self._state and (is_first or f"{test.split('[')[0]}::".startswith(self._new_tests)):
                self._clean &= self._sources.is_as_it_was()
        except Exception:
            self._clean = False
        if collects:
            gc.enable()

    def look_at_files(self) -> None:
        """Call after the last test too, since the next command finds them."""
        written, self._written = self._written, set()
        try:
            self._clean &= not any(self._is_left(*each) for each in written)
        except Exception:  # a test has left a mock in place
            self._clean = False

    def _enter(self, path: str) -> None:
        self._clean &= self._state is None or self._state.is_as_it_was()
        self.look_at_files()
        file, watched = in_checkout(path, self._settings), self._settings.watched
        self._state, self._path = State(self._settings, self._fixtures) if file in watched else None, path
        self._new_tests = tuple(f"{it[it.index('::') :]}::" for it in watched if it.startswith(f"{file}::"))

    def _audit(self, event: str, details: tuple[Any, ...]) -> None:
        """It runs within a test, and so calls nothing through `os`, where the test may have put a mock."""
        if event in WRITES and self._state:
            with suppress(Exception):
                path = details[WRITES[event]]
                writes = event != "open" or details[2] & (O_WRONLY | O_RDWR)
                if (
                    writes
                    and not isinstance(path, int)
                    and not (access(path, F_OK) and S_ISDIR(stat(path).st_mode))
                ):
                    self._written.add((getcwd(), path))

    def _is_left(self, folder: str, name: Any) -> bool:
        path = os.path.normpath(os.path.join(folder, os.fsdecode(name)))
        rest = path.replace(os.path.dirname(self._settings.checkout), "").replace(os.sep, "/")
        return os.path.lexists(path) and not UNSHARED.search(rest)


class State:
    """All that the project's modules hold, and the functions of every other module."""

    def __init__(self, settings: Settings, fixtures: Callable[[], list[object]]) -> None:
        self._process, self._fixtures, self._kept = _process(), fixtures, fixtures()
        # No other test uses the watched ones.
        self._values = Values(settings, lambda path: path not in (None, *settings.watched), self._kept)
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
            _process() == self._process
            and _same(self._fixtures(), self._kept)
            and self._values.is_as_it_was()
            and all(
                _same(list(map(_attributes(owner).get, functions)), list(functions.values()))
                for owner, functions in self._functions
            )
        )


class Values:
    """All that the modules with the `chosen` paths hold, and some `more` objects. It calls none of their code."""

    def __init__(self, settings: Settings, chosen: Callable[[str | None], bool], more: list[object]) -> None:
        self._is_chosen = lru_cache(None)(lambda file: chosen(in_checkout(file, settings)))
        self._own = self._own_modules()
        self._held: dict[int, tuple[object, list[object]]] = {}
        pending = [*self._own.values(), *more]
        self._names = {_attributes(it).get("__name__") for it in self._own.values()}
        while pending and len(self._held) < MAX_OBJECTS:
            value = pending.pop()
            if type(value) not in PLAIN and id(value) not in self._held:
                self._held[id(value)] = value, (parts := self._parts(value))
                pending += [it for it in parts if not issubclass(type(it), ModuleType)]
        kinds = {id(type(it)): type(it) for it, _ in self._held.values()}
        self._whole = not (pending or any(map(_is_database, kinds.values())))

    def is_as_it_was(self) -> bool:
        return (
            self._whole
            and self._own_modules() == self._own
            and all(_same(self._parts(value), parts) for value, parts in self._held.values())
        )

    def _own_modules(self) -> dict[str, object]:
        files = ((_attributes(it).get("__file__"), it) for it in list(sys.modules.values()))
        return {
            os.path.realpath(file): module
            for file, module in files
            if isinstance(file, str) and self._is_chosen(file)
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

    def _is_own(self, kind: object) -> bool:
        return _attributes(kind).get("__module__") in self._names


class Sources(Values):
    """The modules that the change edits. Here a cached result counts too, as the cache may be the fault."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, lambda path: path in settings.sources, [])

    def _parts(self, value: Any) -> list[object]:
        if type(value) is CACHED_FUNCTION and self._is_own(value):
            return [value.cache_info().currsize]
        return super()._parts(value)


def in_checkout(file: str, settings: Settings) -> str | None:
    """Under tox, or after `pip install .`, the project's modules are copies among the libraries."""
    _, installed, rest = file.replace(os.sep, "/").rpartition("site-packages/")
    if not installed:
        return settings.relative(file)
    places = (rest, f"src/{rest}")
    return next((it for it in places if os.path.isfile(os.path.join(settings.checkout, it))), None)


def _is_database(kind: type) -> bool:
    """A connection, a session or SQLAlchemy's engine. What is behind it cannot be looked at."""
    names = {name for each in kind.__mro__ for name in _attributes(each)}
    return {"commit", "rollback"} <= names or "raw_connection" in names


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
