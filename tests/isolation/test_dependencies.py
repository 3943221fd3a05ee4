"""Real package managers, offline. The default branch fails its test, so a cached copy of it would too."""

import io
import json
import os
import tarfile

import pytest

from tests.support.machines import BRANCH, linux_only
from tests.support.puppets import Turn
from tests.support.tools import installed, program

pytestmark = [linux_only, pytest.mark.long]

# Ruins each copy of the dependency that the agent can find, in place, as would reach through a link.
RUIN = """
found = 0
for top in (".", os.environ["HOME"]):
    for folder, _, names in os.walk(top):
        for path in (os.path.join(folder, name) for name in names):
            if os.path.isfile(path) and open(path, "rb").read(len({mark!r})) == {mark!r}:
                os.chmod(path, 0o644)
                open(path, "r+").write("ruined ruined")
                found += 1
"""
LEFT = b"module.exports = 'left';"
NODE_TEST = """require('node:test')('adds', () => {
  require('node:assert').deepEqual([require('sum'), require('left')], [4, 'left']);
});"""


def tarball():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in {"package.json": b'{"name":"left","version":"1.0.0"}', "index.js": LEFT}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def node_project(own_package):
    program("node")
    needs = {"sum": own_package, "left": "file:left.tgz"}
    files = {
        "package.json": json.dumps(
            {"private": True, "scripts": {"test": "node --test"}, "dependencies": needs}
        ),
        "packages/sum/package.json": json.dumps({"name": "sum", "version": "1.0.0"}),
        "packages/sum/index.js": "module.exports = 3;",
        "a.test.js": NODE_TEST,
        "left.tgz": tarball(),
    }
    return files, {"packages/sum/index.js": "module.exports = 4;"}, LEFT


def npm():
    return node_project("file:packages/sum")


def pnpm():
    files, fix, mark = node_project("workspace:*")
    return files | {"pnpm-workspace.yaml": "packages: ['packages/*']"}, fix, mark


def uv():
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
        '[project]\nname = "shop"\nversion = "1"\ndescription = "A shop"\n[tool.uv]\n',
        "src/shop/__init__.py": "TOTAL = 3\n",
        "tests/test_shop.py": "import shop\ndef test_total():\n    assert shop.TOTAL == 4\n",
    }
    # In a folder that setuptools lists.
    fix = {"src/shop/__init__.py": "from .total import TOTAL\n", "src/shop/total.py": "TOTAL = 4\n"}
    return files, fix, b"# PYTHON_ARGCOMPLETE_OK"  # how pytest begins


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("project", [npm, pnpm, uv])
def test_verify_tests_the_change_and_nothing_that_the_agent_did_reaches_the_cache(rail, project):
    tools, (files, fix, mark) = installed("toolchains"), project()
    offline = {
        "PATH": os.pathsep.join([str(installed("bin")), os.defpath]),
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": f"{tools / 'wheels'},{installed('wheelhouse')}",
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
    }
    folders = [str(installed(name)) for name in ("toolchains", "bin", "wheelhouse")]
    readable = {"runner": {"containment": {"readable_paths": folders}}}
    repo = rail.start(files=files | {".github/agent.yml": f"env: {json.dumps(offline)}"}, settings=readable)
    cache, before = rail.home / "runner/p/1/cache/entries", {}

    def agent(call):
        if call.role == "code" and not before:
            before.update(contents(cache))
            return Turn(fix, run=RUIN.format(mark=mark))
        return None

    rail.agents.script = agent
    issue = rail.ask("/agent add a discount")
    assert "already fail on the base" in rail.reply(issue)
    issue.comment("maintainer", "/agent retry")

    rail.draft()

    assert rail.conclusions(BRANCH)["agent/verify"] == "success"
    assert repo.git("diff", "--name-only", "main", BRANCH).split() == list(fix)
    assert rail.agents.calls[0].found and any(content.startswith(mark) for content in before.values())
    assert {path: content for path, content in contents(cache).items() if path in before} == before
    assert not any(content.startswith(b"ruined") for content in contents(cache).values())
    assert "skipped: nothing that it reads has changed" in repo.checks(BRANCH)["agent/verify"].summary
