"""The runner's and the protocol's own tests, on Windows Python."""

from xml.etree import ElementTree

import pytest

from tests.support.tools import ROOT
from tests.support.wine import windows_path, wine  # noqa: F401

PART_SECONDS = 1500

# Well under today's counts. They catch a part that passes because most of it was skipped.
FEWEST_PASSES = {
    "tests/protocol": 30,
    "tests/runner/agents": 30,
    "tests/runner/checks": 50,
    "tests/runner/containment": 40,
    "tests/runner/load": 15,
    "tests/runner/pool": 15,
    "tests/runner/workspace": 40,
}


def parts():
    """Each folder of tests/runner is a test here, so that they can run side by side."""
    runner = ROOT / "tests/runner"
    folders = {path.relative_to(runner).parts[0] for path in runner.glob("*/**/test_*.py")}
    found = {f"tests/runner/{name}": [f"tests/runner/{name}"] for name in sorted(folders)}
    if files := sorted(f"tests/runner/{path.name}" for path in runner.glob("test_*.py")):
        found["tests/runner"] = files
    return found | {"tests/protocol": ["tests/protocol"]}


@pytest.mark.timeout(PART_SECONDS + 60)
@pytest.mark.parametrize("part", parts() | FEWEST_PASSES)
def test_it_passes_on_windows_python(wine, part, tmp_path):  # noqa: F811
    report = tmp_path / "report.xml"
    options = ["-q", "--tb=short", f"--junitxml={windows_path(report)}"]
    result = wine.run("-m", "pytest", *options, *parts()[part], timeout=PART_SECONDS)
    assert result.returncode == 0, result.stdout[-20_000:]
    totals = ElementTree.parse(report).find("testsuite").attrib
    assert int(totals["tests"]) - int(totals["skipped"]) >= FEWEST_PASSES.get(part, 1), result.stdout
