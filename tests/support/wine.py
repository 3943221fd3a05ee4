"""Windows Python under Wine, with this checkout importable and git.exe on PATH.

Import the `wine` fixture, or use `with Wine() as wine`. Each has a prefix, and so a wineserver, of its
own: parallel test processes do not meet, and closing one ends only what it started. Windows programs
share the loopback interface with the test.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.tools import ROOT, installed, missing

SOURCE_ROOTS = ("bot", "cli", "demo", "protocol", "runner")
PROGRAMS = Path("/usr/lib/wine")
# The Windows user that the template prefix was made for, whoever runs the tests.
USER = "launchrail"
# Debian's Wine has no preloader. A heap at a random address may take the page at 0x7ffe0000, which Windows programs need.
FIXED_ADDRESSES = ("setarch", "--addr-no-randomize")


def windows_path(path):
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")


def unix_path(path):
    assert path[:2].upper() == "Z:", f"{path} is inside Wine's own drive"
    return Path(path[2:].replace("\\", "/"))


class Wine:
    def __init__(self, wrapper=(), volumes=False):
        """Without `volumes`, every file's `st_dev` is 0. Asking for the real one doubles Python's time."""
        self._wrapper, self._volumes = (*wrapper, *FIXED_ADDRESSES), volumes

    def __enter__(self):
        if sys.platform != "linux":
            pytest.skip("Wine runs on Linux")
        template = installed("wine/prefix")
        self.python = installed("wine/python/python.exe")
        self._git = installed("wine/git/bin/git.exe")
        if not (PROGRAMS / "wine64").exists():
            missing("wine64")
        self._folder = Path(tempfile.mkdtemp(prefix="wine-"))
        self._prefix = self._folder / "prefix"
        self._prefix.mkdir()
        self._started = []
        _copy_prefix(template, self._prefix)
        # The server outlives each program, but not by long: it also ends if the tests are killed.
        self._quietly("wineserver64", "--persistent=60").check_returncode()
        # Wine's services inherit the first program's output, and would keep a test's pipe open.
        self._quietly("wine64", "cmd", "/c", "exit").check_returncode()
        return self

    def __exit__(self, *_):
        self._quietly("wineserver64", "--kill")
        self._quietly("wineserver64", "--wait")
        for process in self._started:
            process.kill()
            process.wait()
        self._end_stuck_loaders()
        shutil.rmtree(self._folder, ignore_errors=True)

    def spawn(self, *arguments, env=None, cwd=ROOT, log=None, **options):
        """Starts `python.exe ARGUMENTS`. Paths among the arguments and in `env` are converted.

        Output, with errors merged in, is piped as text, or copied to the file `log`: Windows Python cannot
        start with a Unix file as its output.
        """
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = subprocess.Popen(
            [*self._wrapper, PROGRAMS / "wine64", self.python, *map(_converted, arguments)],
            env=self._environment() | {name: _converted(value) for name, value in (env or {}).items()},
            cwd=cwd,
            **(defaults | {"encoding": "utf-8", "errors": "replace"} | options),
        )
        self._started.append(process)
        if log:
            threading.Thread(target=_copy_lines, args=(process.stdout, log), daemon=True).start()
        return process

    def run(self, *arguments, timeout=200, **options):
        """Waits for the program, not for the end of its output: a stuck loader can hold the pipe open."""
        process = self.spawn(*arguments, **options)
        output, deadline = b"", time.monotonic() + timeout
        with process.stdout as pipe:
            os.set_blocking(pipe.fileno(), False)
            while True:
                ended = process.poll() is not None
                output += pipe.buffer.read() or b""
                if ended or time.monotonic() > deadline:
                    break
                time.sleep(0.05)
        text = output.decode(errors="replace").replace("\r\n", "\n")
        assert ended, f"still running after {timeout} seconds:\n{text[-20_000:]}"
        return subprocess.CompletedProcess(process.args, process.returncode, text)

    def _end_stuck_loaders(self):
        """A program whose parent died while starting it is not yet known to the wineserver."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("WINEPREFIX") == str(self._prefix):
                    process.kill()

    def _quietly(self, program, *arguments):
        nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return subprocess.run(
            [*self._wrapper, PROGRAMS / program, *arguments], env=self._environment(), timeout=200, **nowhere
        )

    def _environment(self):
        python = self.python.parent
        cache = Path.home() / ".cache" / "python-wine"
        return {
            "HOME": str(self._prefix),
            # For the server's socket and Python's temp files. Git cannot work in the prefix: Wine hides it.
            "TMPDIR": str(self._folder),
            "USER": USER,
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(self._prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": f"mscoree,mshtml,winemenubuilder.exe{'' if self._volumes else ',mountmgr.sys'}=",
            "WINEPATH": ";".join(map(windows_path, [python, python / "Library/bin", self._git.parent])),
            "PYTHONPATH": ";".join(windows_path(ROOT / root) for root in SOURCE_ROOTS),
            "PYTHONPYCACHEPREFIX": windows_path(cache),
            "HYPOTHESIS_STORAGE_DIRECTORY": r"C:\hypothesis",
        }


def _copy_prefix(template, prefix):
    """C:\\windows is most of a prefix's 700 MB and is only read, so it is linked."""
    for registry in template.glob("*.reg"):
        shutil.copy(registry, prefix)
    (prefix / ".update-timestamp").write_text("disable\n")
    drive = prefix / "drive_c"
    for folder in ("ProgramData", f"users/{USER}/Temp", f"users/{USER}/AppData/Local"):
        (drive / folder).mkdir(parents=True)
    (drive / "windows").symlink_to(template / "drive_c/windows")
    (prefix / "dosdevices").mkdir()
    (prefix / "dosdevices/c:").symlink_to(drive)
    (prefix / "dosdevices/z:").symlink_to("/")


def _converted(value):
    return windows_path(value) if isinstance(value, Path) else str(value)


def _copy_lines(lines, path):
    with lines, open(path, "a", encoding="utf-8", buffering=1) as file:
        file.writelines(lines)


@pytest.fixture(scope="module")
def wine():
    with Wine() as session:
        yield session


if __name__ == "__main__":  # such as: .ci/isolated python -m tests.support.wine -m pytest tests/runner
    with Wine() as session:
        program = session.spawn(*sys.argv[1:])
        for line in program.stdout:
            print(line, end="", flush=True)
        code = program.wait()
    sys.exit(code)
