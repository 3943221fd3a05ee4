"""The service that starts by itself: `launchrail up`, detached from the command that needed it."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from launchrail.errors import Unreachable
from launchrail_protocol.config_file import load_settings
from launchrail_protocol.home import write_private

START_SECONDS = 180
POLL_SECONDS = 0.1
MAX_LOG_BYTES = 10 * 2**20
ADDRESS_FILE = "address"


@contextmanager
def address_noted(home: Path, url: str) -> Iterator[None]:
    """For a service that takes any free port, which its settings cannot name."""
    write_private(home / ADDRESS_FILE, f"{os.getpid()} {url}".encode())
    try:
        yield
    finally:
        (home / ADDRESS_FILE).unlink(missing_ok=True)


def address(home: Path, configured: str) -> str:
    """A service that was killed leaves its note behind, and its port may be a stranger's by now."""
    if urlsplit(configured).port == 0:
        with suppress(OSError, ValueError):
            pid, url = (home / ADDRESS_FILE).read_text().split()
            if _is_launchrail(int(pid)):
                return url
    return configured


def _is_launchrail(pid: int) -> bool:
    import psutil

    with suppress(psutil.Error):
        return any("launchrail" in word for word in psutil.Process(pid).cmdline())
    return False


def is_listening(url: str) -> bool:
    parts = urlsplit(url)
    try:
        socket.create_connection((parts.hostname, parts.port or 0), timeout=5).close()
    except OSError:
        return False
    return True


def start(home: Path, url: str) -> None:
    """Of commands that race here one starts it, and the others find it running."""
    from filelock import FileLock

    _refuse_a_home_in_other_use(home)
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    with FileLock(home / "start.lock"):
        if is_listening(address(home, url)):
            return
        log = home / "service.log"
        with suppress(OSError):
            if log.stat().st_size > MAX_LOG_BYTES:
                log.replace(log.with_suffix(".log.old"))
        with open(log, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as output:
            service = _detach(home, output)
        _wait_until_up(service, home, url, log)
    print("Started Launchrail in the background. `launchrail down` stops it.", file=sys.stderr)


def _refuse_a_home_in_other_use(home: Path) -> None:
    """`launchrail up` would take a runner away from its bot, or run agents beside a bot that had none."""
    from launchrail_bot.settings import BotSettings

    settings, runner = load_settings(BotSettings, home), home / "runner"
    if settings.server.api_token is None:
        if (runner / "credential.json").exists():
            raise Unreachable(
                "This machine is a runner of another bot. Set LAUNCHRAIL_URL and LAUNCHRAIL_TOKEN."
            )
    elif not runner.exists() and (settings.database_url or (home / "launchrail.db").exists()):
        raise Unreachable(
            "The bot is not running. Start its service or `launchrail bot`; `launchrail up` also runs agents here."
        )


def _detach(home: Path, output: IO[bytes]) -> subprocess.Popen[bytes]:
    def spawn(flags: int) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-m", "launchrail", "up"],
            cwd=home,  # not the user's folder, which it would import from and, on Windows, keep in use
            env={**os.environ, "LAUNCHRAIL_HOME": str(home)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=flags,
        )

    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        with suppress(OSError):  # the caller's Job Object may forbid leaving it
            return spawn(flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        return spawn(flags)
    return spawn(0)


def _wait_until_up(service: subprocess.Popen[bytes], home: Path, url: str, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not is_listening(address(home, url)):
        if service.poll() is not None:
            last = log.read_text(errors="replace").strip().rpartition("\n")[2].removeprefix("launchrail: ")
            raise Unreachable(f"The service did not start: {last} Its log is {log}.")
        if time.monotonic() > deadline:
            raise Unreachable(f"The service is still not up. See its log, {log}.")
        time.sleep(POLL_SECONDS)


def wait_until_down(url: str, pid: int) -> None:
    """For its process too, so that its locks and files are free. It never sends a signal."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        # A bot in a container reports a number that means some other process here.
        ours = _is_launchrail(pid)
        while ours and process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
    while is_listening(url):
        time.sleep(POLL_SECONDS)
