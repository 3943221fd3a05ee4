"""Programs and files beyond Python and git. Without them a test skips, except in CI, where it fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def missing(what):
    if os.environ.get("LAUNCHRAIL_TEST_STRICT"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}; .ci/run provides it")


def installed(relative_path):
    """A file that a script in .ci/install put in the tools folder."""
    tools = os.environ.get("LAUNCHRAIL_TEST_TOOLS")
    if not tools or not (Path(tools) / relative_path).exists():
        missing(relative_path)
    return Path(tools) / relative_path


def program(name):
    """A program on PATH. Never use this for an agent CLI: those come from `installed` alone."""
    found = shutil.which(name)
    if not found:
        missing(name)
    return Path(found)


def shared(relative_path):
    """Outside test data, which is kept beside the checkout."""
    path = Path(os.environ.get("LAUNCHRAIL_TEST_SHARED", ROOT.parent / "shared")) / relative_path
    if not path.exists():
        missing(f"the outside test data {relative_path}")
    return path
