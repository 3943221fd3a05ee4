import os

import pytest

from launchrail_runner.agents.catalog import find_agents
from launchrail_runner.agents.programs import files_needed, locate
from tests.support.shims import EXE, NATIVE_SHIM, NODE_SHIM, executable
from tests.support.turns import agent_from


@pytest.mark.skipif(os.name == "nt", reason="it is about WSL")
def test_npms_windows_shims_on_the_path_of_wsl_are_passed_over(environ, tmp_path):
    windows = tmp_path / "mnt/c/Users/me/AppData/Roaming/npm"
    for name in ("claude", "gemini"):
        executable(windows / name, '#!/bin/sh\nbasedir=$(dirname "$0")\n')
        executable(windows / f"{name}.cmd", NATIVE_SHIM)

    agents = find_agents(None, environ | {"PATH": f"{windows}:{environ['PATH']}"})

    assert list(agents) == ["claude", "codex"]
    assert agents["claude"].command == [str(tmp_path / "bin" / "claude")]


def test_npm_shims_are_looked_through(tmp_path):
    node = executable(tmp_path / f"node{EXE}")
    native = executable(tmp_path / "node_modules" / "tool.exe")
    script = executable(tmp_path / "node_modules" / "cli.js")
    executable(tmp_path / "a.cmd", NATIVE_SHIM.replace("lib", "node_modules"))
    executable(tmp_path / "b.cmd", NODE_SHIM.replace("FLAGS", "").replace("lib", "node_modules"))

    assert locate([str(tmp_path / "a.cmd"), "-x"], {}) == [str(native), "-x"]
    assert locate([str(tmp_path / "b.cmd")], {}) == [str(node), str(script)]
    assert files_needed([str(node), str(script), "-x"]) == [node, tmp_path / "node_modules"]


@pytest.mark.parametrize(
    "text",
    [NODE_SHIM.replace("FLAGS", "--no-warnings"), NODE_SHIM.replace("FLAGS", "").replace("node", "python")],
    ids=["options", "another interpreter"],
)
def test_a_shim_that_does_more_than_start_node_is_kept(tmp_path, text):
    executable(tmp_path / f"node{EXE}")
    shim = executable(tmp_path / "a.cmd", text)

    assert locate([str(shim)], {}) == [str(shim)]


@pytest.mark.skipif(os.name == "nt", reason="Windows reads no #! line")
@pytest.mark.parametrize(
    ("first_line", "interpreter", "is_wrapper"),
    [
        ("#!/usr/bin/env python3", ["python3"], False),
        ("#!/usr/bin/python3", [], False),
        ("#!/usr/bin/env bash", ["bash"], True),
        ("#!/usr/bin/env -S python3 -u", [], True),
        ("#!/bin/sh", [], True),
    ],
)
def test_a_checkouts_variables_choose_neither_an_agents_interpreter_nor_its_modules(
    tmp_path, first_line, interpreter, is_wrapper
):
    installed = {name: str(executable(tmp_path / name)) for name in ("python3", "bash")}
    script = str(executable(tmp_path / "mine", f"{first_line}\n"))

    agent = agent_from({"driver": "command", "command": [script]}, {"PATH": str(tmp_path)})
    shield = agent.shield_from({"PATH": ".venv/bin", "PYTHONPATH": "src", "NODE_OPTIONS": "-r ./a", "A": "1"})

    assert agent.command == [*map(installed.get, interpreter), script]
    assert shield.pop("PATH", None) == (os.environ["PATH"] if is_wrapper else None)
    assert shield == {"PYTHONPATH": "", "NODE_OPTIONS": ""}
    assert agent.shield_from({"MISE_TRUSTED_CONFIG_PATHS": "."}) == {"MISE_TRUSTED_CONFIG_PATHS": ""}
