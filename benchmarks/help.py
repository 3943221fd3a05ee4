"""`launchrail --help` against importing Typer and Rich."""

import subprocess
import sys
from pathlib import Path

from benchmarks.common import Results, alternately, timed


def seconds(*command):
    return lambda: timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))


if __name__ == "__main__":
    ours, reference = alternately(
        seconds(Path(sys.executable).with_name("launchrail"), "--help"),
        seconds(sys.executable, "-c", "import typer, rich.console"),
        rounds=21,
    )
    results = Results()
    results.at_most(
        "--help, ratio", ours / reference, 2, f"{ours * 1000:.0f} ms against {reference * 1000:.0f} ms"
    )
    results.exit()
