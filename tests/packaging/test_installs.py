"""Each way to install Launchrail gives a working demo, outside this checkout and without a network."""

import os
import shutil
import sys
import zipfile

import pytest

from tests.support.demos import User, shows_green_draft
from tests.support.tools import ROOT
from tests.support.wheelhouse import offline_pip

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]
PYTHON = getattr(sys, "_base_executable", sys.executable)
SOURCE_ROOTS = ("bot", "cli", "demo", "protocol", "runner")


@pytest.fixture
def user(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("u"))
    user.env |= offline_pip()
    user.env.pop("PYTHONPATH", None)
    user.env.pop("PYTHONPYCACHEPREFIX", None)
    return user


@pytest.fixture
def origin(user):
    """A repository of the checkout as it is now, without what git ignores."""
    origin = user.folder / "origin"
    user.run("git", "init", "-q", origin)
    git = ["git", f"--git-dir={origin / '.git'}", f"--work-tree={ROOT}"]
    user.run(*git, "add", "--all", cwd=ROOT)
    user.run(*git, "-c", "user.name=maintainer", "-c", "user.email=m@example.com", "commit", "-qm", "Copy")
    return origin


def test_dev_py_runs_the_demo_in_a_fresh_clone_and_installs_once(user, origin):
    clone = user.folder / "my clone"
    user.run("git", "clone", "-q", origin, clone)

    first = user.run(PYTHON, "dev.py", "demo", cwd=clone)
    second = user.run(PYTHON, "dev.py", "up", "--help", cwd=clone)

    assert "Installing" in first
    assert shows_green_draft(first)
    assert "Installing" not in second
    assert "Run the bot and one runner" in second
    assert user.run("git", "status", "--porcelain", cwd=clone) == ""


def test_the_demo_runs_from_a_wheel_and_from_a_git_install(user, origin):
    clone, dist, venv = (user.folder / name for name in ("clone", "dist", "venv"))
    programs = venv / ("Scripts" if os.name == "nt" else "bin")
    pip = [programs / "python", "-m", "pip", "--quiet"]
    user.run("git", "clone", "-q", origin, clone)
    user.run(PYTHON, "-m", "venv", venv)
    user.run(*pip, "wheel", "--no-deps", "--wheel-dir", dist, clone)
    [wheel] = dist.iterdir()
    sources = user.run("git", "ls-files", *SOURCE_ROOTS, cwd=clone).splitlines()
    with zipfile.ZipFile(wheel) as archive:
        assert {name.partition("/")[2] for name in sources} - set(archive.namelist()) == set()
    shutil.rmtree(clone)

    user.run(*pip, "install", "--no-compile", wheel)
    assert shows_green_draft(user.run(programs / "launchrail", "demo"))

    user.run(*pip, "uninstall", "--yes", "launchrail")
    user.run(*pip, "install", "--no-compile", f"git+{origin.as_uri()}")
    assert shows_green_draft(user.run(programs / "launchrail", "demo"))
