import subprocess
import sys

import pytest

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture
def run(tmp_path):
    """Runs a checker with a throw-away home. What it said is in `stdout`."""

    def run(*command, env=None, **options):
        environment = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", **(env or {})}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options}
        return subprocess.run(list(map(str, command)), env=environment, **options)

    return run
