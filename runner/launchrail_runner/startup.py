"""Takes a runner's folder for this process alone, and finds out what the machine offers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from launchrail_protocol.config_file import load_settings
from launchrail_protocol.validation import InputError
from launchrail_runner import disk_cleanup
from launchrail_runner.agents.catalog import find_agents
from launchrail_runner.containment.select import select_containment
from launchrail_runner.folders import Folders
from launchrail_runner.messages import Machine
from launchrail_runner.outbound import authorities
from launchrail_runner.settings import RunnerConfig


@contextmanager
def open_machine(home: Path) -> Iterator[Machine]:
    folders = _make_folders(home)
    try:
        lock = FileLock(folders.root / "runner.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"A runner is already running from {home}. Give another its own LAUNCHRAIL_HOME."
        ) from None
    with lock:
        disk_cleanup.clear_after_crash(folders)
        yield inspect_machine(home)


def inspect_machine(home: Path, *, with_agents: bool = True) -> Machine:
    settings = load_settings(RunnerConfig, home).runner
    folders = _make_folders(home)
    if settings.signing:
        settings.signing.check_key()
    containment = select_containment(settings.containment, home)
    environ = dict(os.environ)
    if trusted := authorities(settings.containment.ca_file, folders.root):
        environ["SSL_CERT_FILE"] = str(trusted)  # for the model proxy
    agents = find_agents(settings.agents, environ) if with_agents else {}
    return Machine(settings, folders, containment, agents)


def _make_folders(home: Path) -> Folders:
    folders = Folders(home / "runner")
    for folder in (home, folders.root):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folders
