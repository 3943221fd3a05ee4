import sys
from contextlib import asynccontextmanager

import pytest

from launchrail_runner.containment.base import SandboxSpec
from launchrail_runner.containment.select import select_containment
from launchrail_runner.containment.settings import ContainmentSettings


class MemoryTree:
    def __init__(self, contents):
        self.contents = {
            path: text.encode() if isinstance(text, str) else text for path, text in contents.items()
        }
        self.files = list(contents)

    def read(self, path):
        return self.contents.get(path)

    def write_to(self, folder):
        for path, data in self.contents.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        return folder


class Log:
    text = ""

    async def __call__(self, text):
        self.text += text


@pytest.fixture(scope="session")
def tree():
    return MemoryTree


@pytest.fixture
def log():
    return Log()


@pytest.fixture(scope="session")
def containment(tmp_path_factory):
    return select_containment(ContainmentSettings(), tmp_path_factory.mktemp("state"))


@pytest.fixture
def open_sandbox(containment):
    @asynccontextmanager
    async def opened(workdir, **spec):
        home = workdir.with_name(f"{workdir.name}-home")
        home.mkdir(exist_ok=True)
        workdir.mkdir(exist_ok=True)
        async with containment.open(SandboxSpec(workdir=workdir, home=home, **spec)) as sandbox:
            yield sandbox

    return opened


@pytest.fixture
def workdir(tmp_path):
    (tmp_path / "checkout").mkdir()
    return tmp_path / "checkout"


@pytest.fixture
async def sandbox(open_sandbox, workdir):
    async with open_sandbox(workdir) as opened:
        yield opened


@pytest.fixture
def script(workdir):
    """Writes a Python program into the checkout and returns the command line that runs it."""

    def write(source):
        name = f"script{len(list(workdir.glob('script*.py')))}.py"
        (workdir / name).write_text(f"import os, pathlib, socket, subprocess, sys, time\n{source}", "utf-8")
        return f'"{sys.executable}" -u {name}'

    return write
