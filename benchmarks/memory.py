"""Resident memory: idle, under a flood of output, and over many missions (500, or the first argument)."""

import sys
import threading
from contextlib import suppress

import psutil

from benchmarks.common import Results, query, scratch_rail, spawn_bot
from launchrail_bot.store import runners
from tests.support.puppets import Turn
from tests.support.rail import until

MISSIONS = int(sys.argv[1]) if sys.argv[1:] else 500
AT_ONCE = 4
FLOOD = "for _ in range(1000): sys.stdout.write(('x' * 99 + '\\n') * 10_000)"


def megabytes(process):
    """Of a service and its workers, without the programs that those run."""
    total = 0
    for each in (process, *process.children()):
        with suppress(psutil.Error):
            total += each.memory_info().rss
    return total / 2**20


def at_rest(*processes):
    until(lambda: psutil.cpu_percent(1) < 15, "a quiet machine")
    return [megabytes(process) for process in processes]


def main(rail, results):
    repo = rail.repo = rail.github.create_repository(
        "acme/shop", files={".github/agent.yml": "verify: exit 0\n"}, private=True
    )
    repo.grant("maintainer", "write")
    bot, home = spawn_bot(rail), rail.folder / "runner"
    rail.write_config(home)
    runner = rail.spawn(home, "runner", "--url", rail.url, "--token", query(rail, runners.invite))
    rail.agents.script = lambda call: Turn({"new.txt": "change\n"}) if call.role == "code" else None

    def missions(count):
        for done in range(0, count, AT_ONCE):
            first, batch = len(repo.pulls), min(AT_ONCE, count - done)
            for _ in range(batch):
                repo.open_issue("reporter", "Change").comment("maintainer", "/agent change it")
            for pull in rail.github.wait_for(
                lambda n=first + batch: len(repo.pulls) == n and repo.pulls, 600
            )[first:]:
                pull.close("maintainer")

    def peak_with(turn):
        peaks, done = [], threading.Event()

        def sample():
            while not done.wait(0.05):
                peaks.append(megabytes(bot) + megabytes(runner))

        threading.Thread(target=sample).start()
        rail.agents.will_code(turn)
        missions(1)
        done.set()
        return max(peaks)

    missions(1)
    (after_migrating,) = at_rest(bot)
    bot.terminate()
    bot.wait()
    bot = spawn_bot(rail, again=True)
    missions(1)
    idle_bot, idle_runner = at_rest(bot, runner)
    results.at_most("Idle bot, MB", idle_bot, 120, f"{after_migrating:.0f} on a start that migrates")
    results.at_most("Idle runner with a ready worker, MB", idle_runner, 120)
    pause = "import time; time.sleep(2)"  # as long as it takes the next worker to get ready
    quiet, flooded = (peak_with(Turn({"new.txt": "change\n"}, run=code)) for code in (pause, FLOOD))
    results.at_most("Added by 1 GB of output, MB", flooded - quiet, 50)
    missions(MISSIONS // 5)
    early = sum(at_rest(bot, runner))
    missions(MISSIONS - MISSIONS // 5)
    late = sum(at_rest(bot, runner))
    results.at_most(
        f"After {MISSIONS} missions against after {MISSIONS // 5}",
        late / early,
        1.1,
        f"{late:.0f} MB, {early:.0f} MB",
    )


if __name__ == "__main__":
    with scratch_rail() as scratch:
        main(scratch, outcome := Results())
    outcome.exit()
