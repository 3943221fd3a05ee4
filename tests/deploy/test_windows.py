"""The scripts under PowerShell for Linux: parsed whole, and run up to their first change."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.tools import ROOT, installed

SCRIPTS = ROOT / "deploy/windows"
LAUNCHRAIL = Path(sys.executable).with_name("launchrail")
PARSE = """foreach ($file in $args) {
    $errors = $null
    $null = [Management.Automation.Language.Parser]::ParseFile($file, [ref] $null, [ref] $errors)
    "$(Split-Path -Leaf $file) $([bool] $errors)"
}"""


@pytest.fixture
def powershell(run):
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "NO_COLOR": "1"}
    environment = {**quiet, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    return lambda *arguments: run(
        installed("deploy/bin/pwsh"), "-NoProfile", "-File", *arguments, env=environment
    )


def test_the_scripts_parse(powershell, tmp_path):
    scripts = sorted(SCRIPTS.glob("*.ps1"))
    (tmp_path / "parse.ps1").write_text(PARSE)
    (tmp_path / "broken.ps1").write_text(scripts[0].read_text().replace("{", "", 1))

    has_errors = powershell(tmp_path / "parse.ps1", *scripts, tmp_path / "broken.ps1").stdout.splitlines()

    assert has_errors == ["Install-Service.ps1 False", "Install-StartAtLogin.ps1 False", "broken.ps1 True"]
    assert all(script.read_text().isascii() for script in scripts)  # PowerShell 5.1 would misread UTF-8


def test_the_service_keeps_odd_paths_whole_and_the_token_out(powershell, tmp_path):
    state = tmp_path / "R&D <state>"
    script = (SCRIPTS / "Install-Service.ps1", "-WhatIf", "-Launchrail", LAUNCHRAIL, "-WinSW", LAUNCHRAIL)

    said = powershell(
        *script, "-StateFolder", state, "-Url", "http://127.0.0.1", "-Token", "single-use"
    ).stdout

    service = ElementTree.fromstring(said[said.index("<service>") :])
    assert (service.findtext("executable"), service.findtext("arguments")) == (str(LAUNCHRAIL), "runner")
    assert service.find("env").attrib == {"name": "LAUNCHRAIL_HOME", "value": str(state)}
    assert "NT SERVICE\\launchrail-runner" in said
    assert "single-use" not in said
    assert not state.exists()
    assert "A new runner needs -Url and -Token" in powershell(*script, "-StateFolder", state).stdout


def test_start_at_login_finds_the_program(powershell):
    script = (SCRIPTS / "Install-StartAtLogin.ps1", "-WhatIf", "-Launchrail")

    assert (
        powershell(*script, LAUNCHRAIL, "-Role", "Runner").stdout.splitlines()[-1] == f"{LAUNCHRAIL} runner"
    )
    assert "was not found" in powershell(*script, "absent").stdout
