"""What the Python hooks share: the settings, and the file in which a run is recorded."""

from __future__ import annotations

import os
import sys
from json import dumps, load

# Set while a test runner runs, in any language. A run that inherits it was started by a test.
MARKER = "LAUNCHRAIL_IN_TESTS"
ARCHIVE = os.path.dirname(os.path.dirname(__file__))
FOLDER = os.path.dirname(ARCHIVE)
TEXT_LIMIT = 4000


class Settings:
    def __init__(self) -> None:
        with open(os.path.join(FOLDER, "settings.json"), encoding="utf-8") as file:
            values = load(file)
        self.checkout: str = values["checkout"]
        self.stop_early: bool = values["stop_early"]
        self.watched: list[str] = values["watched"]
        self.sources: list[str] = values["sources"]
        # A test is chosen with all its parameters, whose names may differ from run to run.
        self._only = {name.split("[")[0] if "::" in name else name for name in values["only"]}
        self._files = {name.split("::")[0] for name in self._only}
        self.narrowed = any(name.endswith(".py") for name in self._files)

    def relative(self, path: str) -> str | None:
        """None outside the checkout."""
        real, start = os.path.join(os.path.realpath(path), ""), os.path.join(self.checkout, "")
        inside = os.path.normcase(real).startswith(os.path.normcase(start))
        return real[len(start) : -1].replace(os.sep, "/") if inside else None

    def wants(self, path: str, test: str = "") -> bool:
        """Whether to run a test (`::Class::test_a`), or without one to load the file."""
        file = self.relative(path) if self.narrowed else None
        if file is None or "site-packages" in file or file in self._only:
            return True
        return file + test.split("[")[0] in self._only if test else file in self._files


def outermost() -> Settings | None:
    """None for a run that a test started, which is left exactly as it is."""
    if Recording.active or MARKER in os.environ:
        return None
    try:
        settings = Settings()
        return None if settings.relative(os.getcwd()) is None else settings
    except (OSError, ValueError):
        return None


class Recording:
    """Opened before the tests, which may replace `open` or the whole file system."""

    active = False

    def __init__(self, tool: str) -> None:
        path = os.path.join(FOLDER, "records", f"{os.getpid()}-{os.urandom(6).hex()}.jsonl")
        self._file = open(path, "xb", buffering=0)  # noqa: SIM115
        self._write({"started": tool})
        Recording.active = True
        os.environ[MARKER] = "1"
        # Tests find the real programs, and not the shims.
        shims = os.path.join(FOLDER, "bin") + os.pathsep
        if shims in os.environ.get("PATH", ""):
            os.environ["PATH"] = os.environ["PATH"].replace(shims, "")

    def add(self, outcome: str, file: str, test: str = "", message: str = "", trace: str = "") -> None:
        message, trace = message[:TEXT_LIMIT], trace[-TEXT_LIMIT:]
        self._write({"outcome": outcome, "file": file, "test": test, "message": message, "trace": trace})

    def close(self, finished: bool, apart: bool = False) -> None:
        self._write({"finished": finished, "apart": apart})
        self._file.close()
        Recording.active = False
        os.environ.pop(MARKER, None)

    def _write(self, record: dict[str, object]) -> None:
        try:
            self._file.write(dumps(record).encode() + b"\n")
        except (OSError, ValueError) as error:
            print(f"Launchrail could not record a test's result: {error}", file=sys.stderr)
