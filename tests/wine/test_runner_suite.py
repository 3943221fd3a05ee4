"""The runner's and the protocol's own tests, on Windows Python."""

import os
import re
import sys
from collections import Counter
from xml.etree import ElementTree

import pytest

from tests.support.tools import ROOT
from tests.support.wine import Wine, windows_path

PART_SECONDS = 1500

# Well under today's counts. They catch a part that passes because most of it was skipped.
FEWEST_PASSES = {
    "tests/protocol": 30,
    "tests/runner": 12,
    "tests/runner/agents": 30,
    "tests/runner/checks": 50,
    "tests/runner/containment": 40,
    "tests/runner/load": 15,
    "tests/runner/shell": 25,
    "tests/runner/steps": 1,
    "tests/runner/workspace": 30,
}

# Under Wine each call of git costs a thirtieth of a second. So of these files only the tests of
# line ends, links, names, locks and processes run there. The others are about commits and HTTP.
OF_THE_PLATFORM = {
    "workspace/test_guard.py": ["test_lfs_pointers"],
    "workspace/test_ignore.py": ["test_dependencies_and_output"],
    "workspace/test_merge.py": [],
    "workspace/test_mirror.py": ["test_a_fetch_that_was_killed", "test_eight_missions"],
    "workspace/test_remote.py": ["test_a_closed_port", "test_the_proxy", "test_unpushed_work"],
    "workspace/test_resume.py": [],
    "workspace/test_side_work.py": ["test_a_worktree_outside"],
    "workspace/test_spare.py": ["test_a_spare_is_brought", "test_what_a_kill_left"],
    "workspace/test_staging.py": ["test_line_ends", "test_links", "test_a_file_older", "test_new_nested"],
    "workspace/test_stray_files.py": ["test_a_file_named_nul", "test_links", "test_names_that_windows"],
    "workspace/test_submodules.py": ["test_a_submodule_follows"],
    "workspace/test_worktree.py": ["test_a_kill", "test_two_agents"],
    # Each of these starts an agent or a test runner.
    "agents/drivers/test_acp.py": ["test_steering", "test_a_crash"],
    "agents/test_turn.py": [],
    "checks/results/test_leaks.py": ["test_what_is_left_behind", "test_a_file_that"],
    "checks/results/test_python.py": [
        "test_both_runners",
        "test_only_the_chosen",
        "test_the_repositorys_own",
    ],
}


def left_to_linux():
    flood = (
        "tests/runner/agents/drivers/test_command.py::test_a_flood_of_output_is_streamed_in_bounded_memory"
    )
    yield f"{flood}[lines]"  # the other case floods the same pipe
    for file, kept in OF_THE_PLATFORM.items():
        names = re.findall(
            r"(?m)^(?:async )?def (test_\w+)", (ROOT / "tests/runner" / file).read_text("utf-8")
        )
        assert all(any(name.startswith(each) for name in names) for each in kept), f"{file} lost a test"
        yield from (f"tests/runner/{file}::{name}" for name in names if not name.startswith(tuple(kept)))


def parts():
    """Starting Wine and pytest takes seconds, so only the longest folders run by themselves."""
    apart = [f"tests/runner/{name}" for name in ("workspace", "checks")]
    others = ["tests/protocol", "tests/runner", *(f"--ignore={folder}" for folder in apart)]
    return {folder: [folder] for folder in apart} | {"others": others}


def one_core():
    """Each system call is a message to Wine's server, and between two cores that takes twice as long."""
    cores = sorted(os.sched_getaffinity(0))
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    return "taskset", "--cpu-list", str(cores[worker % len(cores)])


def passes_by_folder(report):
    passed = (case for case in ElementTree.parse(report).iter("testcase") if case.find("skipped") is None)
    packages = (case.get("classname").partition(".test_")[0] for case in passed)
    return Counter("/".join(package.split(".")[:3]) for package in packages)


@pytest.mark.skipif(sys.platform != "linux", reason="Wine runs on Linux")
@pytest.mark.timeout(PART_SECONDS + 60)
@pytest.mark.parametrize("part", parts())
def test_it_passes_on_windows_python(part, tmp_path):
    report = tmp_path / "report.xml"
    options = ["-q", "--tb=short", f"--junitxml={windows_path(report)}"]
    options += ["--disable-plugin-autoload", "-p", "asyncio", "-p", "timeout"]  # the others are slow to load
    options += [f"--deselect={name}" for name in left_to_linux()]
    with Wine(one_core()) as wine:
        result = wine.run("-m", "pytest", *options, *parts()[part], timeout=PART_SECONDS)
    assert result.returncode == 0, result.stdout[-20_000:]
    passes = passes_by_folder(report)
    for folder, fewest in FEWEST_PASSES.items():
        if part == (folder if folder in parts() else "others"):
            assert passes[folder] >= fewest, f"{folder}\n{result.stdout}"
