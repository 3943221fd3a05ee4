"""Runs Launchrail from this checkout, installing it into .venv first where needed.

    python3 dev.py demo [ARGUMENTS]    one whole mission, offline
    python3 dev.py up [ARGUMENTS]      the real service: the bot and one runner
    python3 dev.py test [ARGUMENTS]    the tests, in parallel; the arguments go to pytest

LAUNCHRAIL_VENV names a complete virtualenv to use as it is, in place of .venv.
"""

# Only the standard library, and only syntax that an old Python can read far enough to say that it is old.
import hashlib
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
OLDEST_PYTHON = (3, 11)
INSTALL_INPUTS = ("pyproject.toml", "constraints.txt", "app-manifest.yml")
TEST_PROCESSES = min((os.cpu_count() or 1) + 2, 8)  # two more, as tests often wait for another process
COMMANDS = {
    "demo": ["launchrail", "demo"],
    "up": ["launchrail", "up"],
    "test": ["pytest", f"--numprocesses={TEST_PROCESSES}", "--dist=loadgroup", "--no-loadscope-reorder"],
}


def main(arguments):
    if arguments[:1] in (["-h"], ["--help"], ["help"]):
        print(__doc__)
        return
    if not arguments or arguments[0] not in COMMANDS:
        fail(f"the first argument must be demo, up or test.\n\n{__doc__}")
    if sys.version_info < OLDEST_PYTHON:
        found = ".".join(map(str, sys.version_info[:2]))
        fail(f"Launchrail needs Python 3.11 or newer, and this is {found}. Run dev.py with a newer one.")
    if not shutil.which("git"):
        fail("git is not on PATH. Install it from https://git-scm.com/downloads and open a new terminal.")
    python = given_python() or installed_python()
    if arguments[0] == "test":
        os.chdir(ROOT)
        # Not for `up`: jobs inherit PATH, and would take our python, pip and pytest for their repository's.
        os.environ["PATH"] = os.pathsep.join([str(python.parent), os.environ.get("PATH", os.defpath)])
    elif arguments[0] == "up" and not shutil.which("launchrail"):
        print(f"Where a message names `launchrail`, run {python.with_name('launchrail')}", flush=True)
    hand_over([str(python), "-m", *COMMANDS[arguments[0]], *arguments[1:]])


def python_in(venv):
    return venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def given_python():
    given = os.environ.get("LAUNCHRAIL_VENV", "").strip()
    if not given:
        return None
    python = python_in(Path(given).expanduser().absolute())
    if not python.exists():
        fail(f"LAUNCHRAIL_VENV must name a virtualenv, but {python} does not exist. Correct it or unset it.")
    return python


def installed_python():
    venv = ROOT / ".venv"
    python, stamp = python_in(venv), venv / "launchrail-inputs"
    # A virtualenv belongs to one Python and one path; its packages follow the files.
    place = digest(os.fsencode(ROOT), sys.version.encode())
    wanted = [place, digest(*((ROOT / name).read_bytes() for name in INSTALL_INPUTS))]
    found = stamp.read_text().split() if stamp.exists() and python.exists() else []
    if found == wanted:
        return python
    print(f"Installing Launchrail into {venv}. This is done once, and takes a minute or two.", flush=True)
    if found[:1] != [place]:
        create(venv)
    stamp.write_text(place)
    pip = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]
    if subprocess.call([*pip, "--constraint", "constraints.txt", "--editable", ".[test]"], cwd=ROOT):
        fail("pip could not install the dependencies; it says why above. Run this again to retry.")
    stamp.write_text(" ".join(wanted))
    return python


def create(venv):
    if not all(map(importlib.util.find_spec, ("venv", "ensurepip"))):
        fail("this Python cannot make a virtualenv. On Debian or Ubuntu, run: sudo apt install python3-venv")
    if Path(sys.prefix).resolve() == venv.resolve():  # it is running us, so it works and cannot be replaced
        return
    clear = ["--clear"] if (venv / "pyvenv.cfg").exists() else []
    if subprocess.call([sys.executable, "-m", "venv", *clear, str(venv)]):
        fail(f"{venv} could not be made. Make its folder writable, or set LAUNCHRAIL_VENV.")


def digest(*parts):
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


def hand_over(command):
    """Ctrl-C is the command's to handle: it may have work to save."""
    if os.name != "nt":
        os.execv(command[0], command)
    for number in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(number, lambda *_: None)
    sys.exit(subprocess.call(command))


def fail(message):
    sys.exit(f"dev.py: {message}")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
